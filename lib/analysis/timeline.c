/* Time is cut into grains. Spans that are shorter than a grain, follow each other and begin in the same grain become
 * one. Whenever there are too many spans, the grain doubles. Each grain then holds two of the old ones, so the result
 * is the same however early or late that happens. */
#include "lib/analysis/timeline.h"

#include <sys/param.h>

#include "lib/model/activity.h"
#include "lib/model/operation.h"

#define SPAN_LIMIT 350000
#define LEAST_GRAIN 1024
#define ARROW_LIMIT 14000

static bool join(struct ct_span *into, const struct ct_span *span, int64_t grain)
{
    if (MAX(into->longest_ns, span->longest_ns) >= grain || ((into->begin ^ span->begin) & -grain) != 0)
        return false;

    struct ct_span joined = span->longest_ns > into->longest_ns ? *span : *into;
    joined.begin = MIN(into->begin, span->begin);
    joined.end = MAX(into->end, span->end);
    joined.busy_ns = into->busy_ns + span->busy_ns;
    joined.count = into->count + span->count;
    *into = joined;
    return true;
}

static size_t coarsen_level(struct ct_span **level, int64_t grain)
{
    struct ct_span *joined = NULL;
    for (size_t i = 0; i < arrlenu(*level); i++)
        if (!joined || !join(&arrlast(joined), &(*level)[i], grain))
            arrput(joined, (*level)[i]);
    arrfree(*level);
    *level = joined;
    return arrlenu(joined);
}

static size_t coarsen_tracks(struct ct_track **tracks, int64_t grain)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(tracks); i++)
        for (size_t j = 0; j < arrlenu(tracks[i]); j++)
            for (unsigned level = 0; level < CT_LEVEL_COUNT; level++)
                count += coarsen_level(&tracks[i][j].levels[level], grain);
    return count;
}

static void set_grain(struct ct_timeline *timeline, int64_t grain)
{
    timeline->grain_ns = grain;
    timeline->span_count = coarsen_tracks(timeline->tracks, grain) + coarsen_tracks(timeline->wait_tracks, grain);
}

/* With more tracks than the limit allows spans, even one grain for the whole run does not help. */
static void keep_within_limit(void *whole)
{
    struct ct_timeline *timeline = whole;
    while (timeline->span_count > SPAN_LIMIT && timeline->grain_ns <= timeline->info->duration)
        set_grain(timeline, MAX(2 * timeline->grain_ns, LEAST_GRAIN));
}

static void add_span(struct ct_timeline *whole, struct ct_span **level, struct ct_span span)
{
    span.longest_ns = span.end - span.begin;
    if (*level && join(&arrlast(*level), &span, whole->grain_ns))
        return;
    arrput(*level, span);
    whole->span_count++;
}

static struct ct_track *find_track(struct ct_track **tracks, struct ct_location_id id)
{
    return CT_ARRAY_AT(tracks[id.process], id.location);
}

static void read_event(struct ct_timeline *whole, const struct ct_event *event, bool is_selected)
{
    struct ct_track *track = find_track(whole->tracks, ct_location_id(event->location));
    unsigned level = CT_LEVEL_EVENTS;
    if (event->kind == CT_EVENT_RANGE_BEGIN) {
        track->depth++;
        return;
    }
    if (event->kind == CT_EVENT_RANGE_END)
        level = CT_LEVEL_RANGES + --track->depth;
    if (!is_selected || level >= CT_LEVEL_COUNT)
        return;

    bool is_call = event->kind == CT_EVENT_CALL;
    struct ct_span span = {.begin = event->begin,
                           .end = event->end,
                           .busy_ns = is_call ? event->inside : event->end - event->begin,
                           .count = is_call ? event->calls : 1,
                           .bytes = event->kind == CT_EVENT_GPU ? event->bytes : 0,
                           .region = event->region,
                           .rank =
                               event->operation_count == 1 ? MAX(ct_operation_peer_rank(event->operations), -1) : -1,
                           .communicates = ct_activity_communicates(event),
                           .flags = (uint16_t)event->flags};
    for (uint32_t i = 0; i < event->operation_count; i++)
        span.bytes += event->operations[i].bytes;
    /* NCCL's kernel names say little, and can even name the wrong protocol. */
    if (event->kind == CT_EVENT_GPU && span.communicates && event->operation_count > 0)
        span.region = event->operations->function;
    track->location = event->location;
    add_span(whole, &track->levels[level], span);
}

static void take_events(void *part, const struct ct_batch *batch)
{
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(((struct ct_timeline *)part)->whole, event, batch->is_selected);
}

static int compare_arrows(const void *left, const void *right)
{
    const struct ct_arrow *a = left, *b = right;
    int order = ct_array_order((int64_t)b->priority, (int64_t)a->priority);
    return order ? order : memcmp(a, b, sizeof *a);
}

static void trim_arrows(struct ct_timeline *timeline, enum ct_arrow_kind kind)
{
    ct_array_sort(timeline->arrows[kind], sizeof(struct ct_arrow), compare_arrows);
    if (arrlenu(timeline->arrows[kind]) <= ARROW_LIMIT)
        return;
    arrsetlen(timeline->arrows[kind], ARROW_LIMIT);
    timeline->least_priority[kind] = arrlast(timeline->arrows[kind]).priority;
}

