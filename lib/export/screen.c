/* The report that fits one screen. */
#include "lib/base/array.h"
#include "lib/export/formats.h"
#include "lib/export/text.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

#define FINDINGS_SHOWN 3
#define DOUBTS_SHOWN 3
#define FUNCTIONS_SHOWN 6
#define NOTABLE_WAITING 0.1 /* of the ranks' time; page/main.js has the same */

static void write_heading(const struct ct_summary *summary, FILE *out)
{
    fprintf(out, "%s: %d rank%s on %d host%s, %s, %s call%s\n", summary->program ? summary->program : "trace",
            summary->ranks, ct_plural(summary->ranks), summary->hosts, ct_plural(summary->hosts),
            ct_figure_time(summary->duration_ns).text, ct_figure_count(summary->total.own.calls).text,
            ct_plural(summary->total.own.calls));

    char *chosen = NULL;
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

static void write_share(const char *label, int64_t ns, int64_t whole, FILE *out)
{
    fprintf(out, "  %-18s %8s %4s", label, ct_figure_time(ns).text, ct_figure_percent(ns, whole).text);
}

static void write_waiting(const struct ct_rank_row *total, FILE *out)
{
    static const char *const places[CT_WAIT_KIND_COUNT] = {"for senders", "for receivers", "at collectives"};
    write_share("waiting", total->wait_ns, total->ns, out);
    const char *separator = "   ";
    for (unsigned kind = 0; kind < CT_WAIT_KIND_COUNT; kind++) {
        if (total->wait_ns_by_kind[kind] == 0)
            continue;
        fprintf(out, "%s%s %s", separator, ct_figure_time(total->wait_ns_by_kind[kind]).text, places[kind]);
        separator = ", ";
    }
    fputc('\n', out);
}

static void write_critical_path(const struct ct_report *report, FILE *out)
{
    const struct ct_rank_row *rows = report->analysis->ranks.rows;
    const struct ct_rank_row *most = rows;
    for (size_t i = 0; i < arrlenu(rows); i++)
        most = rows[i].critical_ns > most->critical_ns ? &rows[i] : most;
    if (report->summary.total.wait_ns > 0)
        fprintf(out, "  %-18s %8s        %s of it on rank %d\n", "critical path",
                ct_figure_time(report->summary.total.critical_ns).text,
                ct_figure_percent(most->critical_ns, report->summary.total.critical_ns).text, most->rank);
}

static void write_other_calls(const struct ct_report *report, FILE *out)
{
    const struct ct_profile_row *rows = report->analysis->profile.tables[CT_PROFILE_FUNCTIONS].rows;
    const struct ct_profile_row *most = NULL;
    int64_t ns = 0;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        if (rows[i].moves_data)
            continue;
        ns += rows[i].sums.host_ns;
        most = !most || rows[i].sums.host_ns > most->sums.host_ns ? &rows[i] : most;
    }
    if (!most)
        return;
    write_share("set-up and sync", ns, report->summary.total.ns, out);
    fprintf(out, "   %s in %s\n", ct_figure_time(most->sums.host_ns).text, most->name);
}

static void write_time(const struct ct_report *report, FILE *out)
{
    const struct ct_summary *summary = &report->summary;
    const struct ct_rank_row *total = &summary->total;
    fprintf(out, "\nTime (%s over %d rank%s)\n", ct_figure_time(total->ns).text, summary->selected_ranks,
            ct_plural(summary->selected_ranks));
    write_waiting(total, out);
    write_share("transfer", summary->transfer_ns, total->ns, out);
    fprintf(out, "   %s message%s, %s collective%s\n", ct_figure_count(summary->messages).text,
            ct_plural(summary->messages), ct_figure_count(summary->collectives).text, ct_plural(summary->collectives));
    if (total->own.gpu_compute_ns > 0) {
        write_share("GPU compute", total->own.gpu_compute_ns, total->ns, out);
        fputc('\n', out);
    }
    if (total->own.gpu_communication_ns > 0) {
        write_share("GPU communication", total->own.gpu_communication_ns, total->ns, out);
        fprintf(out, "   %s hidden by compute, %s not\n", ct_figure_time(total->own.gpu_hidden_ns).text,
                ct_figure_time(total->own.gpu_exposed_ns).text);
    }
    write_other_calls(report, out);
    write_critical_path(report, out);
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
        fputs("\nFindings (with the time that each costs, summed over ranks)\n", out);
    else if ((double)total->wait_ns > NOTABLE_WAITING * (double)total->ns)
        fputs("\nNo findings. Ranks do wait, though: --table waits says for whom.\n", out);
    else
        fputs("\nNo findings.\n", out);
    ct_text_write_findings(report, FINDINGS_SHOWN, out);
}

void ct_report_write_screen(const struct ct_report *report, FILE *out)
{
    write_heading(&report->summary, out);
    write_findings(report, out);
    fputs(report->doubts ? "\nDoubts about the figures\n" : "", out);
    ct_text_write_doubts(report, DOUBTS_SHOWN, out);
    write_time(report, out);
    write_functions(report, out);
    fputs("\nMore: --table waits,ranks,sites,bandwidth,matrix (or all), --html FILE, --help\n", out);
}
