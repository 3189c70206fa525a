#include "lib/gpu/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/stamps.h"
#include "lib/gpu/work.h"
#include "lib/record/record.h"

/* A buffer holds some 1,200 kernels. Two are in use as a rule; the limit is for large graphs and stuck kernels. */
enum {
    BUFFER_BYTES = 256 * 1024,
    BUFFER_LIMIT = 512,
    RECORD_ALIGNMENT = 8,
    STREAM_LIMIT = 64,
};

/* The journal is told of a kernel that has run for so long. */
#define LONG_KERNEL_NS 1000000000

/* A bit for each place where a record may begin. */
typedef uint8_t record_set[BUFFER_BYTES / RECORD_ALIGNMENT / 8];

struct buffer {
    uint8_t bytes[BUFFER_BYTES];
    record_set written, written_as_running;
    uint64_t lent_at; /* stamps from before then are an earlier kernel's */
    bool is_overdue;
    const void *first_pending; /* at the last look */
    unsigned position;         /* in the pool */
};

static struct {
    atomic_bool is_lent;
    struct buffer *_Atomic buffer;
} pool[BUFFER_LIMIT];

/* Held while a buffer is read. Lending, which happens inside the program's launches, does not wait for it. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t untimed_count;
static atomic_bool has_written, has_returned;

static struct buffer *map_buffer(unsigned position)
{
    int saved_errno = errno;
    struct buffer *buffer =
        mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    errno = saved_errno;
    if (buffer == MAP_FAILED)
        return NULL;
    buffer->position = position;
    return buffer;
}

static struct buffer *take_free_buffer(void)
{
    for (unsigned i = 0; i < BUFFER_LIMIT; i++) {
        if (atomic_exchange(&pool[i].is_lent, true))
            continue;
        if (pool[i].buffer == NULL)
            pool[i].buffer = map_buffer(i);
        if (pool[i].buffer == NULL)
            pool[i].is_lent = false;
        return pool[i].buffer;
    }
    return NULL;
}

/* Without a buffer, CUPTI drops records and counts them. */
void ct_buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    struct buffer *buffer = take_free_buffer();
    if (buffer != NULL)
        buffer->lent_at = ct_clock_now();
    *bytes = buffer != NULL ? buffer->bytes : NULL;
    *size = buffer != NULL ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static size_t place_of(const struct buffer *buffer, const void *record)
{
    return (size_t)((const uint8_t *)record - buffer->bytes) / RECORD_ALIGNMENT;
}

static bool holds(const record_set set, size_t place)
{
    return set[place / 8] >> place % 8 & 1;
}

static void write_once(record_set set, size_t place, const struct ct_cupti_record *record)
{
    if (holds(set, place))
        return;
    set[place / 8] |= (uint8_t)(1U << place % 8);
    if (ct_work_is_wanted(record))
        ct_work_write(record);
    atomic_store_explicit(&has_written, true, memory_order_relaxed);
}

static void write_complete(struct buffer *buffer, const struct ct_cupti_record *record)
{
    if (record->kind == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        ct_stamps_check((const struct ct_cupti_kernel *)record);
    write_once(buffer->written, place_of(buffer, record), record);
}

void ct_buffers_take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    struct buffer *buffer = (struct buffer *)bytes;
    if (buffer == NULL)
        return;
    pthread_mutex_lock(&reading);
    struct ct_cupti_record *record = NULL;
    while (used > 0 && ct_cupti.ActivityGetNextRecord(bytes, used, &record) == CT_CUPTI_SUCCESS) {
        if (ct_work_record_bytes(record->kind) == 0)
            continue;
        if (record->end == 0 && ct_work_is_wanted(record))
            untimed_count++;
        write_complete(buffer, record);
    }
    memset(buffer, 0, offsetof(struct buffer, position));
    pool[buffer->position].is_lent = false;
    has_returned = true;
    pthread_mutex_unlock(&reading);
}

bool ct_buffers_are_lent(void)
{
    for (unsigned i = 0; i < BUFFER_LIMIT; i++) {
        if (pool[i].is_lent)
            return true;
    }
    return false;
}

/* Finds the next record of one of our kinds from `offset` on, and moves that past it. CUPTI's own iterator stops at the
 * first pending record, and only CUPTI knows the sizes. So every place is tried. Nothing but a finished record has such
 * a kind before two rising times of this run. */
static const struct ct_cupti_record *find_record(const struct buffer *buffer, size_t *offset, uint64_t earliest,
                                                 uint64_t latest)
{
    for (; *offset + sizeof(struct ct_cupti_record) <= BUFFER_BYTES; *offset += RECORD_ALIGNMENT) {
        const struct ct_cupti_record *record = (const struct ct_cupti_record *)(buffer->bytes + *offset);
        uint32_t kind = record->kind;
        size_t size = kind != 0 ? ct_work_record_bytes(kind & ~CT_CUPTI_KIND_PENDING) : 0;
        if (size == 0 || *offset + size > BUFFER_BYTES)
            continue;
        if ((kind & CT_CUPTI_KIND_PENDING) ||
            (earliest <= record->start && record->start < record->end && record->end <= latest)) {
            *offset += size;
            return record;
        }
    }
    return NULL;
}

