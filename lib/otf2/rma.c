/* The records of one-sided transfers and their synchronization, for MPI's windows and NVSHMEM's teams. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/otf2/records.h"

/* A program that never flushes must not make the converter grow. Transfers past this many get no completion record. */
#define MOST_UNFLUSHED (1 << 20)

struct transfer {
    OTF2_RmaWinRef window;
    uint64_t id;
};

/* Unflushed transfers are filed by what can complete them, so that a flush looks at no others: the writer's map leads
 * from a window to a map from a target to an stb_ds array. NVSHMEM's quiet and barriers complete all of its transfers,
 * whatever the team and target, so these are filed as one. */
static struct ct_key window_key(const struct ct_comm *window)
{
    return (struct ct_key){0, window->library == CT_LIBRARY_NVSHMEM ? 0 : (uintptr_t)window};
}

static struct ct_key target_key(const struct ct_operation *operation)
{
    return (struct ct_key){0, operation->comm->library == CT_LIBRARY_NVSHMEM ? 0 : (uint32_t)operation->peer};
}

static void keep_transfer(const struct ct_otf2_moment *at)
{
    struct ct_map *targets = ct_map_obtain(&at->writer->unflushed, window_key(at->operation->comm), sizeof *targets);
    void **place = ct_map_place(targets, target_key(at->operation));
    struct transfer *transfers = *place;
    arrput(transfers, ((struct transfer){at->refs->window, at->operation->id}));
    *place = transfers;
    at->writer->unflushed_count++;
}

static bool is_transfer(const struct ct_otf2_moment *at)
{
    return ct_op_class(at->operation->op) == CT_CLASS_RMA && ct_otf2_record_peer(at) != OTF2_UNDEFINED_UINT32;
}

static void begin_transfer(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    OTF2_AttributeList *attributes = ct_otf2_record_attributes(at);
    /* One call reports what kernels have sent to each peer since the last, so the numbers belong on the records. */
    if (!attributes && operation->flags & CT_FLAG_IN_KERNEL) {
        attributes = at->writer->attributes;
        OTF2_AttributeList_AddUint64(attributes, CT_ATTRIBUTE_TRANSFERS, operation->extra);
    }
    OTF2_RmaWinRef window = at->refs->window;
    uint32_t peer = ct_otf2_record_peer(at);
    if (operation->op == CT_OP_PUT || operation->op == CT_OP_SIGNAL) {
        OTF2_EvtWriter_RmaPut(at->out, attributes, at->time, window, peer, operation->bytes, operation->id);
    } else if (operation->op == CT_OP_GET) {
        OTF2_EvtWriter_RmaGet(at->out, attributes, at->time, window, peer, operation->bytes, operation->id);
    } else {
        OTF2_RmaAtomicType type = operation->op == CT_OP_ACCUMULATE ? OTF2_RMA_ATOMIC_TYPE_ACCUMULATE
                                  : operation->op == CT_OP_FETCH    ? OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE
                                                                    : OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP;
        uint64_t received = operation->op == CT_OP_ACCUMULATE ? 0 : operation->bytes;
        OTF2_EvtWriter_RmaAtomic(at->out, attributes, at->time, window, peer, type, operation->bytes, received,
                                 operation->id);
    }
}

static void end_transfer(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    struct ct_otf2_writer *writer = at->writer;
    if (at->phase == CT_PHASE_COMPLETE)
        OTF2_EvtWriter_RmaOpCompleteNonBlocking(at->out, NULL, at->time, at->refs->window, operation->id);
    else if (at->phase == CT_PHASE_AWAIT)
        OTF2_EvtWriter_RmaOpTest(at->out, NULL, at->time, at->refs->window, operation->id);
    else if (at->phase != CT_PHASE_WHOLE)
        return;
    else if (!(operation->flags & CT_FLAG_NONBLOCKING) || at->event->kind == CT_EVENT_GPU)
        OTF2_EvtWriter_RmaOpCompleteBlocking(at->out, NULL, at->time, at->refs->window, operation->id);
    else if (writer->unflushed_count < MOST_UNFLUSHED)
        keep_transfer(at);
}

