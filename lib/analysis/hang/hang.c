/* Runs the steps of the analysis, and decides which finding is the first cause. */
#include <signal.h>

#include "lib/analysis/hang/hardware.h"
#include "lib/analysis/hang/stacks.h"
#include "lib/analysis/hang/state.h"
#include "lib/analysis/hang/transfers.h"

/* A blocked thread tells more than an idle one, and one that communicates more than one that does not. */
static int weight_of(const struct ct_thread_end *thread)
{
    bool communicates = thread->libraries & ~(1U << CT_LIBRARY_CUDA | 1U << CT_LIBRARY_CUBLAS);
    return 2 * communicates + (thread->place.kind != CT_PLACE_OUTSIDE);
}

static int compare_threads(const void *left, const void *right)
{
    const struct ct_thread_end *a = *(struct ct_thread_end *const *)left, *b = *(struct ct_thread_end *const *)right;
    int order = ct_array_order(weight_of(b), weight_of(a));
    return order != 0 ? order : ct_array_order(b->place.since, a->place.since);
}

static void list_places(const struct ct_process_end *end, struct ct_hang_rank *rank)
{
    const struct ct_thread_end **threads = NULL;
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        if (end->threads[i].place.thread != NULL)
            arrput(threads, &end->threads[i]);
    }
    ct_array_sort(threads, sizeof(void *), compare_threads);
    /* Libraries have idle threads of their own that once called CUDA. */
    for (size_t i = 0; i < arrlenu(threads) && (i == 0 || weight_of(threads[i]) > 0); i++)
        arrput(rank->places, threads[i]->place);
    arrfree(threads);

    const struct ct_open *shown = NULL;
    for (size_t i = 0; i < arrlenu(end->opens); i++) {
        const struct ct_open *open = end->opens[i];
        if (open->place.kind != CT_PLACE_STREAM || open->head != NULL)
            continue;
        if (shown != NULL && shown->place.operation.stream == open->place.operation.stream) {
            arrlast(rank->places).other_operations++;
        } else {
            arrput(rank->places, open->place);
            shown = open;
        }
    }
}

static bool share_a_rank(const int32_t *some, const int32_t *others)
{
    for (size_t i = 0; i < arrlenu(some); i++) {
        if (ct_hang_ranks_have(others, some[i]))
            return true;
    }
    return false;
}

/* Whether one of those that ended the job had outlived the moment at which the rank that it waited for left. Its
 * journal may not show that, since a rank that waits gives a sign of life only now and then. */
static bool died_waiting(const struct ct_hang *hang, const struct ct_hang_finding *stall,
                         const struct ct_hang_finding *ending, int64_t left)
{
    for (size_t i = 0; i < arrlenu(ending->culprits); i++) {
        const struct ct_process_death *death = &hang->ranks[ending->culprits[i]].process->death;
        if (death->is_exact && left < death->time && ct_hang_ranks_have(stall->waiting, ending->culprits[i]))
            return true;
    }
    return false;
}

/* Whether the job was already stuck when it ended, so that the end is only a consequence. */
static bool precedes(const struct ct_hang_state *state, const struct ct_hang_finding *stall,
                     const struct ct_hang_finding *ending)
{
    const struct ct_hang_rank *ranks = state->hang->ranks;
    if (ending->kind == CT_FINDING_REJECTED && ending->certain)
        return false;
    if (stall->kind == CT_FINDING_MISMATCH || stall->kind == CT_FINDING_ORDER || stall->verdict == CT_HANG_DEADLOCK ||
        stall->verdict == CT_HANG_NETWORK)
        return true;
    if (stall->verdict == CT_HANG_RUNNING)
        return false;
    if (ending->kind == CT_FINDING_KILLED || ending->verdict == CT_HANG_UNKNOWN)
        return true;
    if (stall->kind == CT_FINDING_GONE) {
        int64_t left = stall->cause != NULL ? stall->cause->since : ranks[stall->rank].process->end;
        return left < ranks[ending->rank].process->end || died_waiting(state->hang, stall, ending, left) ||
               (ending->kind == CT_FINDING_GONE && share_a_rank(ending->culprits, stall->culprits));
    }
    /* A command that kills a hung job may happen to reach its culprit first. */
    if (!ending->certain && ending->outlived == 0)
        return true;
    /* A watchdog ends the ranks that wait, not the one that they wait for. But a call that no rank holds up may itself
     * be what has crashed. */
    int signal = ranks[ending->rank].process->death.signal;
    bool is_own_crash = stall->kind == CT_FINDING_INSIDE && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE);
    /* When a command kills the job, a few ranks may fail over that before it reaches them. */
    bool took_most = 2 * arrlenu(ending->culprits) > state->info->process_count;
    return !is_own_crash && share_a_rank(ending->culprits, stall->waiting) &&
           (took_most || !share_a_rank(ending->culprits, stall->culprits));
}

