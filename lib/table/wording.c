/* Each finding says what happened and where, then what to change. */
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

static struct ct_finding_row word_straggler(const struct ct_report *report, const struct ct_finding *finding)
{
    const struct ct_rank_row *rank = finding->rank;
    const struct ct_wait_row *wait = finding->wait;
    struct ct_finding_row row = {
        .kind = "straggler", .rank = rank->rank, .function = wait->function, .site = wait->site, .path = wait->path};
    ct_wording_append(&row.message, "Rank %d", rank->rank);
    if (report->summary.hosts > 1)
        ct_wording_append(&row.message, " (on %s)", rank->host);
    ct_wording_append(&row.message, " is late by %s in all, and causes %s of the waiting, above all in %s",
                      ct_figure_time(rank->delay_ns).text,
                      ct_figure_percent(finding->ns, report->summary.total.wait_ns).text, wait->function);
    ct_wording_append(&row.message, wait->site ? " at %s." : ".", wait->site);

    if (finding->range) {
        row.range = finding->range->name;
        ct_wording_append(&row.message, " It works %s longer than the others in the NVTX range \"%s\".",
                          ct_figure_time(finding->range_ns).text, row.range);
        ct_wording_append(&row.advice, "Speed up \"%s\" on rank %d, or spread that work over the ranks.", row.range,
                          rank->rank);
    } else if (wait->edge_kind == CT_EDGE_LATE_RECEIVER) {
        ct_wording_append(&row.advice, "Post the receives of rank %d earlier, or give it less to do.", rank->rank);
    } else {
        ct_wording_append(&row.advice,
                          "Give rank %d less to do before that point, or check that it has a core and a GPU to itself. "
                          "NVTX ranges around its work would show which part is slow.",
                          rank->rank);
    }
    return row;
}

static struct ct_finding_row word_exposed(const struct ct_report *report)
{
    const struct ct_rank_row *total = &report->summary.total;
    struct ct_finding_row row = {.kind = "exposed_communication", .rank = -1};
    ct_wording_append(&row.message, "The GPUs compute nothing during %s of their %s of communication.",
                      ct_figure_percent(total->own.gpu_exposed_ns, total->own.gpu_communication_ns).text,
                      ct_figure_time(total->own.gpu_communication_ns).text);
    ct_wording_append(&row.advice, "Communicate on a stream of its own, and start each part as soon as it is ready.");
    return row;
}

static struct ct_finding_row word_suspicion(const struct ct_finding *finding)
{
    const struct ct_suspicious_row *first = finding->suspicion;
    struct ct_finding_row row = {.kind = first->kind,
                                 .severity = ct_suspicion_severity(first->suspicion),
                                 .rank = first->rank,
                                 .function = first->function,
                                 .site = first->site,
                                 .path = first->path.site};
    ct_wording_append(&row.message, "%s: in %s at %s, %s.", ct_suspicions[first->suspicion].headline, first->function,
                      first->site, first->detail);
    if (finding->count > 1)
        ct_wording_append(&row.message, " There are %s such cases at %zu call site%s.",
                          ct_figure_count(finding->count).text, finding->site_count, ct_plural(finding->site_count));
    ct_wording_append(&row.advice, "%s", ct_suspicions[first->suspicion].advice);
    return row;
}

struct ct_finding_row ct_wording_finding(const struct ct_report *report, const struct ct_finding *finding)
{
    struct ct_finding_row row;
    if (finding->kind == CT_FINDING_STRAGGLER)
        row = word_straggler(report, finding);
    else if (finding->kind == CT_FINDING_EXPOSED_COMMUNICATION)
        row = word_exposed(report);
    else
        row = word_suspicion(finding);
    row.ns = finding->ns;
    row.severity = row.severity != NULL ? row.severity : "slow";
    return row;
}

/* Adds " (ranks 0-3, 7)". */
static void append_ranks(char **text, const int32_t *ranks, size_t count)
{
    size_t at = 0;
    for (unsigned run = 0; at < count && run < RANK_RUNS_SHOWN; run++) {
        size_t first = at++;
        while (at < count && ranks[at] == ranks[at - 1] + 1)
            at++;
        ct_wording_append(text, "%s%d", run > 0 ? ", " : count > 1 ? " (ranks " : " (rank ", ranks[first]);
        if (at - first > 1)
            ct_wording_append(text, "-%d", ranks[at - 1]);
    }
    if (at < count)
        ct_wording_append(text, " and %zu more", count - at);
    ct_wording_append(text, "%s", count > 0 ? ")" : "");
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
    const struct ct_summary *summary = &report->summary;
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

static void doubt_clocks(const struct ct_summary *summary, struct ct_doubt_row **doubts)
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
        append_ranks(text, warnings[i].ranks, warnings[i].rank_count);
        arrlast(doubts).lost_records = warnings[i].lost_records;
    }
    doubt_events(report, &doubts);
    doubt_waits(&report->analysis->ranks, &doubts);
    doubt_clocks(&report->summary, &doubts);
    return doubts;
}
