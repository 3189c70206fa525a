/* Adds calls and operations to the totals of checkpoint.h. */
#include <stdlib.h>
#include <string.h>

#include "lib/journal/keep/state.h"

/* A program that numbers its tags would otherwise need an entry for each message. */
#define MAX_MESSAGE_TOTALS 4096

uint64_t *ct_fold_sums(struct ct_fold *fold, enum ct_total_kind kind, const uint64_t keys[CT_TOTAL_KEYS])
{
    static uint64_t nowhere[CT_TOTAL_SUMS];
    struct ct_total_entry *entry = NULL;
    struct ct_total_key key = {.kind = kind};
    memcpy(key.words, keys, sizeof key.words);
    HASH_FIND(hh, fold->totals, &key, sizeof key, entry);
    if (CT_LIKELY(entry != NULL))
        return entry->sums;

    if (kind == CT_TOTAL_MESSAGES && fold->message_totals++ >= MAX_MESSAGE_TOTALS) {
        fold->doubts[CT_DOUBT_MESSAGES]++;
        return nowhere;
    }
    if ((entry = calloc(1, sizeof *entry)) != NULL) {
        entry->key = key;
        HASH_ADD(hh, fold->totals, key, sizeof key, entry);
    }
    if (entry != NULL && entry->hh.tbl != NULL)
        return entry->sums;
    free(entry);
    fold->doubts[CT_DOUBT_MEMORY]++;
    return nowhere;
}

static void add_sizes(struct ct_fold *fold, const struct ct_fold_operation *operation, uint64_t object, uint64_t route,
                      uint64_t size, uint64_t extra)
{
    uint64_t keys[] = {operation->function, operation->site, ct_word_pair(operation->op, operation->flags), object,
                       route};
    uint64_t *sums = ct_fold_sums(fold, CT_TOTAL_OPERATIONS, keys);
    sums[0]++;
    sums[1] += size;
    sums[2] += extra;
}

static bool is_collective(const struct ct_fold_operation *operation)
{
    return ct_op_class(operation->op) == CT_CLASS_COLLECTIVE || (operation->flags & CT_FLAG_COLLECTIVE);
}

static void count_in_series(uint64_t *sums, uint64_t time)
{
    sums[0]++;
    sums[1] = time > sums[1] ? time : sums[1];
}

/* So that the operations which are kept get the numbers and the partners that they really had. */
static void add_order(struct ct_fold *fold, const struct ct_fold_operation *operation, uint64_t object,
                      const struct ct_args *args)
{
    bool is_persistent = operation->flags & CT_FLAG_PERSISTENT;
    if (is_collective(operation)) {
        uint64_t keys[CT_TOTAL_KEYS] = {object, operation->flags & CT_FLAG_CAPTURED};
        /* A persistent one has the number of the call that prepared it. */
        if (!is_persistent)
            count_in_series(ct_fold_sums(fold, CT_TOTAL_COLLECTIVES, keys), operation->time);
    } else if (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV) {
        uint64_t keys[] = {object, operation->op, (uint32_t)args->peer, (uint32_t)args->tag,
                           operation->flags & (CT_FLAG_PARTITIONED | CT_FLAG_ON_STREAM | CT_FLAG_CAPTURED)};
        /* A persistent one was started long after it was prepared, but no later than now. */
        count_in_series(ct_fold_sums(fold, CT_TOTAL_MESSAGES, keys), is_persistent ? fold->time : operation->time);
    }
}

