/* Feeds events and matches to the analyses. Waits are found for all ranks, since a selected one may be held up through
 * others, but only those of selected events are counted. */
#include "lib/analysis/analysis.h"

#include "lib/analysis/waits/critical_path.h"
#include "lib/analysis/waits/wait_queue.h"
#include "lib/base/array.h"

struct pass {
    struct ct_analysis *analysis;
    bool with_timeline;
    struct ct_wait_finder finder;
    struct ct_wait_queue queue;
    struct ct_blame blame;
    struct ct_critical_path path;
    struct ct_work work;
};

static void read_event(void *context, const struct ct_event *event)
{
    struct pass *pass = context;
    struct ct_analysis *analysis = pass->analysis;
    bool is_selected = ct_selector_read(&analysis->selector, event);
    ct_waits_read(&pass->finder, event);
    ct_work_read(&pass->work, event, is_selected);
    /* Ranks leave MPI_Init together, so it is chance which of them the time before would be put down to. */
    if (CT_UNLIKELY(event->region->op == CT_OP_INIT) && event->region->library == CT_LIBRARY_MPI)
        ct_critical_path_start_at(&pass->path, event->location->process->index,
                                  ct_window_clamp(analysis->selector.selection.window, event->end));
    if (pass->with_timeline)
        ct_timeline_read(&analysis->timeline, event, is_selected);
    if (!is_selected)
        return;

    ct_profile_read(&analysis->profile, event);
    ct_ranks_read(&analysis->ranks, event);
    ct_bandwidth_read(&analysis->bandwidth, event);
    ct_matrix_read(&analysis->matrix, event);
    ct_suspicious_read(&analysis->suspicious, event);
}

static void read_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct pass *pass = context;
    struct ct_analysis *analysis = pass->analysis;
    ct_waits_read_message(&pass->finder, send, receive);
    ct_suspicious_read_message(&analysis->suspicious, send, receive);
    if (!send || !receive || !ct_selector_took(&analysis->selector, send->location, send->wait_begin))
        return;

    ct_bandwidth_read_message(&analysis->bandwidth, send, receive);
    if (pass->with_timeline)
        ct_timeline_read_message(&analysis->timeline, send, receive);
}

static void read_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *members)
{
    struct pass *pass = context;
    ct_waits_read_collective(&pass->finder, comm, members);
    ct_suspicious_read_collective(&pass->analysis->suspicious, comm, members);
}

static void queue_wait(void *context, const struct ct_wait *wait)
{
    ct_wait_queue_add(&((struct pass *)context)->queue, wait);
}

static void settle_wait(void *context, const struct ct_wait *wait)
{
    struct pass *pass = context;
    struct ct_analysis *analysis = pass->analysis;
    struct ct_charge charge = ct_blame_charge(&pass->blame, wait);
    struct ct_window window = analysis->selector.selection.window;
    if (wait->call_begin < window.end)
        ct_critical_path_join(&pass->path, wait->place.process->index, wait->partner->process->index,
                              ct_window_clamp(window, wait->end));
    if (charge.call_ns == 0 || !ct_selector_took(&analysis->selector, wait->location, wait->call_begin))
        return;

    uint32_t site = ct_profile_add_wait(&analysis->profile, &wait->place, charge.call_ns);
    ct_ranks_add_charge(&analysis->ranks, wait, &charge, &analysis->profile.rows[CT_PROFILE_SITES][site], site);
    if (pass->with_timeline) {
        uint32_t cause = charge.inherited_ns > charge.ns / 2 ? charge.origin : wait->partner->process->index;
        ct_timeline_add_wait(&analysis->timeline, wait, charge.call_ns, analysis->ranks.rows[cause].rank);
    }
}

static void add_dropped(struct ct_analysis *analysis, const struct ct_process *process)
{
    const struct ct_selection *selection = &analysis->selector.selection;
    size_t count;
    const struct ct_total *totals = ct_trace_dropped_totals(analysis->trace, process, &count);
    if (selection->range || selection->window.begin > 0 || selection->window.end < process->end) {
        analysis->left_out_dropped |= count > 0;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        ct_profile_add_dropped(&analysis->profile, process, &totals[i]);
        ct_matrix_add_dropped(&analysis->matrix, process, &totals[i]);
        ct_ranks_add_dropped(&analysis->ranks, process, &totals[i]);
    }
}

