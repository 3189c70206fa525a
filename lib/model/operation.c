/* Works out a collective's sizes from its arguments. */
#include "lib/model/operation.h"

/* How many members an operation's data can come from or go to, with and without its own. */
struct reach {
    uint64_t all, others;
};

static struct reach reach_of(const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    if (comm == NULL)
        return (struct reach){1, 0};
    if (comm->first_group_size == comm->size)
        return (struct reach){comm->size, comm->size - 1};
    bool is_first = (uint32_t)operation->self < comm->first_group_size;
    uint64_t remote = is_first ? comm->size - comm->first_group_size : comm->first_group_size;
    return (struct reach){remote, remote};
}

static void measure_rooted(uint64_t block, struct reach reach, struct ct_operation *operation)
{
    bool spreads = operation->op == CT_OP_BROADCAST || operation->op == CT_OP_SCATTER;
    bool is_root = operation->peer == operation->self;
    uint64_t moved = operation->peer < 0 ? 0 : is_root ? block * reach.others : block;
    *(spreads == is_root ? &operation->sent : &operation->received) = moved;
    if (operation->op == CT_OP_BROADCAST || operation->op == CT_OP_REDUCE) {
        operation->bytes = block;
    } else {
        /* The whole is one block from each member of the group that the root is not in. */
        bool is_inter = operation->comm != NULL && reach.all == reach.others;
        operation->bytes = block * (is_inter && !is_root ? operation->comm->size - reach.all : reach.all);
    }
}

void ct_operation_measure_collective(uint64_t size, uint64_t extra, struct ct_operation *operation)
{
    bool sends = !(operation->flags & CT_FLAG_NO_SEND), receives = !(operation->flags & CT_FLAG_NO_RECV);
    uint64_t send = operation->send_block = sends ? size : 0;
    uint64_t recv = operation->recv_block = !receives ? 0 : sends || extra != 0 ? extra : size;
    struct reach reach = reach_of(operation);
    enum ct_op op = operation->op;
    operation->bytes = 0;

    if ((operation->flags & CT_FLAG_VARYING) || op == CT_OP_NEIGHBOR_ALL_GATHER || op == CT_OP_NEIGHBOR_ALL_TO_ALL) {
        operation->bytes = send > recv ? send : recv;
        operation->sent = send;
        operation->received = recv;
    } else if (ct_op_has_root(op)) {
        bool root_gathers = op == CT_OP_GATHER && operation->peer == operation->self;
        bool leaf_takes = op == CT_OP_SCATTER && operation->peer != operation->self;
        measure_rooted(!sends || (receives && (root_gathers || leaf_takes)) ? recv : send, reach, operation);
    } else if (op == CT_OP_SCAN || op == CT_OP_EXSCAN) {
        uint64_t before = operation->self > 0 ? (uint64_t)operation->self : 0;
        operation->bytes = size;
        operation->sent = size * (reach.others > before ? reach.others - before : 0);
        operation->received = size * before;
    } else if (op != CT_OP_BARRIER) {
        operation->bytes = op == CT_OP_ALL_REDUCE ? size : size * reach.all;
        operation->sent = (sends ? send : recv) * reach.others;
        operation->received = (receives ? recv : send) * reach.others;
    }
}
