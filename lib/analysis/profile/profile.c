/* A call's time goes to the rows of its largest operation. Bytes go to the call that began their operation. */
#include "lib/analysis/profile/profile.h"

#include <sys/param.h>

#include "lib/analysis/profile/profile_index.h"
#include "lib/base/array.h"
#include "lib/model/activity.h"

/* What one event adds to each of its rows. */
struct amount {
    uint64_t calls, gpu_runs;
    uint64_t operations, bytes, flops; /* these wrap around to take back what was cancelled */
    int64_t host_ns, gpu_ns;
    bool communicates;
    bool is_shared;  /* its GPU time is one part of a kernel's */
    bool is_summary; /* of calls whose separate times are gone */
    bool flops_are_timed;
};

void ct_profile_open(struct ct_trace *trace, struct ct_profile *profile)
{
    *profile = (struct ct_profile){.trace = trace};
    ct_profile_index_open(profile);
}

CT_INLINE void add_to_row(struct ct_profile_row *row, const struct amount *amount, int64_t ns_per_call)
{
    row->calls += amount->calls;
    row->operations += amount->operations;
    row->bytes += amount->bytes;
    row->host_ns += amount->host_ns;
    row->transfer_ns += amount->communicates ? amount->host_ns + amount->gpu_ns : 0;
    if (amount->calls && !amount->is_summary)
        ct_histogram_add(&row->host_times, ns_per_call, amount->calls);
    if (!amount->gpu_runs && !amount->gpu_ns && !amount->flops)
        return;

    row->gpu_runs += amount->gpu_runs;
    row->gpu_ns += amount->gpu_ns;
    row->shared_ns += amount->is_shared ? amount->gpu_ns : 0;
    row->flops += amount->flops;
    row->timed_flops += amount->gpu_ns > 0 || amount->flops_are_timed ? amount->flops : 0;
    if (amount->gpu_runs && !amount->is_summary)
        ct_histogram_add(&row->gpu_times, amount->gpu_ns, 1);
}

static void take_back_bytes(struct ct_profile *profile, struct ct_profile_rows rows, enum ct_profile_table table,
                            uint64_t bytes)
{
    if (rows.in[table])
        profile->rows[table][rows.in[table] - 1].bytes -= bytes;
}

static void add(struct ct_profile *profile, const struct ct_place *place, struct amount amount)
{
    struct ct_profile_rows rows = ct_profile_index_find(profile, place);
    int64_t ns_per_call = amount.calls > 1 ? (int64_t)((uint64_t)amount.host_ns / amount.calls) : amount.host_ns;
    if (amount.is_summary)
        rows.in[CT_PROFILE_RANGES] = 0;
    for (unsigned table = 0; table < CT_LENGTH(rows.in); table++)
        if (rows.in[table])
            add_to_row(&profile->rows[table][rows.in[table] - 1], &amount, ns_per_call);

    /* These two tables mix functions, so there an allocation's size would pass for traffic. */
    if (CT_UNLIKELY(!profile->rows[CT_PROFILE_FUNCTIONS][rows.in[CT_PROFILE_FUNCTIONS] - 1].moves_data)) {
        take_back_bytes(profile, rows, CT_PROFILE_RANGES, amount.bytes);
        take_back_bytes(profile, rows, CT_PROFILE_COMMS, amount.bytes);
    }
}

static void place_operation(struct ct_place *place, const struct ct_operation *operation)
{
    place->comm = operation->comm;
    place->bytes = operation->bytes;
    place->has_size = operation->op != CT_OP_PROBE && ct_activity_is_communication(operation->op);
}

static void count_operation(struct amount *amount, const struct ct_operation *operation, int weight)
{
    amount->operations = (uint64_t)weight;
    if (operation->flags & CT_FLAG_IN_KERNEL)
        amount->operations *= operation->extra;
    amount->bytes = (uint64_t)weight * operation->bytes;
    amount->flops = operation->blas ? (uint64_t)weight * operation->blas->flops : 0;
}

static void add_operation(struct ct_profile *profile, struct ct_place place, const struct ct_operation *operation,
                          struct amount amount)
{
    place.function = operation->function;
    place.site = operation->site;
    place_operation(&place, operation);
    add(profile, &place, amount);
}

