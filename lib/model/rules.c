/* The rules, as tables where they can be. */
#include "lib/model/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/model/activity.h"

static const struct collective {
    enum ct_flow flow;
    bool has_one_size;       /* all members pass the same */
    bool receives_from_each; /* a block of a size that the receiver states */
} collectives[] = {
    [CT_OP_BROADCAST] = {CT_FLOW_FROM_ROOT, true, false},  [CT_OP_SCATTER] = {CT_FLOW_FROM_ROOT, true, false},
    [CT_OP_GATHER] = {CT_FLOW_TO_ROOT, true, false},       [CT_OP_REDUCE] = {CT_FLOW_TO_ROOT, true, false},
    [CT_OP_ALL_GATHER] = {CT_FLOW_AMONG_ALL, true, true},  [CT_OP_ALL_TO_ALL] = {CT_FLOW_AMONG_ALL, true, true},
    [CT_OP_ALL_REDUCE] = {CT_FLOW_AMONG_ALL, true, false}, [CT_OP_REDUCE_SCATTER] = {CT_FLOW_AMONG_ALL, true, false},
    [CT_OP_SCAN] = {CT_FLOW_OTHER, true, false},           [CT_OP_EXSCAN] = {CT_FLOW_OTHER, true, false},
};

/* A journal gives these functions the same operation as others that behave differently. */
static const struct {
    const char *name;
    uint32_t traits;
} functions[] = {
    {"cudaDeviceSynchronize", CT_TRAIT_AWAITS_DEVICE}, {"cuCtxSynchronize", CT_TRAIT_AWAITS_DEVICE},
    {"cudaStreamSynchronize", CT_TRAIT_AWAITS_STREAM}, {"cuStreamSynchronize", CT_TRAIT_AWAITS_STREAM},
    {"ncclCommAbort", CT_TRAIT_ABANDONS_WORK},         {"MPI_Finalize", CT_TRAIT_ENDS_WORLD},
};

/* The table says nothing of v and w forms, nor of inter-communicators, where sizes differ from member to member. */
static struct collective rule_of(const struct ct_operation *operation)
{
    bool is_regular = (size_t)operation->op < CT_LENGTH(collectives) && operation->comm != NULL &&
                      !(operation->comm->flags & CT_OBJECT_INTER) && !(operation->flags & CT_FLAG_VARYING);
    return is_regular ? collectives[operation->op] : (struct collective){0};
}

enum ct_flow ct_rule_flow(enum ct_op op)
{
    return (size_t)op < CT_LENGTH(collectives) ? collectives[op].flow : CT_FLOW_OTHER;
}

enum ct_need ct_rule_need(const struct ct_operation *operation)
{
    if (operation->comm == NULL)
        return CT_NEED_UNKNOWN;
    if (operation->op == CT_OP_BARRIER)
        return operation->comm->flags & CT_OBJECT_INTER ? CT_NEED_UNKNOWN : CT_NEED_EVERYONE;
    if (operation->bytes == 0)
        return CT_NEED_UNKNOWN;
    if (ct_rule_flow(operation->op) == CT_FLOW_FROM_ROOT)
        return (uint32_t)operation->peer < operation->comm->size ? CT_NEED_ROOT : CT_NEED_UNKNOWN;
    enum ct_flow flow = rule_of(operation).flow;
    return flow == CT_FLOW_AMONG_ALL || (flow == CT_FLOW_TO_ROOT && operation->peer == operation->self)
               ? CT_NEED_EVERYONE
               : CT_NEED_UNKNOWN;
}

bool ct_rule_joins_members(enum ct_op op)
{
    return ct_activity_is_communication(op) || op == CT_OP_CREATE || op == CT_OP_DESTROY || op == CT_OP_FINALIZE;
}

/* NCCL and NVSHMEM care for the type only where they compute with it. */
static bool has_binding_type(const struct ct_operation *operation)
{
    bool reduces = operation->reduction != CT_REDUCTION_NONE;
    return operation->signature != CT_SIGNATURE_ANY && operation->bytes > 0 && !(operation->flags & CT_FLAG_TYPED) &&
           !(operation->comm->flags & CT_OBJECT_INTER) &&
           (reduces || (rule_of(operation).has_one_size && operation->comm->library == CT_LIBRARY_MPI));
}

/* In MPI the blocking and the non-blocking form of a collective do not match, nor do the plain and the v form. */
static uint32_t form_of(const struct ct_operation *operation)
{
    return operation->comm->library == CT_LIBRARY_MPI
               ? operation->flags & (CT_FLAG_NONBLOCKING | CT_FLAG_VARYING | CT_FLAG_TYPED)
               : 0;
}

uint64_t ct_rule_argument(const struct ct_operation *operation, enum ct_argument argument)
{
    if (operation->flags & CT_FLAG_NO_ARGS)
        return CT_ANY_VALUE;
    switch (argument) {
    case CT_ARGUMENT_OPERATION:
        return ct_word_pair(operation->op, form_of(operation));
    case CT_ARGUMENT_ROOT:
        return operation->peer >= 0 && !(operation->comm->flags & CT_OBJECT_INTER) &&
                       ct_op_class(operation->op) == CT_CLASS_COLLECTIVE
                   ? (uint64_t)operation->peer
                   : CT_ANY_VALUE;
    case CT_ARGUMENT_TYPE:
        return has_binding_type(operation) ? operation->signature : CT_ANY_VALUE;
    case CT_ARGUMENT_BLOCK_TYPE:
        return operation->signature != CT_SIGNATURE_ANY && operation->bytes > 0 ? operation->signature : CT_ANY_VALUE;
    case CT_ARGUMENT_COUNT:
        return rule_of(operation).has_one_size ? operation->bytes : CT_ANY_VALUE;
    case CT_ARGUMENT_RECEIVE_SIZE:
        return rule_of(operation).receives_from_each && operation->recv_block != 0 ? operation->recv_block
                                                                                   : CT_ANY_VALUE;
    case CT_ARGUMENT_REDUCTION:
        return operation->reduction != CT_REDUCTION_NONE && operation->bytes > 0 ? operation->reduction : CT_ANY_VALUE;
    default:
        return CT_ANY_VALUE;
    }
}

