/* Finds the rank that ended a job.
 *
 * When one rank dies, the launcher kills the others or they fail in turn, all within milliseconds. So the way in which
 * each ended counts before the order does. Say that rank 2 ended by SIGSEGV and the others by SIGTERM: it is rank 2,
 * whatever the times. If all ended by SIGTERM, it is nobody. Only where the ways tell nothing do the times decide. */
#include <signal.h>
#include <sys/param.h>

#include "lib/analysis/hang/state.h"

/* A living process gives a sign of life ten times a second. One whose last sign is this much older than those of the
 * others has probably died before them. */
#define PROBABLE_LEAD_NS (CT_HANG_SECOND * 3 / 20)

/* The system may report the deaths of processes that were killed together this far apart. */
#define REPORTING_NS (CT_HANG_SECOND / 20)

/* By the shell's custom, a handler that ends a process exits with this plus the number of its signal. */
#define SIGNAL_STATUS_BASE 128

struct ending {
    const struct ct_hang_rank *rank;
    enum ct_hang_manner manner;
    int64_t earliest, latest; /* it came between these */
};

struct inquest {
    const struct ct_hang_state *state;
    const struct ct_hang_finding *stall;
    struct ending *endings; /* of the ranks that died, failed or quit, and did not abort */
    size_t dead_count;
    int64_t first_death; /* some rank had clearly been dead for a moment by then */
    int64_t last_life;
    struct ct_hang_finding *finding;
};

static bool asks_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT || signal == SIGUSR1 ||
           signal == SIGUSR2 || signal == SIGXCPU;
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

enum ct_hang_manner ct_hang_manner_of(const struct ct_hang *hang, const struct ct_hang_rank *rank)
{
    const struct ct_process_death *death = &rank->process->death;
    const struct ct_process_end *end = ct_hang_end_of(hang->state, rank->process);
    /* Python takes seconds to shut down, and may be killed meanwhile. But Ctrl-C is an exception too. */
    if (ct_hang_exception_of(rank) != NULL && death->signal != SIGINT)
        return CT_MANNER_RAISED;
    if (!has_died(hang->state, rank) && (rank->fate != CT_FATE_EXITED || rank->finalized))
        return CT_MANNER_NONE;
    if (asks_to_stop(death->signal) || asks_to_stop(death->exit_status - SIGNAL_STATUS_BASE))
        return CT_MANNER_STOPPED;
    if (death->signal != 0)
        return death->signal == SIGKILL ? CT_MANNER_KILLED : CT_MANNER_CRASHED;
    if (death->exit_status != 0 ||
        (rank->fate == CT_FATE_EXITED && end->uses_mpi && ct_hang_is_whole(hang->state, rank->process, CT_LIBRARY_MPI)))
        return CT_MANNER_QUIT;
    return rank->fate == CT_FATE_EXITED ? CT_MANNER_NONE : CT_MANNER_UNKNOWN;
}

static int64_t clock_error_of(const struct inquest *inquest, const struct ct_hang_rank *rank)
{
    const struct ct_host *host = rank->process->host;
    return inquest->state->info->host_count == 1 ? 0 : host->clock_is_fitted ? host->clock_error_ns : CT_HANG_SECOND;
}

static int64_t margin_of(const struct ct_hang_rank *rank)
{
    return rank->fate == CT_FATE_SILENT ? CT_HANG_SILENT_MARGIN : CT_HANG_DEAD_MARGIN;
}

/* Ranks that one command kills die up to this time, so only life after it tells anything. */
static int64_t surely_dead_by(const struct inquest *inquest, const struct ct_hang_rank *rank)
{
    return rank->process->end + margin_of(rank) + 2 * clock_error_of(inquest, rank);
}

