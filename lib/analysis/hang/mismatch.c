/* Names the ranks that dispute an argument of a collective, or the size of a message. */
#include <signal.h>

#include "lib/analysis/hang/state.h"
#include "lib/match/agreement.h"

static int compare_variants(const void *left, const void *right)
{
    const struct ct_hang_variant *a = left, *b = right;
    int order = ct_array_order(arrlen(b->ranks), arrlen(a->ranks));
    order = order != 0 ? order : ct_array_order(b->as_before, a->as_before);
    return order != 0 ? order : ct_array_order(a->ranks[0], b->ranks[0]);
}

static void add_to_variant(const struct ct_endpoint *endpoint, size_t index, struct ct_hang_finding *finding)
{
    struct ct_hang_variant *variant = CT_ARRAY_AT(finding->variants, index);
    if (variant->ranks == NULL)
        variant->example = ct_hang_place_of(endpoint);
    arrput(variant->ranks, endpoint->location->process->rank);
}

/* Without a largest group nobody can be cleared, so all who disagree are named. */
static void name_minority(struct ct_hang_finding *finding)
{
    struct ct_hang_variant *variants = finding->variants;
    ct_array_sort(variants, sizeof *variants, compare_variants);
    bool has_majority = arrlen(variants[0].ranks) > arrlen(variants[1].ranks);
    for (size_t i = 0; i < arrlenu(variants); i++) {
        ct_hang_ranks_settle(variants[i].ranks);
        for (size_t j = 0; (i > 0 || !has_majority) && j < arrlenu(variants[i].ranks); j++)
            arrput(finding->culprits, variants[i].ranks[j]);
    }
    ct_hang_ranks_settle(finding->culprits);
    finding->rank = variants[1].example.process->rank;
    finding->cause = &variants[1].example;
    finding->subject = &variants[0].example;
}

/* Later disputes may follow from an earlier one, so only the earliest is kept, or the earliest that can stall a job.
 * NULL if this is not it. */
static struct ct_hang_finding *begin_mismatch(struct ct_hang_state *state, int64_t time, enum ct_argument argument)
{
    bool stalls = ct_argument_can_stall(argument);
    if (state->mismatch.variants != NULL &&
        (stalls != ct_argument_can_stall(state->mismatch.argument) ? !stalls : state->mismatch_time <= time))
        return NULL;
    ct_hang_finding_free(&state->mismatch);
    state->mismatch_time = time;
    state->mismatch = (struct ct_hang_finding){
        .kind = CT_FINDING_MISMATCH, .verdict = CT_HANG_MISMATCH, .certain = true, .argument = argument};
    return &state->mismatch;
}

/* The senders are one side and the receivers the other. If no one pair stands out, every member is on both. */
static void name_pair(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                      struct ct_hang_finding *finding)
{
    struct ct_imbalance imbalance = ct_members_imbalance(comm, members, finding->argument);
    memcpy(finding->imbalance, imbalance.text, sizeof finding->imbalance);
    for (uint32_t i = 0; i < (imbalance.sender != NULL ? 1 : comm->size); i++) {
        add_to_variant(imbalance.sender != NULL ? imbalance.sender : members[i], 0, finding);
        add_to_variant(imbalance.sender != NULL ? imbalance.receiver : members[i], 1, finding);
    }
    name_minority(finding);
}

void ct_hang_compare_collective(struct ct_hang_state *state, const struct ct_comm *comm,
                                const struct ct_endpoint *const *members, const struct ct_operation *agreed)
{
    enum ct_argument argument = ct_members_dispute(comm, members);
    int64_t time = INT64_MAX;
    for (uint32_t i = 0; i < comm->size; i++)
        time =
            members[i]->location != NULL && members[i]->operation.posted < time ? members[i]->operation.posted : time;
    struct ct_hang_finding *finding = argument != CT_ARGUMENT_NONE ? begin_mismatch(state, time, argument) : NULL;
    if (finding == NULL)
        return;
    if (ct_argument_is_of_pairs(argument)) {
        name_pair(comm, members, finding);
        return;
    }
    struct ct_party *parties = ct_members_parties(comm, members, argument);
    for (size_t i = 0; i < arrlenu(parties); i++) {
        for (size_t j = 0; j < arrlenu(parties[i].members); j++)
            add_to_variant(parties[i].members[j], i, finding);
        CT_ARRAY_AT(finding->variants, i)->as_before = agreed->function == parties[i].members[0]->operation.function &&
                                                       parties[i].value == ct_rule_argument(agreed, argument);
    }
    ct_parties_free(parties);
    name_minority(finding);
}

