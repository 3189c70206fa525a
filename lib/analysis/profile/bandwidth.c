/* Algorithm bandwidth is size over time. Bus bandwidth scales it by the share that must cross the slowest link. */
#include "lib/analysis/profile/bandwidth.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"

struct sample {
    const struct ct_operation *operation;
    const char *pattern;
    int32_t ranks;
    uint64_t bytes;
    int64_t ns;
};

static bool same_text(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

static double bus_factor(const struct sample *sample)
{
    if (sample->ranks < 1)
        return -1;

    double others = (double)(sample->ranks - 1) / sample->ranks;
    switch (sample->operation->op) {
    case CT_OP_ALL_REDUCE:
        return 2 * others;
    case CT_OP_ALL_GATHER:
    case CT_OP_REDUCE_SCATTER:
    case CT_OP_ALL_TO_ALL:
    case CT_OP_GATHER:
    case CT_OP_SCATTER:
        return others;
    default:
        return sample->pattern && !same_text(sample->pattern, "ring shift") ? others : 1;
    }
}

/* `names` are the pattern, the algorithm and the protocol. */
CT_INLINE struct ct_bandwidth_row *find_row(struct ct_bandwidth *bandwidth, const struct ct_region *function,
                                            uint64_t bytes, int32_t ranks, const char *const names[3])
{
    unsigned size_class = ct_activity_size_class(bytes);
    uint32_t ***by_size = CT_ARRAY_AT(bandwidth->by_function, function->index);
    uint32_t **candidates = CT_ARRAY_AT(*by_size, size_class);
    for (size_t i = 0; i < arrlenu(*candidates); i++) {
        struct ct_bandwidth_row *row = &bandwidth->rows[(*candidates)[i]];
        if (row->ranks == ranks && same_text(row->pattern, names[0]) && same_text(row->algorithm, names[1]) &&
            same_text(row->protocol, names[2]))
            return row;
    }
    arrput(*candidates, (uint32_t)arrlenu(bandwidth->rows));
    arrput(bandwidth->rows, ((struct ct_bandwidth_row){function->name, names[0], names[1], names[2], ranks, UINT64_MAX,
                                                       .region = function}));
    return &arrlast(bandwidth->rows);
}

CT_INLINE void add(struct ct_bandwidth *bandwidth, struct sample sample)
{
    if (sample.bytes == 0 || sample.ns <= 0)
        return;

    const struct ct_operation *operation = sample.operation;
    struct ct_bandwidth_row *row =
        find_row(bandwidth, operation->function, sample.bytes, sample.ranks,
                 (const char *[]){sample.pattern, operation->algorithm, operation->protocol});
    if (CT_UNLIKELY(row->operations++ == 0))
        row->bus_factor = bus_factor(&sample);
    row->bytes += sample.bytes;
    row->ns += sample.ns;
    row->min_bytes = MIN(row->min_bytes, sample.bytes);
    row->max_bytes = MAX(row->max_bytes, sample.bytes);
    ct_histogram_add(&row->rates, (int64_t)MIN((double)sample.bytes * 1e9 / (double)sample.ns, 1e18), 1);
}

static void add_operation(struct ct_bandwidth *bandwidth, const struct ct_operation *operation, int64_t ns)
{
    bool is_collective = ct_op_class(operation->op) == CT_CLASS_COLLECTIVE;
    int32_t ranks = !is_collective ? 2 : operation->comm ? (int32_t)operation->comm->size : -1;
    add(bandwidth, (struct sample){.operation = operation, .ranks = ranks, .bytes = operation->bytes, .ns = ns});
}

/* Sends and receives in one kernel run side by side, so they are one exchange of the larger of their two totals. */
static bool add_exchange(struct ct_bandwidth *bandwidth, const struct ct_event *event)
{
    uint64_t sent = 0;
    uint64_t received = 0;
    const struct ct_operation *named = &event->operations[0];
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (operation->op != CT_OP_SEND && operation->op != CT_OP_RECV)
            return false;
        *(operation->op == CT_OP_SEND ? &sent : &received) += operation->bytes;
        named = operation->op == CT_OP_SEND ? operation : named;
    }
    add(bandwidth,
        (struct sample){.operation = named,
                        .pattern = event->pattern,
                        .ranks =
                            named->comm && (event->pattern || named->comm->size == 1) ? (int32_t)named->comm->size : 2,
                        .bytes = MAX(sent, received),
                        .ns = event->end - event->begin});
    return true;
}

static void read_gpu(struct ct_bandwidth *bandwidth, const struct ct_event *event)
{
    if (!ct_activity_communicates(event) || add_exchange(bandwidth, event))
        return;

    struct ct_share share = ct_share_begin(event);
    for (uint32_t i = 0; i < event->operation_count; i++)
        add_operation(bandwidth, &event->operations[i], ct_share_next(&share, &event->operations[i]));
}