static struct ending time_ending(const struct ct_hang_rank *rank, enum ct_hang_manner manner)
{
    const struct ct_process *process = rank->process;
    struct ending ending = {rank, manner, process->end, process->end + margin_of(rank)};
    if (manner == CT_MANNER_RAISED)
        ending.earliest = ending.latest = ct_hang_exception_of(rank)->time;
    else if (process->state == CT_PROCESS_EXITED)
        ending.latest = process->end;
    else if (process->death.is_exact)
        ending.earliest = ending.latest = process->death.time;
    else if (process->death.is_known)
        ending.latest = MIN(ending.latest, process->death.time);
    return ending;
}

static int64_t error_between(const struct inquest *inquest, const struct ending *a, const struct ending *b)
{
    return a->rank->process->host == b->rank->process->host
               ? 0
               : clock_error_of(inquest, a->rank) + clock_error_of(inquest, b->rank);
}

static bool is_before(const struct inquest *inquest, const struct ending *a, const struct ending *b)
{
    return a->latest + error_between(inquest, a, b) < b->earliest;
}

static const struct ending *end_of_list(const struct inquest *inquest)
{
    return inquest->endings + arrlen(inquest->endings);
}

#define BIT(manner) (1U << CT_MANNER_##manner)
#define OWN_MANNERS (BIT(QUIT) | BIT(CRASHED) | BIT(RAISED))

/* The first of those that ended in one of these manners, or NULL; and how many did. */
static const struct ending *find_first(const struct inquest *inquest, uint32_t manners, size_t *count)
{
    const struct ending *first = NULL;
    *count = 0;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        if (!(manners & 1U << ending->manner))
            continue;
        ++*count;
        first = first == NULL || ending->latest < first->latest ? ending : first;
    }
    return first;
}

static void blame(const struct inquest *inquest, const struct ct_hang_rank *rank, enum ct_hang_finding_kind kind)
{
    struct ct_hang_finding *finding = inquest->finding;
    arrput(finding->culprits, rank->rank);
    finding->kind = kind;
    if (finding->rank < 0 || rank->process->end < inquest->state->hang->ranks[finding->rank].process->end)
        finding->rank = rank->rank;
}

/* MPI ends the job over an argument that it cannot take, and may kill the caller along with the others. */
static bool find_rejection(const struct inquest *inquest)
{
    struct ct_hang_finding *finding = inquest->finding;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        const struct ct_hang_place *places = ending->rank->places;
        const struct ct_hang_place *place = places;
        while (place != places + arrlen(places) && place->misuse.kind == 0)
            place++;
        if (place == places + arrlen(places))
            continue;
        blame(inquest, ending->rank, CT_FINDING_REJECTED);
        finding->cause = finding->rank == ending->rank->rank ? place : finding->cause;
    }
    return finding->culprits != NULL;
}

/* An abort may be the answer to another rank's death. */
static bool find_abort(const struct inquest *inquest)
{
    const struct ct_hang *hang = inquest->state->hang;
    struct ct_hang_finding *finding = inquest->finding;
    size_t count;
    const struct ending *failure = find_first(inquest, BIT(CRASHED), &count);
    for (const struct ct_hang_rank *rank = hang->ranks; rank != hang->ranks + arrlen(hang->ranks); rank++) {
        if (rank->fate != CT_FATE_ABORTED)
            continue;
        const struct ct_hang_place *call = &ct_hang_end_of(inquest->state, rank->process)->abort;
        if (call->since > inquest->first_death ||
            (failure != NULL && is_before(inquest, failure, &(struct ending){rank, .earliest = call->since})))
            continue;
        arrput(finding->culprits, rank->rank);
        if (finding->cause == NULL || call->since < finding->cause->since) {
            finding->cause = call;
            finding->rank = rank->rank;
        }
    }
    finding->kind = CT_FINDING_ABORT;
    return finding->culprits != NULL;
}

static bool is_awaited(const struct inquest *inquest, const struct ending *ending)
{
    return ct_hang_sole_accused(inquest->stall) == ending->rank->rank;
}

