/* Names the ranks that dispute an argument of a collective, or the size of a message. */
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

void ct_hang_compare_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                             const struct ct_endpoint *receive)
{
    struct ct_hang_finding *finding = begin_mismatch(state, send->operation.posted, ct_message_dispute(send, receive));
    if (finding == NULL)
        return;
    add_to_variant(send, 0, finding);
    add_to_variant(receive, 1, finding);
    name_minority(finding);
}
