/* Says each finding in one sentence: who, what, and where to look. It claims no more than the analysis does. */
#include <inttypes.h>
#include <stb/stb_ds.h>

#include "lib/export/hang/phrases.h"
#include "lib/table/units.h"

#define MAX_VARIANTS 4
#define BUSY_NS 100000000

static void say(const struct ct_phrasing *phrasing, const char *text)
{
    fputs(text, phrasing->out);
}

static bool is_there(const struct ct_phrasing *phrasing, int32_t rank)
{
    enum ct_hang_fate fate = phrasing->hang->ranks[rank].fate;
    return fate == CT_FATE_ALIVE || fate == CT_FATE_FROZEN;
}

/* A single rank comes with its host. */
static void say_who(const struct ct_phrasing *phrasing, const int32_t *ranks)
{
    ct_phrase_ranks(phrasing, ranks);
    const struct ct_process *process = arrlen(ranks) == 1 ? phrasing->hang->ranks[ranks[0]].process : NULL;
    if (process != NULL)
        fprintf(phrasing->out, " (host %s)", process->host->name);
}

static void say_where(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    int32_t rank = place->process->rank;
    fprintf(phrasing->out, "rank %d %s ", rank, is_there(phrasing, rank) ? "is" : "was");
    ct_phrase_place(phrasing, place);
}

static void say_waiting(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    size_t count = arrlenu(finding->waiting);
    if (count == 0)
        return;
    say(phrasing, "; ");
    if (count > 2 && count + arrlenu(finding->culprits) == arrlenu(phrasing->hang->ranks) && finding->culprits != NULL)
        fprintf(phrasing->out, "the other %zu", count);
    else
        ct_phrase_ranks(phrasing, finding->waiting);
    const char *verb = !is_there(phrasing, finding->waiting[0]) ? "had" : count == 1 ? "has" : "have";
    fprintf(phrasing->out, " %s waited %s", verb, ct_figure_time(finding->waited).text);
}

static bool is_absent(const struct ct_hang_finding *finding, enum ct_hang_stage stage)
{
    const struct ct_hang_collective *collective = finding->collective;
    for (uint32_t i = 0; collective != NULL && i < collective->comm->size; i++) {
        if (collective->comm->members[i].rank == finding->rank && collective->stages[i] == stage)
            return true;
    }
    return false;
}

static const int32_t *accused_of(const struct ct_hang_finding *finding)
{
    return finding->culprits != NULL ? finding->culprits : finding->suspects;
}

/* Those of the accused that are at this stage of the finding's collective. Returns how many. */
static size_t say_members(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding,
                          enum ct_hang_stage stage)
{
    int32_t *members = ct_phrase_members(finding->collective, stage), *accused = NULL;
    for (size_t i = 0; i < arrlenu(members); i++) {
        if (members[i] == finding->rank || ct_hang_ranks_have(accused_of(finding), members[i]))
            arrput(accused, members[i]);
    }
    say_who(phrasing, accused);
    size_t count = arrlenu(accused);
    arrfree(members);
    arrfree(accused);
    return count;
}

/* What the finding's rank has not done for its subject. */
static void say_omission(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_place *subject = finding->subject;
    if (is_absent(finding, CT_STAGE_ABSENT)) {
        size_t count = say_members(phrasing, finding, CT_STAGE_ABSENT);
        bool may_yet = finding->verdict != CT_HANG_DEADLOCK && !finding->certain && is_there(phrasing, finding->rank);
        say(phrasing, !may_yet ? " never entered " : count == 1 ? " has not entered " : " have not entered ");
        ct_phrase_collective(phrasing, finding->collective);
    } else if (is_absent(finding, CT_STAGE_QUEUED)) {
        say_members(phrasing, finding, CT_STAGE_QUEUED);
        say(phrasing, " enqueued ");
        ct_phrase_collective(phrasing, finding->collective);
        say(phrasing, ", but the GPU has not started it");
    } else {
        say_who(phrasing, accused_of(finding));
        say(phrasing, finding->culprits != NULL ? " held up " : " could release ");
        fprintf(phrasing->out, "rank %d ", subject->process->rank);
        ct_phrase_place(phrasing, subject);
    }
}

static void say_stray(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    if (finding->stray == NULL)
        return;
    fprintf(phrasing->out, "; no receive matches rank %d's ", finding->stray->process->rank);
    ct_phrase_operation(phrasing, &finding->stray->operation);
}

