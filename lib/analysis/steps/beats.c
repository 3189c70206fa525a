#include "lib/analysis/steps/beats.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"

#define MOST_OPTIMIZER_TIMES 65536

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
                               .process = process,
                               .resolver = ct_resolver_open(trace, process),
                               .done = from,
                               .from = from,
                               .busy_until = from,
                               .process_count = ct_trace_info(trace)->process_count};
    arrput(beats->tokens, (struct ct_token){0});
}

void ct_beats_close(struct ct_beats *beats)
{
    ct_resolver_close(beats->resolver);
    ct_map_free(&beats->numbers);
    arrfree(beats->tokens);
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

/* A new token is zeroed, and `is_new` is set. */
CT_INLINE uint16_t find_token(struct ct_beats *beats, struct ct_key key, size_t limit, bool *is_new)
{
    uintptr_t known = (uintptr_t)ct_map_get(&beats->numbers, key);
    *is_new = known == 0 && arrlenu(beats->tokens) < limit;
    if (CT_LIKELY(!*is_new))
        return (uint16_t)known;
    arrput(beats->tokens, (struct ct_token){0});
    return (uint16_t)(ct_map_number(&beats->numbers, key) + 1);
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

    bool is_new;
    struct ct_key key = {site, ct_word_pair(event->region->index, comm != NULL ? comm->index + 1 : 0)};
    beat->token = find_token(beats, key, CT_MOST_TOKENS, &is_new);
    if (is_new)
        arrlast(beats->tokens) = (struct ct_token){flags_of(beats, op, comm), .site = site};
    if (operation != NULL && beat->token != 0 && (op == CT_OP_ALL_REDUCE || op == CT_OP_REDUCE_SCATTER)) {
        key = (struct ct_key){operation->bytes, ct_word_pair(UINT32_MAX, beat->token)};
        beat->sized_token = find_token(beats, key, MOST_TOKENS_WITH_SIZES, &is_new);
        if (is_new)
            arrlast(beats->tokens) = (struct ct_token){flags_of(beats, op, comm), beat->token, operation->bytes, site};
    }
    beats->done = MAX(beats->done, event->end);
    beats->pause_ns = 0;
    beats->has_synchronized = false;
}

static bool read_kernel(struct ct_beats *beats, const struct ct_event *event, struct ct_beat *beat)
{
    bool is_replayed = event->flags & CT_EVENT_REPLAYED;
    beats->replayed += is_replayed && event->operation_count > 0;
    if (event->region->kind != CT_REGION_KERNEL)
        return false;
    /* Kernels that were timed only now and then would make one step of each gap. */
    beats->has_kernels |= is_replayed || beats->process->blind_count == 0;
    if (event->cause.location != NULL)
        beats->longest_queue_ns = MAX(beats->longest_queue_ns, event->begin - event->cause.launched);
    if (is_optimizer(beats, event->region) && event->cause.location != NULL &&
        arrlenu(beats->optimizer_times) < MOST_OPTIMIZER_TIMES)
        arrput(beats->optimizer_times, beats->source == CT_BEATS_OF_CALLS ? event->cause.launched : event->begin);
    if (beats->source != CT_BEATS_OF_KERNELS || event->flags & (CT_EVENT_UNTIMED | CT_EVENT_CUT_SHORT))
        return false;
    make_beat(beats, event, 0, beat);
    return true;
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
        if (!(event->flags & CT_EVENT_CUT_SHORT) && !(op == CT_OP_SYNCHRONIZE && beats->has_synchronized) &&
            (op != CT_OP_TEST || event->operation_count > 0))
            beats->done = MAX(beats->done, event->end);
        beats->synchronizations += op == CT_OP_SYNCHRONIZE && !beats->has_synchronized;
        beats->has_synchronized |= op == CT_OP_SYNCHRONIZE;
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
        if (CT_UNLIKELY(event->kind == CT_EVENT_RANGE_BEGIN))
            beats->has_step_ranges |= strcmp(event->region->name, CT_STEP_RANGE) == 0;
        if (event->kind == CT_EVENT_CALL && beats->source == CT_BEATS_OF_CALLS
                ? read_call(beats, event, beat)
                : event->kind == CT_EVENT_GPU && read_kernel(beats, event, beat))
            return true;
    }
    return false;
}
