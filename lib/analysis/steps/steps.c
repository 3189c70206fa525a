#include "lib/analysis/steps/steps.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "lib/analysis/steps/follower.h"
#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/symbols/site.h"
#include "lib/team/share.h"

#define SAMPLE_BEATS 65536
#define LEAST_STEPS 3

/* A loop that fills less of the time from the first beat to the last is part of the set-up. */
#define LEAST_COVERAGE 0.02

/* One reading of one process. */
struct search {
    struct ct_trace *trace;
    const struct ct_process *process;
    const struct ct_step_choice *choice;
    enum ct_beat_source source;
    int64_t from;

    /* What it found. */
    struct ct_steps steps;
    uint64_t passes; /* the steps, and those that it did not get through */
    struct ct_window looping, beating;
    bool saw_all, needs_kernels, has_step_ranges;
};

static bool parse_number(const char **text, uint64_t *number)
{
    *text += strspn(*text, " \t");
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return errno == 0;
}

bool ct_steps_parse(const char *text, struct ct_step_choice *choice)
{
    if (!parse_number(&text, &choice->first))
        return false;
    choice->last = *text == '-' ? UINT64_MAX : choice->first;
    if (*text == '-') {
        text += 1 + strspn(text + 1, " \t");
        if (*text != '\0' && !parse_number(&text, &choice->last))
            return false;
    }
    return *text == '\0' && choice->first <= choice->last;
}

/* Returns whether there are more beats. A large model makes so many calls of cuBLAS that a sample with those might not
 * hold three steps. */
static bool take_sample(struct ct_beats *beats, struct ct_beat **sample)
{
    for (struct ct_beat beat; ct_beats_next(beats, &beat);) {
        arrput(*sample, beat);
        if (arrlenu(*sample) < SAMPLE_BEATS)
            continue;
        if (beats->skips_linear_algebra || beats->calls < LEAST_STEPS || beats->calls > SAMPLE_BEATS / 2)
            return true;
        beats->skips_linear_algebra = true;
        size_t kept = 0;
        for (size_t i = 0; i < SAMPLE_BEATS; i++) {
            if (!(beats->tokens[(*sample)[i].token].flags & CT_TOKEN_COMMUNICATES))
                continue;
            /* The beat after the last one kept knows when that was done. */
            int64_t after = kept > 0 ? beat.after : (*sample)[i].after;
            beat.after = i + 1 < SAMPLE_BEATS ? (*sample)[i + 1].after : beats->done;
            (*sample)[kept] = (*sample)[i];
            (*sample)[kept++].after = after;
        }
        arrsetlen(*sample, kept);
    }
    return false;
}

static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

/* The first token that recurs and has a frame of the name that the user gave; or 0. */
static uint16_t find_named(const struct search *search, const struct ct_beats *beats, const struct ct_beat *sample)
{
    const char *pattern = search->choice->marker;
    uint32_t *counts = ct_memory_allocate(arrlenu(beats->tokens), sizeof *counts);
    for (size_t i = 0; i < arrlenu(sample); i++)
        counts[sample[i].token]++;
    size_t found = 0;
    for (size_t token = 1; token < arrlenu(beats->tokens) && found == 0; token++) {
        const struct ct_site *site =
            counts[token] > 1 ? ct_site_find(search->trace, search->process, beats->tokens[token].site) : NULL;
        for (size_t i = 0; site != NULL && i < site->frame_count; i++)
            if (matches(pattern, site->frames[i].name) || matches(pattern, site->frames[i].function))
                found = token;
    }
    free(counts);
    return (uint16_t)found;
}

static bool choose_marker(const struct search *search, const struct ct_beats *beats, const struct ct_beat *sample,
                          struct ct_marker *marker)
{
    if (search->choice->marker == NULL)
        return ct_marker_choose(beats, sample, marker);
    uint16_t token = find_named(search, beats, sample);
    if (token != 0)
        ct_marker_impose(beats, sample, token, marker);
    return token != 0;
}

static void search_beats(struct search *search)
{
    struct ct_beats beats;
    struct ct_beat *sample = NULL;
    struct ct_marker marker;
    struct ct_cutter cutter = ct_cutter_open(search->choice);
    ct_beats_open(search->trace, search->process, search->source, search->from, &beats);
    search->saw_all = !take_sample(&beats, &sample);
    search->looping = (struct ct_window){0};
    if (sample != NULL && choose_marker(search, &beats, sample, &marker))
        search->looping = ct_follower_run(&marker, sample, &beats, !search->saw_all, &cutter);
    search->passes = cutter.steps.count;
    ct_cutter_trim(&cutter, beats.broken_at);
    search->beating = (struct ct_window){sample != NULL ? sample[0].begin : 0, beats.done};
    search->steps = ct_cutter_close(&cutter);
    search->needs_kernels = beats.has_kernels && (search->passes < LEAST_STEPS || beats.replayed > 2 * beats.calls);
    search->has_step_ranges = beats.has_step_ranges;
    arrfree(sample);
    ct_beats_close(&beats);
}

