/* The stand-in for the CUPTI of CUDA release MAJOR. STANDIN_OLD_DRIVER makes that of CUDA 13 refuse to start. Only that
 * one has stamps for pending kernels, and STANDIN_CHANGED=stamps, link or name gives that field of theirs another
 * meaning, as a later release might. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/cuda/tool.h"

enum {
    ERROR_INVALID_PARAMETER = 1,
    ERROR_MAX_LIMIT_REACHED = 12,
    BUFFER_LIMIT = 1024,
    KERNEL_TICKS = 101,
    GPU_CLOCK_LEAD_NS = 2000000000,
    KERNEL_BYTES = MAJOR == 12 ? 208 : 216,
    OTHER_BYTES = MAJOR == 12 ? 88 : 96,
};

#define NO_ADDRESS ((const char *)8)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ct_cupti_callback_fn *client;
static bool is_enabled[8][32], is_traced[32], is_zeroed, is_blocked, is_running[STANDIN_STREAMS];
static __thread uint32_t open_calls, open_correlation;
static ct_cupti_request_fn *request;
static ct_cupti_complete_fn *complete;
static ct_cupti_timestamp_fn *custom_clock;
static size_t dropped;

static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} buffers[BUFFER_LIMIT];
static size_t buffer_count;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return custom_clock != NULL ? custom_clock() : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static size_t record_bytes(uint32_t kind)
{
    return (kind & ~CT_CUPTI_KIND_PENDING) == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? KERNEL_BYTES : OTHER_BYTES;
}

/* A record keeps its work's times where the real one has fields that nobody reads. */
static const struct standin_times **times_of(struct ct_cupti_record *record)
{
    return (const struct standin_times **)((uint8_t *)record + record_bytes(record->kind)) - 1;
}

/* These lie in such fields too. The GPU's own copy of the stamps is in their unused words, and the final name in the
 * kernel's. */
struct stamped {
    struct ct_cupti_kernel kernel;
    struct ct_cupti_stamps *link, stamps;
    uint64_t start, end; /* by the client's clock */
};

static void stamp(uint64_t *gpu_time, uint64_t *time)
{
    struct timespec before, after;
    do {
        clock_gettime(CLOCK_MONOTONIC_RAW, &before);
        *time = now();
        clock_gettime(CLOCK_MONOTONIC_RAW, &after);
    } while (labs(after.tv_nsec - before.tv_nsec) > 20000);
    *gpu_time = (uint64_t)after.tv_sec * 1000000000 + (uint64_t)after.tv_nsec + GPU_CLOCK_LEAD_NS;
}

static bool is_changed(const char *field)
{
    const char *changed = getenv("STANDIN_CHANGED");
    return changed != NULL && strcmp(changed, field) == 0;
}

/* The first kernel on a held stream starts, and the others do not. Any other runs at once. */
static void add_stamps(struct stamped *record)
{
    static double ns_per_tick;
    struct ct_cupti_stamps *stamps = record->link = &record->stamps;
    record->kernel.stamps_link = is_changed("link") ? (uintptr_t)NO_ADDRESS : (uintptr_t)&record->link;
    memcpy(&record->kernel.unused_3, &record->kernel.name, sizeof record->kernel.name);
    if (is_changed("name"))
        record->kernel.name = NO_ADDRESS;
    if (ns_per_tick == 0) {
        struct stamped first, second;
        stamp(&first.stamps.start, &first.start);
        usleep(5000);
        stamp(&second.stamps.start, &second.start);
        ns_per_tick = (double)(second.stamps.start - first.stamps.start) / (double)(second.start - first.start);
    }
    uint32_t stream = record->kernel.place.stream;
    bool is_held = standin_held[stream];
    if (!is_held || !is_running[stream])
        stamp(&stamps->unused[0], &record->start);
    is_running[stream] = is_held;
    if (is_held)
        return;
    record->end = record->start + KERNEL_TICKS;
    stamps->unused[1] = stamps->unused[0] + (is_changed("stamps") ? 9999 : (uint64_t)(KERNEL_TICKS * ns_per_tick));
    while (now() <= record->end) {
    }
}

/* Only kernels can be held. Work behind what is unfinished is not completed, whatever its stream or device, until a
 * flush is forced. */
