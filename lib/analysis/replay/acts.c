/* Only calls that communicate, synchronize or set communication up are acts. All that lies between them is work.
 *
 * On a stream, the kernels that were launched between the same two acts of the host make one act, so that a training
 * step of thousands of kernels takes a few dozen. */
#include "lib/analysis/replay/acts.h"

#include <sys/param.h>

#include "lib/analysis/replay/search.h"
#include "lib/base/memory.h"
#include "lib/model/activity.h"

/* A thread that polls again within this time does nothing else, so that all of its loop is waiting. */
#define SPIN_NS 20000

/* A kernel that starts this long after it could have was held back, most likely by another stream. */
#define HELD_NS 20000

/* An act tells whether its end was set by the launches or by the kernels. It is split before that is this unclear. */
#define UNCLEAR_NS 100000

/* How many of the host's acts a process remembers, for GPU work whose record is still to come. */
#define MOST_MARKS(processes) MIN(MAX((1U << 21) / (processes), 32), 8192)

struct stream {
    struct ct_act open; /* the newest */
    bool is_open;
    int64_t mark; /* of the newest, if that is work; else INT64_MIN */
};

struct ct_trail_gpu {
    int64_t *marks;         /* when the host's latest acts began */
    struct stream *streams; /* by the index of the location */
};

static uint32_t mix(uint64_t first, uint64_t second)
{
    return (uint32_t)((first * 0x9e3779b97f4a7c15U + second) * 0xd6e8feb86659fd93U >> 32);
}

/* Numbers of regions and sites differ from task to task, so names are hashed. */
static uint32_t likeness_of(struct ct_trail *trail, uint32_t process, const struct ct_region *region, uint64_t site)
{
    uint32_t *hash = CT_ARRAY_AT(trail->name_hashes, region->index);
    if (*hash == 0)
        *hash = (uint32_t)ct_key_of(region->name, strlen(region->name), 0).low | 1;
    struct ct_scope *scope = trail->scope;
    return site != 0 ? mix(*hash, ct_site_cache_find(&scope->sites, scope->trace, process, site)->site->key) : *hash;
}

static void add_size(const struct ct_event *event, struct ct_act *act)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < event->operation_count; i++)
        bytes = MAX(bytes, event->operations[i].bytes);
    act->bytes = (float)bytes;
    act->likeness = mix(act->likeness, ct_activity_size_class(bytes));
}

static struct ct_trail_gpu *gpu_of(struct ct_trail_process *process)
{
    if (process->gpu == NULL)
        process->gpu = ct_memory_allocate(1, sizeof *process->gpu);
    return process->gpu;
}

__attribute__((noinline)) static void add_mark(const struct ct_trail *trail, struct ct_trail_gpu *gpu, int64_t time)
{
    size_t count = arrlenu(gpu->marks);
    if (count >= MOST_MARKS(trail->scope->info->process_count))
        arrdeln(gpu->marks, 0, count / 2);
    arrput(gpu->marks, time);
}

/* The begin of the host's last act before a launch. */
static int64_t mark_before(const struct ct_trail_gpu *gpu, int64_t launched)
{
    size_t before = ct_search_below(gpu->marks, arrlenu(gpu->marks), sizeof *gpu->marks, launched);
    return before > 0 ? gpu->marks[before - 1] : 0;
}

CT_INLINE bool is_act(enum ct_op op)
{
    return op != CT_OP_OTHER && op != CT_OP_BLAS && op != CT_OP_ALLOCATE && op != CT_OP_GROUP_START;
}

static enum ct_act_kind kind_of_call(const struct ct_event *call)
{
    enum ct_op op = call->region->op;
    if (ct_op_class(op) == CT_CLASS_IO)
        return CT_ACT_WORK;
    if (ct_activity_communicates(call))
        return CT_ACT_TRANSFER;
    if (op == CT_OP_SYNCHRONIZE)
        return CT_ACT_SYNC;
    return op == CT_OP_COPY || op == CT_OP_FREE ? CT_ACT_MAY_SYNC : CT_ACT_FIXED;
}

/* Whether the call only looked for something that a later one ends. */
CT_INLINE bool only_looks(const struct ct_event *call)
{
    enum ct_op op = call->region->op;
    return op == CT_OP_PROBE || op == CT_OP_MATCH ||
           (op == CT_OP_TEST && (call->operation_count == 0 || call->operations[0].phase == CT_PHASE_AWAIT));
}

