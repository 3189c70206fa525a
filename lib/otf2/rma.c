/* The records of one-sided transfers and their synchronization, for MPI's windows and NVSHMEM's teams. */
#include <stb/stb_ds.h>

#include "lib/otf2/records.h"

/* A program that never flushes must not make the converter grow. Transfers past this many get no completion record. */
#define MOST_UNFLUSHED (1 << 20)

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
    else if (arrlenu(writer->unflushed) < MOST_UNFLUSHED)
        arrput(writer->unflushed, ((struct ct_otf2_transfer){operation->comm, operation->peer, operation->id}));
}

/* NVSHMEM's quiet and barriers complete all of its transfers, whatever the team. */
static bool completes(const struct ct_operation *flush, const struct ct_otf2_transfer *transfer)
{
    if (transfer->window->library == CT_LIBRARY_NVSHMEM)
        return flush->comm->library == CT_LIBRARY_NVSHMEM;
    return transfer->window == flush->comm &&
           (flush->op == CT_OP_FENCE || flush->peer < 0 || flush->peer == transfer->peer);
}

void ct_otf2_flush_transfers(const struct ct_otf2_moment *at)
{
    struct ct_otf2_transfer *transfers = at->writer->unflushed;
    if (!transfers || at->event->kind == CT_EVENT_GPU)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(transfers); i++) {
        if (completes(at->operation, &transfers[i]))
            OTF2_EvtWriter_RmaOpCompleteNonBlocking(at->out, NULL, at->time,
                                                    at->writer->conversion->refs[transfers[i].window->index].window,
                                                    transfers[i].id);
        else
            transfers[kept++] = transfers[i];
    }
    arrsetlen(at->writer->unflushed, kept);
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
