#include "lib/export/screen_time.h"

#include "lib/table/units.h"

/* Smaller parts are left to the table `time`, but for waiting and transfer. */
#define LEAST_SHARE 0.005

static void remark_on_waiting(const struct ct_rank_row *total, FILE *out)
{
    static const char *const places[CT_WAIT_KIND_COUNT] = {"for senders", "for receivers", "at collectives"};
    const char *separator = "   ";
    for (unsigned kind = 0; kind < CT_WAIT_KIND_COUNT; kind++) {
        if (total->wait_ns_by_kind[kind] == 0)
            continue;
        fprintf(out, "%s%s %s", separator, ct_figure_time(total->wait_ns_by_kind[kind]).text, places[kind]);
        separator = ", ";
    }
}

static void remark_on_traffic(const struct ct_report_summary *summary, FILE *out)
{
    fprintf(out, "   %s message%s, %s collective%s", ct_figure_count(summary->messages).text,
            ct_plural(summary->messages), ct_figure_count(summary->collectives).text, ct_plural(summary->collectives));
}

/* The row is of one thread of each rank, and the function's time of all. */
static void remark_on_calls(const struct ct_report *report, const struct ct_time_row *row, FILE *out)
{
    const struct ct_profile_row *rows = report->analysis->profile.tables[CT_PROFILE_FUNCTIONS].rows, *most = NULL;
    for (size_t i = 0; i < arrlenu(rows); i++)
        if (rows[i].key.region != NULL && ct_part_of_function(rows[i].key.region) == row->id &&
            (most == NULL || rows[i].sums.host_ns > most->sums.host_ns))
            most = &rows[i];
    if (most != NULL)
        fprintf(out, "   %s in %s%s", ct_figure_time(most->sums.host_ns).text, most->name,
                most->sums.host_ns > row->ns ? ", with other threads" : "");
}

static void remark_on_gpu_communication(const struct ct_report *report, FILE *out)
{
    const struct ct_profile_row *rows = report->analysis->profile.tables[CT_PROFILE_FUNCTIONS].rows;
    int64_t hidden_ns = report->summary.total.own.gpu_hidden_ns, wait_ns = 0;
    for (size_t i = 0; i < arrlenu(rows); i++)
        wait_ns +=
            rows[i].key.region != NULL && (rows[i].key.region->flags & CT_FLAG_ON_STREAM) ? rows[i].sums.wait_ns : 0;
    if (hidden_ns > 0)
        fprintf(out, "   and %s behind compute", ct_figure_time(hidden_ns).text);
    if (wait_ns > 0)
        fprintf(out, "%sthese kernels wait for %s", hidden_ns > 0 ? "; " : "   ", ct_figure_time(wait_ns).text);
}

static void write_row(const struct ct_report *report, const struct ct_time_row *row, FILE *out)
{
    fprintf(out, "  %-18s %8s %4s", row->part, ct_figure_time(row->ns).text,
            ct_figure_percent(row->ns, row->whole_ns).text);
    if (row->id == CT_PART_WAITING && report->summary.tracer_caused_ns > 0)
        fprintf(out, "   %s of it caused by commtrace", ct_figure_time(report->summary.tracer_caused_ns).text);
    else if (row->id == CT_PART_WAITING && row->ns == report->summary.total.wait_ns)
        remark_on_waiting(&report->summary.total, out);
    else if (row->id == CT_PART_TRANSFER)
        remark_on_traffic(&report->summary, out);
    else if (row->id == CT_GPU_PART_COMMUNICATION)
        remark_on_gpu_communication(report, out);
    else if (row->id != CT_PART_WAITING && row->id < CT_PART_COUNT)
        remark_on_calls(report, row, out);
    fputc('\n', out);
}

static void write_critical_path(const struct ct_report *report, FILE *out)
{
    const struct ct_rank_row *rows = report->analysis->ranks.rows, *most = rows;
    const struct ct_rank_row *total = &report->summary.total;
    for (size_t i = 0; i < arrlenu(rows); i++)
        most = rows[i].critical_ns > most->critical_ns ? &rows[i] : most;
    if (total->wait_ns > 0)
        fprintf(out, "Critical path, without start-up and shutdown: %s, %s of it on rank %d\n",
                ct_figure_time(total->critical_ns).text, ct_figure_percent(most->critical_ns, total->critical_ns).text,
                most->rank);
}

void ct_screen_write_time(const struct ct_report *report, FILE *out)
{
    int ranks = report->summary.selected_ranks;
    fputc('\n', out);
    for (const struct ct_time_row *row = report->time; row != report->time + arrlen(report->time); row++) {
        if (row == report->time || row->side != row[-1].side)
            fprintf(out, "%s time (%s over %d rank%s%s)\n", row->id < CT_PART_COUNT ? "Host" : "GPU",
                    ct_figure_time(row->whole_ns).text, ranks, ct_plural(ranks),
                    row->id >= CT_PART_COUNT && report->summary.total.own.gpu_blind_ns > 0 ? "; estimated from samples"
                                                                                           : "");
        if (row->share >= LEAST_SHARE || row->id == CT_PART_WAITING || row->id == CT_PART_TRANSFER ||
            row->id == CT_GPU_PART_COMMUNICATION)
            write_row(report, row, out);
    }
    write_critical_path(report, out);
}