static void keep_arrow(struct ct_timeline *timeline, enum ct_arrow_kind kind, struct ct_arrow arrow)
{
    if (arrow.priority < timeline->least_priority[kind])
        return;
    arrput(timeline->arrows[kind], arrow);
    if (arrlenu(timeline->arrows[kind]) > (size_t)2 * ARROW_LIMIT)
        trim_arrows(timeline, kind);
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct ct_timeline *timeline = part;
    if (!ct_endpoint_has_times(send) || !ct_endpoint_has_times(receive) || !send->is_selected || !receive->ended)
        return;

    /* A hash picks evenly, whatever the period of the program's messages. */
    uint64_t priority = ct_key_of(&send->operation.id, sizeof send->operation.id, send->id.process).low >> 1;
    timeline->arrows_seen[CT_ARROW_MESSAGE]++;
    keep_arrow(timeline, CT_ARROW_MESSAGE,
               (struct ct_arrow){send->id, receive->id, send->begin, receive->end, send->operation.bytes, priority});
}

static void take_wait(void *whole, const struct ct_edge *edge, const struct ct_charge *charge)
{
    struct ct_timeline *timeline = whole;
    int64_t ns = charge->call_ns;
    uint32_t cause = charge->inherited_ns > charge->ns / 2 ? charge->origin : edge->partner.process;
    add_span(timeline, &find_track(timeline->wait_tracks, edge->waiter)->levels[CT_LEVEL_WAITS],
             (struct ct_span){.begin = edge->end - ns,
                              .end = edge->end,
                              .busy_ns = ns,
                              .count = 1,
                              .rank = cause != CT_ORIGIN_TRACER ? timeline->info->processes[cause].rank : -1});
    if (edge->kind == CT_EDGE_LATE_SENDER)
        return;
    timeline->arrows_seen[CT_ARROW_RELEASE]++;
    keep_arrow(timeline, CT_ARROW_RELEASE,
               (struct ct_arrow){edge->partner, edge->waiter, edge->end, edge->end, (uint64_t)ns, (uint64_t)ns});
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_timeline *timeline = self;
    CT_WIRE(wire, timeline->grain_ns);
    CT_WIRE(wire, timeline->arrows_seen[CT_ARROW_MESSAGE]);
    CT_WIRE_ARRAY(wire, timeline->arrows[CT_ARROW_MESSAGE]);
}

static void merge(void *whole, struct ct_wire *wire)
{
    struct ct_timeline *timeline = whole;
    int64_t grain;
    uint64_t seen;
    struct ct_arrow *arrows = NULL;
    CT_WIRE(wire, grain);
    CT_WIRE(wire, seen);
    CT_WIRE_ARRAY(wire, arrows);
    timeline->grain_ns = MAX(timeline->grain_ns, grain);
    timeline->arrows_seen[CT_ARROW_MESSAGE] += seen;
    for (size_t i = 0; i < arrlenu(arrows); i++)
        keep_arrow(timeline, CT_ARROW_MESSAGE, arrows[i]);
    arrfree(arrows);
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    struct ct_track **tracks = &((struct ct_timeline *)whole)->tracks[process];
    CT_WIRE_ARRAY(wire, *tracks);
    for (size_t i = 0; i < arrlenu(*tracks); i++) {
        struct ct_track *track = &(*tracks)[i];
        ct_wire_location(wire, &track->location);
        for (unsigned level = 0; level < CT_LEVEL_COUNT; level++) {
            CT_WIRE_ARRAY(wire, track->levels[level]);
            for (size_t j = 0; j < arrlenu(track->levels[level]); j++)
                ct_wire_region(wire, &track->levels[level][j].region);
        }
    }
}

static void finish(void *whole)
{
    struct ct_timeline *timeline = whole;
    set_grain(timeline, timeline->grain_ns);
    keep_within_limit(timeline);
    for (uint32_t i = 0; i < arrlenu(timeline->wait_tracks); i++) {
        for (uint32_t j = 0; j < arrlenu(timeline->wait_tracks[i]); j++) {
            struct ct_span **waits = &timeline->wait_tracks[i][j].levels[CT_LEVEL_WAITS];
            find_track(timeline->tracks, (struct ct_location_id){i, j})->levels[CT_LEVEL_WAITS] = *waits;
            *waits = NULL;
        }
    }
    for (unsigned kind = 0; kind < CT_ARROW_KIND_COUNT; kind++)
        trim_arrows(timeline, kind);
}

static void open_timeline(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_timeline *timeline = self;
    timeline->whole = whole;
    timeline->info = scope->info;
    if (self != whole)
        return;
    timeline->tracks = ct_array_reach(NULL, sizeof(struct ct_track *), scope->info->process_count - 1);
    timeline->wait_tracks = ct_array_reach(NULL, sizeof(struct ct_track *), scope->info->process_count - 1);
}

static void free_tracks(struct ct_track **tracks)
{
    for (size_t i = 0; i < arrlenu(tracks); i++) {
        for (size_t j = 0; j < arrlenu(tracks[i]); j++)
            for (unsigned level = 0; level < CT_LEVEL_COUNT; level++)
                arrfree(tracks[i][j].levels[level]);
        arrfree(tracks[i]);
    }
    arrfree(tracks);
}

static void close_timeline(void *self)
{
    struct ct_timeline *timeline = self;
    free_tracks(timeline->tracks);
    free_tracks(timeline->wait_tracks);
    for (unsigned kind = 0; kind < CT_ARROW_KIND_COUNT; kind++)
        arrfree(timeline->arrows[kind]);
}

const struct ct_analyzer ct_timeline_analyzer = {open_timeline,
                                                 close_timeline,
                                                 .any_events = take_events,
                                                 .message = take_message,
                                                 .wait = take_wait,
                                                 .pause = keep_within_limit,
                                                 .save = save,
                                                 .merge = merge,
                                                 .move = move,
                                                 .finish = finish};
