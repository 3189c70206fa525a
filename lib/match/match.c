/* Reads all processes side by side, and feeds their operations to the parts that pair them. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/heap.h"
#include "lib/match/matcher.h"

/* A process is read in batches, which may run this far ahead of the others. That keeps its state in the cache. */
#define BATCH_EVENTS 192
#define BATCH_NS 1000000
#define BATCHES_PER_REPORT 4096
#define KEPT_CHANNELS 4096
#define DOUBTFUL_SHARE 4 /* with doubt, only this fraction of the limit may wait */

bool ct_time_precedes(const struct ct_location *first, int64_t end, const struct ct_location *second, int64_t begin)
{
    const struct ct_host *a = first->process->host, *b = second->process->host;
    return a == b ? end < begin
                  : a->clock_is_fitted && b->clock_is_fitted && begin - end > a->clock_error_ns + b->clock_error_ns;
}

/* Those that pair by number can tell at once. The starts of prepared ones are not counted when they are dropped. */
static bool has_lost_partner(const struct ct_trace *trace, const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    if (comm == NULL || operation->sequence == 0)
        return false;
    if (operation->round != 0) {
        for (uint32_t i = 0; i < comm->size; i++)
            if (comm->members[i].process != NULL && comm->members[i].process->kept_from != 0)
                return true;
        return false;
    }
    if (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV)
        return operation->peer >= 0 && ct_series_number(operation) <= ct_dropped_count_of_peer(trace, operation);
    return ct_series_number(operation) <=
           trace->comm_states[comm->index].most_dropped[operation->sequence >= CT_FIRST_REPLAY];
}

static void take_orphan(struct ct_matcher *matcher, const struct ct_event *event, const struct ct_operation *operation)
{
    if (operation->phase != CT_PHASE_WHOLE && operation->phase != CT_PHASE_POST)
        return;
    struct ct_endpoint endpoint;
    ct_endpoint_begin(event, operation, &endpoint);
    ct_matcher_orphan(matcher, &endpoint);
    matcher->lost_rounds |= operation->round != 0;
}

CT_INLINE void take_event(struct ct_matcher *matcher, struct ct_match_process *process, const struct ct_event *event)
{
    if (matcher->handlers.event != NULL)
        matcher->handlers.event(matcher->handlers.context, event);
    if (CT_UNLIKELY(event->flags & CT_EVENT_GAP))
        process->gap_end = event->end;
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (operation->phase == CT_PHASE_AWAIT || operation->phase == CT_PHASE_ENQUEUE)
            continue;
        if (CT_UNLIKELY(matcher->trace->has_dropped) && has_lost_partner(matcher->trace, operation)) {
            take_orphan(matcher, event, operation);
        } else if (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV) {
            if (matcher->handlers.message != NULL)
                ct_messages_take(matcher, process, event, operation);
        } else if (operation->sequence != 0 && operation->comm != NULL && matcher->handlers.collective != NULL) {
            ct_collectives_take(matcher, process, event, operation);
        }
    }
}

static void finish_process(struct ct_matcher *matcher, struct ct_match_process *process)
{
    ct_resolver_close(process->resolver);
    process->resolver = NULL;
    ct_messages_finish(matcher, process);
    ct_collectives_finish(matcher, &matcher->trace->recordings[process - matcher->processes]);
}

static void keep_within_limit(struct ct_matcher *matcher)
{
    size_t limit = CT_MAX_WAITING + CT_MAX_WAITING_PER_PROCESS * matcher->trace->info.process_count;
    if (matcher->waiting <= (matcher->has_doubt ? limit / DOUBTFUL_SHARE : limit))
        return;
    ct_messages_flush(matcher);
    ct_collectives_flush(matcher);
    matcher->gave_up = true;
}

/* Reads up to a batch, and stops early once past `horizon`. Returns the time reached, which is at least `time`. */
static int64_t read_batch(struct ct_matcher *matcher, struct ct_match_process *process, int64_t time, int64_t horizon)
{
    for (int i = 0; i < BATCH_EVENTS && time <= horizon; i++) {
        const struct ct_event *event = ct_resolver_next(process->resolver);
        if (event == NULL) {
            finish_process(matcher, process);
            break;
        }
        time = event->end > time ? event->end : time;
        take_event(matcher, process, event);
    }
    keep_within_limit(matcher);
    return time;
}

static void report_progress(const struct ct_trace *trace, const char *phase, double share)
{
    if (trace->options.progress != NULL)
        trace->options.progress(phase, (uint64_t)((share < 1 ? share : 1) * (double)trace->journal_bytes),
                                trace->journal_bytes);
}