/* What follows from a mismatch would only accuse the innocent, so each step runs only if those before found nothing. */
static bool find_stall(struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    if (state->mismatch.variants != NULL && ct_argument_can_stall(state->mismatch.argument)) {
        *finding = state->mismatch;
        state->mismatch = (struct ct_hang_finding){0};
        return true;
    }
    if (ct_hang_find_stopped_transfer(state, finding) || ct_hang_find_deadlock(state, finding) ||
        ct_hang_find_gone(state, finding))
        return true;
    bool found = ct_hang_find_stall(state, finding);
    if (found && finding->kind == CT_FINDING_LATE)
        return true;
    struct ct_hang_finding other;
    if ((found && finding->kind == CT_FINDING_INSIDE && ct_hang_find_stopped_message(state, &other)) ||
        ct_hang_find_possible_cycle(state, &other)) {
        if (found)
            ct_hang_finding_free(finding);
        *finding = other;
        return true;
    }
    return found || ct_hang_find_awaited(state, finding);
}

static bool may_have_crashed(const struct ct_hang *hang, int32_t rank)
{
    enum ct_hang_manner manner =
        hang->ranks[rank].process != NULL ? ct_hang_manner_of(hang, &hang->ranks[rank]) : CT_MANNER_NONE;
    return manner == CT_MANNER_UNKNOWN || manner == CT_MANNER_KILLED;
}

/* The waits for a rank that has died are part of that finding. If all died together, the one that they waited for is a
 * suspect, unless the job was asked to stop and the wait was an ordinary one. */
static void absorb(const struct ct_hang_state *state, struct ct_hang_finding *stall, struct ct_hang_finding *ending)
{
    int32_t awaited = ct_hang_sole_accused(stall);
    bool is_lead = ending->kind == CT_FINDING_KILLED && awaited >= 0 &&
                   (stall->waited >= state->options.patience || may_have_crashed(state->hang, awaited));
    if (is_lead || (stall->rank >= 0 && stall->rank == ending->rank)) {
        struct ct_hang_finding merged = *ending;
        merged.rank = stall->rank;
        merged.subject = stall->subject;
        merged.collective = stall->collective;
        merged.waiting = stall->waiting;
        merged.waited = stall->waited;
        stall->waiting = NULL;
        if (is_lead)
            arrput(merged.suspects, awaited);
        ct_hang_ranks_settle(merged.suspects);
        *ending = merged;
    }
    ct_hang_finding_free(stall);
}

static void list_findings(struct ct_hang_state *state)
{
    struct ct_hang *hang = state->hang;
    struct ct_hang_finding stall, ending;
    bool has_stall = find_stall(state, &stall);
    bool has_ending = ct_hang_find_ending(state, has_stall ? &stall : NULL, &ending);
    if (has_stall && has_ending && !precedes(state, &stall, &ending)) {
        absorb(state, &stall, &ending);
    } else if (has_stall && !has_ending && stall.verdict == CT_HANG_RUNNING &&
               (!hang->is_live || stall.waited < state->options.patience)) {
        ct_hang_finding_free(&stall);
    } else if (has_stall) {
        arrput(hang->findings, stall);
        /* The end of the culprit itself has been told already. */
        has_ending &= ending.kind != CT_FINDING_GONE || stall.kind != CT_FINDING_GONE;
        if (!has_ending)
            ct_hang_finding_free(&ending);
    }
    if (has_ending)
        arrput(hang->findings, ending);
    /* A mismatch that cannot stall a job must not hide what did, nor make a running job look stuck. */
    if (state->mismatch.variants != NULL && hang->findings == NULL && !hang->is_live)
        arrput(hang->findings, state->mismatch);
    else
        ct_hang_finding_free(&state->mismatch);
    state->mismatch = (struct ct_hang_finding){0};
    for (size_t i = 0; i < arrlenu(hang->findings); i++) {
        struct ct_hang_finding *finding = &hang->findings[i];
        if (finding->cause == NULL && finding->rank >= 0)
            finding->cause = hang->ranks[finding->rank].places;
    }
}