static const struct ct_cupti_kernel *as_kernel(const struct ct_cupti_record *record)
{
    bool is_kernel = (record->kind & ~CT_CUPTI_KIND_PENDING) == CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    return is_kernel ? (const struct ct_cupti_kernel *)record : NULL;
}

void ct_buffers_note_examples(void)
{
    for (unsigned i = 0; i < BUFFER_LIMIT && pool[i].buffer != NULL; i++) {
        pthread_mutex_lock(&reading);
        const struct buffer *buffer = pool[i].buffer;
        const struct ct_cupti_record *record = NULL;
        /* No time lies between these bounds, so only pending records are found. */
        for (size_t offset = 0; pool[i].is_lent && (record = find_record(buffer, &offset, 1, 0)) != NULL;) {
            if (as_kernel(record) != NULL)
                ct_stamps_note(as_kernel(record));
        }
        pthread_mutex_unlock(&reading);
    }
}

struct survey {
    uint64_t earliest, latest; /* bounds of any true time */
    struct ct_cupti_place first_pending;
    unsigned pending_streams; /* 0, 1, or 2 for more */
    bool has_unknown_kernel;

    /* The streams on which the buffer at hand has an unfinished kernel. Their later ones need no look. */
    struct ct_cupti_place busy[STREAM_LIMIT];
    size_t busy_count;
};

static void note_pending(struct survey *survey, const struct ct_cupti_record *record)
{
    const struct ct_cupti_place *place =
        as_kernel(record) != NULL ? &as_kernel(record)->place : &((const struct ct_cupti_copy *)record)->place;
    if (survey->pending_streams == 0) {
        survey->first_pending = *place;
        survey->pending_streams = 1;
    } else if (memcmp(place, &survey->first_pending, sizeof *place) != 0) {
        survey->pending_streams = 2;
    }
}

static bool is_busy(const struct survey *survey, const struct ct_cupti_place *place)
{
    for (size_t i = 0; i < survey->busy_count; i++) {
        if (memcmp(place, &survey->busy[i], sizeof *place) == 0)
            return true;
    }
    return false;
}

/* The branches of a graph may run side by side, so the nodes after one that runs are looked at too. Those after one
 * that has yet to start are not: a host that is far ahead has queued very many, and each costs system calls. */
static void read_stamps(struct buffer *buffer, const struct ct_cupti_kernel *pending, struct survey *survey)
{
    size_t place = place_of(buffer, pending);
    if (holds(buffer->written, place) || is_busy(survey, &pending->place))
        return;
    struct ct_cupti_kernel kernel;
    bool is_known = ct_stamps_read(pending, buffer->lent_at, &kernel);
    survey->has_unknown_kernel |= !is_known;
    if (is_known && kernel.record.end != 0) {
        write_once(buffer->written, place, &kernel.record);
        return;
    }
    bool is_running = is_known && kernel.record.start != 0;
    if (is_running && ct_stamps_age_ns(kernel.record.start) >= LONG_KERNEL_NS)
        write_once(buffer->written_as_running, place, &kernel.record);
    if ((kernel.node == 0 || !is_running) && survey->busy_count < STREAM_LIMIT)
        survey->busy[survey->busy_count++] = kernel.place;
}

/* CUPTI's own times are the more exact, so stamps are read only in a buffer where it has got no further. */
static void read_in_place(struct buffer *buffer, struct survey *survey)
{
    const struct ct_cupti_record *record = NULL, *first_pending = NULL;
    survey->busy_count = 0;
    for (size_t offset = 0; (record = find_record(buffer, &offset, survey->earliest, survey->latest)) != NULL;) {
        if (!(record->kind & CT_CUPTI_KIND_PENDING)) {
            if (record->end != 0)
                write_complete(buffer, record);
            continue;
        }
        first_pending = first_pending != NULL ? first_pending : record;
        note_pending(survey, record);
        if (first_pending == buffer->first_pending && as_kernel(record) != NULL)
            read_stamps(buffer, as_kernel(record), survey);
    }
    buffer->first_pending = first_pending;
}

struct ct_backlog ct_buffers_read_overdue(uint64_t timed_since)
{
    struct survey survey = {.earliest = timed_since, .latest = ct_clock_now()};
    unsigned lent_count = 0;
    for (unsigned i = 0; i < BUFFER_LIMIT && pool[i].buffer != NULL; i++) {
        struct buffer *buffer = pool[i].buffer;
        pthread_mutex_lock(&reading);
        if (buffer->is_overdue)
            read_in_place(buffer, &survey);
        buffer->is_overdue = pool[i].is_lent;
        lent_count += buffer->is_overdue;
        pthread_mutex_unlock(&reading);
    }
    return (struct ct_backlog){.has_moved = atomic_exchange(&has_written, false),
                               .has_returned = atomic_exchange(&has_returned, false),
                               .is_on_one_stream = survey.pending_streams == 1,
                               .is_known = survey.pending_streams > 0 && !survey.has_unknown_kernel,
                               .is_nearly_full = lent_count > BUFFER_LIMIT / 2};
}

uint64_t ct_buffers_take_untimed_count(void)
{
    return atomic_exchange(&untimed_count, 0);
}
