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

static struct ct_bandwidth_row *find_row(struct ct_bandwidth *bandwidth, const struct sample *sample)
{
    const struct ct_operation *operation = sample->operation;
    unsigned size_class = ct_activity_size_class(sample->bytes);
    uint32_t ***by_size = CT_ARRAY_AT(bandwidth->by_function, operation->function->index);
    uint32_t **candidates = CT_ARRAY_AT(*by_size, size_class);
    for (size_t i = 0; i < arrlenu(*candidates); i++) {
        struct ct_bandwidth_row *row = &bandwidth->rows[(*candidates)[i]];
        if (row->ranks == sample->ranks && same_text(row->pattern, sample->pattern) &&
            same_text(row->algorithm, operation->algorithm) && same_text(row->protocol, operation->protocol))
            return row;
    }

    struct ct_bandwidth_row row = {.function = operation->function->name,
                                   .pattern = sample->pattern,
                                   .algorithm = operation->algorithm,
                                   .protocol = operation->protocol,
                                   .ranks = sample->ranks,
                                   .min_bytes = UINT64_MAX,
                                   .bus_factor = bus_factor(sample)};
    arrput(*candidates, (uint32_t)arrlenu(bandwidth->rows));
    arrput(bandwidth->rows, row);
    return &arrlast(bandwidth->rows);
}

static void add(struct ct_bandwidth *bandwidth, struct sample sample)
{
    if (sample.bytes == 0 || sample.ns <= 0)
        return;

    struct ct_bandwidth_row *row = find_row(bandwidth, &sample);
    row->operations++;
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

void ct_bandwidth_read(struct ct_bandwidth *bandwidth, const struct ct_event *event)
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
        if (ends && operation->flags & CT_FLAG_COLLECTIVE && ct_op_class(operation->op) == CT_CLASS_COLLECTIVE)
            add_operation(bandwidth, operation, event->end - operation->posted);
    }
}

void ct_bandwidth_read_message(struct ct_bandwidth *bandwidth, const struct ct_endpoint *send,
                               const struct ct_endpoint *receive)
{
    if (!receive->ended || receive->location->kind == CT_LOCATION_STREAM)
        return;

    /* A message that had left before its receive was posted only had to be copied, which says nothing of the link. */
    if (send->ended && send->end < receive->begin)
        return;
    add(bandwidth, (struct sample){.operation = &send->operation,
                                   .ranks = 2,
                                   .bytes = send->operation.bytes,
                                   .ns = receive->end - MAX(send->begin, receive->begin)});
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_bandwidth_row *a = left;
    const struct ct_bandwidth_row *b = right;
    int order = strcmp(a->function, b->function);
    order = order ? order : strcmp(a->pattern ? a->pattern : "", b->pattern ? b->pattern : "");
    order = order ? order : ct_array_order(a->ranks, b->ranks);
    order = order ? order : ct_array_order((int64_t)a->min_bytes, (int64_t)b->min_bytes);
    return order ? order : ct_array_order(b->ns, a->ns);
}

void ct_bandwidth_finish(struct ct_bandwidth *bandwidth)
{
    for (size_t i = 0; i < arrlenu(bandwidth->rows); i++) {
        struct ct_bandwidth_row *row = &bandwidth->rows[i];
        row->algorithm_rate = (double)row->bytes * 1e9 / (double)row->ns;
        row->bus_rate = row->algorithm_rate * row->bus_factor;
        row->median_algorithm_rate = (double)ct_histogram_percentile(&row->rates, 50);
        row->median_bus_rate = row->median_algorithm_rate * row->bus_factor;
    }
    ct_array_sort(bandwidth->rows, sizeof *bandwidth->rows, compare_rows);
}

void ct_bandwidth_close(struct ct_bandwidth *bandwidth)
{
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