static int64_t length_of(struct ct_window window)
{
    return window.end - window.begin;
}

/* Searches once more, and keeps that result if it has steps. */
static void search_again(struct search *search, enum ct_beat_source source, int64_t from, int64_t least_ns)
{
    struct search other = {search->trace, search->process, search->choice, source, .from = from};
    search_beats(&other);
    bool is_better = other.passes >= LEAST_STEPS && length_of(other.looping) > least_ns;
    ct_steps_free(is_better ? &search->steps : &other.steps);
    if (is_better)
        *search = other;
}

static void search_calls(struct search *search)
{
    search_beats(search);
    if (search->choice->marker != NULL || search->has_step_ranges)
        return;
    if (search->needs_kernels)
        search_again(search, CT_BEATS_OF_KERNELS, 0, 0);
    /* The sample may have held nothing but set-up. The main loop then begins where that ends, or later. */
    const struct ct_process *process = search->process;
    if (!search->saw_all && length_of(search->looping) < (process->end - search->beating.begin) / 2) {
        int64_t from = search->steps.count > 0 ? search->looping.end : search->beating.end;
        search_again(search, search->source, from, length_of(search->looping));
    }
    if (search->passes < LEAST_STEPS ||
        (double)length_of(search->looping) < LEAST_COVERAGE * (double)length_of(search->beating))
        ct_steps_free(&search->steps);
}

/* A step runs from the beginning of one range to that of the next. Ranges inside one of them do not count. */
static void search_ranges(struct search *search, const char *pattern)
{
    struct ct_cutter cutter = ct_cutter_open(search->choice);
    struct ct_resolver *resolver = ct_resolver_open(search->trace, search->process);
    int64_t end = INT64_MIN;
    unsigned depth = 0;
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        if ((event->kind != CT_EVENT_RANGE_BEGIN && event->kind != CT_EVENT_RANGE_END) ||
            !matches(pattern, event->region->name))
            continue;
        if (event->kind == CT_EVENT_RANGE_BEGIN && depth++ == 0)
            ct_cutter_cut(&cutter, event->begin);
        else if (event->kind == CT_EVENT_RANGE_END && depth > 0 && --depth == 0)
            end = event->flags & CT_EVENT_CUT_SHORT ? INT64_MIN : event->end;
    }
    if (end != INT64_MIN)
        ct_cutter_cut(&cutter, end);
    ct_resolver_close(resolver);
    search->steps = ct_cutter_close(&cutter);
}

static void search_process(struct search *search)
{
    if (search->choice->marker != NULL)
        search_ranges(search, search->choice->marker);
    if (search->steps.count == 0)
        search_calls(search);
    if (search->has_step_ranges && search->choice->marker == NULL) {
        ct_steps_free(&search->steps);
        search_ranges(search, CT_STEP_RANGE);
    }
}

static void exchange(void *context, struct ct_wire *wire)
{
    struct ct_steps *steps = context;
    if (wire->is_read ? !ct_wire_has_more(wire) : steps->count == 0)
        return;
    CT_WIRE(wire, *steps);
    CT_WIRE_ARRAY(wire, steps->rows);
    for (size_t i = 0; i < arrlenu(steps->rows); i++)
        ct_wire_text(wire, &steps->rows[i].phase);
}

void ct_steps_find(struct ct_trace *trace, const struct ct_step_choice *choice, struct ct_steps *steps)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    *steps = (struct ct_steps){0};
    ct_steps_free(steps);
    /* The first rank may do no more than hand out work or write results. */
    size_t tried[] = {0, info->process_count - 1};
    for (size_t i = 0; i < MIN(CT_LENGTH(tried), info->process_count) && steps->count == 0; i++) {
        struct search search = {trace, &info->processes[tried[i]], .choice = choice};
        if (search.process->task == ct_trace_team(trace)->task) {
            search_process(&search);
            *steps = search.steps;
        }
        ct_trace_gather(trace, true, exchange, exchange, steps);
    }
}

void ct_steps_free(struct ct_steps *steps)
{
    arrfree(steps->rows);
    *steps = (struct ct_steps){.p10_ns = -1, .median_ns = -1, .p90_ns = -1};
}