/* Either side of a message may be wrong. But if MPI has ended a rank for the lack of room, that rank is the one to
 * look at. */
static void name_ends(const struct ct_hang_place *send, const struct ct_hang_place *receive, bool was_fatal,
                      struct ct_hang_finding *finding)
{
    for (size_t i = 0; i < 2; i++) {
        struct ct_hang_variant variant = {.example = i == 0 ? *send : *receive};
        arrput(variant.ranks, variant.example.process->rank);
        arrput(finding->variants, variant);
    }
    name_minority(finding);
    if (!was_fatal || send->process == receive->process)
        return;
    arrfree(finding->culprits);
    arrput(finding->culprits, receive->process->rank);
    arrput(finding->suspects, send->process->rank);
    finding->rank = receive->process->rank;
    finding->cause = &finding->variants[finding->variants[1].ranks[0] == finding->rank].example;
}

static bool ended_inside_mpi(const struct ct_hang_state *state, const struct ct_process *process)
{
    const struct ct_process_end *end = ct_hang_end_of(state, process);
    for (size_t i = 0; process->state != CT_PROCESS_RUNNING && i < arrlenu(end->threads); i++) {
        const struct ct_hang_place *place = &end->threads[i].place;
        if (place->kind != CT_PLACE_OUTSIDE && place->function->library == CT_LIBRARY_MPI)
            return true;
    }
    return false;
}

void ct_hang_compare_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                             const struct ct_endpoint *receive)
{
    enum ct_argument argument = ct_message_dispute(send, receive);
    struct ct_hang_finding *finding = begin_mismatch(state, send->operation.posted, argument);
    if (finding == NULL)
        return;
    const struct ct_hang_place sent = ct_hang_place_of(send), expected = ct_hang_place_of(receive);
    bool is_truncated = argument == CT_ARGUMENT_COUNT && send->operation.comm->library == CT_LIBRARY_MPI;
    name_ends(&sent, &expected, is_truncated && ended_inside_mpi(state, expected.process), finding);
}

/* The first message that was too large for a receive, of those that it could have taken; or NULL. */
static const struct ct_hang_place *find_oversized(const struct ct_process_end *end, const struct ct_operation *receive)
{
    for (size_t i = 0; i < arrlenu(end->strays); i++) {
        const struct ct_operation *send = &end->strays[i].operation;
        if (ct_hang_could_match(send, receive) && !ct_rule_message_fits(send, receive, false))
            return &end->strays[i];
    }
    return NULL;
}

/* A receive from any rank or with any tag is paired only when it ends, which it does not if MPI aborts in it. One that
 * was found open by chance, as the job was stopped, proves nothing: it might have taken another message. */
void ct_hang_compare_wildcards(struct ct_hang_state *state, const struct ct_process_end *end)
{
    for (size_t i = 0; i < arrlenu(end->opens); i++) {
        const struct ct_hang_place *receive = &end->opens[i]->place;
        int signal = receive->process->death.signal;
        if (end->opens[i]->is_paired || receive->operation.op != CT_OP_RECV || signal == SIGTERM || signal == SIGINT ||
            !ended_inside_mpi(state, receive->process))
            continue;
        const struct ct_hang_place *send = find_oversized(end, &receive->operation);
        struct ct_hang_finding *finding =
            send != NULL ? begin_mismatch(state, send->operation.posted, CT_ARGUMENT_COUNT) : NULL;
        if (finding != NULL)
            name_ends(send, receive, true, finding);
    }
}
