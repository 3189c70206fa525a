#include "lib/export/perfetto/export.h"

#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/parse.h"
#include "lib/export/perfetto/arguments.h"
#include "lib/export/perfetto/counters.h"
#include "lib/match/match.h"

#define BEGIN CT__PB__EVENT__TYPE__BEGIN
#define END CT__PB__EVENT__TYPE__END
#define INSTANT CT__PB__EVENT__TYPE__INSTANT
#define WARNINGS_TRACK 1
#define RANKS_TRACK 2
/* A flow from a call is numbered by process and call. The others are counted, and have this bit. */
#define COUNTED_FLOW (1ULL << 63)
#define CALL_ID_BITS 40

struct range {
    const struct ct_region *region;
    int64_t begin;
};

/* A range is written only once it is known to touch the window. */
struct track {
    bool is_described;
    struct range *open; /* outermost first */
    size_t written;     /* how many of them */
};

struct process {
    bool is_chosen;
    struct track *tracks;
};

/* Its lists are stb_ds arrays. */
struct exporter {
    struct ct_trace *trace;
    struct ct_window window;
    struct ct_perfetto_packets packets;
    struct process *processes;
    uint64_t slice_count, flow_count;
};

static uint64_t process_track(const struct ct_process *process)
{
    return ((uint64_t)process->index + 1) << 32;
}

static struct track *find_track(struct exporter *self, const struct ct_location *location)
{
    struct process *process = &self->processes[location->process->index];
    while (arrlenu(process->tracks) <= location->index)
        arrput(process->tracks, (struct track){0});
    return &process->tracks[location->index];
}

static void write_on(struct exporter *self, const struct ct_location *location, struct ct_perfetto_event event)
{
    struct track *track = find_track(self, location);
    event.track = process_track(location->process) + 1 + location->index;
    if (!track->is_described)
        ct_perfetto_track(&self->packets, event.track, process_track(location->process),
                          (int32_t)(location->kind * CT_MAX_LOCATIONS + location->index), location->name);
    track->is_described = true;
    self->slice_count += event.type != END;
    ct_perfetto_event(&self->packets, event);
}

static struct ct_perfetto_event named(Ct__Pb__Event__Type type, const struct ct_region *region, int64_t time)
{
    return (struct ct_perfetto_event){
        .type = type, .time = time, .category = ct_library_name(region->library), .name = region->name};
}

static void write_open_ranges(struct exporter *self, const struct ct_location *location)
{
    struct track *track = find_track(self, location);
    for (; track->written < arrlenu(track->open); track->written++)
        write_on(self, location, named(BEGIN, track->open[track->written].region, track->open[track->written].begin));
}

static void end_range(struct exporter *self, const struct ct_event *event)
{
    struct track *track = find_track(self, event->location);
    if (arrlenu(track->open) == 0)
        return;
    if (ct_window_overlaps(self->window, event->begin, event->end))
        write_open_ranges(self, event->location);
    if (track->written == arrlenu(track->open)) {
        ct_perfetto_describe_event(&self->packets, self->trace, event);
        write_on(self, event->location, (struct ct_perfetto_event){.type = END, .time = event->end});
        track->written--;
    }
    (void)arrpop(track->open);
}

static uint64_t call_flow(const struct ct_process *process, uint64_t call)
{
    return (uint64_t)process->index << CALL_ID_BITS | call;
}

/* Work that no wrapped call launched just then gets a mark on the launching thread for its flow to start from. */
static void join_to_cause(struct exporter *self, const struct ct_event *event, struct ct_perfetto_event *slice)
{
    const struct ct_cause *cause = &event->cause;
    if (cause->call != 0 && !(event->flags & CT_EVENT_REPLAYED)) {
        slice->flow = call_flow(event->location->process, cause->call);
    } else if (cause->location && ct_window_contains(self->window, cause->launched)) {
        slice->ending_flow = COUNTED_FLOW | ++self->flow_count;
        write_on(self, cause->location,
                 (struct ct_perfetto_event){.type = INSTANT,
                                            .time = cause->launched,
                                            .category = "launch",
                                            .name = "launch",
                                            .flow = slice->ending_flow});
    }
}

/* A slice has room for the arguments of one operation. Those of a kernel with several are marks at its begin. */
static void mark_operations(struct exporter *self, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        ct_perfetto_describe_operation(&self->packets, &event->operations[i], false);
        write_on(self, event->location, named(INSTANT, event->operations[i].function, event->begin));
    }
}

static void write_slice(struct exporter *self, const struct ct_event *event)
{
    const struct ct_process *process = event->location->process;
    struct ct_perfetto_event slice = named(event->kind == CT_EVENT_MARK ? INSTANT : BEGIN, event->region, event->begin);
    write_open_ranges(self, event->location);
    if (event->kind == CT_EVENT_GPU)
        join_to_cause(self, event, &slice);
    else if (event->kind == CT_EVENT_CALL && (event->region->library != CT_LIBRARY_MPI || process->has_gpu_times))
        slice.flow = call_flow(process, event->id);
    ct_perfetto_describe_event(&self->packets, self->trace, event);
    write_on(self, event->location, slice);
    if (event->kind == CT_EVENT_GPU && event->operation_count > 1)
        mark_operations(self, event);
    if (event->kind != CT_EVENT_MARK)
        write_on(self, event->location, (struct ct_perfetto_event){.type = END, .time = event->end});
}

static bool is_chosen(const struct exporter *self, const struct ct_location *location)
{
    return self->processes[location->process->index].is_chosen;
}

