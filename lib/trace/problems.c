/* Collects what makes figures doubtful, and merges equal findings of several ranks. */
#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/trace/state.h"

static struct ct_problem_count *find_or_add(struct ct_problem_count **list, const char *message)
{
    for (ptrdiff_t i = 0; i < arrlen(*list); i++)
        if ((*list)[i].message == message)
            return &(*list)[i];
    if (arrlen(*list) >= CT_MAX_PROBLEMS) {
        (*list)[CT_MAX_PROBLEMS - 1].message = "There are more problems than can be listed.";
        return &(*list)[CT_MAX_PROBLEMS - 1];
    }
    arrput(*list, (struct ct_problem_count){.message = message});
    return &arrlast(*list);
}

void ct_problem_count_add(struct ct_problem_count **list, struct ct_problem_count problem)
{
    struct ct_problem_count *known = find_or_add(list, problem.message);
    known->count += problem.count;
    known->lost += problem.lost;
    known->is_announced = problem.is_announced;
}

void ct_trace_add_problem(struct ct_trace *trace, struct ct_source *source, struct ct_problem_count problem)
{
    pthread_mutex_lock(&trace->lock);
    const char *message = ct_trace_keep_text(trace, problem.message, strlen(problem.message));
    struct ct_problem_count *known = find_or_add(&source->problems, message);
    known->count = problem.count > known->count ? problem.count : known->count;
    known->lost = problem.lost > known->lost ? problem.lost : known->lost;
    known->is_announced = problem.is_announced;
    trace->problems_changed = true;
    pthread_mutex_unlock(&trace->lock);
}

static const int32_t *keep_ranks(struct ct_trace *trace, const int32_t *ranks, size_t count)
{
    return count > 0 ? memcpy(ct_trace_keep(trace, count, sizeof(*ranks)), ranks, count * sizeof(*ranks)) : NULL;
}

void ct_trace_add_job_problem(struct ct_trace *trace, const char *message, const int32_t *ranks, size_t rank_count)
{
    pthread_mutex_lock(&trace->lock);
    message = ct_trace_keep_text(trace, message, strlen(message));
    bool is_known = false;
    for (ptrdiff_t i = 0; i < arrlen(trace->job_problems); i++)
        is_known |= trace->job_problems[i].message == message;
    if (!is_known) {
        struct ct_problem problem = {message, keep_ranks(trace, ranks, rank_count), rank_count, 0, false};
        arrput(trace->job_problems, problem);
        trace->problems_changed = true;
    }
    pthread_mutex_unlock(&trace->lock);
}

void ct_trace_mark_incomplete(struct ct_trace *trace, struct ct_source *source, uint32_t libraries)
{
    pthread_mutex_lock(&trace->lock);
    if ((source->process->incomplete & libraries) != libraries)
        source->process->incomplete |= libraries;
    pthread_mutex_unlock(&trace->lock);
}

struct tally {
    struct ct_problem_count total;
    int32_t *ranks;
};

/* Equal messages are one pointer, because ct_trace_keep_text made them. */
static struct tally **tally_problems(struct ct_trace *trace, struct ct_table *by_message)
{
    struct tally **order = NULL;
    for (ptrdiff_t i = 0; i < arrlen(trace->sources); i++) {
        const struct ct_source *source = &trace->sources[i];
        for (ptrdiff_t j = 0; j < arrlen(source->problems); j++) {
            const struct ct_problem_count *problem = &source->problems[j];
            struct ct_key key = {.low = (uintptr_t)problem->message};
            struct tally *tally = ct_table_obtain(by_message, key, sizeof(*tally));
            if (tally->ranks == NULL)
                arrput(order, tally);
            tally->total.message = problem->message;
            tally->total.is_announced |= problem->is_announced;
            tally->total.count += problem->count;
            tally->total.lost += problem->lost;
            arrput(tally->ranks, source->rank);
        }
    }
    return order;
}

static const char *spell(struct ct_trace *trace, const struct ct_problem_count *problem)
{
    const char *blank = strstr(problem->message, "{}");
    if (blank == NULL || problem->count == 0)
        return problem->message;
    char text[CT_MAX_NAME];
    snprintf(text, sizeof(text), "%.*s%" PRIu64 "%s", (int)(blank - problem->message), problem->message, problem->count,
             blank + 2);
    return ct_trace_keep_text(trace, text, strlen(text));
}

static void merge_problems(struct ct_trace *trace)
{
    struct ct_table by_message = {0};
    struct tally **tallies = tally_problems(trace, &by_message);
    struct ct_problem *merged =
        ct_trace_keep(trace, arrlenu(trace->job_problems) + arrlenu(tallies), sizeof(struct ct_problem));
    size_t count = 0;
    for (ptrdiff_t i = 0; i < arrlen(trace->job_problems); i++)
        merged[count++] = trace->job_problems[i];
    for (ptrdiff_t i = 0; i < arrlen(tallies); i++) {
        struct tally *tally = tallies[i];
        merged[count++] = (struct ct_problem){.message = spell(trace, &tally->total),
                                              .ranks = keep_ranks(trace, tally->ranks, arrlenu(tally->ranks)),
                                              .rank_count = arrlenu(tally->ranks),
                                              .lost_records = tally->total.lost,
                                              .is_announced = tally->total.is_announced};
        arrfree(tally->ranks);
    }
    arrfree(tallies);
    ct_table_free_all(&by_message);
    trace->merged_problems = merged;
    trace->merged_count = count;
}

const struct ct_problem *ct_trace_problems(struct ct_trace *trace, size_t *count)
{
    pthread_mutex_lock(&trace->lock);
    if (trace->problems_changed)
        merge_problems(trace);
    trace->problems_changed = false;
    const struct ct_problem *problems = trace->merged_problems;
    *count = trace->merged_count;
    pthread_mutex_unlock(&trace->lock);
    return problems;
}
