/* Counts traffic where it starts, so that it needs no pairing and holds when receivers left no journal. */
#include "lib/analysis/profile/matrix.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"

#define CACHE_BITS 4

/* What one process sends to one peer, or to all the other members of a communicator. */
enum flow_kind {
    SENT,
    PUT,
    GOT,
    SPREAD,
};

struct flow {
    uint64_t key; /* the kind above the peer's rank, or above the communicator's index */
    uint64_t messages, bytes;
};

struct ct_matrix_process {
    struct flow *flows;
    uint32_t recent[1 << CACHE_BITS]; /* positions in `flows`, to spare the hash map */
};

/* A communicator's bytes to each other member, summed over the senders in each block. */
struct spread {
    double *by_block;
};

void ct_matrix_open(const struct ct_trace_info *info, struct ct_matrix *matrix)
{
    int32_t ranks = MAX(info->rank_count, 1);
    *matrix = (struct ct_matrix){.info = info, .block = (ranks - 1) / CT_MATRIX_COLLECTIVE_SIDE + 1};
    matrix->side = (ranks - 1) / matrix->block + 1;
    matrix->blocks = ct_array_reach(NULL, sizeof *matrix->blocks, (size_t)matrix->side * matrix->side - 1);
    matrix->processes = ct_array_reach(NULL, sizeof *matrix->processes, info->process_count);
}

static void add_flow(struct ct_matrix_process *process, enum flow_kind kind, uint32_t target, uint64_t messages,
                     uint64_t bytes)
{
    uint64_t key = ct_word_pair(target, kind);
    uint32_t *recent = &process->recent[key * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
    if (CT_UNLIKELY(!process->flows || process->flows[*recent].key != key)) {
        if (hmgeti(process->flows, key) < 0)
            hmputs(process->flows, (struct flow){.key = key});
        *recent = (uint32_t)hmgeti(process->flows, key);
    }
    process->flows[*recent].messages += messages;
    process->flows[*recent].bytes += bytes;
}

static double *block_cell(struct ct_matrix *matrix, int32_t from, int32_t to)
{
    return &matrix->blocks[from / matrix->block * matrix->side + to / matrix->block];
}

/* One member's part, or the sum of several. `block` is what goes to or comes from one other member. */
struct traffic {
    const struct ct_process *process;
    enum ct_op op;
    const struct ct_comm *comm;
    int32_t peer;
    uint64_t messages, bytes, block;
    int sign;
};

static void add_collective(struct ct_matrix *matrix, const struct traffic *traffic, int32_t root)
{
    int32_t self = traffic->process->rank;
    switch (traffic->op) {
    case CT_OP_BROADCAST:
    case CT_OP_SCATTER:
        if (root >= 0 && root != self)
            *block_cell(matrix, root, self) += (double)traffic->block;
        break;
    case CT_OP_GATHER:
    case CT_OP_REDUCE:
        if (root >= 0 && root != self)
            *block_cell(matrix, self, root) += (double)traffic->block;
        break;
    case CT_OP_ALL_GATHER:
    case CT_OP_ALL_TO_ALL:
    case CT_OP_ALL_REDUCE:
    case CT_OP_REDUCE_SCATTER:
        if (!(traffic->comm->flags & CT_OBJECT_INTER))
            add_flow(&matrix->processes[traffic->process->index], SPREAD, traffic->comm->index, 0, traffic->block);
        break;
    default:
        break;
    }
}

static void add(struct ct_matrix *matrix, const struct traffic *traffic)
{
    const struct ct_member *peer = ct_activity_member(traffic->comm, traffic->peer);
    int32_t rank = peer ? peer->rank : -1;
    enum flow_kind kind = traffic->op == CT_OP_GET ? GOT : PUT;
    if (traffic->op == CT_OP_SEND) {
        kind = SENT;
    } else if (ct_op_class(traffic->op) != CT_CLASS_RMA) {
        add_collective(matrix, traffic, rank);
        return;
    }
    if (rank >= 0)
        add_flow(&matrix->processes[traffic->process->index], kind, (uint32_t)rank,
                 (uint64_t)traffic->sign * traffic->messages, (uint64_t)traffic->sign * traffic->bytes);
}

static bool size_is_one_block(enum ct_op op)
{
    return op == CT_OP_BROADCAST || op == CT_OP_REDUCE || op == CT_OP_ALL_REDUCE;
}

static uint64_t operation_block(const struct ct_operation *operation)
{
    if (operation->op == CT_OP_BROADCAST || operation->op == CT_OP_SCATTER)
        return operation->recv_block;

    uint64_t block = operation->flags & CT_FLAG_NO_SEND ? operation->recv_block : operation->send_block;
    bool is_total = operation->flags & CT_FLAG_VARYING && operation->op != CT_OP_GATHER;
    return is_total ? block / MAX(operation->comm->size, 1) : block;
}

void ct_matrix_read(struct ct_matrix *matrix, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int weight = operation->comm && operation->op != CT_OP_RECV ? ct_activity_weight(event, operation) : 0;
        if (weight == 0)
            continue;
        struct traffic traffic = {.process = event->location->process,
                                  .op = operation->op,
                                  .comm = operation->comm,
                                  .peer = operation->peer,
                                  .messages = operation->flags & CT_FLAG_IN_KERNEL ? operation->extra : 1,
                                  .bytes = operation->bytes,
                                  .block = operation_block(operation),
                                  .sign = weight};
        add(matrix, &traffic);
    }
}

