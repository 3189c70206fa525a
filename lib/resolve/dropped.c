/* Reads the totals of the checkpoint at which a journal is opened. lib/format/checkpoint.h describes them. */
#include "lib/model/dropped.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/format/checkpoint.h"
#include "lib/model/admission.h"
#include "lib/model/amounts.h"
#include "lib/resolve/gpu/stage.h"
#include "lib/resolve/resolver_state.h"

#define ALL_DROPPED (CT_FIRST_REPLAY / 2)
#define HEIR_SUFFIX " and other freed ones of its members"

struct loader {
    struct ct_trace *trace;
    struct ct_recording *recording;
    struct ct_resolver *resolver; /* read past the carried records, for GPU totals */
    const struct ct_record *note;
    const uint64_t *key, *sum;
    uint64_t left_to_retire;
};

static void add_warning(const struct loader *loader, const char *message)
{
    ct_trace_add_warning(loader->trace, loader->recording, (struct ct_warning_count){.message = message});
}

static void doubt(const struct loader *loader, const char *message)
{
    add_warning(loader, message);
    loader->recording->doubted_from_start = CT_ALL_LIBRARIES;
    ct_trace_mark_incomplete(loader->trace, loader->recording, CT_ALL_LIBRARIES);
}

static const struct ct_region *function_of(const struct ct_recording *recording, uint64_t key)
{
    uint64_t index = key - CT_KEY_FIRST_FUNCTION;
    return index < arrlenu(recording->functions) ? recording->functions[index].region : NULL;
}

static int64_t duration_of(const struct loader *loader, uint64_t ticks)
{
    return ct_host_clock_duration(&loader->trace->clocks[loader->recording->host], ticks);
}

static void add_total(const struct loader *loader, struct ct_total total)
{
    total.peer = total.comm != NULL ? total.peer : CT_PEER_NONE;
    if (total.region != NULL)
        arrput(loader->recording->totals, total);
}

static const struct ct_binding *object_of(const struct loader *loader, uint64_t number)
{
    static const struct ct_binding none = {.self = -1};
    const struct ct_binding *object = ct_recording_object(loader->recording, number);
    return object != NULL ? object : &none;
}

static struct ct_operation operation_on(const struct loader *loader, uint64_t object_number, uint64_t op,
                                        uint64_t flags, struct ct_args args)
{
    const struct ct_binding *object = object_of(loader, object_number);
    struct ct_operation operation = {
        .op = (uint8_t)op, .flags = (uint32_t)flags, .comm = object->comm, .self = object->self};
    ct_operation_describe(&args, &operation);
    return operation;
}

/* `operation` has the sizes of all of them together, divided by `times`. */
static void add_operations(const struct loader *loader, const struct ct_operation *operation, uint64_t count,
                           uint64_t times)
{
    enum ct_op_class op_class = ct_op_class(operation->op);
    if (operation->op == CT_OP_PROBE || operation->function == NULL ||
        (op_class == CT_CLASS_RMA && operation->peer == CT_PEER_NONE && operation->function->library == CT_LIBRARY_MPI))
        return;
    uint64_t transfers = operation->flags & CT_FLAG_IN_KERNEL ? operation->extra * times : count;
    add_total(loader,
              (struct ct_total){.region = operation->function,
                                .op = operation->op,
                                .operations = transfers,
                                .bytes = operation->bytes * times,
                                .flops_are_timed = loader->recording->has_cupti,
                                .flops = operation->blas != NULL ? operation->blas->flops * times : 0,
                                .site = operation->site,
                                .comm = operation->comm,
                                .peer = operation->peer,
                                .messages = operation->op == CT_OP_SEND || op_class == CT_CLASS_RMA ? transfers : 0});
}

static struct ct_dropped *add_to_series(const struct loader *loader, const struct ct_comm *comm, struct ct_key series,
                                        uint64_t count, uint64_t highest)
{
    struct ct_dropped *dropped = ct_map_obtain(&loader->recording->dropped, series, sizeof(*dropped));
    dropped->count = (dropped->count + count % CT_FIRST_REPLAY) % (CT_FIRST_REPLAY / 2);
    dropped->highest = MAX(dropped->highest, MAX(highest, dropped->count));
    uint64_t *most = &loader->trace->comm_states[comm->index].most_dropped[series.low & 1];
    if (!ct_series_is_of_messages(series) && dropped->highest > *most)
        *most = dropped->highest;
    return dropped;
}