static void try_to_complete(struct ct_cupti_record *record, bool is_forced)
{
    bool is_kernel = record_bytes(record->kind) == KERNEL_BYTES;
    const struct standin_times *times = *times_of(record);
    struct stamped *stamped = (struct stamped *)record;
    struct standin_times stamped_times;
    if (is_kernel && stamped->kernel.stamps_link != 0 && stamped->end != 0) {
        stamped_times = (struct standin_times){stamped->start, stamped->end};
        times = &stamped_times;
    }
    bool is_held = times != NULL ? times->end == 0 : is_kernel && standin_held[stamped->kernel.place.stream];
    is_blocked = !is_forced && (is_blocked || is_held);
    if (is_blocked)
        return;
    if (is_kernel && stamped->kernel.stamps_link != 0)
        memcpy(&stamped->kernel.name, &stamped->kernel.unused_3, sizeof stamped->kernel.name);
    record->start = is_held ? 0 : times != NULL ? times->start : now();
    record->end = is_held || times == NULL ? 0 : times->end;
    while (!is_held && times == NULL && record->end <= record->start + 100)
        record->end = now();
    record->kind &= ~CT_CUPTI_KIND_PENDING;
}

static void copy_stamps(const struct buffer *buffer)
{
    for (size_t offset = 0; offset < buffer->used;) {
        struct stamped *record = (struct stamped *)(buffer->bytes + offset);
        size_t bytes = record_bytes(record->kernel.record.kind);
        if (bytes == KERNEL_BYTES && record->kernel.stamps_link != 0) {
            record->stamps.start = record->stamps.unused[0];
            record->stamps.end = record->stamps.unused[1];
        }
        offset += bytes;
    }
}

static void deliver(bool is_forced)
{
    size_t kept = 0;
    is_blocked = false;
    for (size_t i = 0; i < buffer_count; i++) {
        copy_stamps(&buffers[i]);
        for (size_t offset = 0; offset < buffers[i].used && !is_blocked;) {
            struct ct_cupti_record *record = (struct ct_cupti_record *)(buffers[i].bytes + offset);
            if (record->kind & CT_CUPTI_KIND_PENDING)
                try_to_complete(record, is_forced);
            offset += record_bytes(record->kind);
        }
        if (is_blocked)
            buffers[kept++] = buffers[i];
        else
            complete(NULL, 0, buffers[i].bytes, buffers[i].size, buffers[i].used);
    }
    buffer_count = kept;
}

static void *reserve(size_t bytes)
{
    if (buffer_count == 0 || buffers[buffer_count - 1].used + bytes > buffers[buffer_count - 1].size) {
        if (!is_blocked)
            deliver(false);
        struct buffer fresh = {0};
        request(&fresh.bytes, &fresh.size, &(size_t){0});
        if (fresh.bytes == NULL)
            return NULL;
        if (!is_zeroed)
            memset(fresh.bytes, 0, fresh.size);
        buffers[buffer_count++] = fresh;
    }
    struct buffer *last = &buffers[buffer_count - 1];
    last->used += bytes;
    return last->bytes + last->used - bytes;
}