static void read_in_order(struct ct_matcher *matcher, const char *phase)
{
    const struct ct_trace_info *info = &matcher->trace->info;
    struct ct_heap heap = {ct_memory_allocate(info->process_count, sizeof(*heap.entries)), info->process_count};
    for (uint32_t i = 0; i < heap.count; i++)
        heap.entries[i] = (struct ct_heap_entry){info->processes[i].begin, i};
    ct_heap_order(&heap);
    for (uint64_t batch = 0; heap.count > 0; batch++) {
        struct ct_heap_entry *first = heap.entries;
        if (batch % BATCHES_PER_REPORT == 0)
            report_progress(matcher->trace, phase, (double)first->time / ((double)info->duration + 1));
        struct ct_match_process *process = &matcher->processes[first->index];
        first->time = read_batch(matcher, process, first->time, first->time + BATCH_NS);
        if (process->resolver != NULL)
            ct_heap_sink(&heap, 0);
        else
            ct_heap_pop(&heap);
    }
    free(heap.entries);
}

/* Goes round, and passes over those that have much waiting. If that is everyone, more is allowed for one round. */
static void read_by_backlog(struct ct_matcher *matcher, const char *phase)
{
    const struct ct_trace_info *info = &matcher->trace->info;
    uint32_t *open = ct_memory_allocate(info->process_count, sizeof(*open));
    size_t count = info->process_count, allowed = BATCH_EVENTS;
    for (uint32_t i = 0; i < count; i++)
        open[i] = i;
    for (uint64_t batch = 0; count > 0;) {
        size_t kept = 0, least = SIZE_MAX;
        for (size_t i = 0; i < count; i++) {
            struct ct_match_process *process = &matcher->processes[open[i]];
            const struct ct_process *about = &info->processes[open[i]];
            int64_t time = process->waiting <= allowed ? read_batch(matcher, process, 0, INT64_MAX) : 0;
            if (time > about->begin && batch++ % BATCHES_PER_REPORT == 0)
                report_progress(matcher->trace, phase,
                                (double)(time - about->begin) / (double)(about->end - about->begin + 1));
            if (process->resolver != NULL)
                open[kept++] = open[i];
        }
        count = kept;
        for (size_t i = 0; i < count; i++)
            least = matcher->processes[open[i]].waiting < least ? matcher->processes[open[i]].waiting : least;
        allowed = count > 0 ? least + BATCH_EVENTS : 0;
    }
    free(open);
}

static void report_warnings(const struct ct_matcher *matcher)
{
    struct ct_trace *trace = matcher->trace;
    for (size_t i = 0; i < trace->info.process_count; i++) {
        const struct ct_warning_count warnings[] = {
            {"Messages and collectives ({} in all) were paired although earlier operations are missing or of unknown "
             "outcome, so their partners and waits may be wrong.",
             .count = matcher->processes[i].doubtful},
            {"Operations ({} in all) were left unpaired, since earlier ones are missing and their times or sizes do "
             "not "
             "fit the next in line.",
             .count = matcher->processes[i].refused},
        };
        for (size_t j = 0; j < CT_LENGTH(warnings); j++)
            if (warnings[j].count > 0)
                ct_trace_add_warning(trace, &trace->recordings[i], warnings[j]);
    }
    if (matcher->lost_rounds)
        ct_trace_add_job_warning(
            trace,
            "Once COMMTRACE_KEEP has dropped events, persistent collectives and partitioned messages are not paired.",
            NULL, 0);
    if (matcher->gave_up)
        ct_trace_add_job_warning(trace, "Too many operations waited for a partner at once, and were left unpaired.",
                                 NULL, 0);
}

static void match(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers, bool is_aligned)
{
    const struct ct_trace_info *info = &trace->info;
    struct ct_matcher matcher = {.trace = trace,
                                 .handlers = *handlers,
                                 .kept_channels = KEPT_CHANNELS,
                                 .processes = ct_memory_allocate(info->process_count, sizeof(*matcher.processes)),
                                 .comms = ct_memory_allocate(info->comm_count, sizeof(*matcher.comms))};
    for (size_t i = 0; i < info->comm_count; i++)
        matcher.comms[i].reading = trace->comm_states[i].joined_count;
    for (size_t i = 0; i < info->process_count; i++) {
        matcher.processes[i].resolver = ct_resolver_open(trace, &info->processes[i]);
        matcher.processes[i].has_threads = arrlen(trace->recordings[i].threads) > 1;
    }

    (is_aligned ? read_in_order : read_by_backlog)(&matcher, phase);
    ct_messages_flush(&matcher);
    ct_collectives_flush(&matcher);
    report_progress(trace, phase, 1);
    if (is_aligned)
        report_warnings(&matcher);

    ct_map_free(&matcher.channels);
    ct_map_free(&matcher.instances);
    ct_map_free_all(&matcher.surpluses);
    ct_slabs_free(&matcher.endpoint_pool);
    ct_slabs_free(&matcher.channel_pool);
    free(matcher.processes);
    free(matcher.comms);
}

void ct_trace_match(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers)
{
    match(trace, phase, handlers, true);
}

void ct_trace_match_unaligned(struct ct_trace *trace, const char *phase, const struct ct_match_handlers *handlers)
{
    match(trace, phase, handlers, false);
}
