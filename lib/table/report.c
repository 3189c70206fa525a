/* Sums an analysis up. */
#include "lib/table/report.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/table/findings.h"
#include "lib/table/wording.h"

static void add_rank(struct ct_rank_row *total, const struct ct_rank_row *row)
{
    total->ns += row->ns;
    total->own.calls += row->own.calls;
    total->own.failed_polls += row->own.failed_polls;
    total->own.call_ns += row->own.call_ns;
    total->own.communication_ns += row->own.communication_ns;
    total->own.stall_ns += row->own.stall_ns;
    total->wait_ns += row->wait_ns;
    for (unsigned kind = 0; kind < CT_WAIT_KIND_COUNT; kind++)
        total->wait_ns_by_kind[kind] += row->wait_ns_by_kind[kind];
    total->own.gpu_compute_ns += row->own.gpu_compute_ns;
    total->own.gpu_communication_ns += row->own.gpu_communication_ns;
    total->own.gpu_blind_ns += row->own.gpu_blind_ns;
    total->own.gpu_hidden_ns += row->own.gpu_hidden_ns;
    total->own.gpu_exposed_ns += row->own.gpu_exposed_ns;
}

static void sum_ranks(struct ct_report *report, const struct ct_trace_info *info)
{
    const struct ct_analysis *analysis = report->analysis;
    for (size_t i = 0; i < info->process_count; i++) {
        const struct ct_rank_row *row = &analysis->ranks.rows[i];
        bool is_selected = ct_selector_has_process(&analysis->selector, &info->processes[i]);
        report->summary.total.critical_ns += row->critical_ns;
        report->summary.selected_ranks += is_selected;
        if (is_selected)
            add_rank(&report->summary.total, row);
        if (is_selected || row->caused_ns > 0)
            arrput(report->ranks, *row);
    }
    for (size_t i = 0; i < arrlenu(analysis->profile.tables[CT_PROFILE_FUNCTIONS].rows); i++)
        report->summary.transfer_ns += analysis->profile.tables[CT_PROFILE_FUNCTIONS].rows[i].sums.transfer_ns;
}

static int64_t clock_error(const struct ct_trace_info *info)
{
    int64_t most = 0;
    for (size_t i = 1; i < info->host_count; i++) {
        if (!info->hosts[i].clock_is_fitted)
            return -1;
        most = MAX(most, info->hosts[i].clock_error_ns);
    }
    return most;
}

static struct ct_report_summary summarise(const struct ct_analysis *analysis, const struct ct_trace_info *info)
{
    const struct ct_selection *selection = &analysis->selector.selection;
    return (struct ct_report_summary){
        .program = info->process_count > 0 ? info->processes[0].program : NULL,
        .command = info->process_count > 0 ? info->processes[0].command : NULL,
        .ranks = info->rank_count,
        .traced_ranks = (int32_t)info->process_count,
        .hosts = (int32_t)info->host_count,
        .duration_ns = info->duration,
        .outlook = analysis->replay.outlook,
        .folder = info->folder,
        .tracer_caused_ns = analysis->ranks.tracer_caused_ns,
        .events = analysis->profile.counts.events,
        .unfinished_ns = analysis->profile.counts.unfinished_ns,
        .dropped_calls = analysis->profile.counts.dropped_calls,
        .untimed_operations = analysis->profile.counts.untimed_operations,
        .messages = analysis->suspicious.counts.messages,
        .unpaired_sends = analysis->suspicious.counts.unpaired_sends,
        .unpaired_receives = analysis->suspicious.counts.unpaired_receives,
        .collectives = analysis->suspicious.counts.collectives,
        .incomplete_collectives = analysis->suspicious.counts.incomplete_collectives,
        .clock_error_ns = clock_error(info),
        .collective_block_ranks = analysis->matrix.block,
        .percentile_precision = CT_HISTOGRAM_PRECISION,
        .from_ns = MAX(selection->window.begin, -1),
        .to_ns = selection->window.end == INT64_MAX ? -1 : selection->window.end,
        .rank_list = selection->ranks,
        .range = selection->range,
        .step_range = selection->steps,
        .steps = analysis->steps.count,
        .warm_up_steps = analysis->steps.warm_up_count,
        .p10_step_ns = analysis->steps.p10_ns,
        .median_step_ns = analysis->steps.median_ns,
        .p90_step_ns = analysis->steps.p90_ns,
    };
}

static void describe_comms(struct ct_report *report)
{
    const struct ct_profile_row *rows = report->analysis->profile.tables[CT_PROFILE_COMMS].rows;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        const struct ct_comm *comm = rows[i].key.comm;
        struct ct_comm_row row = {.usage = rows[i]};
        if (comm != NULL) {
            row.role = ct_role_name(report->analysis->roles.roles[comm->index]);
            row.members = ct_wording_members(comm);
        }
        arrput(report->comms, row);
    }
}

static void free_rank_list(struct ct_rank_list *list)
{
    arrfree(list->ranks);
    arrfree(list->text);
}

void ct_report_open(const struct ct_analysis *analysis, struct ct_report *report)
{
    const struct ct_trace_info *info = ct_trace_info(analysis->trace);
    *report = (struct ct_report){.analysis = analysis, .summary = summarise(analysis, info)};
    sum_ranks(report, info);
    report->time = ct_time_rows_make(analysis);
    describe_comms(report);
    report->tree = ct_tree_rows_make(analysis->profile.tables[CT_PROFILE_SITES].rows);
    if (ct_slurm_name(&info->processes[0].slurm, report->slurm_job))
        report->summary.slurm_job = report->slurm_job;
    for (size_t i = 0; i < arrlenu(analysis->findings); i++)
        arrput(report->findings, ct_findings_word(report, &analysis->findings[i]));
    report->doubts = ct_wording_doubts(report);
    for (size_t i = 0; i < arrlenu(report->doubts); i++)
        report->summary.lost_records += report->doubts[i].lost_records;
}

void ct_report_close(struct ct_report *report)
{
    for (size_t i = 0; i < arrlenu(report->findings); i++) {
        arrfree(report->findings[i].message);
        arrfree(report->findings[i].advice);
        free_rank_list(&report->findings[i].ranks);
    }
    for (size_t i = 0; i < arrlenu(report->comms); i++)
        free_rank_list(&report->comms[i].members);
    arrfree(report->comms);
    for (size_t i = 0; i < arrlenu(report->doubts); i++)
        arrfree(report->doubts[i].message);
    arrfree(report->findings);
    arrfree(report->doubts);
    arrfree(report->ranks);
    arrfree(report->time);
    ct_tree_rows_free(report->tree);
}
