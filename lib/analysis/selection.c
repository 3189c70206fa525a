/* Follows the chosen NVTX ranges as events go by, and remembers when they were open, since GPU work comes long after
 * its launch. */
#include "lib/analysis/selection.h"

#include <fnmatch.h>

#include "lib/base/array.h"
#include "lib/base/intervals.h"
#include "lib/base/parse.h"

enum verdict {
    UNSEEN,
    CHOSEN,
    PASSED_OVER
};

/* When chosen ranges were open. */
struct inside {
    uint32_t depth;
    int64_t since;
    struct ct_intervals past;
};

struct ct_selected_process {
    bool is_selected;
    struct inside lanes; /* ranges that belong to no one thread select on all threads */
    struct inside *locations;
};

static bool choose_ranks(struct ct_selector *selector, const struct ct_trace_info *info, struct ct_error *error)
{
    const char *ranks = selector->selection.ranks;
    bool any = ranks == NULL;
    for (size_t i = 0; i < info->process_count; i++) {
        bool *is_selected = &CT_ARRAY_AT(selector->processes, i)->is_selected;
        *is_selected = true;
        if (ranks && !ct_parse_ranks(ranks, info->processes[i].rank, is_selected))
            return ct_error_set(error, 0, "--ranks takes a list such as 0,4-7, not '%s'", ranks);
        any |= *is_selected;
    }
    return any || ct_error_set(error, 0, "none of the ranks '%s' left a trace; the job has ranks 0 to %d", ranks,
                               info->rank_count - 1);
}

bool ct_selector_open(const struct ct_trace_info *info, const struct ct_selection *selection,
                      struct ct_selector *selector, struct ct_error *error)
{
    *selector = (struct ct_selector){.selection = *selection};
    selector->takes_all = !selection->ranks && !selection->range && selection->window.begin == INT64_MIN &&
                          selection->window.end == INT64_MAX;
    return ct_window_check(selection->window, info->duration, error) && choose_ranks(selector, info, error);
}

void ct_selector_close(struct ct_selector *selector)
{
    for (size_t i = 0; i < arrlenu(selector->processes); i++) {
        struct ct_selected_process *process = &selector->processes[i];
        for (size_t j = 0; j < arrlenu(process->locations); j++)
            ct_intervals_free(&process->locations[j].past);
        ct_intervals_free(&process->lanes.past);
        arrfree(process->locations);
    }
    arrfree(selector->processes);
}

void ct_selector_open_part(const struct ct_selector *whole, struct ct_selector *part)
{
    *part = *whole;
}

void ct_selector_close_part(struct ct_selector *part)
{
    arrfree(part->region_verdicts);
}

static bool is_chosen(struct ct_selector *selector, const struct ct_region *range)
{
    uint8_t *verdict = CT_ARRAY_AT(selector->region_verdicts, range->index);
    if (*verdict == UNSEEN) {
        const char *wanted = selector->selection.range;
        *verdict = strcmp(wanted, range->name) == 0 || fnmatch(wanted, range->name, 0) == 0 ? CHOSEN : PASSED_OVER;
        selector->range_was_seen |= *verdict == CHOSEN;
    }
    return *verdict == CHOSEN;
}

static bool was_inside(const struct inside *inside, int64_t time)
{
    return (inside->depth > 0 && time >= inside->since) || ct_intervals_contains(&inside->past, time);
}

static bool was_in_range(const struct ct_selected_process *process, const struct ct_location *location, int64_t time)
{
    if (location->index < arrlenu(process->locations) && was_inside(&process->locations[location->index], time))
        return true;
    return was_inside(&process->lanes, time);
}

static void follow_range(struct inside *inside, const struct ct_event *event)
{
    if (event->kind == CT_EVENT_RANGE_BEGIN) {
        if (inside->depth++ == 0)
            inside->since = event->begin;
    } else if (--inside->depth == 0) {
        ct_intervals_add(&inside->past, inside->since, event->end, SIZE_MAX);
    }
}

static bool is_in_range(struct ct_selector *selector, const struct ct_event *event)
{
    const struct ct_location *location = event->location;
    struct ct_selected_process *process = &selector->processes[location->process->index];
    if (event->kind == CT_EVENT_GPU)
        return event->cause.location && was_in_range(process, event->cause.location, event->cause.launched);
    bool is_range = event->kind == CT_EVENT_RANGE_BEGIN || event->kind == CT_EVENT_RANGE_END;
    if (is_range && is_chosen(selector, event->region))
        follow_range(location->kind == CT_LOCATION_LANE ? &process->lanes
                                                        : CT_ARRAY_AT(process->locations, location->index),
                     event);
    return was_in_range(process, location, event->begin);
}

bool ct_selector_read(struct ct_selector *selector, const struct ct_event *event)
{
    return (!selector->selection.range || is_in_range(selector, event)) &&
           ct_selector_has_process(selector, event->location->process) &&
           ct_window_contains(selector->selection.window, event->begin);
}

bool ct_selector_has_process(const struct ct_selector *selector, const struct ct_process *process)
{
    return selector->processes[process->index].is_selected;
}
