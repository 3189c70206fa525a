/* Counts traffic where it starts, so that it needs no pairing and holds when receivers left no journal. */
#include "lib/analysis/profile/matrix.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/memory.h"
#include "lib/model/amounts.h"
#include "lib/model/rules.h"

/* What one process sends to one peer, or to all the other members of a communicator. */
enum flow_kind {
    SENT,
    PUT,
    GOT,
    TO_ROOT,
    FROM_ROOT,
    SPREAD,
    OF_NCCL = 8, /* beside one of the last three */
};

struct flow {
    uint64_t key; /* the kind above the peer's rank, the first rank of the root's block, or the communicator's index */
    uint64_t messages, bytes;
};

/* A process may have a flow to each of thousands, so they lie in an array and not in a map. New ones are added at its
 * end, and sorted in when they have become as many as the others. */
struct ct_flows {
    struct flow *flows;
    size_t sorted;
};

static int compare_flows(const void *left, const void *right)
{
    return ct_array_order((int64_t)((const struct flow *)left)->key, (int64_t)((const struct flow *)right)->key);
}

static void sort_flows(struct ct_flows *process)
{
    struct flow *flows = process->flows;
    ct_array_sort(flows, sizeof *flows, compare_flows);
    size_t length = 0;
    for (size_t i = 0; i < arrlenu(flows); i++) {
        if (length > 0 && flows[length - 1].key == flows[i].key) {
            flows[length - 1].messages += flows[i].messages;
            flows[length - 1].bytes += flows[i].bytes;
        } else {
            flows[length++] = flows[i];
        }
    }
    arrsetlen(process->flows, length);
    process->sorted = length;
}

