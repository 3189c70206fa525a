#include "lib/match/agreement.h"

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
    return CT_ARGUMENT_NONE;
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