static bool have_one_cause(const struct ending *a, const struct ending *b)
{
    const struct ct_process_death *first = &a->rank->process->death, *second = &b->rank->process->death;
    const struct ct_thread_stack *one = ct_hang_exception_of(a->rank), *other = ct_hang_exception_of(b->rank);
    if (one != NULL && other != NULL)
        return strcmp(one->name, other->name) == 0;
    return a->manner == b->manner && first->signal == second->signal && first->exit_status == second->exit_status;
}

/* Whether a failure only answers an earlier end: of a rank that it waited for, or by a moment or more. */
static bool is_consequence(const struct inquest *inquest, const struct ending *failure)
{
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        if (OWN_MANNERS & 1U << ending->manner)
            continue;
        bool waited = is_awaited(inquest, ending) && ct_hang_ranks_have(inquest->stall->waiting, failure->rank->rank);
        if (waited ? !is_before(inquest, failure, ending)
                   : ending->latest + error_between(inquest, ending, failure) + PROBABLE_LEAD_NS < failure->earliest)
            return true;
    }
    return false;
}

/* A rank that crashed, raised an exception or quit has ended by itself. Of several, it is the one that the others
 * waited for, or else the first. If every rank ended alike, none is singled out. */
static bool find_failure(const struct inquest *inquest)
{
    size_t count, alike = 0, all = inquest->state->info->process_count;
    const struct ending *first = find_first(inquest, OWN_MANNERS, &count), *awaited = NULL;
    if (first == NULL || is_consequence(inquest, first))
        return false;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        alike += have_one_cause(ending, first);
        if ((OWN_MANNERS & 1U << ending->manner) && is_awaited(inquest, ending) &&
            ending->earliest < first->latest + CT_HANG_DEAD_MARGIN)
            awaited = ending;
    }
    /* Most ranks exit with one status when the program is done, when its handler takes a signal, or when the launcher
     * has gone. A handler may also raise an exception in each. */
    if (first->manner == CT_MANNER_QUIT && (inquest->dead_count == 0 || alike * 2 > all))
        return false;
    awaited = alike == all && awaited != first ? NULL : awaited;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        bool is_first = (OWN_MANNERS & 1U << ending->manner) && (alike == all || !is_before(inquest, first, ending));
        if (awaited != NULL ? ending == awaited : is_first)
            blame(inquest, ending->rank, CT_FINDING_DEATH);
    }
    struct ct_hang_finding *finding = inquest->finding;
    if (inquest->state->hang->ranks[finding->rank].fate == CT_FATE_EXITED && inquest->dead_count > 0) {
        finding->kind = CT_FINDING_GONE;
        finding->verdict = CT_HANG_MISSING;
    }
    return true;
}

/* Launchers and schedulers ask with SIGTERM before they send SIGKILL. So a SIGKILL that came before the others were
 * asked, or failed, is somebody else's, such as the kernel's when memory ran out. */
static bool find_first_kill(const struct inquest *inquest)
{
    size_t killed, others;
    const struct ending *first = find_first(inquest, BIT(KILLED), &killed);
    const struct ending *other = find_first(inquest, BIT(STOPPED) | OWN_MANNERS, &others);
    if (first == NULL || other == NULL)
        return false;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        bool is_first =
            is_awaited(inquest, ending) ? !is_before(inquest, other, ending) : ending->earliest < other->earliest;
        if (ending->manner == CT_MANNER_KILLED && is_first)
            blame(inquest, ending->rank, CT_FINDING_DEATH);
    }
    return inquest->finding->culprits != NULL;
}

/* The first to die are blamed if the others clearly outlived them, or did not die. But when most go at once and a few
 * a little later, those few only resisted the signal. */