static void load_amount(struct loader *loader)
{
    struct ct_amount_key key;
    struct ct_amount_sums sums;
    memcpy(&key, loader->key, sizeof key);
    memcpy(&sums, loader->sum, sizeof sums);
    const struct ct_region *region = function_of(loader->recording, key.function);
    if (key.function == 0 && key.region_kind <= CT_REGION_MIGRATION && key.library < CT_LIBRARY_COUNT)
        region = ct_trace_region(
            loader->trace,
            &(struct ct_region){.kind = key.region_kind, .library = key.library, .name = loader->note->text},
            loader->note->text_length);
    bool is_transfer = key.op == CT_OP_SEND || ct_op_class(key.op) == CT_CLASS_RMA;
    add_total(loader, (struct ct_total){.region = region,
                                        .op = key.op,
                                        .calls = sums.calls,
                                        .operations = sums.operations,
                                        .gpu_runs = sums.gpu_runs,
                                        .host_ns = ct_time_limit((int64_t)sums.host_ns),
                                        .gpu_ns = ct_time_limit((int64_t)sums.gpu_ns),
                                        .bytes = sums.bytes,
                                        .flops = sums.flops,
                                        .flops_are_timed = key.is_timed,
                                        .site = key.site,
                                        .comm = object_of(loader, key.object)->comm,
                                        .peer = key.peer,
                                        .role = key.role <= CT_AMOUNT_ALL_TO_ALL ? (uint8_t)key.role : CT_AMOUNT_PLAIN,
                                        .messages = is_transfer ? sums.operations : 0});
}

static void load_series(struct loader *loader)
{
    const struct ct_binding *object = object_of(loader, loader->key[0]);
    if (object->comm == NULL)
        return;
    struct ct_key series = {ct_word_pair(object->comm->index, (uint32_t)object->self), loader->key[1]};
    if (loader->note->kind == CT_TOTAL_SERIES) {
        add_to_series(loader, object->comm, series, (int64_t)loader->sum[1] > 0 ? loader->sum[1] : 0, 0)->last_ticks =
            loader->sum[0];
        return;
    }
    add_to_series(loader, object->comm, series, 0,
                  ct_series_number(&(struct ct_operation){.sequence = loader->key[2]}));
    uint64_t *number =
        ct_map_obtain(&loader->recording->true_numbers, ct_series_place(series, loader->key[2]), sizeof *number);
    *number = loader->sum[0];
}

static struct ct_key any_series(const struct ct_comm *comm, int32_t self)
{
    return (struct ct_key){ct_word_pair(comm->index, (uint32_t)self), UINT64_MAX};
}

/* Whatever other ranks have kept of their operations on such an object has lost its partner here. */
static void load_retired(struct loader *loader)
{
    uint64_t count = loader->recording->is_for_summary ? 0 : MIN(loader->sum[1], loader->left_to_retire);
    loader->left_to_retire -= count;
    for (uint64_t i = 0; i < count; i++) {
        const struct ct_binding *object = object_of(loader, loader->key[0] + i);
        if (object->comm == NULL)
            continue;
        add_to_series(loader, object->comm, any_series(object->comm, object->self), 0, ALL_DROPPED);
        loader->trace->comm_states[object->comm->index].most_dropped[0] = ALL_DROPPED;
    }
}

static void load_heir(struct loader *loader)
{
    const struct ct_comm *comm = object_of(loader, loader->key[0])->comm;
    if (comm == NULL || !ct_journal_info(loader->recording->journal)->has_dropped || loader->sum[1] < 2 ||
        strstr(comm->name, HEIR_SUFFIX) != NULL)
        return;
    char name[CT_MAX_NAME];
    snprintf(name, sizeof name, "%.200s" HEIR_SUFFIX, comm->name);
    loader->trace->comms[comm->index].name = ct_trace_intern(loader->trace, name, strlen(name));
}

static void load_balance(struct loader *loader)
{
    loader->trace->dropped_balance += loader->sum[1];
}