CT_INLINE void add_flow(struct ct_flows *process, enum flow_kind kind, uint32_t target, uint64_t messages,
                        uint64_t bytes)
{
    uint64_t key = ct_word_pair(target, kind);
    for (size_t low = 0, high = process->sorted; low < high;) {
        size_t middle = (low + high) / 2;
        struct flow *flow = &process->flows[middle];
        if (flow->key == key) {
            flow->messages += messages;
            flow->bytes += bytes;
            return;
        }
        if (flow->key < key)
            low = middle + 1;
        else
            high = middle;
    }
    arrput(process->flows, ((struct flow){key, messages, bytes}));
    if (arrlenu(process->flows) >= 2 * process->sorted)
        sort_flows(process);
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

CT_INLINE void add_collective(struct ct_matrix *matrix, const struct traffic *traffic, int32_t root)
{
    struct ct_flows *process = &matrix->processes[traffic->process->index];
    enum ct_flow flow = ct_rule_flow(traffic->op);
    unsigned library = traffic->comm->library == CT_LIBRARY_NCCL ? OF_NCCL : 0;
    if (flow == CT_FLOW_AMONG_ALL && !(traffic->comm->flags & CT_OBJECT_INTER))
        add_flow(process, SPREAD | library, traffic->comm->index, 0, traffic->block);
    else if ((flow == CT_FLOW_FROM_ROOT || flow == CT_FLOW_TO_ROOT) && root >= 0 && root != traffic->process->rank)
        add_flow(process, (flow == CT_FLOW_TO_ROOT ? TO_ROOT : FROM_ROOT) | library,
                 (uint32_t)(root - root % matrix->block), 0, traffic->block);
}

CT_INLINE void add(struct ct_matrix *matrix, const struct traffic *traffic)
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

CT_INLINE uint64_t operation_block(const struct ct_operation *operation)
{
    if (operation->op == CT_OP_BROADCAST || operation->op == CT_OP_SCATTER)
        return operation->recv_block;

    uint64_t block = operation->flags & CT_FLAG_NO_SEND ? operation->recv_block : operation->send_block;
    bool is_total = operation->flags & CT_FLAG_VARYING && operation->op != CT_OP_GATHER;
    return is_total ? block / MAX(operation->comm->size, 1) : block;
}

CT_INLINE void read_event(struct ct_matrix *matrix, const struct ct_process *process, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int weight = operation->op != CT_OP_RECV && operation->comm ? ct_activity_weight(event, operation) : 0;
        if (weight == 0)
            continue;
        struct traffic traffic = {.process = process,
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

static void take_events(void *matrix, const struct ct_batch *batch)
{
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(matrix, batch->process, event);
}

static void take_dropped(void *matrix, const struct ct_process *process, const struct ct_total *total)
{
    if (!total->comm || total->role == CT_AMOUNT_ALL_TO_ALL)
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

/* The collective matrix while it is being added up. */
struct blocks {
    const struct ct_matrix *matrix;
    double **spread; /* by communicator and block of senders: the bytes to each other member */
};

static double *block_cell(const struct blocks *blocks, bool is_of_nccl, int32_t from, int32_t to)
{
    const struct ct_matrix *matrix = blocks->matrix;
    return &(is_of_nccl ? matrix->nccl_bytes
                        : matrix->other_bytes)[from / matrix->block * matrix->side + to / matrix->block];
}

static void take_flow(struct ct_matrix *matrix, struct blocks *blocks, int32_t self, const struct flow *flow)
{
    enum flow_kind kind = (flow->key >> 32) & ~OF_NCCL;
    bool is_of_nccl = (flow->key >> 32) & OF_NCCL;
    int32_t target = (int32_t)flow->key;
    int32_t from = kind == GOT || kind == FROM_ROOT ? target : self,
            to = kind == GOT || kind == FROM_ROOT ? self : target;
    if (kind == SPREAD) {
        /* spread_out sends to every member, so the sender's own part is taken off here. */
        size_t block = (size_t)(self / matrix->block);
        *CT_ARRAY_AT(blocks->spread[target], block) += (double)flow->bytes;
        *block_cell(blocks, is_of_nccl, self, self) -= (double)flow->bytes;
    } else if (kind == TO_ROOT || kind == FROM_ROOT) {
        *block_cell(blocks, is_of_nccl, from, to) += (double)flow->bytes;
    } else if (flow->messages > 0 && flow->messages <= INT64_MAX) {
        arrput(matrix->cells[kind == SENT ? CT_TRAFFIC_MESSAGES : CT_TRAFFIC_ONE_SIDED],
               ((struct ct_matrix_cell){from, to, flow->messages, flow->bytes}));
    }
}

static void spread_out(const struct blocks *blocks, const struct ct_comm *comm, const double *by_block)
{
    for (size_t from = 0; from < arrlenu(by_block); from++)
        for (uint32_t i = 0; by_block[from] > 0 && i < comm->size; i++)
            if (comm->members[i].rank >= 0)
                *block_cell(blocks, comm->library == CT_LIBRARY_NCCL, (int32_t)from * blocks->matrix->block,
                            comm->members[i].rank) += by_block[from];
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

void ct_matrix_list_collectives(struct ct_matrix *matrix)
{
    ct_array_clear(matrix->cells[CT_TRAFFIC_COLLECTIVE]);
    for (int32_t i = 0; i < matrix->side * matrix->side; i++) {
        double bytes = matrix->nccl_bytes[i] + matrix->other_bytes[i];
        if (bytes < 1)
            continue;
        struct ct_matrix_cell cell = {i / matrix->side * matrix->block, i % matrix->side * matrix->block, 0,
                                      (uint64_t)MIN(bytes, 9e18)};
        arrput(matrix->cells[CT_TRAFFIC_COLLECTIVE], cell);
    }
}

static void finish(void *whole)
{
    struct ct_matrix *matrix = whole;
    const struct ct_trace_info *info = matrix->info;
    matrix->side = (MAX(info->rank_count, 1) - 1) / matrix->block + 1;
    matrix->nccl_bytes = ct_memory_allocate((size_t)matrix->side * (size_t)matrix->side, sizeof(double));
    matrix->other_bytes = ct_memory_allocate((size_t)matrix->side * (size_t)matrix->side, sizeof(double));
    struct blocks blocks = {matrix, ct_memory_allocate(info->comm_count, sizeof *blocks.spread)};
    for (size_t i = 0; i < info->process_count; i++) {
        struct ct_flows *process = &matrix->processes[i];
        sort_flows(process);
        for (size_t j = 0; j < arrlenu(process->flows); j++)
            take_flow(matrix, &blocks, info->processes[i].rank, &process->flows[j]);
        arrfree(process->flows);
    }
    for (size_t i = 0; i < info->comm_count; i++) {
        spread_out(&blocks, &info->comms[i], blocks.spread[i]);
        arrfree(blocks.spread[i]);
    }
    sort_and_join(&matrix->cells[CT_TRAFFIC_ONE_SIDED]);
    ct_matrix_list_collectives(matrix);
    free(blocks.spread);
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    CT_WIRE_ARRAY(wire, ((struct ct_matrix *)whole)->processes[process].flows);
}

static void open_matrix(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_matrix *matrix = self;
    matrix->info = scope->info;
    matrix->block = (MAX(scope->info->rank_count, 1) - 1) / CT_MATRIX_COLLECTIVE_SIDE + 1;
    matrix->is_whole = self == whole;
    matrix->processes = matrix->is_whole ? ct_memory_allocate(scope->info->process_count, sizeof *matrix->processes)
                                         : ((struct ct_matrix *)whole)->processes;
}

static void close_matrix(void *self)
{
    struct ct_matrix *matrix = self;
    if (!matrix->is_whole)
        return;
    for (size_t i = 0; i < matrix->info->process_count; i++)
        arrfree(matrix->processes[i].flows);
    for (unsigned i = 0; i < CT_TRAFFIC_COUNT; i++)
        arrfree(matrix->cells[i]);
    free(matrix->nccl_bytes);
    free(matrix->other_bytes);
    free(matrix->processes);
}

const struct ct_analyzer ct_matrix_analyzer = {
    open_matrix, close_matrix, .events = take_events, .dropped = take_dropped, .move = move, .finish = finish};
