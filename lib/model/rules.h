/* What an operation needs of other ranks, and on which of its arguments they must agree. Waits, clocks, the checks of
 * `report` and the verdicts of `hang` all ask here, so that they cannot contradict each other. */
#pragma once

#include "lib/format/signature.h"
#include "lib/model/activity.h"
#include "lib/model/event.h"

/* Which way the data of a collective goes. */
enum ct_flow {
    CT_FLOW_OTHER,
    CT_FLOW_FROM_ROOT,
    CT_FLOW_TO_ROOT,
    CT_FLOW_AMONG_ALL,
};

enum ct_flow ct_rule_flow(enum ct_op op);

/* Who must have begun a collective before this member can end it, whatever algorithm the library chooses. */
enum ct_need {
    CT_NEED_UNKNOWN, /* the library may let it leave at once, or keep it until all have come */
    CT_NEED_ROOT,
    CT_NEED_EVERYONE,
};

enum ct_need ct_rule_need(const struct ct_operation *operation);

/* Whether members wait for each other in such a collective. Beside those that move data, these are the ones that make
 * or end a communicator or window, and MPI_Finalize. */
bool ct_rule_joins_members(enum ct_op op);

/* MPI may move a message only while both of its ends are inside some MPI call. Small ones go out at once. */
CT_INLINE bool ct_rule_may_need_progress(const struct ct_operation *operation)
{
    return (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV) &&
           operation->function->library == CT_LIBRARY_MPI && operation->bytes >= 4096;
}

/* Whether a call that lasted from `begin` to `end` was held up until something that happened at `time`. A call that
 * ends right after it, for its length, is taken to have been. */
CT_INLINE bool ct_rule_was_held_until(int64_t begin, int64_t time, int64_t end)
{
    return time > begin && time <= end && end - time < (time - begin) / 4;
}

/* The arguments of a collective on which its members must agree, in the order in which they are compared. */
enum ct_argument {
    CT_ARGUMENT_NONE,
    CT_ARGUMENT_OPERATION,
    CT_ARGUMENT_ROOT,
    CT_ARGUMENT_TYPE,
    CT_ARGUMENT_COUNT,
    CT_ARGUMENT_RECEIVE_SIZE,
    CT_ARGUMENT_REDUCTION,
    CT_ARGUMENT_ORDER, /* of several collectives, and so no argument of any one */

    /* Where sizes differ from pair to pair, only the sums of struct ct_balance show a dispute. */
    CT_ARGUMENT_BLOCK_TYPE, /* types disagree, and the members pass different ones */
    CT_ARGUMENT_PAIR_TYPES, /* likewise, but their arguments do not tell who is odd */
    CT_ARGUMENT_PAIR_SIZES,
    CT_ARGUMENT_NEIGHBOURS,
    CT_ARGUMENT_MESSAGE_TYPE,
};

CT_INLINE bool ct_argument_is_of_pairs(enum ct_argument argument)
{
    return argument >= CT_ARGUMENT_PAIR_TYPES && argument <= CT_ARGUMENT_NEIGHBOURS;
}

/* MPI moves the bytes whatever their type, and builds a graph from any lists. Such a dispute never explains a hang. */
CT_INLINE bool ct_argument_can_stall(enum ct_argument argument)
{
    return argument <= CT_ARGUMENT_ORDER || argument == CT_ARGUMENT_PAIR_SIZES;
}

/* A number that must be equal in all members, or CT_ANY_VALUE if the argument does not bind this one. Only what the
 * library forbids is a dispute: MPI lets four int32 meet one derived type of 16 bytes. */
#define CT_ANY_VALUE UINT64_MAX
uint64_t ct_rule_argument(const struct ct_operation *operation, enum ct_argument argument);

/* A quick proof that two members agree on every argument. They may also agree if it is false. */
CT_INLINE bool ct_rule_are_alike(const struct ct_operation *a, const struct ct_operation *b)
{
    return a->function == b->function && a->bytes == b->bytes && a->peer == b->peer && a->signature == b->signature &&
           a->reduction == b->reduction && a->recv_block == b->recv_block;
}

/* CT_ARGUMENT_COUNT or CT_ARGUMENT_TYPE if a member gives the others other blocks than it expects from them. */
enum ct_argument ct_rule_contradicts_itself(const struct ct_operation *operation);

/* NCCL needs a message's two sizes to be equal. MPI needs only room, and once a receive has ended it shows the size of
 * the message and no longer that of its buffer. */
bool ct_rule_message_fits(const struct ct_operation *send, const struct ct_operation *receive, bool was_received);

/* Whether MPI allows a message of this type to be received as that one, as far as their signatures tell. */
bool ct_rule_types_fit(const struct ct_operation *send, const struct ct_operation *receive);

const char *ct_signature_label(uint32_t signature);

/* If the misuse is an argument that MPI refuses, writes what the rank does, such as "passes a negative tag". */
bool ct_rule_word_refusal(const struct ct_misuse *misuse, char *text, size_t size);

/* Whether the operation reaches into another member's memory, or belongs to an epoch or lock in which it may. */
bool ct_rule_is_one_sided(const struct ct_operation *operation);

/* Whether it takes or gives up a lock, or completes or orders transfers. */
bool ct_rule_is_passive_sync(const struct ct_operation *operation);

/* Whether it may do no more than read one remote value, as a loop does that waits for a flag or a spin lock. */
bool ct_rule_only_looks(const struct ct_operation *operation);

CT_INLINE bool ct_rule_share_a_target(const struct ct_operation *a, const struct ct_operation *b)
{
    return a->comm == b->comm && (a->peer == b->peer || a->peer == CT_PEER_ANY || b->peer == CT_PEER_ANY);
}

/* Whether two CT_OP_LOCKs exclude each other. */
bool ct_rule_locks_conflict(const struct ct_operation *a, const struct ct_operation *b);

/* Whether a call that returned this error had begun to communicate. NCCL refuses one as an invalid argument or usage.
 * Its other errors come later, as when a peer dies while the call is connecting to it. */
CT_INLINE bool ct_rule_broke_off(enum ct_library library, enum ct_op op, uint64_t error)
{
    const uint64_t invalid_argument = 4, invalid_usage = 5;
    return library == CT_LIBRARY_NCCL && error != invalid_argument && error != invalid_usage &&
           (op == CT_OP_GROUP_END || ct_activity_is_communication(op));
}

/* Whether the member is giving the communicator up. If others are using it just then, it is absent from their
 * collective, and not in a different one. */
CT_INLINE bool ct_rule_leaves(const struct ct_operation *operation)
{
    return operation->op == CT_OP_DESTROY || operation->op == CT_OP_FINALIZE || operation->op == CT_OP_ABORT;
}

/* Whether the journal holds all that the process has done in this library. `process` may be NULL. */
CT_INLINE bool ct_rule_is_whole(const struct ct_process *process, enum ct_library library)
{
    return process != NULL && !(process->incomplete & 1U << library);
}

/* Whether it also will do no more, so that what is not in its journal never happened. */
CT_INLINE bool ct_rule_is_final(const struct ct_process *process, enum ct_library library)
{
    return ct_rule_is_whole(process, library) &&
           (process->state == CT_PROCESS_EXITED || process->state == CT_PROCESS_DEAD);
}

/* The enum ct_trait bits of the function with this name. */
uint32_t ct_rule_traits(const char *name, size_t length);