void ct_matrix_add_dropped(struct ct_matrix *matrix, const struct ct_process *process, const struct ct_total *total)
{
    if (!total->comm)
        return;

    enum ct_op op = total->op;
    struct traffic traffic = {.process = process,
                              .op = op,
                              .comm = total->comm,
                              .peer = total->peer,
                              .messages = total->messages,
                              .bytes = total->bytes,
                              .block = size_is_one_block(op) ? total->bytes : total->bytes / MAX(total->comm->size, 1),
                              .sign = 1};
    add(matrix, &traffic);
}

static void take_flow(struct ct_matrix *matrix, int32_t self, const struct flow *flow, struct spread *spreads)
{
    enum flow_kind kind = flow->key >> 32;
    uint32_t target = (uint32_t)flow->key;
    if (kind == SPREAD) {
        /* spread_out sends to every member, so the sender's own part is taken off here. */
        size_t block = (size_t)(self / matrix->block);
        *CT_ARRAY_AT(spreads[target].by_block, block) += (double)flow->bytes;
        *block_cell(matrix, self, self) -= (double)flow->bytes;
    } else if (flow->messages > 0 && flow->messages <= INT64_MAX) {
        struct ct_matrix_cell cell = {kind == GOT ? (int32_t)target : self, kind == GOT ? self : (int32_t)target,
                                      flow->messages, flow->bytes};
        arrput(matrix->cells[kind == SENT ? CT_TRAFFIC_MESSAGES : CT_TRAFFIC_ONE_SIDED], cell);
    }
}

static void spread_out(struct ct_matrix *matrix, const struct ct_comm *comm, const double *by_block)
{
    for (size_t from = 0; from < arrlenu(by_block); from++)
        for (uint32_t i = 0; by_block[from] > 0 && i < comm->size; i++)
            if (comm->members[i].rank >= 0)
                *block_cell(matrix, (int32_t)from * matrix->block, comm->members[i].rank) += by_block[from];
}

static int compare_cells(const void *left, const void *right)
{
    const struct ct_matrix_cell *a = left;
    const struct ct_matrix_cell *b = right;
    return a->from != b->from ? ct_array_order(a->from, b->from) : ct_array_order(a->to, b->to);
}

/* One rank's put and the other's get move data the same way, and share a cell. */
static void sort_and_join(struct ct_matrix_cell **cells)
{
    ct_array_sort(*cells, sizeof **cells, compare_cells);
    size_t length = 0;
    for (size_t i = 0; i < arrlenu(*cells); i++) {
        struct ct_matrix_cell cell = (*cells)[i];
        if (length > 0 && compare_cells(&(*cells)[length - 1], &cell) == 0) {
            (*cells)[length - 1].messages += cell.messages;
            (*cells)[length - 1].bytes += cell.bytes;
        } else {
            (*cells)[length++] = cell;
        }
    }
    arrsetlen(*cells, length);
}

static void list_blocks(struct ct_matrix *matrix)
{
    for (int32_t i = 0; i < matrix->side * matrix->side; i++) {
        if (matrix->blocks[i] < 1)
            continue;
        struct ct_matrix_cell cell = {i / matrix->side * matrix->block, i % matrix->side * matrix->block, 0,
                                      (uint64_t)MIN(matrix->blocks[i], 9e18)};
        arrput(matrix->cells[CT_TRAFFIC_COLLECTIVE], cell);
    }
}

void ct_matrix_finish(struct ct_matrix *matrix)
{
    const struct ct_trace_info *info = matrix->info;
    struct spread *spreads = ct_array_reach(NULL, sizeof *spreads, info->comm_count);
    for (size_t i = 0; i < info->process_count; i++) {
        for (size_t j = 0; j < hmlenu(matrix->processes[i].flows); j++)
            take_flow(matrix, info->processes[i].rank, &matrix->processes[i].flows[j], spreads);
        hmfree(matrix->processes[i].flows);
    }
    for (size_t i = 0; i < info->comm_count; i++) {
        spread_out(matrix, &info->comms[i], spreads[i].by_block);
        arrfree(spreads[i].by_block);
    }
    arrfree(spreads);

    sort_and_join(&matrix->cells[CT_TRAFFIC_MESSAGES]);
    sort_and_join(&matrix->cells[CT_TRAFFIC_ONE_SIDED]);
    list_blocks(matrix);
}

void ct_matrix_close(struct ct_matrix *matrix)
{
    for (size_t i = 0; i < arrlenu(matrix->processes); i++)
        hmfree(matrix->processes[i].flows);
    for (unsigned i = 0; i < CT_TRAFFIC_COUNT; i++)
        arrfree(matrix->cells[i]);
    arrfree(matrix->processes);
    arrfree(matrix->blocks);
}
