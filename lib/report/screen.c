/* The report that fits one screen. */
#include "lib/analysis/array.h"
#include "lib/report/formats.h"
#include "lib/report/text.h"
#include "lib/report/units.h"
#include "lib/report/wording.h"

#define FINDINGS_SHOWN 3
#define DOUBTS_SHOWN 3
#define FUNCTIONS_SHOWN 6

static void write_heading(const struct ct_summary *summary, FILE *out)
{
    fprintf(out, "%s: %d rank%s on %d host%s, %s, %s call%s\n", summary->program ? summary->program : "trace",
            summary->ranks, ct_plural(summary->ranks), summary->hosts, ct_plural(summary->hosts),
            ct_figure_time(summary->duration_ns).text, ct_figure_count(summary->total.calls).text,
            ct_plural(summary->total.calls));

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
    if (total->gpu_compute_ns > 0) {
        write_share("GPU compute", total->gpu_compute_ns, total->ns, out);
        fputc('\n', out);
    }
    if (total->gpu_communication_ns > 0) {
        write_share("GPU communication", total->gpu_communication_ns, total->ns, out);
        fprintf(out, "   %s hidden by compute, %s not\n", ct_figure_time(total->gpu_hidden_ns).text,
                ct_figure_time(total->gpu_exposed_ns).text);
    }
    write_critical_path(report, out);
}

void ct_report_write_screen(const struct ct_report *report, FILE *out)
{
    write_heading(&report->summary, out);
    fputs(report->findings ? "\nFindings (with the time that each costs, summed over ranks)\n" : "\nNo findings.\n",
          out);
    ct_text_write_findings(report, FINDINGS_SHOWN, out);
    fputs(report->doubts ? "\nDoubts about the figures\n" : "", out);
    ct_text_write_doubts(report, DOUBTS_SHOWN, out);
    write_time(report, out);

    struct ct_table functions = ct_table_get(report, CT_TABLE_FUNCTIONS);
    if (functions.row_count > FUNCTIONS_SHOWN)
        fprintf(out, "\nFunctions (%d of %zu)\n", FUNCTIONS_SHOWN, functions.row_count);
    else if (functions.row_count > 0)
        fputs("\nFunctions\n", out);
    ct_text_write_table(&functions, FUNCTIONS_SHOWN,
                        "name|calls|seconds|gpu_seconds|wait_seconds|bytes|flops_per_second", out);
    fputs("\nMore: --table waits,ranks,sites,bandwidth,matrix (or all), --html FILE, --help\n", out);
}