static enum ct_hang_verdict verdict_of(const struct ct_hang_state *state)
{
    const struct ct_hang *hang = state->hang;
    if (hang->findings != NULL)
        return hang->findings[0].verdict;
    if (hang->is_live)
        return hang->lacks_gpu_times && hang->quiet >= state->options.patience ? CT_HANG_UNKNOWN : CT_HANG_RUNNING;
    for (size_t i = 0; i < arrlenu(hang->ranks); i++) {
        if (hang->ranks[i].fate == CT_FATE_SILENT && !hang->ranks[i].finalized)
            return CT_HANG_UNKNOWN;
    }
    return CT_HANG_FINISHED;
}

void ct_hang_analyze(struct ct_trace *trace, const struct ct_hang_options *options, struct ct_hang *hang)
{
    struct ct_hang_state *state = ct_memory_allocate(1, sizeof *state);
    const struct ct_trace_info *info = ct_trace_info(trace);
    *hang = (struct ct_hang){.state = state};
    *state = (struct ct_hang_state){.trace = trace,
                                    .info = info,
                                    .options = *options,
                                    .hang = hang,
                                    .links = ct_hang_links_open(info),
                                    .processes = ct_array_reach(NULL, sizeof *state->processes, info->process_count),
                                    .comms = ct_array_reach(NULL, sizeof *state->comms, info->comm_count)};
    pthread_mutex_init(&state->lock, NULL);
    ct_hang_collect(trace, state);
    ct_hang_links_collect(state);
    hang->errors = ct_hang_collect_errors(trace);
    struct ct_last_stacks *stacks = ct_hang_collect_stacks(trace);
    if (ct_trace_team(trace)->task != 0)
        return;
    ct_hang_settle_threads(state);
    ct_hang_settle_opens(state);
    ct_hang_settle_instances(state);
    ct_hang_find_fates(state);
    ct_hang_build_graph(state);
    for (size_t i = 0; i < info->process_count; i++) {
        list_places(&state->processes[i], &hang->ranks[info->processes[i].rank]);
        ct_hang_describe_progress(state, &hang->ranks[info->processes[i].rank]);
    }
    ct_hang_settle_stacks(stacks, hang);
    list_findings(state);
    hang->verdict = verdict_of(state);
    hang->is_urgent = ct_hang_is_urgent(state);
}

static void free_opens(struct ct_open **opens)
{
    for (size_t i = 0; i < arrlenu(opens); i++)
        free(opens[i]);
    arrfree(opens);
}

static void free_process(struct ct_process_end *end)
{
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        arrfree(end->threads[i].awaits);
        ct_pace_free(&end->threads[i].pace);
    }
    arrfree(end->threads);
    arrfree(end->strays);
    arrfree(end->locks);
    arrfree(end->epochs);
    arrfree(end->looks);
    free_opens(end->opens);
}

static void free_comm(struct ct_comm_end *end)
{
    for (size_t i = 0; i < arrlenu(end->instances); i++)
        ct_hang_instance_free(end->instances[i]);
    for (size_t i = 0; i < arrlenu(end->members); i++)
        free(end->members[i].left);
    ct_hang_instance_free(end->implied);
    arrfree(end->instances);
    arrfree(end->members);
}

void ct_hang_free(struct ct_hang *hang)
{
    struct ct_hang_state *state = hang->state;
    for (size_t i = 0; i < arrlenu(hang->findings); i++)
        ct_hang_finding_free(&hang->findings[i]);
    for (size_t i = 0; i < arrlenu(hang->ranks); i++) {
        arrfree(hang->ranks[i].places);
        arrfree(hang->ranks[i].stacks);
    }
    for (size_t i = 0; i < arrlenu(state->processes); i++)
        free_process(&state->processes[i]);
    for (size_t i = 0; i < arrlenu(state->comms); i++)
        free_comm(&state->comms[i]);
    free_opens(state->probes);
    ct_hang_links_close(state->links);
    ct_hang_errors_free(hang->errors);
    ct_graph_free(&state->graph);
    pthread_mutex_destroy(&state->lock);
    arrfree(state->processes);
    arrfree(state->comms);
    arrfree(hang->findings);
    arrfree(hang->ranks);
    arrfree(hang->collectives);
    free(state);
}