static void load_pause(struct loader *loader)
{
    struct ct_recording *recording = loader->recording;
    arrput(recording->pauses, ((struct ct_earlier_pause){function_of(recording, loader->key[0]), loader->key[1],
                                                         ct_time_limit(loader->sum[0]), (uint32_t)loader->key[2]}));
    recording->process->earlier_pauses = recording->pauses;
    recording->process->earlier_pause_count = arrlenu(recording->pauses);
}

static void load_warning(struct loader *loader)
{
    const char *message = ct_trace_intern(loader->trace, loader->note->text, loader->note->text_length);
    struct ct_warning_count *earlier = ct_map_obtain(&loader->recording->earlier_warnings,
                                                     (struct ct_key){.low = (uintptr_t)message}, sizeof *earlier);
    *earlier = (struct ct_warning_count){.count = loader->sum[1], .lost = loader->sum[2]};
    add_warning(loader, message);
}

static void load_missing(struct loader *loader)
{
    uint32_t libraries = loader->key[0] & CT_ALL_LIBRARIES;
    add_warning(
        loader,
        "Some of the dropped events were missing, or deleted before they were summed up. The totals are too low, and "
        "kept operations may be paired wrongly.");
    loader->recording->doubted_from_start |= libraries;
    ct_trace_mark_incomplete(loader->trace, loader->recording, libraries);
}

/* From here to load_runs, the totals are those of format 1, which added up arguments and not operations. */
static void add_operation_to_series(const struct loader *loader, const struct ct_operation *operation, uint64_t count,
                                    uint64_t last_ticks)
{
    bool is_message = operation->op == CT_OP_SEND || operation->op == CT_OP_RECV;
    if (operation->comm == NULL || (!is_message && !(operation->flags & CT_FLAG_COLLECTIVE)))
        return;
    struct ct_dropped *dropped = add_to_series(loader, operation->comm, ct_series_of(operation), count, 0);
    dropped->last_ticks = MAX(last_ticks, dropped->last_ticks);
}

static void load_calls(struct loader *loader)
{
    add_total(loader, (struct ct_total){.region = function_of(loader->recording, loader->key[0]),
                                        .site = loader->key[1],
                                        .calls = loader->sum[0],
                                        .host_ns = duration_of(loader, loader->sum[1])});
}

/* All sizes of an operation are in proportion to those of its arguments, so their sums serve as one large operation. */
static void load_operations(struct loader *loader)
{
    const uint64_t *key = loader->key, *sum = loader->sum;
    struct ct_args args = {.count = sum[1], .peer = (int32_t)key[4], .element_size = 1, .extra = sum[2]};
    struct ct_operation operation = operation_on(loader, key[3], (uint32_t)key[2], key[2] >> 32, args);
    const struct ct_blas_args blas = {.flops = sum[2]};
    operation.blas = operation.op == CT_OP_BLAS ? &blas : NULL;
    operation.function = function_of(loader->recording, key[0]);
    operation.site = key[1];
    add_operations(loader, &operation, sum[0], 1);
}

static void load_collectives(struct loader *loader)
{
    struct ct_operation operation =
        operation_on(loader, loader->key[0], CT_OP_BARRIER, loader->key[1], (struct ct_args){0});
    add_operation_to_series(loader, &operation, loader->sum[0], loader->sum[1]);
}

static void load_messages(struct loader *loader)
{
    const uint64_t *key = loader->key;
    struct ct_args args = {.peer = (int32_t)key[2], .tag = (int32_t)key[3]};
    struct ct_operation operation = operation_on(loader, key[0], key[1], key[4], args);
    if (!(operation.flags & CT_FLAG_PARTITIONED))
        add_operation_to_series(loader, &operation, loader->sum[0], loader->sum[1]);
}

/* The GPU stage knows the kernels by their definitions, and the graphs once it has seen the carried calls. */
static struct ct_gpu_stage *stage_of(struct loader *loader)
{
    if (loader->resolver == NULL) {
        loader->resolver = ct_resolver_open(loader->trace, loader->recording->process);
        const struct ct_event *event;
        while ((event = ct_resolver_next(loader->resolver)) != NULL)
            if (event->kind == CT_EVENT_CALL && event->end > loader->recording->process->kept_from)
                break;
    }
    return loader->resolver->gpu;
}