void ct_phrase_value(const struct ct_phrasing *phrasing, const struct ct_hang_place *place, enum ct_argument argument)
{
    const struct ct_operation *operation = &place->operation;
    const char *type = ct_datatype_label(operation->type);
    if (argument == CT_ARGUMENT_OPERATION)
        say(phrasing, operation->function->name);
    else if (argument == CT_ARGUMENT_ROOT)
        fprintf(phrasing->out, "rank %d", ct_operation_peer_rank(operation));
    else if (argument == CT_ARGUMENT_TYPE || argument == CT_ARGUMENT_BLOCK_TYPE || argument == CT_ARGUMENT_MESSAGE_TYPE)
        say(phrasing, ct_signature_label(operation->signature));
    else if (argument == CT_ARGUMENT_NEIGHBOURS)
        say(phrasing, "its own lists");
    else if (ct_argument_is_of_pairs(argument))
        fprintf(phrasing->out, "%" PRIu64 " bytes out and %" PRIu64 " in", operation->sent, operation->received);
    else if (argument == CT_ARGUMENT_REDUCTION)
        say(phrasing, ct_reduction_label(operation->reduction));
    else if (argument == CT_ARGUMENT_RECEIVE_SIZE ||
             (operation->op == CT_OP_GATHER && operation->peer == operation->self &&
              operation->send_block != operation->recv_block))
        fprintf(phrasing->out, "%" PRIu64 " bytes from each rank", operation->recv_block);
    else if (operation->type <= CT_TYPE_DERIVED)
        fprintf(phrasing->out, "%" PRIu64 " of a derived type (%" PRIu64 " bytes in all)", operation->count,
                operation->bytes);
    else
        fprintf(phrasing->out, "%" PRIu64 " x %s", operation->count, type);
}

static void say_variant(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding, size_t index)
{
    const struct ct_hang_variant *variant = &finding->variants[index];
    const struct ct_operation *operation = &variant->example.operation;
    bool is_message = ct_op_class(operation->op) == CT_CLASS_POINT;
    (index > 0 ? say_who : ct_phrase_ranks)(phrasing, variant->ranks);
    say(phrasing, finding->argument == CT_ARGUMENT_OPERATION ? " called "
                  : !is_message                              ? " passed "
                  : operation->op == CT_OP_SEND              ? " sent "
                                                             : " expected ");
    ct_phrase_value(phrasing, &variant->example, finding->argument);
    const char *site = ct_phrase_site(phrasing, variant->example.process, variant->example.site);
    if (site != NULL)
        fprintf(phrasing->out, " at %s", site);
    if (variant->as_before && index == 0 && arrlen(variant->ranks) == arrlen(finding->variants[1].ranks))
        say(phrasing, " (as in the call before)");
}

static void say_mismatch(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_operation *operation = &finding->subject->operation;
    size_t count = arrlenu(finding->variants);
    fprintf(phrasing->out, "ranks disagree on the %s of ", ct_phrase_argument(finding->argument));
    static const struct ct_region any = {.name = "collective"};
    struct ct_operation named = *operation;
    if (finding->argument == CT_ARGUMENT_OPERATION)
        named.function = &any;
    ct_phrase_operation(phrasing, &named);
    say(phrasing, ": ");
    if (finding->imbalance[0] != '\0') {
        const char *site = ct_phrase_site(phrasing, finding->subject->process, finding->subject->site);
        fprintf(phrasing->out, site != NULL ? "%s (at %s)" : "%s", finding->imbalance, site);
        return;
    }
    for (size_t i = 1; i < count && i < MAX_VARIANTS; i++) {
        say_variant(phrasing, finding, i);
        say(phrasing, "; ");
    }
    say_variant(phrasing, finding, 0);
    if (count > MAX_VARIANTS)
        fprintf(phrasing->out, "; there are %zu more values", count - MAX_VARIANTS);
}

static void say_both_ends(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    say(phrasing, "; ");
    say_where(phrasing, finding->subject);
    if (finding->cause != finding->subject) {
        say(phrasing, "; ");
        say_where(phrasing, finding->cause);
    }
}