static bool find_outlived(const struct inquest *inquest)
{
    const struct ct_hang *hang = inquest->state->hang;
    struct ct_hang_finding *finding = inquest->finding;
    bool was_outlived = inquest->last_life > inquest->first_death;
    size_t first = 0, all = inquest->state->info->process_count;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        if (!has_died(inquest->state, ending->rank) || ending->rank->process->end > inquest->first_death ||
            (all == 1 && ending->manner == CT_MANNER_STOPPED))
            continue;
        first++;
        /* The launcher may kill the others just as the margin ends, so that some fall on each side of it. */
        if (!was_outlived || inquest->last_life > surely_dead_by(inquest, ending->rank))
            blame(inquest, ending->rank, CT_FINDING_DEATH);
    }
    bool others_died_later = first < inquest->dead_count;
    bool stands_out = all == 1 || (first < all && (first * 2 <= all || (was_outlived && !others_died_later)));
    if (finding->culprits != NULL && stands_out &&
        (was_outlived || (!hang->is_live && hang->ranks[finding->rank].fate == CT_FATE_DEAD))) {
        finding->certain = hang->ranks[finding->rank].fate == CT_FATE_DEAD;
        return true;
    }
    arrfree(finding->culprits);
    finding->rank = -1;
    return false;
}

/* An MPI call that the rank entered just before its end, at a place where it had never finished one; or NULL. */
static const struct ct_hang_place *find_new_call(const struct inquest *inquest, const struct ending *ending)
{
    const struct ct_process_end *end = ct_hang_end_of(inquest->state, ending->rank->process);
    for (const struct ct_thread_end *thread = end->threads; thread != end->threads + arrlen(end->threads); thread++) {
        const struct ct_hang_place *place = &thread->place;
        if (place->kind == CT_PLACE_CALL && place->function->library == CT_LIBRARY_MPI &&
            place->operation.function != NULL && inquest->last_life - place->since < PROBABLE_LEAD_NS &&
            ct_pace_stays_at(&thread->pace, place) == NULL)
            return place;
    }
    return NULL;
}

/* Over an argument that the journal cannot judge, such as a buffer, MPICH has every rank killed alike. What is left to
 * go by is that one rank alone had just come to a call that was new to it. */
static bool find_probable_rejection(const struct inquest *inquest)
{
    const struct ending *found = NULL;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        bool is_new = find_new_call(inquest, ending) != NULL;
        if (ending->manner != CT_MANNER_KILLED || (is_new && found != NULL))
            return false;
        found = is_new ? ending : found;
    }
    if (found == NULL || inquest->state->hang->is_live)
        return false;
    blame(inquest, found->rank, CT_FINDING_REJECTED);
    inquest->finding->cause = find_new_call(inquest, found);
    inquest->finding->certain = false;
    return true;
}

/* MPICH's launcher answers the loss of one rank with SIGKILL for all. A user who kills the ranks one by one may
 * look the same, so this is not certain, and does not hold if a rank of another host was clearly dead before. */
static bool find_lost_rank(const struct inquest *inquest)
{
    const struct ending *lost = NULL;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        if (ending->manner == CT_MANNER_KILLED && ending->rank->process->death.has_left_first &&
            (lost == NULL || ending->latest < lost->latest))
            lost = ending;
    }
    for (const struct ending *ending = inquest->endings; lost != NULL && ending != end_of_list(inquest); ending++) {
        if (ending->rank->process->host != lost->rank->process->host &&
            ending->latest + error_between(inquest, ending, lost) + REPORTING_NS < lost->earliest)
            return false;
    }
    if (lost == NULL)
        return false;
    blame(inquest, lost->rank, CT_FINDING_DEATH);
    inquest->finding->certain = false;
    return true;
}

/* The rank that the others waited for, if they all gave signs of life after its last, and most did so clearly. The
 * order in which the system reports deaths is no such evidence: processes that one command has killed go milliseconds
 * apart, in any order. */