static void add_operation(struct ct_fold *fold, struct ct_fold_operation *operation, const uint64_t *status)
{
    struct ct_args args = ct_args_unpack(operation->words);
    operation->flags |= args.flags;
    if (operation->op == CT_OP_MATCH)
        operation->op = CT_OP_RECV;
    enum ct_op op = operation->op;
    enum ct_op_class class = ct_op_class(op);
    if (class == CT_CLASS_CONTROL || class == CT_CLASS_REQUEST || op == CT_OP_RECV_MATCHED ||
        (class == CT_CLASS_POINT && args.peer == CT_PEER_NONE))
        return;
    if (op == CT_OP_BLAS) {
        struct ct_blas_args blas = ct_blas_args_unpack(operation->words);
        add_sizes(fold, operation, 0, 0, blas.bytes, blas.flops);
        return;
    }

    uint64_t size = operation->flags & CT_FLAG_IN_KERNEL ? args.count : args.count * args.element_size;
    bool receives =
        (op == CT_OP_RECV || op == CT_OP_PROBE) && !(operation->flags & (CT_FLAG_PARTITIONED | CT_FLAG_NO_STATUS));
    if (status != NULL && (receives || op == CT_OP_FILE_READ || op == CT_OP_FILE_WRITE))
        size = status[0];
    if (status != NULL && receives && args.peer == CT_PEER_ANY)
        args.peer = (int32_t)status[1];
    if (status != NULL && receives && args.tag == CT_TAG_ANY)
        args.tag = (int32_t)(status[1] >> 32);

    uint64_t object = class != CT_CLASS_DEVICE || is_collective(operation) ? ct_fold_find_object(fold, operation) : 0;
    bool extra_exceeds = class == CT_CLASS_COLLECTIVE && args.extra > size;
    /* What a receive got is unknown if its request was freed. */
    if (status != NULL || op != CT_OP_RECV || !(operation->flags & (CT_FLAG_NONBLOCKING | CT_FLAG_PERSISTENT)))
        add_sizes(fold, operation, object, ct_word_pair((uint32_t)args.peer, extra_exceeds), size, args.extra);
    add_order(fold, operation, object, &args);
}

void ct_fold_add_operations(struct ct_fold *fold, const struct ct_fold_call *call, const uint64_t *status)
{
    struct ct_fold_operation operation;
    for (const struct ct_unit_record *record = NULL; ct_fold_next_operation(fold, call, &record, &operation);) {
        struct ct_args args = ct_args_unpack(operation.words);
        /* A captured call is held while its replays can be counted. Without a site, each is recorded as a call. */
        if (args.flags & CT_FLAG_CAPTURED)
            fold->doubts[CT_DOUBT_REPLAYS] += operation.op != CT_OP_BLAS && args.count != 0 && operation.site != 0;
        else
            add_operation(fold, &operation, status);
    }
}

void ct_fold_add_replay(struct ct_fold *fold, const struct ct_fold_call *call)
{
    struct ct_fold_operation operation;
    for (const struct ct_unit_record *record = NULL; ct_fold_next_operation(fold, call, &record, &operation);)
        add_operation(fold, &operation, NULL);
}

void ct_fold_add_preparation(struct ct_fold *fold, const struct ct_fold_call *call)
{
    struct ct_fold_operation operation;
    const struct ct_unit_record *record = NULL;
    if (!ct_fold_next_operation(fold, call, &record, &operation) || !is_collective(&operation))
        return;
    uint64_t keys[CT_TOTAL_KEYS] = {ct_fold_find_object(fold, &operation)};
    count_in_series(ct_fold_sums(fold, CT_TOTAL_COLLECTIVES, keys), operation.time);
}

void ct_fold_add_unit(struct ct_fold *fold, const struct ct_unit *unit)
{
    for (uint32_t i = 0; i < unit->count && unit->records[i].type == CT_RECORD_ENTER;) {
        struct ct_fold_call call = ct_fold_call_at(unit, i);
        const struct ct_unit_record *leave = call.end - 1;
        bool is_run = leave->type == CT_RECORD_LEAVE && leave->kind == CT_DETAIL_POLLS;
        uint64_t *sums =
            ct_fold_sums(fold, CT_TOTAL_CALLS, (uint64_t[CT_TOTAL_KEYS]){call.entry->kind, call.entry->site});
        sums[0] += is_run ? leave->words.at[0] : 1;
        sums[1] += is_run ? leave->words.at[1] : leave->time - call.entry->time;
        /* Those behind a request were added when it ended. */
        if (call.happened && call.request == NULL)
            ct_fold_add_operations(fold, &call, call.status != NULL ? call.status->words.at : NULL);
        i = (uint32_t)(call.end - unit->records);
    }
}
