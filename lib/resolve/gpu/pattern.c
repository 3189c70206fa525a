#include "lib/resolve/gpu/pattern.h"

#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/model/activity.h"

/* The distinct peers in one direction. */
struct side {
    uint32_t others;
    bool has_self;
    int32_t other; /* any one of them */
};

static bool is_one_members_messages(const struct ct_operation *operations, size_t count)
{
    const struct ct_comm *comm = operations[0].comm;
    for (size_t i = 0; comm != NULL && i < count; i++) {
        const struct ct_operation *operation = &operations[i];
        if ((operation->op != CT_OP_SEND && operation->op != CT_OP_RECV) || operation->comm != comm ||
            operation->self != operations[0].self || operation->peer < 0 || (uint32_t)operation->peer >= comm->size)
            return false;
    }
    return comm != NULL && comm->size > 1;
}

static int compare_peers(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static struct side side_of(const struct ct_operation *operations, size_t count, enum ct_op op, int32_t *peers)
{
    struct side side = {0};
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        if (operations[i].op == op && operations[i].peer == operations[i].self)
            side.has_self = true;
        else if (operations[i].op == op)
            peers[length++] = side.other = operations[i].peer;
    }
    qsort(peers, length, sizeof *peers, compare_peers);
    for (size_t i = 0; i < length; i++)
        side.others += i == 0 || peers[i] != peers[i - 1];
    return side;
}

const char *ct_gpu_pattern(const struct ct_operation *operations, size_t count)
{
    if (count < 2 || !is_one_members_messages(operations, count))
        return NULL;
    int32_t *peers = ct_memory_allocate(count, sizeof *peers);
    const struct side to = side_of(operations, count, CT_OP_SEND, peers);
    const struct side from = side_of(operations, count, CT_OP_RECV, peers);
    free(peers);

    /* Between two ranks only the message to oneself tells a collective from plain messages. */
    int64_t size = operations[0].comm->size;
    bool to_all = to.others == size - 1 && (size > 2 || to.has_self);
    bool from_all = from.others == size - 1 && (size > 2 || from.has_self);
    /* An uneven all-to-all may leave out its empty blocks. */
    bool is_uneven = (to.has_self && from.has_self && to.others > 0 && from.others > 0) ||
                     ((to_all || from_all) && to.others > 1 && from.others > 1);
    if ((to_all && from_all) || is_uneven)
        return CT_PATTERN_ALL_TO_ALL;
    if (from_all && to.others == 0)
        return "gather";
    if (to_all && from.others == 0)
        return "scatter";
    bool is_pair = to.others == 1 && from.others == 1 && !to.has_self && !from.has_self;
    return is_pair && ((int64_t)to.other + from.other - 2 * (int64_t)operations[0].self) % size == 0 ? "ring shift"
                                                                                                     : NULL;
}
