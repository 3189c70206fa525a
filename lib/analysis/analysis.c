/* Runs the analyzers over one pass. Waits are followed for all ranks, since a selected one may be held up through
 * others, but only those of selected events are counted. */
#include "lib/analysis/analysis.h"

#include <inttypes.h>

#include "lib/analysis/waits/blame.h"
#include "lib/analysis/waits/critical_path.h"
#include "lib/base/memory.h"
#include "lib/team/share.h"

/* The timeline comes last, so that it can be left out. */
static const struct {
    const struct ct_analyzer *analyzer;
    size_t offset;
} analyzers[] = {
    {&ct_profile_analyzer, offsetof(struct ct_analysis, profile)},
    {&ct_bandwidth_analyzer, offsetof(struct ct_analysis, bandwidth)},
    {&ct_matrix_analyzer, offsetof(struct ct_analysis, matrix)},
    {&ct_ranks_analyzer, offsetof(struct ct_analysis, ranks)},
    {&ct_parts_analyzer, offsetof(struct ct_analysis, parts)},
    {&ct_suspicious_analyzer, offsetof(struct ct_analysis, suspicious)},
    {&ct_work_analyzer, offsetof(struct ct_analysis, work)},
    {&ct_ledger_analyzer, offsetof(struct ct_analysis, ledger)},
    {&ct_roles_analyzer, offsetof(struct ct_analysis, roles)},
    {&ct_trail_analyzer, offsetof(struct ct_analysis, replay.trail)},
    {&ct_links_analyzer, offsetof(struct ct_analysis, links)},
    {&ct_gpus_analyzer, offsetof(struct ct_analysis, gpus)},
    {&ct_timeline_analyzer, offsetof(struct ct_analysis, timeline)},
};