/* Frees a window's map of targets, and returns the transfers of them all. */
static struct transfer *take_all(struct ct_map *targets)
{
    struct transfer *all = NULL;
    for (size_t i = 0; i < targets->capacity; i++) {
        struct transfer *transfers = targets->entries[i].value;
        for (size_t j = 0; j < arrlenu(transfers); j++)
            arrput(all, transfers[j]);
        arrfree(transfers);
    }
    ct_map_free(targets);
    free(targets);
    return all;
}

static int compare_transfers(const void *left, const void *right)
{
    uint64_t a = ((const struct transfer *)left)->id, b = ((const struct transfer *)right)->id;
    return (a > b) - (a < b);
}

void ct_otf2_flush_transfers(const struct ct_otf2_moment *at)
{
    const struct ct_operation *flush = at->operation;
    struct ct_otf2_writer *writer = at->writer;
    if (writer->unflushed_count == 0 || at->event->kind == CT_EVENT_GPU || flush->comm == NULL)
        return;
    struct ct_map *targets = ct_map_get(&writer->unflushed, window_key(flush->comm));
    if (targets == NULL)
        return;
    struct transfer *transfers = NULL;
    if (flush->op == CT_OP_FENCE || flush->peer < 0) {
        transfers = take_all(ct_map_take(&writer->unflushed, window_key(flush->comm)));
        if (transfers != NULL)
            qsort(transfers, arrlenu(transfers), sizeof *transfers, compare_transfers);
    } else {
        transfers = ct_map_take(targets, target_key(flush));
    }
    for (size_t i = 0; i < arrlenu(transfers); i++)
        OTF2_EvtWriter_RmaOpCompleteNonBlocking(at->out, NULL, at->time, transfers[i].window, transfers[i].id);
    writer->unflushed_count -= arrlenu(transfers);
    arrfree(transfers);
}

void ct_otf2_forget_transfers(struct ct_otf2_writer *writer)
{
    for (size_t i = 0; i < writer->unflushed.capacity; i++) {
        struct ct_map *targets = writer->unflushed.entries[i].value;
        struct transfer *transfers = targets != NULL ? take_all(targets) : NULL;
        arrfree(transfers);
    }
    ct_map_free(&writer->unflushed);
}

void ct_otf2_begin_rma(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    if (is_transfer(at) && (at->phase == CT_PHASE_WHOLE || at->phase == CT_PHASE_POST))
        begin_transfer(at);
    else if (operation->op == CT_OP_LOCK)
        OTF2_EvtWriter_RmaRequestLock(at->out, NULL, at->time, at->refs->window, ct_otf2_record_peer(at), 0,
                                      operation->flags & CT_FLAG_EXCLUSIVE ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
}

void ct_otf2_end_rma(const struct ct_otf2_moment *at)
{
    enum ct_op op = at->operation->op;
    if (op == CT_OP_UNLOCK || op == CT_OP_FLUSH || op == CT_OP_ACCESS_END)
        ct_otf2_flush_transfers(at);
    if (is_transfer(at))
        end_transfer(at);
    else if (op == CT_OP_UNLOCK)
        OTF2_EvtWriter_RmaReleaseLock(at->out, NULL, at->time, at->refs->window, ct_otf2_record_peer(at), 0);
    else if (op == CT_OP_FLUSH || op == CT_OP_ORDER)
        OTF2_EvtWriter_RmaSync(at->out, NULL, at->time, at->refs->window, ct_otf2_record_peer(at),
                               OTF2_RMA_SYNC_TYPE_MEMORY);
    else if (op == CT_OP_WAIT_VALUE)
        OTF2_EvtWriter_RmaWaitChange(at->out, NULL, at->time, at->refs->window);
}
