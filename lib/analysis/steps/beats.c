#include "lib/analysis/steps/beats.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"
#include "lib/symbols/site.h"

#define MOST_OPTIMIZER_TIMES 65536
#define MOST_GLIMPSES 16384
#define GLIMPSE_AFTER_NS 10000000
#define FETCH_BYTES 65536 /* and more, as against a loss */

/* Sizes may use up only some of the tokens, for they can be new in every step. */
#define MOST_TOKENS_WITH_SIZES (CT_MOST_TOKENS * 3 / 4)

enum kernel_kind {
    KERNEL_UNSEEN,
    KERNEL_OPTIMIZER,
    KERNEL_OTHER,
};

void ct_beats_open(struct ct_trace *trace, const struct ct_process *process, enum ct_beat_source source, int64_t from,
                   struct ct_beats *beats)
{
    from = MAX(from, MAX(process->begin, process->kept_from));
    *beats = (struct ct_beats){.source = source,
                               .trace = trace,
                               .process = process,
                               .broken_at = INT64_MAX,
                               .resolver = ct_resolver_open(trace, process),
                               .done = from,
                               .from = from,
                               .busy_until = from,
                               .process_count = ct_trace_info(trace)->process_count};
    arrput(beats->tokens, (struct ct_token){0});
    ct_resolver_add_samples(beats->resolver);
}

void ct_beats_close(struct ct_beats *beats)
{
    ct_resolver_close(beats->resolver);
    ct_map_free(&beats->numbers);
    ct_map_free(&beats->outlines);
    arrfree(beats->tokens);
    arrfree(beats->glimpses);
    arrfree(beats->optimizer_times);
    arrfree(beats->kernel_kinds);
}

/* With gradients accumulated over micro-batches that all communicate alike, only these kernels show where a step ends.
 * They are those of fused optimizers, and the division with which PyTorch's plain Adam and RMSprop end. */
static bool is_optimizer(struct ct_beats *beats, const struct ct_region *kernel)
{
    static const char *const parts[] = {"Adam", "adam", "SGD", "Sgd", "LAMB", "addcdiv", "PointwiseOpScalarList"};
    uint8_t *kind = CT_ARRAY_AT(beats->kernel_kinds, kernel->index);
    if (*kind == KERNEL_UNSEEN) {
        *kind = KERNEL_OTHER;
        for (size_t i = 0; i < CT_LENGTH(parts); i++)
            *kind = strstr(kernel->name, parts[i]) != NULL ? KERNEL_OPTIMIZER : *kind;
    }
    return *kind == KERNEL_OPTIMIZER;
}

static uint32_t flags_of(const struct ct_beats *beats, enum ct_op op, const struct ct_comm *comm)
{
    enum ct_op_class class = ct_op_class(op);
    bool joins_all = class == CT_CLASS_COLLECTIVE && comm != NULL && comm->size >= beats->process_count;
    bool is_output = op == CT_OP_BARRIER || op == CT_OP_GATHER || class == CT_CLASS_IO;
    return (ct_activity_is_communication(op) ? CT_TOKEN_COMMUNICATES : 0) |
           (class == CT_CLASS_POINT ? CT_TOKEN_MESSAGE : 0) | (joins_all ? CT_TOKEN_JOINS_ALL : 0) |
           (is_output ? CT_TOKEN_OUTPUT : 0);
}

/* A framework reaches the same call by other native frames of its own while its profiler is on. So those frames do not
 * tell the sites of GPU libraries apart, but for the innermost. Format 1 has only that one. */
static uint64_t outline_of(const struct ct_beats *beats, const struct ct_region *function, uint64_t number)
{
    if (function->library == CT_LIBRARY_MPI || !ct_site_is_path(number))
        return number;
    const struct ct_site *site = ct_site_find(beats->trace, beats->process, number);
    uint64_t outline = site->frame_count > 0 ? 0 : number;
    for (size_t i = 0; i < site->frame_count; i++)
        if (i == 0 || site->frames[i].is_python || site->frames[i].kind != CT_CODE_FRAMEWORK)
            outline = ct_key_of(&site->frames[i].key, sizeof site->frames[i].key, outline).low;
    return outline;
}