static void say_cycle(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    bool is_proven = finding->verdict == CT_HANG_DEADLOCK || finding->verdict == CT_HANG_MISMATCH;
    bool has_minority =
        finding->culprits != NULL && !ct_hang_ranks_have(finding->culprits, finding->subject->process->rank);
    if (finding->kind == CT_FINDING_ORDER && has_minority)
        say(phrasing, "ranks disagree on the order of collectives: ");
    if (has_minority) {
        say_omission(phrasing, finding);
        say_waiting(phrasing, finding);
        say(phrasing, "; ");
        say_where(phrasing, finding->cause);
        say(phrasing, is_proven ? "; so they wait for each other" : "; they may be waiting for each other");
    } else {
        bool is_alone = arrlen(accused_of(finding)) == 1;
        ct_phrase_ranks(phrasing, accused_of(finding));
        say(phrasing, finding->kind == CT_FINDING_ORDER ? " disagree on the order of collectives, and" : "");
        say(phrasing, !is_proven                           ? " may have waited"
                      : !is_there(phrasing, finding->rank) ? " had waited"
                      : is_alone                           ? " has waited"
                                                           : " have waited");
        fprintf(phrasing->out, " for %s for %s", is_alone ? "itself" : "each other",
                ct_figure_time(finding->waited).text);
        if (finding->cycle_count > 1)
            fprintf(phrasing->out, ", in %zu separate cycles", finding->cycle_count);
        say_both_ends(phrasing, finding);
    }
    say_stray(phrasing, finding);
}

static void say_departure(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *rank = &phrasing->hang->ranks[finding->rank];
    const struct ct_hang_place *cause = finding->cause;
    enum ct_op op = cause != NULL ? cause->function->op : CT_OP_OTHER;
    if (op == CT_OP_FINALIZE || op == CT_OP_DESTROY || op == CT_OP_ABORT) {
        const char *site = ct_phrase_site(phrasing, cause->process, cause->site);
        fprintf(phrasing->out, " went on to %s%s%s", cause->function->name, site != NULL ? ", at " : "",
                site != NULL ? site : "");
        return;
    }
    say(phrasing, " exited");
    if (cause != NULL && cause->function->library == CT_LIBRARY_MPI && !rank->finalized)
        say(phrasing, " without MPI_Finalize");
    if (cause != NULL) {
        say(phrasing, ", ");
        ct_phrase_place(phrasing, cause);
    }
}

static void say_gone(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    if (finding->subject != NULL) {
        say_omission(phrasing, finding);
        say_waiting(phrasing, finding);
        fprintf(phrasing->out, "; rank %d", finding->rank);
    } else {
        say_who(phrasing, finding->culprits);
    }
    say_departure(phrasing, finding);
    say_stray(phrasing, finding);
}

static void say_late(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_place *cause = finding->cause;
    say_omission(phrasing, finding);
    say_waiting(phrasing, finding);
    if (phrasing->hang->ranks[finding->rank].fate == CT_FATE_FROZEN) {
        fprintf(phrasing->out, "; rank %d is frozen, as by a signal or a debugger", finding->rank);
    } else if (cause != NULL && !is_absent(finding, CT_STAGE_QUEUED)) {
        fprintf(phrasing->out, "; for %s rank %d %s been ", ct_figure_time(cause->duration).text, finding->rank,
                is_there(phrasing, finding->rank) ? "has" : "had");
        ct_phrase_place(phrasing, cause);
        say(phrasing, ", stuck or only slow");
    }
    say_stray(phrasing, finding);
}

static void say_subject(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    ct_phrase_ranks(phrasing, finding->waiting);
    const char *verb = !phrasing->hang->is_live ? "had" : arrlen(finding->waiting) == 1 ? "has" : "have";
    fprintf(phrasing->out, " %s waited %s; ", verb, ct_figure_time(finding->waited).text);
    say_where(phrasing, finding->subject);
}

static void say_slow(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    say(phrasing, "nothing shows a hang, but ");
    say_subject(phrasing, finding);
    say(phrasing, "; that waits for work of ");
    ct_phrase_ranks(phrasing, finding->suspects);
}

static void say_unseen(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    say_subject(phrasing, finding);
    say(phrasing, "; nothing tells why, because ");
    if (arrlen(finding->suspects) == 0) {
        say(phrasing, "some members left no journal");
        return;
    }
    say(phrasing, "the journal of ");
    ct_phrase_ranks(phrasing, finding->suspects);
    say(phrasing, " is absent or leaves out calls");
}

static void say_inside(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    say_subject(phrasing, finding);
    say(phrasing, finding->collective != NULL ? "; every member has entered it, and their arguments agree"
                                              : "; the journals show no rank that it waits for");
}

static void say_ending(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_place *cause = finding->cause;
    if (finding->kind == CT_FINDING_ABORT) {
        const char *site = ct_phrase_site(phrasing, cause->process, cause->site);
        say_who(phrasing, finding->culprits);
        fprintf(phrasing->out, " called %s%s%s", cause->function->name, site != NULL ? ", at " : "",
                site != NULL ? site : "");
    } else {
        say_who(phrasing, finding->culprits);
        say(phrasing, phrasing->hang->ranks[finding->rank].fate == CT_FATE_SILENT ? " died or froze" : " died");
        if (finding->outlived > 0)
            fprintf(phrasing->out, " first, and others lived %s longer", ct_figure_time(finding->outlived).text);
    }
    if (finding->kind == CT_FINDING_DEATH && cause != NULL) {
        say(phrasing, "; ");
        say_where(phrasing, cause);
    }
    say_waiting(phrasing, finding);
    if (finding->waiting != NULL && finding->collective != NULL) {
        say(phrasing, " in ");
        ct_phrase_collective(phrasing, finding->collective);
    }
}