static bool take_event(void *context, const struct ct_event *event)
{
    struct exporter *self = context;
    if (!is_chosen(self, event->location))
        return false;
    if (event->kind == CT_EVENT_RANGE_BEGIN) {
        struct track *track = find_track(self, event->location);
        arrput(track->open, ((struct range){event->region, event->begin}));
    } else if (event->kind == CT_EVENT_RANGE_END) {
        end_range(self, event);
    } else if (ct_window_overlaps(self->window, event->begin, event->end)) {
        write_slice(self, event);
    }
    return true;
}

static void mark_unpaired(void *context, const struct ct_endpoint *endpoint)
{
    struct exporter *self = context;
    if (!endpoint->location || !is_chosen(self, endpoint->location) ||
        !ct_window_contains(self->window, endpoint->begin))
        return;
    ct_perfetto_describe_operation(&self->packets, &endpoint->operation, true);
    write_on(self, endpoint->location,
             (struct ct_perfetto_event){
                 .type = INSTANT, .time = endpoint->begin, .category = "problem", .name = "unpaired"});
}

/* A member that left no journal may well have come, so only the others count. */
static void take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    bool lacks_member = false;
    for (uint32_t i = 0; i < comm->size; i++)
        lacks_member |= comm->members[i].process && !members[i]->location;
    for (uint32_t i = 0; lacks_member && i < comm->size; i++)
        mark_unpaired(context, members[i]);
}

/* A receive often begins before its send, and one wait may end many, so the flow joins two marks inside the slices. */
static void take_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct exporter *self = context;
    if (!send || !receive) {
        mark_unpaired(self, send ? send : receive);
        return;
    }
    if (!receive->ended || receive->flags & CT_EVENT_CUT_SHORT || receive->end < send->begin ||
        !is_chosen(self, send->location) || !is_chosen(self, receive->location))
        return;
    int64_t arrival = receive->end - (receive->end > receive->wait_begin && receive->end > send->begin);
    if (!ct_window_contains(self->window, send->begin) || !ct_window_contains(self->window, arrival))
        return;
    uint64_t flow = COUNTED_FLOW | ++self->flow_count;
    struct ct_perfetto_event mark = {.type = INSTANT, .category = "message"};
    mark.name = "send", mark.time = send->begin, mark.flow = flow;
    ct_perfetto_describe_operation(&self->packets, &send->operation, false);
    write_on(self, send->location, mark);
    mark.name = "receive", mark.time = arrival, mark.flow = 0, mark.ending_flow = flow;
    ct_perfetto_describe_operation(&self->packets, &receive->operation, false);
    write_on(self, receive->location, mark);
}

/* The viewer sorts processes by how many slices they have. So ranks are plain tracks, in a group that gives their
 * order. */
static void describe_processes(struct exporter *self, const char *ranks)
{
    const struct ct_trace_info *info = ct_trace_info(self->trace);
    ct_perfetto_track(&self->packets, RANKS_TRACK, 0, 0, "Ranks");
    for (size_t i = 0; i < info->process_count; i++) {
        const struct ct_process *process = &info->processes[i];
        bool listed = true;
        if (ranks)
            ct_parse_ranks(ranks, process->rank, &listed);
        arrput(self->processes, (struct process){.is_chosen = listed});
        char name[512];
        snprintf(name, sizeof name, "Rank %d on %s", process->rank, process->host->name);
        if (listed)
            ct_perfetto_track(&self->packets, process_track(process), RANKS_TRACK, process->rank, name);
    }
}

/* A host's readings lie with any one of its processes, and are written if any is chosen. */
static void write_counters(struct exporter *self)
{
    const struct ct_trace_info *info = ct_trace_info(self->trace);
    bool *is_wanted = ct_memory_allocate(info->host_count, sizeof *is_wanted);
    for (size_t i = 0; i < info->process_count; i++)
        is_wanted[info->processes[i].host->index] |= self->processes[i].is_chosen;
    for (const struct ct_process *process = info->processes; process != info->processes + info->process_count;
         process++)
        if (is_wanted[process->host->index])
            ct_perfetto_write_counters(&self->packets, self->trace, process, self->window,
                                       process_track(process) + 1 + CT_MAX_LOCATIONS);
    free(is_wanted);
}

static void write_warnings(struct exporter *self)
{
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(self->trace, &count);
    if (count > 0)
        ct_perfetto_track(&self->packets, WARNINGS_TRACK, 0, 0, "Problems of this trace");
    for (size_t i = 0; i < count; i++)
        ct_perfetto_event(&self->packets, (struct ct_perfetto_event){.type = INSTANT,
                                                                     .track = WARNINGS_TRACK,
                                                                     .time = self->window.begin,
                                                                     .category = "problem",
                                                                     .name = warnings[i].message});
}

uint64_t ct_perfetto_export(struct ct_trace *trace, struct ct_window window, const char *ranks, FILE *out)
{
    struct exporter self = {.trace = trace, .window = window};
    ct_perfetto_start(out, &self.packets);
    describe_processes(&self, ranks);
    ct_trace_match(trace, &(struct ct_match_options){.phase = "exporting"},
                   &(struct ct_match_handlers){.context = &self,
                                               .event = take_event,
                                               .message = take_message,
                                               .collective = take_collective,
                                               .orphan = mark_unpaired});
    write_counters(&self);
    write_warnings(&self);
    ct_perfetto_finish(&self.packets);

    for (size_t i = 0; i < arrlenu(self.processes); i++) {
        for (size_t j = 0; j < arrlenu(self.processes[i].tracks); j++)
            arrfree(self.processes[i].tracks[j].open);
        arrfree(self.processes[i].tracks);
    }
    arrfree(self.processes);
    return self.slice_count;
}
