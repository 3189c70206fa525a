/* What to do next. A cause is suggested only where the journals point to it. */
#include <stb/stb_ds.h>

#include "lib/export/hang/phrases.h"

static const char *advise_on_end(const struct ct_hang *hang, const struct ct_hang_finding *finding)
{
    static const char *const advice[] = {
        [CT_MANNER_UNKNOWN] = "Look for a signal or an out-of-memory kill in that rank's output and its host's log.",
        [CT_MANNER_STOPPED] = "Look for who sent the signal: a user, a scheduler, or the shutdown of that host.",
        [CT_MANNER_KILLED] = "The kernel sends SIGKILL when memory runs out. Look for that in the host's log (dmesg).",
        [CT_MANNER_QUIT] = "Look for an error message in that rank's output.",
        [CT_MANNER_CRASHED] = "Look for an error message in that rank's output, or for its core dump.",
        [CT_MANNER_RAISED] = "Mend the cause of that exception; its traceback is in that rank's output.",
    };
    const struct ct_hang_rank *rank = &hang->ranks[finding->rank];
    for (size_t i = 0; i < arrlenu(hang->errors); i++) {
        if (ct_hang_ranks_have(hang->errors[i].ranks, finding->rank))
            return hang->errors[i].health.xid == 0 || ct_xid_is_of_hardware(hang->errors[i].health.xid)
                       ? "That rank's GPU has failed. Run without it, and tell the operators."
                       : "A kernel on that rank's GPU has made a fault. compute-sanitizer tells where.";
    }
    if (rank->fate == CT_FATE_SILENT && hang->is_live)
        return "Its file may only be late. To be sure, run commtrace hang on its host.";
    return advice[ct_hang_manner_of(hang, rank)];
}

static const char *advise_on_late(const struct ct_hang *hang, const struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *rank = &hang->ranks[finding->rank];
    if (ct_hang_exception_of(rank) != NULL)
        return advise_on_end(hang, finding);
    if (finding->cause != NULL && finding->cause->kind == CT_PLACE_STREAM)
        return "Look at the work ahead of it on that stream, and for a group that was never ended.";
    if (rank->stacks != NULL && rank->stacks->path->frame_count > 0)
        return NULL;
    return hang->is_live ? "A stack dump of that rank (gdb -p PID, or py-spy dump -p PID) tells stuck from slow."
                         : "Look at what that rank does after that call.";
}

static const char *advise_on_inside(const struct ct_hang_finding *finding)
{
    if (finding->subject->kind == CT_PLACE_STREAM && finding->subject->stage == CT_STAGE_LAUNCHED)
        return "It may be slow, or a stream may wait for another. With COMMTRACE_NCCL_TIMES=on, the journals show "
               "which "
               "ranks have started it.";
    return "The call may only be slow. If it is not, check its arguments, and the library's own messages.";
}

const char *ct_phrase_advice(const struct ct_hang *hang)
{
    const struct ct_hang_finding *finding = hang->findings;
    if (finding == NULL)
        return NULL;
    switch (finding->kind) {
    case CT_FINDING_LATE:
        return advise_on_late(hang, finding);
    case CT_FINDING_ORDER:
        return "Look for a branch in which a rank skips a collective, or calls these in another order.";
    case CT_FINDING_CYCLE:
        if (finding->has_free_thread)
            return "One of these ranks may have another thread that could still end its wait.";
        return finding->certain ? NULL
                                : "A loop of polls, another thread or GPU work could still end one of these waits.";
    case CT_FINDING_GONE:
    case CT_FINDING_DEATH:
        return advise_on_end(hang, finding);
    case CT_FINDING_UNSEEN:
        if (ct_hang_starts_mpi(finding->subject))
            return "Look at that rank's output, and at what the program does before it starts MPI.";
        return "Trace all ranks, with no filter or pause. A rank that has made no traced call has no journal yet.";
    case CT_FINDING_REJECTED:
        return "Check the arguments of that call. MPI's own message is in that rank's output.";
    case CT_FINDING_INSIDE:
        return advise_on_inside(finding);
    case CT_FINDING_TRANSFER:
        return "Check the adapters of those hosts, and the route and firewalls between them. `commtrace-bench pairs` "
               "tries every link.";
    default:
        return NULL;
    }
}