static const struct ct_operation *largest_operation(const struct ct_event *event)
{
    const struct ct_operation *largest = NULL;
    for (uint32_t i = 0; i < event->operation_count; i++)
        if (!largest || event->operations[i].bytes > largest->bytes)
            largest = &event->operations[i];
    return largest;
}

static void read_call(struct ct_profile *profile, const struct ct_event *event)
{
    struct ct_place place = {
        .process = event->location->process, .function = event->region, .range = event->range, .site = event->site};
    struct amount call = {
        .calls = event->calls, .host_ns = MAX(event->inside, 0), .communicates = ct_activity_communicates(event)};

    const struct ct_operation *largest = largest_operation(event);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int weight = ct_activity_weight(event, operation);
        if (weight == 0)
            continue;
        bool has_same_rows =
            operation == largest && operation->function == event->region && operation->site == event->site;
        struct amount own = {0};
        count_operation(has_same_rows ? &call : &own, operation, weight);
        if (!has_same_rows)
            add_operation(profile, place, operation, own);
    }
    if (largest)
        place_operation(&place, largest);
    add(profile, &place, call);
}

/* NCCL launches nothing for an empty operation, and at most a copy for a communicator of one rank. */
static bool lacks_time(const struct ct_event *event, const struct ct_operation *operation)
{
    bool may_need_none = operation->function->library == CT_LIBRARY_NCCL && event->location->process->has_gpu_times &&
                         (operation->bytes == 0 || (operation->comm && operation->comm->size == 1));
    return (event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED)) == CT_EVENT_UNTIMED &&
           !may_need_none;
}

static void read_gpu(struct ct_profile *profile, const struct ct_event *event)
{
    bool timed = !(event->flags & CT_EVENT_UNTIMED);
    bool communicates = ct_activity_communicates(event);
    struct amount whole = {.gpu_runs = 1, .gpu_ns = MAX(event->end - event->begin, 0), .communicates = communicates};
    struct ct_place place = {.process = event->location->process,
                             .function = event->cause.function,
                             .range = event->cause.range,
                             .site = event->cause.site};
    if (timed && event->operation_count == 0 && place.function) {
        /* The small copies with which a library sets itself up would swamp its percentiles. */
        struct amount further = whole;
        further.gpu_runs = event->region->kind == CT_REGION_KERNEL;
        add(profile, &place, further);
    }

    struct ct_share share = ct_share_begin(event);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int64_t ns = ct_share_next(&share, operation);
        bool has_time = timed && !(operation->flags & CT_FLAG_IN_KERNEL);
        struct amount own = {.gpu_runs = has_time,
                             .gpu_ns = has_time ? MAX(ns, 0) : 0,
                             .communicates = communicates,
                             .is_shared = event->operation_count > 1};
        count_operation(&own, operation, ct_activity_weight(event, operation));
        add_operation(profile, place, operation, own);
        profile->untimed_operations += lacks_time(event, operation);
    }

    if (timed) {
        uint32_t row = ct_profile_index_kernel(profile, event->region);
        whole.bytes = event->bytes;
        add_to_row(&profile->rows[CT_PROFILE_KERNELS][row - 1], &whole, 0);
    }
}

void ct_profile_read(struct ct_profile *profile, const struct ct_event *event)
{
    profile->events++;
    if (CT_UNLIKELY(event->flags & CT_EVENT_CUT_SHORT) &&
        (event->kind == CT_EVENT_CALL || event->kind == CT_EVENT_GPU)) {
        profile->unfinished++;
        profile->unfinished_ns += event->flags & CT_EVENT_UNTIMED ? 0 : event->end - event->begin;
    }
    if (event->kind == CT_EVENT_CALL)
        read_call(profile, event);
    else if (event->kind == CT_EVENT_GPU)
        read_gpu(profile, event);
}

