/* Names the ranks that dispute an argument of a collective, or the size of a message. */
#include "lib/analysis/hang/state.h"

/* The usual case, in one pass. */
static bool are_all_alike(const struct ct_comm *comm, const struct ct_endpoint *members, const bool *counts,
                          const struct ct_operation **first)
{
    for (uint32_t i = 0; i < comm->size; i++) {
        if (!counts[i])
            continue;
        if (*first == NULL)
            *first = &members[i].operation;
        else if (!ct_rule_are_alike(*first, &members[i].operation))
            return false;
    }
    return true;
}

static bool is_disputed(const struct ct_comm *comm, const struct ct_endpoint *members, const bool *counts,
                        enum ct_argument argument)
{
    uint64_t first = CT_ANY_VALUE;
    for (uint32_t i = 0; i < comm->size; i++) {
        uint64_t value = counts[i] ? ct_rule_argument(&members[i].operation, argument) : CT_ANY_VALUE;
        if (first == CT_ANY_VALUE)
            first = value;
        else if (value != CT_ANY_VALUE && value != first)
            return true;
    }
    return false;
}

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

/* Later disputes may follow from an earlier one, so only the earliest is kept. NULL if this is not it. */
static struct ct_hang_finding *begin_mismatch(struct ct_hang_state *state, int64_t time, enum ct_argument argument)
{
    if (state->mismatch.variants != NULL && state->mismatch_time <= time)
        return NULL;
    ct_hang_finding_free(&state->mismatch);
    state->mismatch_time = time;
    state->mismatch = (struct ct_hang_finding){
        .kind = CT_FINDING_MISMATCH, .verdict = CT_HANG_MISMATCH, .certain = true, .argument = argument};
    return &state->mismatch;
}

static void note_dispute(struct ct_hang_state *state, const struct ct_comm *comm, const struct ct_endpoint *members,
                         const bool *counts, struct ct_hang_finding *finding)
{
    struct {
        uint64_t key;
        size_t value;
    } *known = NULL;
    const struct ct_operation *agreed = &state->comms[comm->index].agreed;
    for (uint32_t i = 0; i < comm->size; i++) {
        uint64_t value = counts[i] ? ct_rule_argument(&members[i].operation, finding->argument) : CT_ANY_VALUE;
        if (value == CT_ANY_VALUE)
            continue;
        if (hmgeti(known, value) < 0)
            hmput(known, value, arrlenu(finding->variants));
        size_t index = hmget(known, value);
        add_to_variant(&members[i], index, finding);
        finding->variants[index].as_before =
            agreed->function == members[i].operation.function && value == ct_rule_argument(agreed, finding->argument);
    }
    hmfree(known);
    name_minority(finding);
}

void ct_hang_compare_collective(struct ct_hang_state *state, const struct ct_comm *comm,
                                const struct ct_endpoint *members, const bool *counts)
{
    struct ct_comm_end *end = &state->comms[comm->index];
    const struct ct_operation *first = NULL;
    enum ct_argument argument = are_all_alike(comm, members, counts, &first) ? CT_ARGUMENT_ORDER : 1;
    while (argument < CT_ARGUMENT_ORDER && !is_disputed(comm, members, counts, argument))
        argument++;
    if (first == NULL || (end->disputed != 0 && end->disputed < first->sequence))
        return;
    if (argument == CT_ARGUMENT_ORDER) {
        end->agreed = *first;
        return;
    }
    end->disputed = first->sequence;
    int64_t time = INT64_MAX;
    for (uint32_t i = 0; i < comm->size; i++)
        time = counts[i] && members[i].operation.posted < time ? members[i].operation.posted : time;
    struct ct_hang_finding *finding = begin_mismatch(state, time, argument);
    if (finding != NULL)
        note_dispute(state, comm, members, counts, finding);
}

void ct_hang_compare_message(struct ct_hang_state *state, const struct ct_endpoint *send,
                             const struct ct_endpoint *receive)
{
    if (ct_rule_message_fits(&send->operation, &receive->operation,
                             ct_hang_place_of(receive).stage == CT_STAGE_FINISHED))
        return;
    enum ct_library library = send->operation.comm->library;
    if (!ct_hang_is_whole(state, send->location->process, library) ||
        !ct_hang_is_whole(state, receive->location->process, library))
        return;
    struct ct_hang_finding *finding = begin_mismatch(state, send->operation.posted, CT_ARGUMENT_COUNT);
    if (finding == NULL)
        return;
    add_to_variant(send, 0, finding);
    add_to_variant(receive, 1, finding);
    name_minority(finding);
}
