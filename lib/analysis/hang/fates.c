/* What became of each process, and which one ended the job. */
#include "lib/analysis/hang/state.h"

/* A process that exists, and has given no sign for this long, does not run. */
#define FROZEN_NS (3 * CT_HANG_SECOND)

/* Such a process reached exit() from a signal handler, or from the library's error handler. */
static bool exited_inside_calls(const struct ct_process_end *end)
{
    size_t inside = 0;
    for (size_t i = 0; i < arrlenu(end->threads); i++) {
        const struct ct_hang_place *place = &end->threads[i].place;
        if (place->thread != NULL && place->kind != CT_PLACE_CALL)
            return false;
        inside += place->thread != NULL;
    }
    return inside > 0;
}

static bool is_frozen(const struct ct_hang_state *state, const struct ct_process *process)
{
    int64_t asked = (int64_t)(state->options.asked_at_ns - state->info->realtime_ns);
    return state->options.asked_at_ns != 0 &&
           asked - process->end > FROZEN_NS + llabs(process->host->clock_offset_ns) && process->incomplete == 0;
}

static enum ct_hang_fate fate_of(const struct ct_hang_state *state, const struct ct_process *process)
{
    const struct ct_process_end *end = ct_hang_end_of(state, process);
    if (end->abort.function != NULL)
        return CT_FATE_ABORTED;
    if (process->state == CT_PROCESS_RUNNING)
        return is_frozen(state, process) ? CT_FATE_FROZEN : CT_FATE_ALIVE;
    if (process->state == CT_PROCESS_EXITED)
        return exited_inside_calls(end) ? CT_FATE_DEAD : CT_FATE_EXITED;
    return process->state == CT_PROCESS_DEAD ? CT_FATE_DEAD : CT_FATE_SILENT;
}

void ct_hang_find_fates(struct ct_hang_state *state)
{
    struct ct_hang *hang = state->hang;
    bool all_reached_exit = true, some_were_interrupted = false;
    for (int32_t rank = 0; rank < state->info->rank_count; rank++)
        arrput(hang->ranks, (struct ct_hang_rank){.rank = rank});
    for (size_t i = 0; i < state->info->process_count; i++) {
        const struct ct_process *process = &state->info->processes[i];
        struct ct_hang_rank *rank = &hang->ranks[process->rank];
        rank->process = process;
        rank->fate = fate_of(state, process);
        rank->finalized = state->processes[i].finalize.function != NULL;
        hang->is_live |= rank->fate == CT_FATE_ALIVE || rank->fate == CT_FATE_FROZEN;
        all_reached_exit &= process->state == CT_PROCESS_EXITED;
        some_were_interrupted |= rank->fate == CT_FATE_DEAD;
    }
    /* Then one signal ended them all, and a rank that it found between two calls did not leave of its own will. */
    for (size_t i = 0; all_reached_exit && some_were_interrupted && i < arrlenu(hang->ranks); i++) {
        if (hang->ranks[i].fate == CT_FATE_EXITED && !hang->ranks[i].finalized)
            hang->ranks[i].fate = CT_FATE_DEAD;
    }
}

/* Not one that ended with _exit after MPI_Finalize, nor one whose journal ends because the disk was full. */
static bool has_died(const struct ct_hang_state *state, const struct ct_hang_rank *rank)
{
    const struct ct_process_end *end = ct_hang_end_of(state, rank->process);
    if (rank->fate != CT_FATE_DEAD &&
        (rank->fate != CT_FATE_SILENT || end->is_stale || rank->process->incomplete == CT_HANG_ALL_LIBRARIES))
        return false;
    return !rank->finalized || end->finalize.kind != CT_PLACE_OUTSIDE;
}

static int64_t surely_dead_by(const struct ct_hang_state *state, const struct ct_hang_rank *rank)
{
    const struct ct_host *host = rank->process->host;
    int64_t clock_error = state->info->host_count == 1 ? 0
                          : host->clock_is_fitted      ? host->clock_error_ns
                                                       : CT_HANG_SECOND;
    return rank->process->end + (rank->fate == CT_FATE_SILENT ? CT_HANG_SILENT_MARGIN : CT_HANG_DEAD_MARGIN) +
           2 * clock_error;
}

struct tally {
    int32_t *dead, *aborted, *quitters;
    int64_t first_death; /* some rank was surely dead by then */
    int64_t last_life;
};