void ct_profile_add_dropped(struct ct_profile *profile, const struct ct_process *process, const struct ct_total *total)
{
    struct amount amount = {.operations = total->operations,
                            .gpu_runs = total->gpu_runs,
                            .gpu_ns = total->gpu_ns,
                            .bytes = total->bytes,
                            .flops = total->flops,
                            .is_summary = true,
                            .flops_are_timed = total->flops_are_timed};
    if (total->region->kind != CT_REGION_FUNCTION) {
        uint32_t row = ct_profile_index_kernel(profile, total->region);
        add_to_row(&profile->rows[CT_PROFILE_KERNELS][row - 1], &amount, 0);
        return;
    }

    struct ct_place place = {.process = process, .function = total->region, .comm = total->comm, .site = total->site};
    amount.calls = total->calls;
    amount.host_ns = total->host_ns;
    add(profile, &place, amount);
    profile->dropped_calls += total->calls;
}

uint32_t ct_profile_add_wait(struct ct_profile *profile, const struct ct_place *place, int64_t ns)
{
    struct ct_profile_rows rows = ct_profile_index_find(profile, place);
    for (unsigned table = 0; table < CT_LENGTH(rows.in); table++)
        if (rows.in[table])
            profile->rows[table][rows.in[table] - 1].wait_ns += ns;
    return rows.in[CT_PROFILE_SITES] - 1;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_profile_row *a = left;
    const struct ct_profile_row *b = right;
    int order = ct_array_order(b->host_ns + b->gpu_ns, a->host_ns + a->gpu_ns);
    return order ? order : strcmp(a->name, b->name);
}

/* Of a row's parts of shared kernels, how much still counts as transfer; negative if it has more waiting than time. */
static int64_t spare_time(const struct ct_profile_row *row)
{
    return row->shared_ns > 0 ? MIN(row->transfer_ns - row->wait_ns, row->shared_ns) : 0;
}

/* A kernel's waiting goes to one of its operations, which has only a part of its time. What does not fit there moves to
 * the other rows that shared kernels, or a send would seem to transfer while the receive beside it waits. */
static void spread_waiting(struct ct_profile_row *rows)
{
    int64_t excess = 0, room = 0;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        excess += MAX(-spare_time(&rows[i]), 0);
        room += MAX(spare_time(&rows[i]), 0);
    }
    double moved = (double)MIN(excess, room);
    for (size_t i = 0; moved > 0 && i < arrlenu(rows); i++) {
        int64_t spare = spare_time(&rows[i]);
        rows[i].wait_ns +=
            (int64_t)((double)spare * (moved / (double)(spare > 0 ? room : excess)) + (spare > 0 ? 0.5 : -0.5));
    }
}

static void finish_row(struct ct_profile_row *row)
{
    row->transfer_ns = MAX(row->transfer_ns - row->wait_ns, 0);
    row->host_median_ns = ct_histogram_percentile(&row->host_times, 50);
    row->host_p99_ns = ct_histogram_percentile(&row->host_times, 99);
    row->gpu_median_ns = ct_histogram_percentile(&row->gpu_times, 50);
    row->gpu_p99_ns = ct_histogram_percentile(&row->gpu_times, 99);
    row->flop_rate = row->timed_flops && row->gpu_ns > 0 ? (double)row->timed_flops * 1e9 / (double)row->gpu_ns : -1;
    row->byte_rate = row->bytes && row->gpu_ns > 0 ? (double)row->bytes * 1e9 / (double)row->gpu_ns : -1;
}

static void free_row(struct ct_profile_row *row)
{
    ct_histogram_free(&row->host_times);
    ct_histogram_free(&row->gpu_times);
}

void ct_profile_finish(struct ct_profile *profile)
{
    ct_profile_index_close(profile);
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++) {
        spread_waiting(profile->rows[table]);
        for (size_t i = arrlenu(profile->rows[table]); i-- > 0;) {
            struct ct_profile_row *row = &profile->rows[table][i];
            finish_row(row);
            free_row(row);
            if (!row->calls && !row->operations && !row->gpu_runs && !row->gpu_ns && !row->wait_ns)
                arrdelswap(profile->rows[table], i);
        }
        ct_array_sort(profile->rows[table], sizeof(struct ct_profile_row), compare_rows);
    }
}

void ct_profile_close(struct ct_profile *profile)
{
    ct_profile_index_close(profile);
    for (unsigned table = 0; table < CT_PROFILE_TABLE_COUNT; table++) {
        for (size_t i = 0; i < arrlenu(profile->rows[table]); i++)
            free_row(&profile->rows[table][i]);
        arrfree(profile->rows[table]);
    }
}
