/* What became of each process. */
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