/* Writes only its own fields, and so relies on a buffer of zeros. */
static void fill(const struct standin_work *work, struct ct_cupti_record *record)
{
    const struct ct_cupti_place place = {work->device, work->device + 1, (uint32_t)work->stream};
    record->kind = work->kind | CT_CUPTI_KIND_PENDING;
    record->copy_kind = work->direction;
    record->bytes = work->bytes;
    if (work->kind == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        *(struct ct_cupti_kernel *)record = (struct ct_cupti_kernel){*record,
                                                                     .place = place,
                                                                     .grid = {2, 1, 1},
                                                                     .block = {32, 1, 1},
                                                                     .correlation = work->correlation,
                                                                     .name = work->name,
                                                                     .node = work->node};
    else if (work->kind == CT_CUPTI_ACTIVITY_KIND_MEMCPY2)
        *(struct ct_cupti_peer_copy *)record =
            (struct ct_cupti_peer_copy){*record, place, .correlation = work->correlation};
    else if (work->kind != CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
        *(struct ct_cupti_copy *)record = (struct ct_cupti_copy){*record, place, work->correlation, .node = work->node};
    *times_of(record) = work->times;
    if (MAJOR >= 13 && work->kind == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && work->times == NULL)
        add_stamps((struct stamped *)record);
    else
        try_to_complete(record, false);
}

static void on_work(const struct standin_work *work)
{
    pthread_mutex_lock(&lock);
    if (is_traced[work->kind]) {
        struct ct_cupti_record *record = reserve(record_bytes(work->kind));
        if (record != NULL)
            fill(work, record);
        else
            dropped++;
    }
    pthread_mutex_unlock(&lock);
}

/* As the real one does, it takes a thread to be still in a call whose end it has missed. */
static void follow_call(bool is_seen, const struct ct_cupti_call *call)
{
    if (call->site == CT_CUPTI_API_ENTER && is_seen && open_calls++ == 0)
        open_correlation = call->correlation;
    else if (call->site != CT_CUPTI_API_ENTER && is_seen && open_calls > 0)
        open_calls--;
}

static void on_callback(uint32_t domain, uint32_t id, const void *details)
{
    struct ct_cupti_call call;
    if (domain == CT_CUPTI_CB_DOMAIN_DRIVER_API) {
        call = *(const struct ct_cupti_call *)details;
        follow_call(is_enabled[domain][id], &call);
        call.correlation = open_calls > 0 ? open_correlation : call.correlation;
        details = &call;
        standin_reported_launches += is_enabled[domain][id] && call.site == CT_CUPTI_API_ENTER &&
                                     strcmp(standin_function_name(domain, id), "cuLaunchKernel") == 0;
    }
    if (client != NULL && is_enabled[domain][id])
        client(NULL, domain, id, details);
}

__attribute__((constructor)) static void attach(void)
{
    standin_tool = (struct standin_tool){on_callback, on_work, now};
}

int cuptiSubscribe(void **subscriber, ct_cupti_callback_fn *callback, void *data)
{
    (void)data;
    if (MAJOR == 13 && getenv("STANDIN_OLD_DRIVER") != NULL)
        return CT_CUPTI_ERROR_NOT_INITIALIZED;
    if (client != NULL)
        return CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    printf("CUPTI %d\n", MAJOR);
    client = callback;
    *subscriber = &client;
    return 0;
}

int cuptiUnsubscribe(void *subscriber)
{
    (void)subscriber;
    client = NULL;
    memset(is_enabled, 0, sizeof is_enabled);
    return 0;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)
{
    (void)subscriber;
    if (id >= sizeof is_enabled[0])
        return ERROR_INVALID_PARAMETER;
    is_enabled[domain][id] = enable;
    return 0;
}

int cuptiEnableDomain(uint32_t enable, void *subscriber, uint32_t domain)
{
    (void)subscriber;
    memset(is_enabled[domain], enable != 0, sizeof is_enabled[domain]);
    return 0;
}

int cuptiEnableAllDomains(uint32_t enable, void *subscriber)
{
    (void)subscriber;
    memset(is_enabled, enable != 0, sizeof is_enabled);
    return 0;
}

int cuptiFinalize(void)
{
    memset(is_traced, 0, sizeof is_traced);
    return cuptiUnsubscribe(NULL);
}

int cuptiGetDeviceId(void *context, uint32_t *device)
{
    *device = (uint32_t)(uintptr_t)context - 1;
    return 0;
}

int cuptiGetVersion(uint32_t *version)
{
    *version = MAJOR == 12 ? 24 : 130000;
    return 0;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result == CT_CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : NULL;
    return 0;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = standin_function_name(domain, id);
    return *name != NULL ? 0 : ERROR_INVALID_PARAMETER;
}

int cuptiGetGraphNodeId(void *node, uint64_t *id)
{
    *id = (uintptr_t)node;
    return 0;
}

#if MAJOR >= 13
int cuptiGetGraphExecId(void *graph, uint32_t *id)
{
    (void)graph;
    *id = 2;
    return 0;
}
#endif

int cuptiActivityRegisterTimestampCallback(ct_cupti_timestamp_fn *clock)
{
    custom_clock = clock;
    return 0;
}

int cuptiActivityRegisterCallbacks(ct_cupti_request_fn *new_request, ct_cupti_complete_fn *new_complete)
{
    request = new_request;
    complete = new_complete;
    return 0;
}

int cuptiActivitySetAttribute(uint32_t attribute, const size_t *size, const uint8_t *value)
{
    if (attribute != CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER || *size != 1)
        return MAJOR == 12 ? ERROR_INVALID_PARAMETER : 0;
    is_zeroed = *value;
    return 0;
}

int cuptiActivityConfigureUnifiedMemoryCounter(const struct ct_cupti_counter *counters, uint32_t count)
{
    return count > 0 && counters[0].enable && !is_traced[CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER]
               ? 0
               : ERROR_INVALID_PARAMETER;
}

int cuptiActivityEnable(uint32_t kind)
{
    is_traced[kind] = true;
    return 0;
}

int cuptiActivityDisable(uint32_t kind)
{
    if (kind == CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
        printf("the real CUPTI would take 2 s\n");
    is_traced[kind] = false;
    return 0;
}

int cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&lock);
    deliver(flags & CT_CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct ct_cupti_record **record)
{
    uint8_t *next = *record != NULL ? (uint8_t *)*record + record_bytes((*record)->kind) : buffer;
    if (next >= buffer + used)
        return ERROR_MAX_LIMIT_REACHED;
    *record = (struct ct_cupti_record *)next;
    return 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&lock);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    return 0;
}