/* Calls one function of every analyzer that has it, with its struct in `analysis` and the further arguments. */
#define FOR_ALL(analysis, function, ...)                                                                               \
    _Pragma("GCC unroll 16") for (size_t i_ = 0; i_ < CT_LENGTH(analyzers);                                            \
                                  i_++) if (analyzers[i_].analyzer->function != NULL &&                                \
                                            (i_ + 1 < CT_LENGTH(analyzers) || (analysis)->has_timeline)) analyzers[i_] \
        .analyzer->function((char *)(analysis) + analyzers[i_].offset, ##__VA_ARGS__)

/* What follows the edges, in the leading task. */
struct pass {
    struct ct_analysis *whole;
    struct ct_blame blame;
    struct ct_critical_path path;
};

static void take_batch(void *context, const struct ct_batch *batch)
{
    struct ct_analysis *part = context;
    FOR_ALL(part, any_events, batch);
    if (batch->is_selected) {
        FOR_ALL(part, events, batch);
    }
}

static bool select_event(void *part, const struct ct_event *event)
{
    return ct_selector_read(&((struct ct_analysis *)part)->selector, event);
}

static void take_sample(void *part, const struct ct_event *event)
{
    FOR_ALL((struct ct_analysis *)part, sample, event);
}

static void take_transfer(void *context, const struct ct_transfer *transfer)
{
    struct ct_analysis *part = context;
    const struct ct_process *sender = transfer->operation.comm->members[transfer->from].process;
    if (!transfer->is_open && part->selector.selection.range == NULL && sender != NULL &&
        ct_selector_has_process(&part->selector, sender) &&
        ct_window_contains(part->scope.window, transfer->last_finished)) {
        FOR_ALL(part, transfer, transfer);
    }
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    FOR_ALL((struct ct_analysis *)part, message, send, receive);
}

static void take_collective(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    FOR_ALL((struct ct_analysis *)part, collective, comm, members);
}

static void take_edge(void *context, const struct ct_edge *edge)
{
    struct pass *pass = context;
    struct ct_window window = pass->whole->scope.window;
    uint32_t waiter = edge->waiter.process;
    int64_t end = ct_window_clamp(window, edge->end);
    if (edge->kind == CT_EDGE_START) {
        /* Ranks leave such a call together, so it is chance which of them the time before would be put down to. */
        ct_critical_path_start_at(&pass->path, waiter, end);
        ct_critical_path_skip(&pass->path, waiter, ct_window_clamp(window, edge->begin), end);
        return;
    }
    ct_trail_add_edge(&pass->whole->replay.trail, edge);
    struct ct_charge charge = ct_blame_charge(&pass->blame, edge);
    if (edge->kind == CT_EDGE_STALL) {
        ct_critical_path_skip(&pass->path, waiter, ct_window_clamp(window, edge->begin), end);
        return;
    }
    if (edge->call_begin < window.end)
        ct_critical_path_join(&pass->path, waiter, edge->last, end);
    if (charge.call_ns > 0 && edge->is_selected) {
        FOR_ALL(pass->whole, wait, edge, &charge);
    }
}

static void take_pause(void *context)
{
    FOR_ALL(((struct pass *)context)->whole, pause);
}

static void open_analyzers(struct ct_analysis *self, struct ct_analysis *whole)
{
    self->scope.trace = self->trace = whole->trace;
    self->scope.info = ct_trace_info(whole->trace);
    self->scope.window = whole->selector.selection.window;
    self->scope.steps = &whole->steps;
    self->has_timeline = whole->has_timeline;
    for (size_t i = 0; i < CT_LENGTH(analyzers); i++)
        if (analyzers[i].analyzer->open != NULL)
            analyzers[i].analyzer->open((char *)self + analyzers[i].offset, (char *)whole + analyzers[i].offset,
                                        &self->scope);
}

static void close_analyzers(struct ct_analysis *self)
{
    for (size_t i = 0; self->scope.trace != NULL && i < CT_LENGTH(analyzers); i++)
        if (analyzers[i].analyzer->close != NULL)
            analyzers[i].analyzer->close((char *)self + analyzers[i].offset);
}

static void save(void *context, struct ct_wire *wire)
{
    struct ct_analysis *self = context;
    bool seen[] = {self->selector.range_was_seen, self->left_out_dropped};
    CT_WIRE(wire, seen);
    FOR_ALL(self, save, wire);
}

static void merge(void *context, struct ct_wire *wire)
{
    struct ct_analysis *whole = context;
    bool seen[2];
    CT_WIRE(wire, seen);
    whole->selector.range_was_seen |= seen[0];
    whole->left_out_dropped |= seen[1];
    FOR_ALL(whole, merge, wire);
}

static void exchange_task(void *context, struct ct_wire *wire)
{
    struct ct_analysis *whole = context;
    (wire->is_read ? merge : save)(whole, wire);
    for (uint32_t process = 0; process < whole->scope.info->process_count; process++) {
        if (whole->scope.info->processes[process].task == wire->sender) {
            FOR_ALL(whole, move, process, wire);
        }
    }
}

static void add_dropped(struct ct_analysis *whole, const struct ct_process *process)
{
    const struct ct_selection *selection = &whole->selector.selection;
    size_t count;
    const struct ct_total *totals = ct_trace_dropped_totals(whole->trace, process, &count);
    if (selection->range || selection->window.begin > 0 || selection->window.end < process->end) {
        whole->left_out_dropped |= count > 0 && selection->window.begin < process->kept_from;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        FOR_ALL(whole, dropped, process, &totals[i]);
    }
}

/* Returns whether the edges came in order. */
static bool match(struct pass *pass, bool holds_edges)
{
    struct ct_analysis *whole = pass->whole;
    unsigned thread_count = ct_trace_team(whole->trace)->thread_count;
    void **parts = ct_memory_allocate(thread_count, sizeof *parts);
    for (unsigned i = 0; i < thread_count; i++) {
        struct ct_analysis *part = parts[i] = ct_memory_allocate(1, sizeof *part);
        ct_selector_open_part(&whole->selector, &part->selector);
        open_analyzers(part, whole);
    }
    const struct ct_match_handlers handlers = {pass,
                                               parts,
                                               whole->selector.takes_all ? NULL : select_event,
                                               take_batch,
                                               take_message,
                                               take_collective,
                                               .sample = take_sample,
                                               .transfer = take_transfer,
                                               .edge = take_edge,
                                               .pause = take_pause};
    bool is_in_order =
        ct_trace_match(whole->trace, &(struct ct_match_options){"analysing", .holds_edges = holds_edges}, &handlers);
    for (unsigned i = 0; i < thread_count; i++) {
        struct ct_analysis *part = parts[i];
        ct_trace_merge(whole->trace, save, part, merge, whole);
        close_analyzers(part);
        ct_selector_close_part(&part->selector);
        free(part);
    }
    free(parts);
    return is_in_order;
}

static void finish(struct pass *pass)
{
    struct ct_analysis *whole = pass->whole;
    const struct ct_trace_info *info = whole->scope.info;
    const struct ct_team *team = ct_trace_team(whole->trace);
    for (size_t i = 0; i < info->process_count; i++)
        if (info->processes[i].task == team->task && ct_selector_has_process(&whole->selector, &info->processes[i]))
            add_dropped(whole, &info->processes[i]);
    ct_trace_gather(whole->trace, false, exchange_task, exchange_task, whole);
    ct_suspicious_conclude(&whole->suspicious);
    if (team->task != 0)
        return;
    FOR_ALL(whole, finish);
    ct_replay_conclude(&whole->replay, &whole->selector, &whole->ranks, whole->ledger.naps.process_ns);
    ct_ranks_add_critical_path(&whole->ranks, &pass->path);
    whole->ranks.uncertain_ns = pass->blame.uncertain_ns;
    FOR_ALL(whole, judge, whole);
    ct_findings_judge(whole);
}

static bool analyze(struct ct_analysis *whole, bool holds_edges)
{
    const struct ct_trace_info *info = ct_trace_info(whole->trace);
    struct pass pass = {.whole = whole};
    open_analyzers(whole, whole);
    ct_blame_open(info->process_count, &pass.blame);
    for (size_t i = 0; i < info->process_count; i++)
        ct_critical_path_add_process(&pass.path, ct_window_clamp(whole->scope.window, info->processes[i].begin));
    bool is_in_order = match(&pass, holds_edges);
    ct_blame_close(&pass.blame);
    if (is_in_order)
        finish(&pass);
    ct_critical_path_close(&pass.path);
    return is_in_order;
}

/* Narrows the selection's window to the steps that it names. */
static bool find_steps(struct ct_trace *trace, struct ct_selection *selection, struct ct_steps *steps,
                       struct ct_error *error)
{
    struct ct_step_choice choice = {0, UINT64_MAX, selection->window, selection->step_marker, selection->steps_before};
    if (selection->steps != NULL && !ct_steps_parse(selection->steps, &choice))
        return ct_error_set(error, 0, "--steps takes a range such as 20-40, not '%s'", selection->steps);
    ct_steps_find(trace, &choice, steps);
    if (steps->count == 0 && choice.marker != NULL)
        return ct_error_set(error, 0,
                            "no NVTX range and no repeated call matches '%s'; `commtrace report --table ranges,sites` "
                            "lists them",
                            choice.marker);
    if (selection->steps == NULL)
        return true;
    if (steps->count == 0)
        return ct_error_set(error, 0, "no steps were found; --step-at names the range or line at which they begin");
    if (steps->rows == NULL)
        return ct_error_set(error, 0, "none of the steps '%s' is in the %s; the job has steps 0 to %" PRIu64,
                            selection->steps, choice.first < steps->count ? "window" : "trace", steps->count - 1);
    selection->window = ct_steps_window(steps);
    return true;
}

bool ct_analysis_run(struct ct_trace *trace, const struct ct_selection *selection, bool with_timeline,
                     struct ct_analysis *analysis, struct ct_error *error)
{
    for (bool holds_edges = false;; holds_edges = true) {
        *analysis = (struct ct_analysis){.trace = trace, .has_timeline = with_timeline};
        struct ct_selection narrowed = *selection;
        if (!find_steps(trace, &narrowed, &analysis->steps, error) ||
            !ct_selector_open(ct_trace_info(trace), &narrowed, &analysis->selector, error))
            return false;
        if (analyze(analysis, holds_edges))
            break;
        ct_analysis_close(analysis);
    }
    if (selection->range && !ct_team_any(ct_trace_team(trace), analysis->selector.range_was_seen))
        return ct_error_set(error, 0,
                            "no NVTX range matches '%s'; `commtrace report --table ranges` lists those with calls",
                            selection->range);
    return true;
}

void ct_analysis_close(struct ct_analysis *analysis)
{
    ct_findings_free(analysis);
    ct_replay_close(&analysis->replay);
    close_analyzers(analysis);
    ct_steps_free(&analysis->steps);
    ct_selector_close(&analysis->selector);
}