/* Returns the number of the token that has this outline, which is `token` if there was none. */
static uint16_t add_token(struct ct_beats *beats, struct ct_key key, struct ct_key outline, struct ct_token token)
{
    size_t number = ct_map_number(&beats->outlines, outline) + 1;
    if (number == arrlenu(beats->tokens))
        arrput(beats->tokens, token);
    *ct_map_place(&beats->numbers, key) = (void *)number; /* NOLINT(performance-no-int-to-ptr) */
    return (uint16_t)number;
}

CT_INLINE void make_beat(struct ct_beats *beats, const struct ct_event *event, uint64_t site, struct ct_beat *beat)
{
    const struct ct_operation *operation = event->operation_count > 0 ? event->operations : NULL;
    enum ct_op op = operation != NULL ? operation->op : event->region->op;
    /* A file is opened anew for each checkpoint. */
    const struct ct_comm *comm = operation != NULL && operation->comm != NULL && operation->comm->kind != CT_OBJECT_FILE
                                     ? operation->comm
                                     : NULL;
    *beat = (struct ct_beat){.pause_ns = (float)beats->pause_ns, .begin = event->begin, .after = beats->done};

    struct ct_key key = {site, ct_word_pair(event->region->index, comm != NULL ? comm->index + 1 : 0)};
    beat->token = (uint16_t)(uintptr_t)ct_map_get(&beats->numbers, key);
    if (CT_UNLIKELY(beat->token == 0) && arrlenu(beats->tokens) < CT_MOST_TOKENS)
        beat->token = add_token(beats, key, (struct ct_key){outline_of(beats, event->region, site), key.low},
                                (struct ct_token){flags_of(beats, op, comm), .site = site});
    if (operation != NULL && beat->token != 0 && (op == CT_OP_ALL_REDUCE || op == CT_OP_REDUCE_SCATTER)) {
        key = (struct ct_key){operation->bytes, ct_word_pair(UINT32_MAX, beat->token)};
        beat->sized_token = (uint16_t)(uintptr_t)ct_map_get(&beats->numbers, key);
        if (CT_UNLIKELY(beat->sized_token == 0) && arrlenu(beats->tokens) < MOST_TOKENS_WITH_SIZES)
            beat->sized_token = add_token(
                beats, key, key, (struct ct_token){flags_of(beats, op, comm), beat->token, operation->bytes, site});
    }
    beats->done = MAX(beats->done, event->end);
    beats->pause_ns = 0;
    beats->has_synchronized = false;
}

static void add_glimpse(struct ct_beats *beats, int64_t time, uint64_t path)
{
    if (arrlenu(beats->glimpses) == MOST_GLIMPSES)
        arrdeln(beats->glimpses, 0, MOST_GLIMPSES / 2);
    arrput(beats->glimpses, ((struct ct_glimpse){time, path}));
}

static bool read_kernel(struct ct_beats *beats, const struct ct_event *event, struct ct_beat *beat)
{
    bool is_replayed = event->flags & CT_EVENT_REPLAYED;
    beats->replayed += is_replayed && event->operation_count > 0 && ct_activity_is_communication(event->operations->op);
    if (event->bytes >= FETCH_BYTES && event->direction == CT_COPY_DEVICE_TO_HOST)
        add_glimpse(beats, event->cause.launched, 0);
    if (event->region->kind != CT_REGION_KERNEL)
        return false;
    /* Kernels that were timed only now and then would make one step of each gap. */
    beats->has_kernels |= is_replayed || beats->process->blind_count == 0;
    if (event->cause.location != NULL)
        beats->longest_queue_ns = MAX(beats->longest_queue_ns, event->begin - event->cause.launched);
    if (event->cause.location != NULL && event->operation_count == 0 &&
        arrlenu(beats->optimizer_times) < MOST_OPTIMIZER_TIMES) {
        beats->optimizer_seen_until = beats->source == CT_BEATS_OF_CALLS ? event->cause.launched : event->begin;
        if (is_optimizer(beats, event->region))
            arrput(beats->optimizer_times, beats->optimizer_seen_until);
    }
    if (beats->source != CT_BEATS_OF_KERNELS || event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT))
        return false;
    make_beat(beats, event, 0, beat);
    return true;
}