static void say_killed(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    if (finding != phrasing->hang->findings) {
        say(phrasing, "the ranks died, or were killed");
        return;
    }
    if (phrasing->hang->is_live) {
        say(phrasing, "ranks are dying at this moment; ask again in a second to learn whether one was first");
        return;
    }
    say(phrasing,
        "the job had shown no hang when it was killed or crashed; its ranks ended too close together to tell which");
    if (finding->suspects == NULL || finding->cause == NULL)
        return;
    say(phrasing, "; if one crashed, look at ");
    say_who(phrasing, finding->suspects);
    say(phrasing, ", which others waited for: it was ");
    ct_phrase_place(phrasing, finding->cause);
}

void ct_phrase_finding(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    static void (*const speakers[])(const struct ct_phrasing *, const struct ct_hang_finding *) = {
        [CT_FINDING_MISMATCH] = say_mismatch, [CT_FINDING_ORDER] = say_cycle,   [CT_FINDING_CYCLE] = say_cycle,
        [CT_FINDING_GONE] = say_gone,         [CT_FINDING_LATE] = say_late,     [CT_FINDING_ABORT] = say_ending,
        [CT_FINDING_DEATH] = say_ending,      [CT_FINDING_KILLED] = say_killed, [CT_FINDING_UNSEEN] = say_unseen,
        [CT_FINDING_INSIDE] = say_inside,     [CT_FINDING_SLOW] = say_slow,
    };
    speakers[finding->kind](phrasing, finding);
}

void ct_phrase_summary(const struct ct_phrasing *phrasing)
{
    const struct ct_hang *hang = phrasing->hang;
    if (hang->findings != NULL)
        ct_phrase_finding(phrasing, hang->findings);
    else if (hang->verdict == CT_HANG_FINISHED)
        say(phrasing, "every traced rank ran to its end");
    else if (!hang->is_live)
        say(phrasing, "journals stop early, and do not tell what became of their ranks");
    else if (hang->verdict == CT_HANG_RUNNING && hang->quiet < BUSY_NS)
        say(phrasing, "nothing shows a hang; ranks are finishing calls or kernels");
    else
        fprintf(phrasing->out, "%s; the last traced call or kernel ended %s ago",
                hang->verdict == CT_HANG_RUNNING ? "nothing shows a hang"
                                                 : "no rank waits on its host, and what its GPU does is not recorded",
                ct_figure_time(hang->quiet).text);
}

static const char *advise_on(const struct ct_hang_finding *finding, bool is_live)
{
    bool is_on_gpu = finding->cause != NULL && finding->cause->kind == CT_PLACE_STREAM;
    switch (finding->kind) {
    case CT_FINDING_LATE:
        if (is_on_gpu)
            return "Look at the work ahead of it on that stream, and for a group that was never ended.";
        return is_live
                   ? "A stack dump of that rank (gdb -p PID, or py-spy dump -p PID) tells stuck from slow."
                   : "Look at what that rank does after that call. Next time, dump its stack before the job is killed.";
    case CT_FINDING_ORDER:
        return "Look for a branch in which a rank skips a collective, or calls these in another order.";
    case CT_FINDING_CYCLE:
        return finding->certain ? NULL
                                : "A loop of polls, another thread or GPU work could still end one of these waits.";
    case CT_FINDING_DEATH:
        return "Look for a signal or an out-of-memory kill in that rank's output and its host's log.";
    case CT_FINDING_UNSEEN:
        return "Trace all ranks, with no filter or pause. A rank that has made no traced call has no journal yet.";
    case CT_FINDING_INSIDE:
        return finding->subject->kind == CT_PLACE_STREAM && finding->subject->stage == CT_STAGE_LAUNCHED
                   ? "It may be slow, the network may have failed, or a stream may wait for another. With "
                     "COMMTRACE_NCCL_TIMES=on, the journals show which ranks have started it."
                   : "The call may be slow, or the network or a file system may have failed.";
    default:
        return NULL;
    }
}

const char *ct_phrase_advice(const struct ct_hang *hang)
{
    return hang->findings != NULL ? advise_on(hang->findings, hang->is_live) : NULL;
}