/* As on the timeline, a kernel's time is divided among its operations by their sizes. False if it has none. */
static bool add_replays(const struct loader *loader, const struct ct_gpu_stage *stage, uint64_t node, uint64_t runs,
                        int64_t gpu_ns)
{
    const struct ct_operation *captured;
    double left = 0;
    for (size_t i = 0; (captured = ct_gpu_stage_captured(stage, node, i)) != NULL; i++)
        left += (double)captured->bytes + 1;
    for (size_t i = 0; (captured = ct_gpu_stage_captured(stage, node, i)) != NULL; i++) {
        double weight = (double)captured->bytes + 1;
        int64_t share = weight < left ? (int64_t)((double)gpu_ns * weight / left) : gpu_ns;
        add_total(loader, (struct ct_total){.region = captured->function,
                                            .site = captured->site,
                                            .comm = captured->comm,
                                            .gpu_runs = runs,
                                            .gpu_ns = share});
        add_operations(loader, captured, runs, runs);
        add_operation_to_series(loader, captured, runs, loader->recording->kept_ticks);
        gpu_ns -= share;
        left -= weight;
    }
    return ct_gpu_stage_captured(stage, node, 0) != NULL;
}

static void load_gpu_work(struct loader *loader)
{
    const uint64_t *key = loader->key, *sum = loader->sum;
    struct ct_gpu_stage *stage = stage_of(loader);
    if (stage == NULL)
        return;
    int64_t gpu_ns = key[2] == CT_NOTE_NCCL_FINISHED ? ct_time_limit(sum[1]) : duration_of(loader, sum[1]);
    add_total(loader, (struct ct_total){.region = ct_gpu_stage_region(stage, key[2], key[3]),
                                        .gpu_runs = sum[0],
                                        .gpu_ns = gpu_ns,
                                        .bytes = sum[2]});
    if (!add_replays(loader, stage, key[4], sum[0], gpu_ns))
        add_total(loader, (struct ct_total){.region = function_of(loader->recording, key[0]),
                                            .site = key[1],
                                            .gpu_runs = key[2] == CT_NOTE_KERNEL ? sum[0] : 0,
                                            .gpu_ns = gpu_ns});
}

static void load_runs(struct loader *loader)
{
    const uint64_t *key = loader->key, *sum = loader->sum;
    add_total(loader, (struct ct_total){.region = function_of(loader->recording, key[0]),
                                        .site = key[1],
                                        .comm = operation_on(loader, key[2], CT_OP_OTHER, 0, (struct ct_args){0}).comm,
                                        .gpu_runs = sum[0],
                                        .gpu_ns = key[3] == CT_TOTAL_NANOSECONDS ? ct_time_limit(sum[1])
                                                                                 : duration_of(loader, sum[1])});
}

static void load_doubt(struct loader *loader)
{
    switch (loader->key[0]) {
    case CT_DOUBT_MESSAGES:
        doubt(loader, "COMMTRACE_KEEP met too many combinations of communicator, peer and tag, and lost count of "
                      "the dropped messages. The totals hold, but kept messages may be paired wrongly.");
        break;
    case CT_DOUBT_REPLAYS:
        add_warning(loader, "Operations were captured into CUDA graphs whose replays COMMTRACE_KEEP could not follow, "
                            "so those are missing from the totals.");
        break;
    default:
        doubt(loader, "COMMTRACE_KEEP ran out of room while it summed up what it dropped, so the totals may be too "
                      "low, and kept operations may be paired wrongly.");
    }
}