static void sum_critical_path(struct pass *pass)
{
    struct ct_ranks *ranks = &pass->analysis->ranks;
    if (ranks->last_time == INT64_MIN)
        return;

    int64_t *ns = ct_array_reach(NULL, sizeof *ns, arrlenu(ranks->rows));
    ct_critical_path_sum(&pass->path, ranks->last_process,
                         ct_window_clamp(pass->analysis->selector.selection.window, ranks->last_time), ns);
    for (size_t i = 0; i < arrlenu(ranks->rows); i++)
        ranks->rows[i].critical_ns = ns[i];
    arrfree(ns);
}

static void begin_pass(struct pass *pass, const struct ct_trace_info *info)
{
    struct ct_analysis *analysis = pass->analysis;
    struct ct_window window = analysis->selector.selection.window;
    ct_profile_open(analysis->trace, &analysis->profile);
    ct_matrix_open(info, &analysis->matrix);
    ct_ranks_open(info, window, &analysis->ranks);
    ct_suspicious_open(analysis->trace, &analysis->selector, &analysis->suspicious);

    pass->finder = (struct ct_wait_finder){.found = queue_wait, .context = pass};
    pass->queue = (struct ct_wait_queue){.deliver = settle_wait, .context = pass};
    ct_blame_open(info->process_count, &pass->blame);
    for (size_t i = 0; i < info->process_count; i++)
        ct_critical_path_add_process(&pass->path, ct_window_clamp(window, info->processes[i].begin));
}

static void end_pass(struct pass *pass, const struct ct_trace_info *info)
{
    struct ct_analysis *analysis = pass->analysis;
    ct_wait_queue_drain(&pass->queue);
    for (size_t i = 0; i < info->process_count; i++)
        if (ct_selector_has_process(&analysis->selector, &info->processes[i]))
            add_dropped(analysis, &info->processes[i]);
    sum_critical_path(pass);
    ct_profile_finish(&analysis->profile);
    ct_bandwidth_finish(&analysis->bandwidth);
    ct_matrix_finish(&analysis->matrix);
    ct_ranks_finish(&analysis->ranks);
    ct_suspicious_finish(&analysis->suspicious);
    analysis->findings = ct_findings_judge(&analysis->ranks, &pass->work, &analysis->suspicious);

    ct_waits_close(&pass->finder);
    ct_wait_queue_close(&pass->queue);
    ct_blame_close(&pass->blame);
    ct_critical_path_close(&pass->path);
    ct_work_close(&pass->work);
}

bool ct_analysis_run(struct ct_trace *trace, const struct ct_selection *selection, bool with_timeline,
                     struct ct_analysis *analysis, struct ct_error *error)
{
    const struct ct_trace_info *info = ct_trace_info(trace);
    *analysis = (struct ct_analysis){.trace = trace};
    if (!ct_selector_open(info, selection, &analysis->selector, error))
        return false;

    struct pass pass = {.analysis = analysis, .with_timeline = with_timeline};
    begin_pass(&pass, info);
    ct_trace_match(trace, "analysing",
                   &(struct ct_match_handlers){&pass, read_event, read_message, read_collective, NULL});
    end_pass(&pass, info);

    if (selection->range && !analysis->selector.range_was_seen)
        return ct_error_set(error, 0,
                            "no NVTX range matches '%s'; `commtrace report --table ranges` lists those with calls",
                            selection->range);
    return true;
}

void ct_analysis_close(struct ct_analysis *analysis)
{
    arrfree(analysis->findings);
    ct_timeline_close(&analysis->timeline);
    ct_suspicious_close(&analysis->suspicious);
    ct_ranks_close(&analysis->ranks);
    ct_matrix_close(&analysis->matrix);
    ct_bandwidth_close(&analysis->bandwidth);
    ct_profile_close(&analysis->profile);
    ct_selector_close(&analysis->selector);
}