static struct tally take_tally(const struct ct_hang_state *state)
{
    struct tally tally = {.first_death = INT64_MAX};
    for (size_t i = 0; i < state->info->process_count; i++) {
        const struct ct_hang_rank *rank = &state->hang->ranks[state->info->processes[i].rank];
        const struct ct_process_end *end = &state->processes[i];
        tally.last_life = rank->process->end > tally.last_life ? rank->process->end : tally.last_life;
        if (rank->fate == CT_FATE_ABORTED)
            arrput(tally.aborted, rank->rank);
        if (rank->fate == CT_FATE_EXITED && end->uses_mpi && !rank->finalized &&
            ct_hang_is_whole(state, rank->process, CT_LIBRARY_MPI))
            arrput(tally.quitters, rank->rank);
        if (has_died(state, rank)) {
            arrput(tally.dead, rank->rank);
            int64_t time = surely_dead_by(state, rank);
            tally.first_death = time < tally.first_death ? time : tally.first_death;
        }
    }
    return tally;
}

static void blame(const struct ct_hang_state *state, int32_t rank, struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *ranks = state->hang->ranks;
    arrput(finding->culprits, rank);
    if (finding->rank < 0 || ranks[rank].process->end < ranks[finding->rank].process->end)
        finding->rank = rank;
}

static bool find_abort(const struct ct_hang_state *state, const struct tally *tally, struct ct_hang_finding *finding)
{
    for (size_t i = 0; i < arrlenu(tally->aborted); i++) {
        const struct ct_hang_place *call = &ct_hang_end_of(state, state->hang->ranks[tally->aborted[i]].process)->abort;
        if (call->since > tally->first_death)
            continue;
        arrput(finding->culprits, tally->aborted[i]);
        if (finding->cause == NULL || call->since < finding->cause->since) {
            finding->cause = call;
            finding->rank = tally->aborted[i];
        }
    }
    finding->kind = CT_FINDING_ABORT;
    return finding->culprits != NULL;
}

/* A launcher ends the job when a rank exits without MPI_Finalize. */
static bool find_quitter(const struct ct_hang_state *state, const struct tally *tally, struct ct_hang_finding *finding)
{
    for (size_t i = 0; arrlen(tally->quitters) <= arrlen(tally->dead) && i < arrlenu(tally->quitters); i++) {
        if (state->hang->ranks[tally->quitters[i]].process->end <= tally->first_death)
            blame(state, tally->quitters[i], finding);
    }
    if (finding->culprits == NULL)
        return false;
    finding->kind = CT_FINDING_GONE;
    finding->verdict = CT_HANG_MISSING;
    return true;
}

/* The first to die are blamed if the others clearly outlived them, or did not die. But when most go at once and a few
 * a little later, those few only resisted the signal. */
static bool find_first_death(const struct ct_hang_state *state, const struct tally *tally,
                             struct ct_hang_finding *finding)
{
    bool was_outlived = tally->last_life > tally->first_death;
    size_t first = 0, all = state->info->process_count;
    for (size_t i = 0; i < arrlenu(tally->dead); i++) {
        const struct ct_hang_rank *rank = &state->hang->ranks[tally->dead[i]];
        if (rank->process->end > tally->first_death)
            continue;
        first++;
        /* The launcher may kill the others just as the margin ends, so that some fall on each side of it. */
        if (!was_outlived || tally->last_life > surely_dead_by(state, rank))
            blame(state, rank->rank, finding);
    }
    bool others_died_later = first < arrlenu(tally->dead);
    bool stands_out = all == 1 || (first < all && (first * 2 <= all || (was_outlived && !others_died_later)));
    if (stands_out &&
        (was_outlived || (!state->hang->is_live && state->hang->ranks[finding->rank].fate == CT_FATE_DEAD))) {
        finding->kind = CT_FINDING_DEATH;
        finding->certain = state->hang->ranks[finding->rank].fate == CT_FATE_DEAD;
        finding->outlived = was_outlived ? tally->last_life - state->hang->ranks[finding->rank].process->end : 0;
        return true;
    }
    arrfree(finding->culprits);
    finding->rank = -1;
    return false;
}

bool ct_hang_find_ending(const struct ct_hang_state *state, struct ct_hang_finding *finding)
{
    struct tally tally = take_tally(state);
    *finding = (struct ct_hang_finding){.verdict = CT_HANG_DEAD, .certain = true, .rank = -1};
    bool found = find_abort(state, &tally, finding);
    if (!found && tally.dead != NULL) {
        found = find_quitter(state, &tally, finding) || find_first_death(state, &tally, finding);
        /* Beside living ranks, a journal that seems to have just stopped may only come from a host with a wrong date.
         */
        if (!found && (!state->hang->is_live || state->hang->ranks[tally.dead[0]].fate == CT_FATE_DEAD)) {
            finding->kind = CT_FINDING_KILLED;
            found = true;
        }
    }
    arrfree(tally.dead);
    arrfree(tally.aborted);
    arrfree(tally.quitters);
    return found;
}