static bool are_different(uint32_t signature, uint32_t other)
{
    return signature != other && signature != CT_SIGNATURE_ANY && other != CT_SIGNATURE_ANY;
}

enum ct_argument ct_rule_contradicts_itself(const struct ct_operation *operation)
{
    if ((operation->send_block == operation->recv_block && operation->signature == operation->recv_signature) ||
        !rule_of(operation).has_one_size || (operation->flags & (CT_FLAG_NO_SEND | CT_FLAG_NO_RECV | CT_FLAG_NO_ARGS)))
        return CT_ARGUMENT_NONE;
    if (operation->send_block != operation->recv_block)
        return CT_ARGUMENT_COUNT;
    return operation->send_block > 0 && are_different(operation->signature, operation->recv_signature)
               ? CT_ARGUMENT_TYPE
               : CT_ARGUMENT_NONE;
}

/* A message may fill only the start of the receiver's struct, as one int does that of {int, double}. Two sequences that
 * repeat with different signatures must differ within a common period, and within the sum of their periods. */
bool ct_rule_types_fit(const struct ct_operation *send, const struct ct_operation *receive)
{
    if (!are_different(send->signature, receive->signature) || send->bytes == 0 || receive->element_size == 0 ||
        (send->flags & CT_FLAG_ON_STREAM))
        return true;
    return !ct_signature_is_uniform(receive->signature) && send->bytes % receive->element_size != 0 &&
           send->bytes < (uint64_t)send->element_size + receive->element_size;
}

const char *ct_signature_label(uint32_t signature)
{
    return signature == CT_SIGNATURE_ANY        ? "bytes"
           : ct_signature_is_uniform(signature) ? ct_datatype_label(signature)
                                                : "a struct of several types";
}

bool ct_rule_word_refusal(const struct ct_misuse *misuse, char *text, size_t size)
{
    static const char *const words[] = {
        [CT_MISUSE_NULL_BUFFER] = "NULL for a buffer",
        [CT_MISUSE_REFUSED] = "an argument that MPI refuses",
        [CT_MISUSE_OUTSIDE_WINDOW] = "a place outside the target's window",
        [CT_MISUSE_NO_SUCH_OBJECT] = "a communicator or window that does not exist",
        [CT_MISUSE_NO_SUCH_RANK] = "a negative rank",
        [CT_MISUSE_NO_SUCH_TYPE] = "a datatype that does not exist",
        [CT_MISUSE_NEGATIVE_TAG] = "a negative tag",
        [CT_MISUSE_NEGATIVE_COUNT] = "a negative count, as when an int has overflowed",
    };
    if ((size_t)misuse->kind >= CT_LENGTH(words) || words[misuse->kind] == NULL)
        return false;
    if (misuse->kind == CT_MISUSE_NO_SUCH_RANK && (int64_t)misuse->words[0] >= 0)
        snprintf(text, size, "names rank %" PRIu64 ", but the ranks there are 0 to %" PRIu64, misuse->words[0],
                 misuse->words[1] - 1);
    else
        snprintf(text, size, "passes %s", words[misuse->kind]);
    return true;
}

bool ct_rule_message_fits(const struct ct_operation *send, const struct ct_operation *receive, bool was_received)
{
    if ((send->flags | receive->flags) & (CT_FLAG_PARTITIONED | CT_FLAG_NO_ARGS))
        return true;
    return send->flags & CT_FLAG_ON_STREAM ? send->bytes == receive->bytes
                                           : send->bytes <= receive->bytes || was_received;
}

bool ct_rule_is_one_sided(const struct ct_operation *operation)
{
    enum ct_op_class op_class = ct_op_class(operation->op);
    return (op_class == CT_CLASS_RMA || op_class == CT_CLASS_RMA_SYNC) && operation->comm != NULL &&
           !(operation->flags & (CT_FLAG_COLLECTIVE | CT_FLAG_ON_STREAM | CT_FLAG_IN_KERNEL));
}

bool ct_rule_is_passive_sync(const struct ct_operation *operation)
{
    return operation->op == CT_OP_LOCK || operation->op == CT_OP_UNLOCK || operation->op == CT_OP_FLUSH ||
           operation->op == CT_OP_ORDER;
}

bool ct_rule_only_looks(const struct ct_operation *operation)
{
    bool reads = operation->op == CT_OP_GET || operation->op == CT_OP_COMPARE_SWAP ||
                 (operation->op == CT_OP_FETCH &&
                  (operation->reduction == CT_REDUCTION_NONE || operation->reduction == CT_REDUCTION_REPLACE));
    return reads && operation->bytes <= sizeof(uint64_t) && ct_rule_is_one_sided(operation);
}

bool ct_rule_locks_conflict(const struct ct_operation *a, const struct ct_operation *b)
{
    return ct_rule_share_a_target(a, b) && ((a->flags | b->flags) & CT_FLAG_EXCLUSIVE);
}

uint32_t ct_rule_traits(const char *name, size_t length)
{
    for (size_t i = 0; i < CT_LENGTH(functions); i++)
        if (strlen(functions[i].name) == length && memcmp(functions[i].name, name, length) == 0)
            return functions[i].traits;
    return 0;
}