/* Collectives, and whatever ran on a stream. */
CT_INLINE void read_event(struct ct_bandwidth *bandwidth, const struct ct_event *event)
{
    if (event->operation_count == 0 || event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT))
        return;
    if (event->kind == CT_EVENT_GPU) {
        read_gpu(bandwidth, event);
        return;
    }

    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        bool ends = operation->phase == CT_PHASE_WHOLE || operation->phase == CT_PHASE_COMPLETE;
        if (CT_UNLIKELY(operation->flags & CT_FLAG_COLLECTIVE) && ends &&
            ct_op_class(operation->op) == CT_CLASS_COLLECTIVE)
            add_operation(bandwidth, operation, event->end - operation->posted);
    }
}

static void take_events(void *bandwidth, const struct ct_batch *batch)
{
    for (const struct ct_event *event = batch->first; event != batch->end; event++)
        read_event(bandwidth, event);
}

/* Messages between hosts' calls, timed from when both sides were ready. */
static void take_message(void *bandwidth, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    if (!send || !receive || !send->is_selected || !receive->ended || (receive->operation.flags & CT_FLAG_ON_STREAM))
        return;

    /* A message that had left before its receive was posted only had to be copied, which says nothing of the link. */
    if (send->ended && send->end < receive->begin)
        return;
    add(bandwidth, (struct sample){.operation = &send->operation,
                                   .ranks = 2,
                                   .bytes = send->operation.bytes,
                                   .ns = receive->end - MAX(send->begin, receive->begin)});
}

static void wire_row(struct ct_wire *wire, struct ct_bandwidth_row *row)
{
    CT_WIRE(wire, *row);
    ct_wire_region(wire, &row->region);
    ct_wire_text(wire, &row->pattern);
    ct_wire_text(wire, &row->algorithm);
    ct_wire_text(wire, &row->protocol);
    CT_WIRE_ARRAY(wire, row->rates.counts);
}

static void save(void *self, struct ct_wire *wire)
{
    struct ct_bandwidth *bandwidth = self;
    ct_wire_count(wire, arrlenu(bandwidth->rows));
    for (size_t i = 0; i < arrlenu(bandwidth->rows); i++)
        wire_row(wire, &bandwidth->rows[i]);
}

static void merge(void *whole, struct ct_wire *wire)
{
    for (size_t count = ct_wire_count(wire, 0); count > 0; count--) {
        struct ct_bandwidth_row from;
        wire_row(wire, &from);
        struct ct_bandwidth_row *row = find_row(whole, from.region, from.max_bytes, from.ranks,
                                                (const char *[]){from.pattern, from.algorithm, from.protocol});
        row->bus_factor = from.bus_factor;
        row->operations += from.operations;
        row->bytes += from.bytes;
        row->ns += from.ns;
        row->min_bytes = MIN(row->min_bytes, from.min_bytes);
        row->max_bytes = MAX(row->max_bytes, from.max_bytes);
        ct_histogram_merge(&row->rates, &from.rates);
        ct_histogram_free(&from.rates);
    }
}

static int compare_texts(const char *left, const char *right)
{
    return strcmp(left ? left : "", right ? right : "");
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_bandwidth_row *a = left, *b = right;
    int order = strcmp(a->function, b->function);
    order = order ? order : compare_texts(a->pattern, b->pattern);
    order = order ? order : ct_array_order(a->ranks, b->ranks);
    order = order ? order : ct_array_order((int64_t)a->min_bytes, (int64_t)b->min_bytes);
    order = order ? order : ct_array_order(b->ns, a->ns);
    order = order ? order : compare_texts(a->algorithm, b->algorithm);
    return order ? order : compare_texts(a->protocol, b->protocol);
}

static void finish(void *whole)
{
    struct ct_bandwidth *bandwidth = whole;
    for (size_t i = 0; i < arrlenu(bandwidth->rows); i++) {
        struct ct_bandwidth_row *row = &bandwidth->rows[i];
        row->algorithm_rate = (double)row->bytes * 1e9 / (double)row->ns;
        row->bus_rate = row->algorithm_rate * row->bus_factor;
        row->median_algorithm_rate = (double)ct_histogram_percentile(&row->rates, 50);
        row->median_bus_rate = row->median_algorithm_rate * row->bus_factor;
    }
    ct_array_sort(bandwidth->rows, sizeof *bandwidth->rows, compare_rows);
}

static void close_bandwidth(void *self)
{
    struct ct_bandwidth *bandwidth = self;
    for (size_t i = 0; i < arrlenu(bandwidth->rows); i++)
        ct_histogram_free(&bandwidth->rows[i].rates);
    for (size_t i = 0; i < arrlenu(bandwidth->by_function); i++) {
        for (size_t j = 0; j < arrlenu(bandwidth->by_function[i]); j++)
            arrfree(bandwidth->by_function[i][j]);
        arrfree(bandwidth->by_function[i]);
    }
    arrfree(bandwidth->by_function);
    arrfree(bandwidth->rows);
}

const struct ct_analyzer ct_bandwidth_analyzer = {.close = close_bandwidth,
                                                  .events = take_events,
                                                  .message = take_message,
                                                  .save = save,
                                                  .merge = merge,
                                                  .finish = finish};