static bool find_probable_first(const struct inquest *inquest)
{
    const struct ending *first = NULL;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++)
        first = is_awaited(inquest, ending) ? ending : first;
    if (first == NULL || first->manner == CT_MANNER_STOPPED || first->rank->fate != CT_FATE_DEAD ||
        inquest->state->hang->is_live)
        return false;
    size_t outliving = 0;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        int64_t lead = ending->rank->process->end - first->rank->process->end - error_between(inquest, first, ending);
        if (ending != first && lead <= 0)
            return false;
        outliving += lead > PROBABLE_LEAD_NS;
    }
    if (outliving * 2 < arrlenu(inquest->endings))
        return false;
    blame(inquest, first->rank, CT_FINDING_DEATH);
    inquest->finding->certain = false;
    return true;
}

/* Beside living ranks, a journal that seems to have just stopped may only come from a host with a wrong date. */
static bool find_common_end(const struct inquest *inquest)
{
    inquest->finding->kind = CT_FINDING_KILLED;
    inquest->finding->certain = !inquest->state->hang->is_live;
    /* MPICH kills the others as soon as one rank is gone, which looks like SIGKILL from outside. */
    size_t count;
    const struct ending *first = find_first(inquest, BIT(KILLED), &count);
    bool is_alone = count > 1 && count == inquest->state->info->process_count;
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++)
        is_alone = is_alone && (ending == first || is_before(inquest, first, ending));
    if (is_alone) {
        arrput(inquest->finding->suspects, first->rank->rank);
        inquest->finding->rank = first->rank->rank;
    }
    for (const struct ending *ending = inquest->endings; ending != end_of_list(inquest); ending++) {
        if (has_died(inquest->state, ending->rank) &&
            (!inquest->state->hang->is_live || ending->rank->fate == CT_FATE_DEAD))
            return true;
    }
    return false;
}

static void list_endings(struct inquest *inquest)
{
    const struct ct_hang_state *state = inquest->state;
    for (size_t i = 0; i < state->info->process_count; i++) {
        const struct ct_hang_rank *rank = &state->hang->ranks[state->info->processes[i].rank];
        enum ct_hang_manner manner = ct_hang_manner_of(state->hang, rank);
        inquest->last_life = MAX(inquest->last_life, rank->process->end);
        if (manner != CT_MANNER_NONE)
            arrput(inquest->endings, time_ending(rank, manner));
        if (has_died(state, rank)) {
            inquest->dead_count++;
            inquest->first_death = MIN(inquest->first_death, surely_dead_by(inquest, rank));
        }
    }
}

/* A file that has stopped growing shows a death only together with ranks that wait for it in vain. */
static void doubt_silence(const struct inquest *inquest)
{
    const struct ct_hang *hang = inquest->state->hang;
    struct ct_hang_finding *finding = inquest->finding;
    const struct ct_hang_finding *stall = inquest->stall;
    if (hang->ranks[finding->rank].fate != CT_FATE_SILENT || !hang->is_live ||
        (stall != NULL && stall->waited >= inquest->state->options.patience))
        return;
    finding->verdict = CT_HANG_UNKNOWN;
    ct_hang_acquit(finding);
}

bool ct_hang_find_ending(const struct ct_hang_state *state, const struct ct_hang_finding *stall,
                         struct ct_hang_finding *finding)
{
    struct inquest inquest = {state, stall, .first_death = INT64_MAX, .finding = finding};
    *finding = (struct ct_hang_finding){.verdict = CT_HANG_DEAD, .certain = true, .rank = -1};
    list_endings(&inquest);
    bool found = find_rejection(&inquest) || find_abort(&inquest) || find_failure(&inquest) ||
                 find_first_kill(&inquest) || find_outlived(&inquest) || find_probable_first(&inquest) ||
                 find_probable_rejection(&inquest) || find_lost_rank(&inquest) || find_common_end(&inquest);
    if (found && finding->kind == CT_FINDING_DEATH) {
        const struct ct_hang_rank *rank = &state->hang->ranks[finding->rank];
        finding->outlived =
            inquest.last_life > surely_dead_by(&inquest, rank) ? inquest.last_life - rank->process->end : 0;
        doubt_silence(&inquest);
    }
    arrfree(inquest.endings);
    return found;
}
