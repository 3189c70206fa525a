/* Whenever there are too many spans the grain grows, and short spans that begin within one grain become one. */
#include "lib/analysis/timeline.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"

#define SPAN_LIMIT 350000
#define ARROW_LIMIT 16000

static bool merge(struct ct_span *into, const struct ct_span *span, int64_t grain)
{
    if (span->end - into->begin >= grain || span->begin < into->begin)
        return false;

    struct ct_span merged = span->longest_ns > into->longest_ns ? *span : *into;
    merged.begin = into->begin;
    merged.end = MAX(into->end, span->end);
    merged.busy_ns = into->busy_ns + span->busy_ns;
    merged.count = into->count + span->count;
    *into = merged;
    return true;
}

static size_t coarsen_level(struct ct_span **level, int64_t grain)
{
    struct ct_span *merged = NULL;
    for (size_t i = 0; i < arrlenu(*level); i++)
        if (!merged || !merge(&arrlast(merged), &(*level)[i], grain))
            arrput(merged, (*level)[i]);
    arrfree(*level);
    *level = merged;
    return arrlenu(merged);
}

static void coarsen(struct ct_timeline *timeline)
{
    do {
        timeline->grain_ns = MAX(timeline->grain_ns + timeline->grain_ns / 2, 1000);
        timeline->span_count = 0;
        for (size_t i = 0; i < arrlenu(timeline->tracks); i++)
            for (size_t j = 0; j < arrlenu(timeline->tracks[i]); j++)
                for (unsigned level = 0; level < CT_LEVEL_COUNT; level++)
                    timeline->span_count += coarsen_level(&timeline->tracks[i][j].levels[level], timeline->grain_ns);
    } while (timeline->span_count > SPAN_LIMIT * 7 / 8 && timeline->grain_ns < INT64_MAX / 4);

    /* With more tracks than the limit allows spans, merging cannot help. */
    timeline->span_limit = MAX(SPAN_LIMIT, timeline->span_count * 8 / 7);
}

static struct ct_track *find_track(struct ct_timeline *timeline, const struct ct_location *location)
{
    struct ct_track **tracks = CT_ARRAY_AT(timeline->tracks, location->process->index);
    return CT_ARRAY_AT(*tracks, location->index);
}

static void add_span(struct ct_timeline *timeline, const struct ct_location *location, unsigned level,
                     struct ct_span span)
{
    struct ct_track *track = find_track(timeline, location);
    track->location = location;
    span.longest_ns = span.end - span.begin;
    if (track->levels[level] && merge(&arrlast(track->levels[level]), &span, timeline->grain_ns))
        return;

    arrput(track->levels[level], span);
    if (++timeline->span_count > MAX(timeline->span_limit, SPAN_LIMIT))
        coarsen(timeline);
}

void ct_timeline_read(struct ct_timeline *timeline, const struct ct_event *event, bool is_selected)
{
    unsigned level = CT_LEVEL_EVENTS;
    if (event->kind == CT_EVENT_RANGE_BEGIN) {
        find_track(timeline, event->location)->depth++;
        return;
    }
    if (event->kind == CT_EVENT_RANGE_END)
        level = CT_LEVEL_RANGES + --find_track(timeline, event->location)->depth;
    if (!is_selected || level >= CT_LEVEL_COUNT)
        return;

    bool is_call = event->kind == CT_EVENT_CALL;
    struct ct_span span = {.begin = event->begin,
                           .end = event->end,
                           .busy_ns = is_call ? event->inside : event->end - event->begin,
                           .count = is_call ? event->calls : 1,
                           .bytes = event->kind == CT_EVENT_GPU ? event->bytes : 0,
                           .region = event->region,
                           .rank = -1,
                           .communicates = ct_activity_communicates(event),
                           .flags = (uint16_t)event->flags};
    for (uint32_t i = 0; i < event->operation_count; i++)
        span.bytes += event->operations[i].bytes;
    if (event->operation_count == 1) {
        const struct ct_member *peer = ct_activity_member(event->operations->comm, event->operations->peer);
        span.rank = peer ? peer->rank : -1;
    }

    /* NCCL's kernel names say little, and can even name the wrong protocol. */
    if (event->kind == CT_EVENT_GPU && span.communicates && event->operation_count > 0)
        span.region = event->operations->function;
    add_span(timeline, event->location, level, span);
}

static int compare_priorities(const void *left, const void *right)
{
    return ct_array_order((int64_t)((const struct ct_arrow *)right)->priority,
                          (int64_t)((const struct ct_arrow *)left)->priority);
}

static void add_arrow(struct ct_timeline *timeline, enum ct_arrow_kind kind, struct ct_arrow arrow)
{
    timeline->arrows_seen[kind]++;
    if (arrow.priority <= timeline->least_priority[kind])
        return;

    arrput(timeline->arrows[kind], arrow);
    if (arrlenu(timeline->arrows[kind]) > ARROW_LIMIT) {
        ct_array_sort(timeline->arrows[kind], sizeof arrow, compare_priorities);
        arrsetlen(timeline->arrows[kind], ARROW_LIMIT * 3 / 4);
        timeline->least_priority[kind] = arrlast(timeline->arrows[kind]).priority;
    }
}

void ct_timeline_read_message(struct ct_timeline *timeline, const struct ct_endpoint *send,
                              const struct ct_endpoint *receive)
{
    if (!receive->ended || (send->flags | receive->flags) & CT_EVENT_UNTIMED)
        return;

    /* Multiples of the golden ratio spread evenly, whatever the period of the program's messages. */
    uint64_t priority = (timeline->arrows_seen[CT_ARROW_MESSAGE] + 1) * 0x9e3779b97f4a7c15 >> 1;
    add_arrow(timeline, CT_ARROW_MESSAGE,
              (struct ct_arrow){send->location, receive->location, send->begin, receive->end, send->operation.bytes,
                                priority});
}

void ct_timeline_add_wait(struct ct_timeline *timeline, const struct ct_wait *wait, int64_t ns, int32_t cause)
{
    add_span(timeline, wait->location, CT_LEVEL_WAITS,
             (struct ct_span){.begin = wait->end - ns, .end = wait->end, .busy_ns = ns, .count = 1, .rank = cause});
    if (wait->kind != CT_WAIT_LATE_SENDER)
        add_arrow(timeline, CT_ARROW_RELEASE,
                  (struct ct_arrow){wait->partner, wait->location, wait->end, wait->end, (uint64_t)ns, (uint64_t)ns});
}

void ct_timeline_close(struct ct_timeline *timeline)
{
    for (size_t i = 0; i < arrlenu(timeline->tracks); i++) {
        for (size_t j = 0; j < arrlenu(timeline->tracks[i]); j++)
            for (unsigned level = 0; level < CT_LEVEL_COUNT; level++)
                arrfree(timeline->tracks[i][j].levels[level]);
        arrfree(timeline->tracks[i]);
    }
    arrfree(timeline->tracks);
    for (unsigned kind = 0; kind < CT_ARROW_KIND_COUNT; kind++)
        arrfree(timeline->arrows[kind]);
}
