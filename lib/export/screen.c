/* The report that fits one screen. */
#include "lib/base/array.h"
#include "lib/export/formats.h"
#include "lib/export/screen_time.h"
#include "lib/export/text.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

#define FINDINGS_SHOWN 3
#define DOUBTS_SHOWN 3
#define FUNCTIONS_SHOWN 6
#define NOTABLE_WAITING 0.1 /* of the ranks' time; page/main.js has the same */

static void write_heading(const struct ct_report_summary *summary, FILE *out)
{
    uint64_t polls = summary->total.own.failed_polls, calls = summary->total.own.calls - polls;
    fprintf(out, "%s: %d rank%s on %d host%s, %s, %s call%s", summary->program ? summary->program : "trace",
            summary->ranks, ct_plural(summary->ranks), summary->hosts, ct_plural(summary->hosts),
            ct_figure_time(summary->duration_ns).text, ct_figure_count(calls).text, ct_plural(calls));
    if (polls > 0)
        fprintf(out, " and %s failed poll%s", ct_figure_count(polls).text, ct_plural(polls));
    fputc('\n', out);

    char *chosen = NULL;
    if (summary->step_range)
        ct_wording_append(&chosen, ", in steps %s", summary->step_range);
    if (summary->from_ns >= 0)
        ct_wording_append(&chosen, ", from %s", ct_figure_time(summary->from_ns).text);
    if (summary->to_ns >= 0)
        ct_wording_append(&chosen, ", until %s", ct_figure_time(summary->to_ns).text);
    if (summary->rank_list)
        ct_wording_append(&chosen, ", on rank%s %s", ct_plural(summary->selected_ranks), summary->rank_list);
    if (summary->range)
        ct_wording_append(&chosen, ", inside \"%s\"", summary->range);
    if (chosen)
        fprintf(out, "Only what begins%s\n", chosen + 1);
    arrfree(chosen);
}

/* Set-up takes most of a short run, and synchronization most of a GPU job's, so they would crowd out the rest. */
static void write_functions(const struct ct_report *report, FILE *out)
{
    struct ct_table table = ct_table_get(report, CT_TABLE_FUNCTIONS);
    const struct ct_profile_row *all = table.rows;
    struct ct_profile_row shown[FUNCTIONS_SHOWN];
    size_t count = 0;
    for (size_t i = 0; i < table.row_count && count < FUNCTIONS_SHOWN; i++)
        if (all[i].moves_data)
            shown[count++] = all[i];
    if (count == 0)
        return;

    fputs("\nFunctions", out);
    if (count < table.row_count)
        fprintf(out, " (%zu of %zu, without set-up and sync)", count, table.row_count);
    fputc('\n', out);
    table.rows = shown;
    ct_text_write_table(&table, count, "name|calls|seconds|gpu_seconds|wait_seconds|bytes|flops_per_second", out);
}

static void write_findings(const struct ct_report *report, FILE *out)
{
    const struct ct_rank_row *total = &report->summary.total;
    if (report->findings)
        fputs("\nFindings (with the time that mending each would save)\n", out);
    else if ((double)total->wait_ns > NOTABLE_WAITING * (double)total->ns)
        fputs("\nNo findings. Ranks do wait, though: --table waits says for whom.\n", out);
    else
        fputs("\nNo findings.\n", out);
    ct_text_write_findings(report, FINDINGS_SHOWN, out);
}

static void write_steps(const struct ct_report_summary *summary, FILE *out)
{
    if (summary->median_step_ns < 0)
        return;
    fprintf(out, "\nSteps: %s", ct_figure_count(summary->steps).text);
    if (summary->warm_up_steps > 0)
        fprintf(out, ", of which %s warm-up", ct_figure_count(summary->warm_up_steps).text);
    fprintf(out, ". The median%s takes %s, and most take %s to %s.\n", summary->step_range ? " selected" : "",
            ct_figure_time(summary->median_step_ns).text, ct_figure_time(summary->p10_step_ns).text,
            ct_figure_time(summary->p90_step_ns).text);
}

void ct_report_write_screen(const struct ct_report *report, FILE *out)
{
    write_heading(&report->summary, out);
    write_findings(report, out);
    fputs(report->doubts ? "\nDoubts about the figures\n" : "", out);
    ct_text_write_doubts(report, DOUBTS_SHOWN, out);
    write_steps(&report->summary, out);
    ct_screen_write_time(report, out);
    write_functions(report, out);
    fputs("\nMore: --table steps,waits,ranks,sites,bandwidth (or all), --html FILE, --help\n", out);
}