__attribute__((noinline)) static void keep_call(struct ct_trail *trail, struct ct_trail_process *process,
                                                const struct ct_event *call, struct ct_act act)
{
    uint32_t index = call->location->process->index;
    act.kind = (uint8_t)kind_of_call(call);
    act.likeness = likeness_of(trail, index, call->region, call->site);
    if (process->last_function != NULL)
        act.work_likeness = mix(likeness_of(trail, index, process->last_function, process->last_site), act.likeness);
    add_size(call, &act);
    arrput(process->acts, act);
    trail->new_acts++;
}

/* A call that overlaps one of another thread counts from the end of that. */
CT_INLINE void add_call(struct ct_trail *trail, struct ct_trail_process *process, const struct ct_event *call,
                        int64_t begin, int64_t end)
{
    const struct ct_stretches *stretches = trail->stretches;
    struct ct_trail_totals *totals = &process->totals;
    bool starts =
        process->last_function == NULL || (call->region->op == CT_OP_INIT && call->region->library == CT_LIBRARY_MPI);
    begin = MAX(begin, process->last_end);
    end = MAX(end, begin);
    if (CT_UNLIKELY(starts)) {
        totals->work_ns = 0;
        totals->active.begin = end;
    }
    if (CT_UNLIKELY(call->location->process->has_gpu_times))
        add_mark(trail, gpu_of(process), begin);

    if (ct_window_contains(stretches->window, end)) {
        begin = MAX(begin, stretches->window.begin);
        int64_t work_ns = starts ? 0 : begin - MAX(process->last_end, stretches->window.begin);
        totals->work_ns += work_ns;
        totals->host_end = end;
        totals->active.end = MAX(totals->active.end, end);
        bool is_long = MAX(work_ns, end - begin) >= stretches->long_ns;
        if (ct_stretches_count(stretches, trail->tally, end, MAX(call->operation_count, 1)) || is_long)
            keep_call(trail, process, call, (struct ct_act){begin, end, work_ns, .is_long = is_long});
    }
    process->last_function = call->region;
    process->last_site = call->site;
    process->last_end = end;
}

/* A loop of polls becomes part of the call that ends it. Polls that lie far apart are part of the work around them. */
__attribute__((noinline)) static void read_poll(struct ct_trail_process *process, const struct ct_event *call)
{
    if (call->end - call->begin - call->inside > (int64_t)call->calls * SPIN_NS) {
        process->is_polling = false;
        return;
    }
    if (!process->is_polling || call->begin - process->polled_until > SPIN_NS)
        process->polling_since = call->begin;
    process->is_polling = true;
    process->polled_until = call->end;
}

/* Ranks leave MPI_Finalize together, so the run ends when the last enters it. */
CT_INLINE void read_call(struct ct_trail *trail, struct ct_trail_process *process, const struct ct_event *call)
{
    if (!is_act(call->region->op) || process->has_finalized)
        return;
    if (CT_UNLIKELY(only_looks(call))) {
        read_poll(process, call);
        return;
    }
    int64_t begin = call->begin;
    if (CT_UNLIKELY(process->is_polling)) {
        /* After a long wait, a thread may well take a moment, as to allocate room for what a probe found. */
        int64_t polled_ns = process->polled_until - process->polling_since;
        begin = begin - process->polled_until <= MAX(SPIN_NS, polled_ns) ? MIN(process->polling_since, begin) : begin;
        process->is_polling = false;
    }
    process->has_finalized = call->region->op == CT_OP_FINALIZE && call->region->library == CT_LIBRARY_MPI;
    bool never_ends = process->has_finalized || (call->flags & CT_EVENT_CUT_SHORT);
    add_call(trail, process, call, begin, never_ends ? begin : call->end);
}

static void close_act(struct ct_trail *trail, struct ct_trail_process *process, struct stream *stream)
{
    struct ct_act *act = &stream->open;
    act->is_long |= act->end - act->begin >= trail->stretches->long_ns;
    if (stream->is_open && (ct_stretches_count(trail->stretches, trail->tally, act->end, 1) || act->is_long)) {
        arrput(process->acts, *act);
        trail->new_acts++;
    }
}

