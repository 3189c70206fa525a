/* Compares the arguments of a message's endpoints and of a collective's members, by the rules of lib/model/rules.h. */
#pragma once

#include "lib/match/endpoint.h"
#include "lib/model/rules.h"

/* What is wrong with a paired message: CT_ARGUMENT_COUNT, CT_ARGUMENT_MESSAGE_TYPE or CT_ARGUMENT_NONE. */
CT_INLINE enum ct_argument ct_message_dispute(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    const struct ct_operation *a = &send->operation, *b = &receive->operation;
    if (CT_LIKELY(a->bytes == b->bytes && a->signature == b->signature) || a->is_doubtful || b->is_doubtful)
        return CT_ARGUMENT_NONE;
    if (!ct_rule_message_fits(a, b, receive->ended))
        return CT_ARGUMENT_COUNT;
    return ct_rule_types_fit(a, b) ? CT_ARGUMENT_NONE : CT_ARGUMENT_MESSAGE_TYPE;
}

CT_INLINE bool ct_message_is_disputed(const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    return ct_message_dispute(send, receive) != CT_ARGUMENT_NONE;
}

/* Whether a member came to a collective in order to use the communicator, as `example` did, and not to leave it. */
CT_INLINE bool ct_member_takes_part(const struct ct_endpoint *member, const struct ct_endpoint *example)
{
    return member->location != NULL && (!ct_rule_leaves(&member->operation) || ct_rule_leaves(&example->operation));
}

/* The first member that came and does not leave the communicator; if all do, the first that came. */
const struct ct_endpoint *ct_members_example(const struct ct_comm *comm, const struct ct_endpoint *const *members);

/* The first argument on which the members that take part disagree, or CT_ARGUMENT_NONE. A doubtful member may
 * belong to another collective, and is not compared. */
enum ct_argument ct_members_dispute(const struct ct_comm *comm, const struct ct_endpoint *const *members);

/* A dispute for which ct_argument_is_of_pairs holds. */
struct ct_imbalance {
    const struct ct_endpoint *sender, *receiver; /* NULL unless just one pair disagrees. They may be one member */
    char text[160];                              /* says what is wrong */
};

struct ct_imbalance ct_members_imbalance(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                         enum ct_argument argument);

/* The members that give any other disputed argument one value. */
struct ct_party {
    uint64_t value;
    const struct ct_endpoint **members; /* an stb_ds array */
};

/* An stb_ds array: the largest party first, and among equals the one with the first member. */
struct ct_party *ct_members_parties(const struct ct_comm *comm, const struct ct_endpoint *const *members,
                                    enum ct_argument argument);
void ct_parties_free(struct ct_party *parties);
