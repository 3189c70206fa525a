#include "lib/table/wording.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/table/units.h"

#define RANK_RUNS_SHOWN 6

void ct_wording_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t added = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    size_t length = *text ? arrlenu(*text) - 1 : 0;
    arrsetlen(*text, length + added + 1);
    va_start(arguments, format);
    vsnprintf(*text + length, added + 1, format, arguments);
    va_end(arguments);
}

/* Adds at most so many runs such as "0-3", and returns how many ranks they hold. */
static size_t append_runs(char **text, const int32_t *ranks, size_t count, const char *separator, size_t most_runs)
{
    size_t at = 0;
    for (size_t run = 0; at < count && run < most_runs; run++) {
        size_t first = at++;
        while (at < count && ranks[at] == ranks[at - 1] + 1)
            at++;
        ct_wording_append(text, "%s%d", run > 0 ? separator : "", ranks[first]);
        if (at - first > 1)
            ct_wording_append(text, "-%d", ranks[at - 1]);
    }
    return at;
}

void ct_wording_append_ranks(char **text, const int32_t *ranks, size_t count)
{
    ct_wording_append(text, "rank%s ", ct_plural(count));
    size_t shown = append_runs(text, ranks, count, ", ", RANK_RUNS_SHOWN);
    if (shown < count)
        ct_wording_append(text, " and %zu more", count - shown);
}

struct ct_rank_list ct_wording_rank_list(int32_t *ranks)
{
    struct ct_rank_list list = {.ranks = ranks};
    append_runs(&list.text, ranks, arrlenu(ranks), ",", SIZE_MAX);
    return list;
}

struct ct_rank_list ct_wording_members(const struct ct_comm *comm)
{
    int32_t *ranks = NULL;
    for (uint32_t i = 0; i < comm->size; i++)
        if (comm->members[i].rank >= 0)
            arrput(ranks, comm->members[i].rank);
    return ct_wording_rank_list(ranks);
}

static char **new_doubt(struct ct_doubt_row **doubts)
{
    arrput(*doubts, (struct ct_doubt_row){0});
    return &arrlast(*doubts).message;
}

static const char *explain_untimed(const struct ct_trace_info *info)
{
    bool all_exited = true;
    for (size_t i = 0; i < info->process_count; i++) {
        if (!info->processes[i].has_gpu_times)
            return " `commtrace doctor` tells whether GPU timing works on a host.";
        all_exited &= info->processes[i].state == CT_PROCESS_EXITED;
    }
    return all_exited ? "" : " The times of the last seconds are missing when a process is killed or still running.";
}

static void doubt_events(const struct ct_report *report, struct ct_doubt_row **doubts)
{
    const struct ct_report_summary *summary = &report->summary;
    uint64_t unfinished = report->analysis->profile.counts.unfinished;
    if (unfinished > 0)
        ct_wording_append(new_doubt(doubts),
                          "The trace ends inside %s call%s or kernel%s, whose time (%s) counts as neither waiting nor "
                          "transfer. `commtrace hang` tells what each rank was waiting for.",
                          ct_figure_count(unfinished).text, ct_plural(unfinished), ct_plural(unfinished),
                          summary->unfinished_ns > 0 ? ct_figure_time(summary->unfinished_ns).text : "not known");
    if (summary->untimed_operations > 0)
        ct_wording_append(new_doubt(doubts),
                          "No GPU time was recorded for %s stream operation%s, so there is no bandwidth or waiting for "
                          "them.%s",
                          ct_figure_count(summary->untimed_operations).text, ct_plural(summary->untimed_operations),
                          explain_untimed(ct_trace_info(report->analysis->trace)));
    if (summary->dropped_calls > 0)
        ct_wording_append(
            new_doubt(doubts),
            "COMMTRACE_KEEP left only sums of %s calls. Calls, time, bytes and the matrices include them; "
            "percentiles, sizes, ranges, bandwidth, waiting, transfer, overlap and findings cover only "
            "the kept events.",
            ct_figure_count(summary->dropped_calls).text);
    if (report->analysis->left_out_dropped)
        ct_wording_append(new_doubt(doubts),
                          "What COMMTRACE_KEEP summed up cannot be selected by time or range, so all "
                          "figures cover only the kept events.");
    if (summary->events == 0 && !report->analysis->selector.takes_all)
        ct_wording_append(new_doubt(doubts), "No event begins within the selection. Widen it.");
}

static void doubt_waits(const struct ct_ranks *ranks, struct ct_doubt_row **doubts)
{
    if (ranks->uncertain_ns > 0)
        ct_wording_append(
            new_doubt(doubts),
            "Some waits overlap very many others of their rank, so up to %s of waiting may be counted twice.",
            ct_figure_time(ranks->uncertain_ns).text);
}

static void doubt_clocks(const struct ct_report_summary *summary, struct ct_doubt_row **doubts)
{
    if (summary->clock_error_ns < 0)
        ct_wording_append(new_doubt(doubts), "Some hosts are aligned by their wall clocks alone, so waiting between "
                                             "hosts may be wrong by as much as those clocks are.");
    else if (summary->clock_error_ns > 0)
        ct_wording_append(new_doubt(doubts),
                          "Each host's clock is within %s of the first host's, so a wait between two hosts may be off "
                          "by up to twice that.",
                          ct_figure_time(summary->clock_error_ns).text);
}

struct ct_doubt_row *ct_wording_doubts(const struct ct_report *report)
{
    struct ct_doubt_row *doubts = NULL;
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(report->analysis->trace, &count);
    for (size_t i = 0; i < count; i++) {
        char **text = new_doubt(&doubts);
        ct_wording_append(text, "%s", warnings[i].message);
        if (warnings[i].rank_count > 0) {
            ct_wording_append(text, " (");
            ct_wording_append_ranks(text, warnings[i].ranks, warnings[i].rank_count);
            ct_wording_append(text, ")");
        }
        arrlast(doubts).lost_records = warnings[i].lost_records;
    }
    doubt_events(report, &doubts);
    doubt_waits(&report->analysis->ranks, &doubts);
    doubt_clocks(&report->summary, &doubts);
    return doubts;
}
