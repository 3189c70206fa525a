#include "lib/match/agreement.h"

#include <inttypes.h>
#include <stdio.h>

const struct ct_endpoint *ct_members_example(const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    const struct ct_endpoint *first = NULL;
    for (uint32_t i = 0; i < comm->size; i++) {
        if (members[i]->location != NULL && !ct_rule_leaves(&members[i]->operation))
            return members[i];
        if (members[i]->location != NULL && first == NULL)
            first = members[i];
    }
    return first;
}

static uint64_t value_of(const struct ct_endpoint *member, const struct ct_endpoint *example, enum ct_argument argument)
{
    return ct_member_takes_part(member, example) && !member->operation.is_doubtful
               ? ct_rule_argument(&member->operation, argument)
               : CT_ANY_VALUE;
}

static bool is_disputed(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                        const struct ct_endpoint *example, enum ct_argument argument)
{
    uint64_t first = CT_ANY_VALUE;
    for (uint32_t i = 0; i < comm->size; i++) {
        uint64_t value = value_of(members[i], example, argument);
        if (first == CT_ANY_VALUE)
            first = value;
        else if (value != CT_ANY_VALUE && value != first)
            return true;
    }
    return false;
}

/* False if some member's part is not known. */
static bool sum_balances(const struct ct_comm *comm, const struct ct_endpoint *const *members, struct ct_balance *sum)
{
    *sum = (struct ct_balance){0};
    for (uint32_t i = 0; i < comm->size; i++) {
        const struct ct_operation *operation = &members[i]->operation;
        if (!(operation->balance & CT_BALANCE_SIZES) || operation->is_doubtful)
            return false;
        sum->surplus += operation->extra;
        sum->sizes += operation->size_balance;
        sum->types += operation->type_balance;
        sum->is_untyped |= !(operation->balance & CT_BALANCE_TYPES);
    }
    return true;
}

static enum ct_argument dispute_of_pairs(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                         const struct ct_endpoint *example)
{
    struct ct_balance sum;
    if (!sum_balances(comm, members, &sum))
        return CT_ARGUMENT_NONE;
    if (sum.surplus != 0 || sum.sizes != 0)
        return example->operation.op == CT_OP_CREATE ? CT_ARGUMENT_NEIGHBOURS : CT_ARGUMENT_PAIR_SIZES;
    if (sum.is_untyped || (uint32_t)sum.types == 0)
        return CT_ARGUMENT_NONE;
    return is_disputed(comm, members, example, CT_ARGUMENT_BLOCK_TYPE) ? CT_ARGUMENT_BLOCK_TYPE
                                                                       : CT_ARGUMENT_PAIR_TYPES;
}

/* If one pair alone disagrees, `sizes` is the surplus times that pair's weight. The odd part of the surplus has an
 * inverse modulo 2^64, which Newton's method finds, and each of its factors of two costs the quotient one of its top
 * bits. */
static void find_pair(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                      const struct ct_balance *sum, struct ct_imbalance *imbalance)
{
    if (sum->surplus == 0)
        return;
    int twos = __builtin_ctzll(sum->surplus);
    uint64_t odd = sum->surplus >> twos, inverse = odd;
    for (int i = 0; i < 5; i++)
        inverse *= 2 - odd * inverse;
    uint64_t weight = (sum->sizes >> twos) * inverse & UINT64_MAX >> twos, mask = (1U << CT_BALANCE_RANK_BITS) - 1;
    uint32_t from = (uint32_t)(weight & mask) - 1, to = (uint32_t)(weight >> CT_BALANCE_RANK_BITS & mask) - 1;
    if (from < comm->size && to < comm->size && sum->surplus * ct_balance_weight(from, to) == sum->sizes) {
        imbalance->sender = members[from];
        imbalance->receiver = members[to];
    }
}

struct ct_imbalance ct_members_imbalance(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                         enum ct_argument argument)
{
    struct ct_imbalance imbalance = {0};
    struct ct_balance sum;
    sum_balances(comm, members, &sum);
    find_pair(comm, members, &sum, &imbalance);
    char *text = imbalance.text;
    size_t room = sizeof imbalance.text;
    bool sends_more = (int64_t)sum.surplus > 0;
    int32_t from = imbalance.sender ? imbalance.sender->location->process->rank : -1;
    int32_t to = imbalance.sender ? imbalance.receiver->location->process->rank : -1;
    uint64_t sent = 0;
    for (uint32_t i = 0; i < comm->size; i++)
        sent += members[i]->operation.sent;

    if (argument == CT_ARGUMENT_PAIR_TYPES)
        snprintf(text, room, "some block is sent as one type and expected as another");
    else if (argument == CT_ARGUMENT_NEIGHBOURS && from < 0)
        snprintf(text, room, "several edges are listed at only one of their ends");
    else if (argument == CT_ARGUMENT_NEIGHBOURS)
        snprintf(text, room, "the edge from rank %d to rank %d is listed by rank %d, but not by rank %d", from, to,
                 sends_more ? from : to, sends_more ? to : from);
    else if (from >= 0)
        snprintf(text, room,
                 "rank %d sends %" PRIu64 " bytes %s than rank %d expects of it; the members send %" PRIu64
                 " bytes in all and expect %" PRIu64,
                 from, sends_more ? sum.surplus : -sum.surplus, sends_more ? "more" : "fewer", to, sent,
                 sent - sum.surplus);
    else
        snprintf(text, room,
                 "several pairs of ranks disagree on their block; the members send %" PRIu64
                 " bytes in all and expect %" PRIu64,
                 sent, sent - sum.surplus);
    return imbalance;
}

enum ct_argument ct_members_dispute(const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    const struct ct_endpoint *example = ct_members_example(comm, members);
    /* Members may give a communicator up in different ways. */
    if (example == NULL || ct_rule_leaves(&example->operation))
        return CT_ARGUMENT_NONE;
    uint32_t alike = 0;
    while (alike < comm->size && (!ct_member_takes_part(members[alike], example) ||
                                  ct_rule_are_alike(&members[alike]->operation, &example->operation)))
        alike++;
    for (enum ct_argument argument = CT_ARGUMENT_OPERATION; alike < comm->size && argument < CT_ARGUMENT_ORDER;
         argument++)
        if (is_disputed(comm, members, example, argument))
            return argument;
    return example->operation.balance != 0 ? dispute_of_pairs(comm, members, example) : CT_ARGUMENT_NONE;
}

static int compare_parties(const void *left, const void *right)
{
    const struct ct_party *a = left, *b = right;
    int order = ct_array_order(arrlen(b->members), arrlen(a->members));
    return order != 0 ? order : ct_array_order(a->members[0]->operation.self, b->members[0]->operation.self);
}

struct ct_party *ct_members_parties(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                    enum ct_argument argument)
{
    const struct ct_endpoint *example = ct_members_example(comm, members);
    struct ct_party *parties = NULL;
    struct ct_map numbers = {0};
    for (uint32_t i = 0; i < comm->size; i++) {
        uint64_t value = value_of(members[i], example, argument);
        if (value == CT_ANY_VALUE)
            continue;
        size_t number = ct_map_number(&numbers, (struct ct_key){.low = value});
        struct ct_party *party = CT_ARRAY_AT(parties, number);
        party->value = value;
        arrput(party->members, members[i]);
    }
    ct_map_free(&numbers);
    ct_array_sort(parties, sizeof *parties, compare_parties);
    return parties;
}

void ct_parties_free(struct ct_party *parties)
{
    for (size_t i = 0; i < arrlenu(parties); i++)
        arrfree(parties[i].members);
    arrfree(parties);
}
