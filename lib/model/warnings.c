/* Collects what makes figures doubtful, and merges equal findings of several ranks. */
#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/model/state.h"

static struct ct_warning_count *find_or_add(struct ct_warning_count **list, const char *message)
{
    for (ptrdiff_t i = 0; i < arrlen(*list); i++)
        if ((*list)[i].message == message)
            return &(*list)[i];
    if (arrlen(*list) >= CT_MAX_WARNINGS) {
        (*list)[CT_MAX_WARNINGS - 1].message = "There are more problems than can be listed.";
        return &(*list)[CT_MAX_WARNINGS - 1];
    }
    arrput(*list, (struct ct_warning_count){.message = message});
    return &arrlast(*list);
}

void ct_warning_count_add(struct ct_warning_count **list, struct ct_warning_count warning)
{
    struct ct_warning_count *known = find_or_add(list, warning.message);
    known->count += warning.count;
    known->lost += warning.lost;
    known->is_announced = warning.is_announced;
}

void ct_trace_add_warning(struct ct_trace *trace, struct ct_recording *recording, struct ct_warning_count warning)
{
    pthread_mutex_lock(&trace->lock);
    const char *message = ct_trace_intern(trace, warning.message, strlen(warning.message));
    const struct ct_warning_count *earlier =
        ct_map_get(&recording->earlier_warnings, (struct ct_key){.low = (uintptr_t)message});
    if (earlier != NULL) {
        warning.count = (int64_t)(warning.count + earlier->count) > 0 ? warning.count + earlier->count : 0;
        warning.lost = (int64_t)(warning.lost + earlier->lost) > 0 ? warning.lost + earlier->lost : 0;
    }
    if (earlier == NULL || warning.count != 0 || warning.lost != 0) {
        struct ct_warning_count *known = find_or_add(&recording->warnings, message);
        known->count = warning.count > known->count ? warning.count : known->count;
        known->lost = warning.lost > known->lost ? warning.lost : known->lost;
        known->is_announced = warning.is_announced;
        trace->warnings_changed = true;
    }
    pthread_mutex_unlock(&trace->lock);
}

static const int32_t *keep_ranks(struct ct_trace *trace, const int32_t *ranks, size_t count)
{
    return count > 0 ? memcpy(ct_trace_allocate(trace, count, sizeof(*ranks)), ranks, count * sizeof(*ranks)) : NULL;
}

void ct_trace_add_job_warning(struct ct_trace *trace, const char *message, const int32_t *ranks, size_t rank_count)
{
    pthread_mutex_lock(&trace->lock);
    message = ct_trace_intern(trace, message, strlen(message));
    bool is_known = false;
    for (ptrdiff_t i = 0; i < arrlen(trace->job_warnings); i++)
        is_known |= trace->job_warnings[i].message == message;
    if (!is_known) {
        struct ct_warning warning = {message, keep_ranks(trace, ranks, rank_count), rank_count, 0, false};
        arrput(trace->job_warnings, warning);
        trace->warnings_changed = true;
    }
    pthread_mutex_unlock(&trace->lock);
}

void ct_trace_mark_incomplete(struct ct_trace *trace, struct ct_recording *recording, uint32_t libraries)
{
    pthread_mutex_lock(&trace->lock);
    if ((recording->process->incomplete & libraries) != libraries)
        recording->process->incomplete |= libraries;
    pthread_mutex_unlock(&trace->lock);
}

struct tally {
    struct ct_warning_count total;
    int32_t *ranks;
};

/* Equal messages are one pointer, because ct_trace_intern made them. */
static struct tally **tally_warnings(struct ct_trace *trace, struct ct_map *by_message)
{
    struct tally **order = NULL;
    for (ptrdiff_t i = 0; i < arrlen(trace->recordings); i++) {
        const struct ct_recording *recording = &trace->recordings[i];
        for (ptrdiff_t j = 0; j < arrlen(recording->warnings); j++) {
            const struct ct_warning_count *warning = &recording->warnings[j];
            struct ct_key key = {.low = (uintptr_t)warning->message};
            struct tally *tally = ct_map_obtain(by_message, key, sizeof(*tally));
            if (tally->ranks == NULL)
                arrput(order, tally);
            tally->total.message = warning->message;
            tally->total.is_announced |= warning->is_announced;
            tally->total.count += warning->count;
            tally->total.lost += warning->lost;
            arrput(tally->ranks, recording->rank);
        }
    }
    return order;
}

static const char *spell(struct ct_trace *trace, const struct ct_warning_count *warning)
{
    const char *blank = strstr(warning->message, "{}");
    if (blank == NULL || warning->count == 0)
        return warning->message;
    char text[CT_MAX_NAME];
    snprintf(text, sizeof(text), "%.*s%" PRIu64 "%s", (int)(blank - warning->message), warning->message, warning->count,
             blank + 2);
    return ct_trace_intern(trace, text, strlen(text));
}

static void merge_warnings(struct ct_trace *trace)
{
    struct ct_map by_message = {0};
    struct tally **tallies = tally_warnings(trace, &by_message);
    struct ct_warning *merged =
        ct_trace_allocate(trace, arrlenu(trace->job_warnings) + arrlenu(tallies), sizeof(struct ct_warning));
    size_t count = 0;
    for (ptrdiff_t i = 0; i < arrlen(trace->job_warnings); i++)
        merged[count++] = trace->job_warnings[i];
    for (ptrdiff_t i = 0; i < arrlen(tallies); i++) {
        struct tally *tally = tallies[i];
        merged[count++] = (struct ct_warning){.message = spell(trace, &tally->total),
                                              .ranks = keep_ranks(trace, tally->ranks, arrlenu(tally->ranks)),
                                              .rank_count = arrlenu(tally->ranks),
                                              .lost_records = tally->total.lost,
                                              .is_announced = tally->total.is_announced};
        arrfree(tally->ranks);
    }
    arrfree(tallies);
    ct_map_free_all(&by_message);
    trace->merged_warnings = merged;
    trace->merged_count = count;
}

const struct ct_warning *ct_trace_warnings(struct ct_trace *trace, size_t *count)
{
    pthread_mutex_lock(&trace->lock);
    if (trace->warnings_changed)
        merge_warnings(trace);
    trace->warnings_changed = false;
    const struct ct_warning *warnings = trace->merged_warnings;
    *count = trace->merged_count;
    pthread_mutex_unlock(&trace->lock);
    return warnings;
}
