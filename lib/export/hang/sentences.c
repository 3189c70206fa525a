/* Says each finding in one sentence: who, what, and where to look. It claims no more than the analysis does. */
#include <inttypes.h>
#include <stb/stb_ds.h>

#include "lib/export/hang/hardware.h"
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

/* That of the same communicator. The rank's stream may show only for a later one that it has not started. */
static const struct ct_hang_collective *first_unfinished(const struct ct_hang *hang,
                                                         const struct ct_hang_collective *collective)
{
    for (size_t i = 0; i < arrlenu(hang->collectives); i++) {
        if (hang->collectives[i]->comm == collective->comm)
            return hang->collectives[i];
    }
    return collective;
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
        if (first_unfinished(phrasing->hang, finding->collective) != finding->collective) {
            say(phrasing, " held up ");
            ct_phrase_collective(phrasing, first_unfinished(phrasing->hang, finding->collective));
            say(phrasing, ", and");
        }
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

static void say_call(const struct ct_phrasing *phrasing, const struct ct_hang_place *place)
{
    const char *site = ct_phrase_site(phrasing, place->process, place->site);
    fprintf(phrasing->out, "%s%s%s", place->function->name, site != NULL ? ", at " : "", site != NULL ? site : "");
}

/* False if no exception has ended the rank. */
static bool say_exception(const struct ct_phrasing *phrasing, const struct ct_hang_rank *rank)
{
    if (ct_hang_exception_of(rank) == NULL)
        return false;
    fprintf(phrasing->out, " ended with an uncaught %s", ct_hang_exception_of(rank)->name);
    if (rank->stacks->path->frame_count > 0)
        fprintf(phrasing->out, ", raised at %s", rank->stacks->path->name);
    return true;
}

/* A lock that is in the way, and a message that just misses its receive. */
static void say_clues(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    if (finding->lock != NULL) {
        fprintf(phrasing->out, "; rank %d still holds the lock from ", finding->lock->process->rank);
        say_call(phrasing, finding->lock);
    }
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
    say_clues(phrasing, finding);
}

static void say_departure(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *rank = &phrasing->hang->ranks[finding->rank];
    const struct ct_hang_place *cause = finding->cause;
    enum ct_op op = cause != NULL ? cause->function->op : CT_OP_OTHER;
    if (say_exception(phrasing, rank))
        return;
    if (op == CT_OP_FINALIZE || op == CT_OP_DESTROY || op == CT_OP_ABORT) {
        say(phrasing, " went on to ");
        say_call(phrasing, cause);
        return;
    }
    say(phrasing, " exited");
    if (cause != NULL && cause->function->library == CT_LIBRARY_MPI && !rank->finalized)
        say(phrasing, " without MPI_Finalize");
    if (rank->process->death.exit_status != 0)
        fprintf(phrasing->out, " with status %d", rank->process->death.exit_status);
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
    say_clues(phrasing, finding);
}

static void say_late(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    static const char *const activities[] = {NULL, "blocked", "waiting for a file", "computing", "in file I/O"};
    const struct ct_hang_rank *rank = &phrasing->hang->ranks[finding->rank];
    const struct ct_hang_place *cause = finding->cause;
    say_omission(phrasing, finding);
    say_waiting(phrasing, finding);
    if (ct_hang_exception_of(rank) != NULL) {
        fprintf(phrasing->out, "; rank %d", finding->rank);
        say_exception(phrasing, rank);
    } else if (rank->fate == CT_FATE_FROZEN) {
        fprintf(phrasing->out, "; rank %d is frozen, as by a signal or a debugger", finding->rank);
    } else if (cause != NULL && !is_absent(finding, CT_STAGE_QUEUED)) {
        fprintf(phrasing->out, "; for %s rank %d %s been ", ct_figure_time(cause->duration).text, finding->rank,
                is_there(phrasing, finding->rank) ? "has" : "had");
        ct_phrase_place(phrasing, cause);
        if (activities[rank->activity] != NULL)
            fprintf(phrasing->out, ", %s", activities[rank->activity]);
        if (activities[rank->activity] != NULL && rank->stacks != NULL && rank->stacks->call == NULL &&
            rank->stacks->path->frame_count > 0)
            fprintf(phrasing->out, " at %s", rank->stacks->path->name);
        say(phrasing, ", stuck or only slow");
        if (rank->usual >= BUSY_NS && cause->kind != CT_PLACE_STREAM)
            fprintf(phrasing->out, " (it usually takes %s there)", ct_figure_time(rank->usual).text);
    }
    say_clues(phrasing, finding);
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
    if (ct_hang_starts_mpi(finding->subject)) {
        say(phrasing, "; that needs all ranks, and nothing shows that ");
        ct_phrase_ranks(phrasing, finding->suspects);
        say(phrasing, " ever got there");
        return;
    }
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
    if (finding->collective == NULL)
        say(phrasing, "; the journals show no rank that it waits for");
    else
        fprintf(phrasing->out, "; every member has entered it%s",
                finding->collective->were_sizes_compared ? ", and their sizes agree" : "");
}

static void say_death(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *rank = &phrasing->hang->ranks[finding->rank];
    if (rank->fate == CT_FATE_EXITED || ct_hang_exception_of(rank) != NULL) {
        say_departure(phrasing, finding);
        return;
    }
    bool is_first = finding->outlived > 0 || arrlenu(accused_of(finding)) < arrlenu(phrasing->hang->ranks);
    if (finding->culprits == NULL)
        say(phrasing, " stopped writing, which may be a death or only a late file");
    else
        fprintf(phrasing->out, "%s%s",
                rank->fate == CT_FATE_SILENT ? " died or froze"
                : finding->certain           ? " died"
                                             : " probably died",
                is_first ? " first" : "");
    if (ct_phrase_signal(rank).text[0] != '\0')
        fprintf(phrasing->out, ", of %s", ct_phrase_signal(rank).text);
    else if (rank->process->death.exit_status != 0)
        fprintf(phrasing->out, ", with status %d", rank->process->death.exit_status);
    if (finding->outlived > 0)
        fprintf(phrasing->out, ", and others lived %s longer", ct_figure_time(finding->outlived).text);
    if (finding->cause != NULL) {
        say(phrasing, "; ");
        say_where(phrasing, finding->cause);
    }
}

static void say_ending(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    char refusal[128];
    say_who(phrasing, accused_of(finding));
    if (finding->kind == CT_FINDING_DEATH) {
        say_death(phrasing, finding);
    } else {
        say(phrasing, finding->kind == CT_FINDING_ABORT ? " called "
                      : finding->certain                ? " died inside "
                                         : " probably ended the job: all died just as it first entered ");
        say_call(phrasing, finding->cause);
    }
    if (finding->kind == CT_FINDING_REJECTED && ct_rule_word_refusal(&finding->cause->misuse, refusal, sizeof refusal))
        fprintf(phrasing->out, ", which %s", refusal);
    say_waiting(phrasing, finding);
    if (finding->waiting != NULL && finding->collective != NULL) {
        say(phrasing, " in ");
        ct_phrase_collective(phrasing, finding->collective);
    }
}

/* A rank that was asked to stop, if none ended in a way that could be a crash; else NULL. */
static const struct ct_hang_rank *find_stopped(const struct ct_hang *hang)
{
    const struct ct_hang_rank *stopped = NULL;
    for (const struct ct_hang_rank *rank = hang->ranks; rank != hang->ranks + arrlen(hang->ranks); rank++) {
        enum ct_hang_manner manner = rank->process != NULL ? ct_hang_manner_of(hang, rank) : CT_MANNER_NONE;
        if (manner != CT_MANNER_NONE && manner != CT_MANNER_STOPPED)
            return NULL;
        stopped = manner == CT_MANNER_STOPPED && rank->process->death.signal != 0 ? rank : stopped;
    }
    return stopped;
}

static void say_killed(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    const struct ct_hang_rank *stopped = find_stopped(phrasing->hang);
    if (finding != phrasing->hang->findings) {
        fprintf(phrasing->out, stopped != NULL ? "the job was stopped by %s" : "the ranks died, or were killed",
                stopped != NULL ? ct_phrase_signal(stopped).text : "");
        return;
    }
    if (phrasing->hang->is_live) {
        say(phrasing, "ranks are dying at this moment; ask again in a second to learn whether one was first");
        return;
    }
    if (stopped != NULL)
        fprintf(phrasing->out, "the job had shown no hang when %s stopped it from outside",
                ct_phrase_signal(stopped).text);
    else
        say(phrasing, "the job had shown no hang when it was killed or crashed; its ranks ended too close together to "
                      "tell which");
    if (finding->suspects == NULL || finding->cause == NULL)
        return;
    say(phrasing, stopped != NULL ? "; look at " : "; if one crashed, look at ");
    say_who(phrasing, finding->suspects);
    fprintf(phrasing->out, "; rank %d, which %s, was ", finding->rank,
            finding->subject != NULL ? "others waited for" : "was gone first");
    ct_phrase_place(phrasing, finding->cause);
}

void ct_phrase_finding(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    static void (*const speakers[])(const struct ct_phrasing *, const struct ct_hang_finding *) = {
        [CT_FINDING_MISMATCH] = say_mismatch,
        [CT_FINDING_ORDER] = say_cycle,
        [CT_FINDING_CYCLE] = say_cycle,
        [CT_FINDING_GONE] = say_gone,
        [CT_FINDING_LATE] = say_late,
        [CT_FINDING_ABORT] = say_ending,
        [CT_FINDING_DEATH] = say_ending,
        [CT_FINDING_KILLED] = say_killed,
        [CT_FINDING_UNSEEN] = say_unseen,
        [CT_FINDING_INSIDE] = say_inside,
        [CT_FINDING_SLOW] = say_slow,
        [CT_FINDING_REJECTED] = say_ending,
        [CT_FINDING_TRANSFER] = ct_phrase_stopped,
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
