/* Spans and arrows are packed into strings, which page/spans.js unpacks. */
#include "lib/export/html_timeline.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/html_values.h"

#define LABEL_LIMIT 4096

struct packer {
    json_t *labels;
    struct ct_map label_numbers;
    uint32_t **track_numbers; /* by process and location; from 1 */
    char *text;
};

static const char *kind_of(const struct ct_span *span)
{
    if (!span->region)
        return "wait";
    if (span->flags & CT_EVENT_UNTIMED)
        return "untimed";
    if (span->communicates)
        return ct_op_class(span->region->op) == CT_CLASS_COLLECTIVE ? "collective" : "point";
    switch (span->region->kind) {
    case CT_REGION_FUNCTION:
        return "call";
    case CT_REGION_RANGE:
        return "range";
    case CT_REGION_KERNEL:
        return "compute";
    case CT_REGION_TRACER:
        return "tracer";
    default:
        return "copy";
    }
}

static uint32_t label_of(struct packer *packer, const struct ct_span *span)
{
    uint32_t traits = (span->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT)) << 1 | span->communicates;
    const char *name = span->region ? span->region->name : "waiting";
    struct ct_key key = {span->region ? span->region->index + 1 : 0, traits};
    if (span->region && json_array_size(packer->labels) >= LABEL_LIMIT && !ct_map_get(&packer->label_numbers, key)) {
        name = "(one of many names)";
        key.high = UINT32_MAX - span->region->kind;
    }
    size_t number = ct_map_number(&packer->label_numbers, key);
    if (number == json_array_size(packer->labels)) {
        json_array_append_new(packer->labels, json_pack("{so ss sb}", "name", ct_html_name(name), "kind", kind_of(span),
                                                        "cutShort", span->flags & CT_EVENT_CUT_SHORT));
    }
    return (uint32_t)number;
}

static json_t *pack_spans(struct packer *packer, const struct ct_span *spans)
{
    int64_t before = 0;
    for (const struct ct_span *span = spans; spans && span < spans + arrlenu(spans); span++) {
        /* The lowest bit is the sign: waits are in the order of their ends. */
        ct_html_pack(&packer->text, 2 * llabs(span->begin - before) + (span->begin < before));
        ct_html_pack(&packer->text, span->end - span->begin);
        ct_html_pack(&packer->text, span->end - span->begin - span->busy_ns);
        ct_html_pack(&packer->text, label_of(packer, span));
        ct_html_pack(&packer->text, (int64_t)span->count);
        ct_html_pack(&packer->text, (int64_t)span->bytes);
        ct_html_pack(&packer->text, span->rank + 1);
        before = span->begin;
    }
    return ct_html_take_packed(&packer->text);
}

static void add_track(struct packer *packer, const struct ct_track *track, json_t *tracks)
{
    const struct ct_location *location = track->location;
    json_t *levels = json_array();
    for (unsigned level = 0; level < CT_LEVEL_COUNT; level++)
        json_array_append_new(levels, pack_spans(packer, track->levels[level]));
    json_array_append_new(tracks, json_pack("{si so sb so}", "rank", location->process->rank, "name",
                                            ct_html_name(location->name), "isStream",
                                            location->kind == CT_LOCATION_STREAM, "levels", levels));

    uint32_t **numbers = CT_ARRAY_AT(packer->track_numbers, location->process->index);
    *CT_ARRAY_AT(*numbers, location->index) = (uint32_t)json_array_size(tracks);
}

static json_t *make_tracks(struct packer *packer, const struct ct_timeline *timeline)
{
    static const enum ct_location_kind order[] = {CT_LOCATION_LANE, CT_LOCATION_THREAD, CT_LOCATION_STREAM};
    json_t *tracks = json_array();
    for (size_t i = 0; i < arrlenu(timeline->tracks); i++)
        for (size_t kind = 0; kind < CT_LENGTH(order); kind++)
            for (size_t j = 0; j < arrlenu(timeline->tracks[i]); j++)
                if (timeline->tracks[i][j].location && timeline->tracks[i][j].location->kind == order[kind])
                    add_track(packer, &timeline->tracks[i][j], tracks);
    return tracks;
}

static uint32_t track_number(struct packer *packer, struct ct_location_id id)
{
    uint32_t **numbers = CT_ARRAY_AT(packer->track_numbers, id.process);
    return *CT_ARRAY_AT(*numbers, id.location);
}

static json_t *pack_arrows(struct packer *packer, const struct ct_timeline *timeline, enum ct_arrow_kind kind)
{
    for (size_t i = 0; i < arrlenu(timeline->arrows[kind]); i++) {
        const struct ct_arrow *arrow = &timeline->arrows[kind][i];
        if (!track_number(packer, arrow->from) || !track_number(packer, arrow->to))
            continue;
        ct_html_pack(&packer->text, track_number(packer, arrow->from) - 1);
        ct_html_pack(&packer->text, track_number(packer, arrow->to) - 1);
        ct_html_pack(&packer->text, arrow->begin);
        ct_html_pack(&packer->text, arrow->end - arrow->begin);
        ct_html_pack(&packer->text, (int64_t)arrow->weight);
    }
    return json_pack("{so sI sI}", "packed", ct_html_take_packed(&packer->text), "kept",
                     (json_int_t)arrlenu(timeline->arrows[kind]), "total", (json_int_t)timeline->arrows_seen[kind]);
}

json_t *ct_html_timeline(const struct ct_analysis *analysis)
{
    const struct ct_timeline *timeline = &analysis->timeline;
    struct ct_window focus = analysis->ranks.communicating;
    if (focus.end <= focus.begin)
        focus = (struct ct_window){0, 0};

    struct packer packer = {.labels = json_array()};
    json_t *tracks = make_tracks(&packer, timeline);
    json_t *data = json_pack("{s[II] sI so so so so}", "focus", (json_int_t)focus.begin, (json_int_t)focus.end, "grain",
                             (json_int_t)timeline->grain_ns, "tracks", tracks, "labels", packer.labels, "messages",
                             pack_arrows(&packer, timeline, CT_ARROW_MESSAGE), "releases",
                             pack_arrows(&packer, timeline, CT_ARROW_RELEASE));
    for (size_t i = 0; i < arrlenu(packer.track_numbers); i++)
        arrfree(packer.track_numbers[i]);
    arrfree(packer.track_numbers);
    ct_map_free(&packer.label_numbers);
    return data;
}