/* Adds a kernel to the work before it, unless the replay needs to see it start. */
static bool extend(struct ct_act *act, int64_t launched, int64_t begin, int64_t end)
{
    int64_t starved_ns = act->starved_ns + (launched > act->end ? begin - act->end : 0);
    if (begin - MAX(launched, act->end) > (launched > act->end ? UNCLEAR_NS : HELD_NS) ||
        MIN(starved_ns, end - launched) > UNCLEAR_NS)
        return false;
    act->end = end;
    act->work_ns += end - begin;
    act->last_launched = MAX(act->last_launched, launched);
    act->starved_ns = starved_ns;
    return true;
}

__attribute__((noinline)) static void read_gpu(struct ct_trail *trail, struct ct_trail_process *process,
                                               const struct ct_event *event)
{
    struct ct_window window = trail->stretches->window;
    struct ct_trail_totals *totals = &process->totals;
    bool communicates = ct_activity_communicates(event);
    if (!ct_window_contains(window, event->end) || event->region->kind == CT_REGION_MIGRATION)
        return;
    *(event->flags & CT_EVENT_UNTIMED ? &totals->untimed : &totals->timed) += communicates;
    if (event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT))
        return;
    if (!communicates && event->region->kind == CT_REGION_KERNEL)
        totals->devices |= 1ULL << event->location->device % 64;
    totals->active = (struct ct_window){MIN(totals->active.begin, event->begin), MAX(totals->active.end, event->end)};

    struct ct_trail_gpu *gpu = gpu_of(process);
    struct stream *stream = CT_ARRAY_AT(gpu->streams, event->location->index);
    int64_t idle_since = stream->is_open ? stream->open.end : window.begin;
    int64_t begin = MAX(event->begin, idle_since), end = MAX(event->end, begin);
    bool launch_is_known = event->cause.location != NULL;
    int64_t launched = launch_is_known ? event->cause.launched : begin;
    int64_t mark = event->flags & CT_EVENT_REPLAYED ? launched : mark_before(gpu, launched);
    bool stands_alone = communicates || (event->cause.function != NULL && event->cause.function->op == CT_OP_COPY);
    bool goes_on = !stands_alone && stream->is_open && stream->mark == mark;
    uint32_t likeness = likeness_of(trail, event->location->process->index, event->region, 0);
    if (end >= window.end)
        return;
    if (goes_on && extend(&stream->open, launched, begin, end)) {
        stream->open.work_likeness = likeness;
        return;
    }

    close_act(trail, process, stream);
    stream->is_open = true;
    stream->mark = stands_alone ? INT64_MIN : mark;
    stream->open = (struct ct_act){begin,
                                   end,
                                   end - begin,
                                   launched,
                                   launched,
                                   .likeness = likeness,
                                   .work_likeness = likeness,
                                   .lane = (uint16_t)event->location->index,
                                   .kind = communicates ? CT_ACT_TRANSFER : CT_ACT_WORK,
                                   .is_long = begin - idle_since >= trail->stretches->long_ns,
                                   .goes_on = goes_on,
                                   .launch_is_known = launch_is_known};
    if (communicates)
        add_size(event, &stream->open);
}

CT_INLINE void read_event(struct ct_trail *trail, struct ct_trail_process *process, const struct ct_event *event)
{
    if (CT_LIKELY(event->kind == CT_EVENT_CALL)) {
        read_call(trail, process, event);
    } else if (event->kind == CT_EVENT_GPU) {
        read_gpu(trail, process, event);
    } else if (event->flags & CT_EVENT_GAP) {
        struct ct_window window = trail->stretches->window;
        process->totals.missing_ns += ct_window_clamp(window, event->end) - ct_window_clamp(window, event->begin);
        process->last_end = MAX(process->last_end, event->end);
    }
}

void ct_acts_read(void *part, const struct ct_batch *batch)
{
    struct ct_trail *trail = part;
    struct ct_trail_process *process = &trail->processes[batch->process->index];
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(trail, process, event);
}

void ct_acts_finish(struct ct_trail_process *process)
{
    struct ct_trail_gpu *gpu = process->gpu;
    if (gpu == NULL)
        return;
    for (size_t i = 0; i < arrlenu(gpu->streams); i++) {
        gpu->streams[i].open.is_long = true;
        if (gpu->streams[i].is_open)
            arrput(process->acts, gpu->streams[i].open);
    }
    arrfree(gpu->marks);
    arrfree(gpu->streams);
    free(gpu);
    process->gpu = NULL;
}