static void note_place(struct ct_beats *beats, int64_t time, uint64_t path)
{
    if (time >= beats->done + GLIMPSE_AFTER_NS && ct_site_is_path(path))
        add_glimpse(beats, time, path);
}

CT_INLINE bool read_call(struct ct_beats *beats, const struct ct_event *event, struct ct_beat *beat)
{
    enum ct_op op = event->region->op;
    beats->pause_ns += MAX(event->begin - beats->busy_until, 0);
    beats->busy_until = MAX(beats->busy_until, event->end);
    switch (op) {
    case CT_OP_SYNCHRONIZE:
    case CT_OP_WAIT:
    case CT_OP_TEST:
    case CT_OP_INIT:
    case CT_OP_CREATE:
    case CT_OP_GROUP_END:
        /* A loop's body ends by fetching its result from the GPU, and the next one begins by sending its input. */
        if (CT_UNLIKELY(op == CT_OP_CREATE))
            beats->broken_at = INT64_MAX;
        if (!(op == CT_OP_SYNCHRONIZE && beats->has_synchronized) && (op != CT_OP_TEST || event->operation_count > 0)) {
            if (CT_LIKELY(!(event->flags & CT_EVENT_CUT_SHORT)))
                beats->done = MAX(beats->done, event->end);
            else if (op == CT_OP_SYNCHRONIZE || op == CT_OP_WAIT)
                beats->broken_at = MIN(beats->broken_at, beats->done);
        }
        if (op == CT_OP_SYNCHRONIZE)
            note_place(beats, event->begin, event->site);
        beats->synchronizations += op == CT_OP_SYNCHRONIZE && !beats->has_synchronized;
        beats->has_synchronized |= op == CT_OP_SYNCHRONIZE;
        return false;
    case CT_OP_DESTROY:
        /* A watchdog that aborts a communicator releases the thread that waits for it, with nothing done. */
        if (event->region->traits & CT_TRAIT_ABANDONS_WORK && event->begin < beats->done)
            beats->broken_at = MIN(beats->broken_at, event->begin);
        return false;
    case CT_OP_PROBE:
    case CT_OP_MATCH:
    case CT_OP_CANCEL:
    case CT_OP_REQUEST_FREE:
        return false;
    default:
        break;
    }
    bool communicates = ct_activity_is_communication(op);
    if (event->flags & (CT_EVENT_INTERRUPTED | CT_EVENT_CUT_SHORT) ||
        !(communicates || (op == CT_OP_BLAS && !beats->skips_linear_algebra)))
        return false;
    beats->calls += communicates;
    make_beat(beats, event, event->site, beat);
    return true;
}

bool ct_beats_next(struct ct_beats *beats, struct ct_beat *beat)
{
    for (const struct ct_event *event; (event = ct_resolver_next(beats->resolver)) != NULL;) {
        if (event->begin < beats->from)
            continue;
        if (event->kind == CT_EVENT_CALL && beats->source == CT_BEATS_OF_CALLS
                ? read_call(beats, event, beat)
                : event->kind == CT_EVENT_GPU && read_kernel(beats, event, beat))
            return true;
        if (CT_UNLIKELY(event->kind == CT_EVENT_RANGE_BEGIN))
            beats->has_step_ranges |= strcmp(event->region->name, CT_STEP_RANGE) == 0;
        else if (CT_UNLIKELY(event->kind == CT_EVENT_SAMPLE) && event->sample->thread_id == beats->process->pid)
            note_place(beats, event->end, event->sample->path);
    }
    return false;
}