static void load(struct loader *loader)
{
    static void (*const loaders[])(struct loader *) = {
        [CT_TOTAL_CALLS] = load_calls,
        [CT_TOTAL_OPERATIONS] = load_operations,
        [CT_TOTAL_COLLECTIVES] = load_collectives,
        [CT_TOTAL_MESSAGES] = load_messages,
        [CT_TOTAL_GPU] = load_gpu_work,
        [CT_TOTAL_DOUBT] = load_doubt,
        [CT_TOTAL_RUNS] = load_runs,
        [CT_TOTAL_AMOUNT] = load_amount,
        [CT_TOTAL_SERIES] = load_series,
        [CT_TOTAL_BALANCE] = load_balance,
        [CT_TOTAL_PAUSE] = load_pause,
        [CT_TOTAL_MISSING] = load_missing,
        [CT_TOTAL_WARNING] = load_warning,
        [CT_TOTAL_NUMBER] = load_series,
        [CT_TOTAL_RETIRED] = load_retired,
        [CT_TOTAL_HEIR] = load_heir,
    };
    struct ct_journal_cursor *totals = ct_journal_cursor_open(loader->recording->journal, CT_STREAM_TOTALS);
    struct ct_record record;
    for (size_t count = 0; ct_journal_cursor_next(totals, &record); count++) {
        if (record.type != CT_RECORD_NOTE || count == CT_MAX_DEFINITIONS) {
            doubt(loader, "The totals of what COMMTRACE_KEEP dropped are damaged, so figures are too low.");
            break;
        }
        loader->note = &record;
        loader->key = record.words;
        loader->sum = record.words + CT_TOTAL_KEYS;
        if (record.kind < CT_LENGTH(loaders) && loaders[record.kind] != NULL)
            loaders[record.kind](loader);
    }
    loader->note = NULL;
    loader->key = loader->sum = NULL;
    ct_journal_cursor_close(totals);
}

void ct_recording_read_dropped(struct ct_trace *trace, struct ct_recording *recording)
{
    const struct ct_journal_info *journal = ct_journal_info(recording->journal);
    struct loader loader = {.trace = trace, .recording = recording, .left_to_retire = recording->object_count};
    if (journal->has_hole)
        doubt(&loader,
              "The older events were deleted to keep the journal within its limit, and no agent had summed them up. "
              "Figures cover only part of the run.");
    if (recording->kept_ticks == 0)
        return;
    trace->has_dropped = true;
    trace->has_skipped |= journal->has_skipped;
    recording->has_unordered_replays = journal->summary.length == 0;
    if (journal->has_dropped && !journal->has_hole)
        add_warning(
            &loader,
            journal->status.flags & CT_STATUS_OUTGROWN
                ? "The journal outgrew its share of the disk, so the older events were dropped; COMMTRACE_KEEP=all "
                  "would keep them. "
                  "Counts, times and bytes cover the whole run; the timeline, waits and percentiles cover only its end."
                : "COMMTRACE_KEEP dropped the older events. Counts, times and bytes cover the whole run; the "
                  "timeline, waits and percentiles cover only its end.");
    load(&loader);
    ct_resolver_close(loader.resolver);
}

uint64_t ct_dropped_count_of_peer(const struct ct_trace *trace, const struct ct_operation *operation)
{
    const struct ct_process *peer = operation->comm->members[operation->peer].process;
    struct ct_operation other = *operation;
    other.op = operation->op == CT_OP_SEND ? CT_OP_RECV : CT_OP_SEND;
    other.self = operation->peer;
    other.peer = operation->self;
    const struct ct_dropped *dropped =
        peer != NULL ? ct_map_get(&trace->recordings[peer->index].dropped, ct_series_of(&other)) : NULL;
    if (dropped == NULL && peer != NULL)
        dropped = ct_map_get(&trace->recordings[peer->index].dropped, any_series(other.comm, other.self));
    return dropped != NULL ? dropped->highest : 0;
}

bool ct_dropped_hides_place(const struct ct_trace *trace, const struct ct_location *location,
                            const struct ct_operation *operation)
{
    if (operation->posted > location->process->kept_from)
        return false;
    const struct ct_recording *recording = &trace->recordings[location->process->index];
    const struct ct_dropped *dropped = ct_map_get(&recording->dropped, ct_series_of(operation));
    return dropped != NULL &&
           operation->posted <= ct_host_clock_time(&trace->clocks[recording->host], dropped->last_ticks);
}

const struct ct_total *ct_trace_dropped_totals(struct ct_trace *trace, const struct ct_process *process, size_t *count)
{
    *count = arrlenu(trace->recordings[process->index].totals);
    return trace->recordings[process->index].totals;
}
