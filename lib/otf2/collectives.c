/* The records of collectives, among which OTF2 counts the making and freeing of communicators and windows. */
#include "lib/otf2/records.h"

static OTF2_CollectiveOp collective_op(const struct ct_operation *operation)
{
    bool varying = operation->flags & CT_FLAG_VARYING;
    switch (operation->op) {
    case CT_OP_BROADCAST:
        return OTF2_COLLECTIVE_OP_BCAST;
    case CT_OP_GATHER:
        return varying ? OTF2_COLLECTIVE_OP_GATHERV : OTF2_COLLECTIVE_OP_GATHER;
    case CT_OP_SCATTER:
        return varying ? OTF2_COLLECTIVE_OP_SCATTERV : OTF2_COLLECTIVE_OP_SCATTER;
    case CT_OP_ALL_GATHER:
    case CT_OP_NEIGHBOR_ALL_GATHER:
        return varying ? OTF2_COLLECTIVE_OP_ALLGATHERV : OTF2_COLLECTIVE_OP_ALLGATHER;
    case CT_OP_ALL_TO_ALL:
    case CT_OP_NEIGHBOR_ALL_TO_ALL:
        if (operation->flags & CT_FLAG_TYPED)
            return OTF2_COLLECTIVE_OP_ALLTOALLW;
        return varying ? OTF2_COLLECTIVE_OP_ALLTOALLV : OTF2_COLLECTIVE_OP_ALLTOALL;
    case CT_OP_REDUCE:
        return OTF2_COLLECTIVE_OP_REDUCE;
    case CT_OP_ALL_REDUCE:
        return OTF2_COLLECTIVE_OP_ALLREDUCE;
    case CT_OP_REDUCE_SCATTER:
        return varying ? OTF2_COLLECTIVE_OP_REDUCE_SCATTER : OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK;
    case CT_OP_SCAN:
        return OTF2_COLLECTIVE_OP_SCAN;
    case CT_OP_EXSCAN:
        return OTF2_COLLECTIVE_OP_EXSCAN;
    case CT_OP_CREATE:
        return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    case CT_OP_DESTROY:
        return OTF2_COLLECTIVE_OP_DESTROY_HANDLE;
    default:
        return OTF2_COLLECTIVE_OP_BARRIER;
    }
}

static uint32_t root_of(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    enum ct_op op = operation->op;
    if (op != CT_OP_BROADCAST && op != CT_OP_GATHER && op != CT_OP_SCATTER && op != CT_OP_REDUCE)
        return OTF2_COLLECTIVE_ROOT_NONE;
    if (operation->comm->flags & CT_OBJECT_INTER && at->writer->conversion->options->inter_comms) {
        if (operation->peer == operation->self)
            return OTF2_COLLECTIVE_ROOT_SELF;
        if (operation->peer < 0)
            return OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    }
    return ct_otf2_record_peer(at);
}

/* NCCL's members are streams, which take no part in making a communicator; nor has OTF2 a record for making a team. */
static bool has_records(const struct ct_comm *subject, const struct ct_operation *operation)
{
    return subject->library == CT_LIBRARY_MPI || (operation->op != CT_OP_CREATE && operation->op != CT_OP_DESTROY);
}

/* What the records are on: a new object, if only its members take part in making it, or if it is a window. */
static const struct ct_comm *subject_of(const struct ct_operation *operation)
{
    const struct ct_comm *created = operation->created;
    if (created && (!operation->comm || created->kind == CT_OBJECT_WINDOW || !(operation->flags & CT_FLAG_COLLECTIVE)))
        return created;
    return operation->op == CT_OP_CREATE && !(operation->flags & CT_FLAG_COLLECTIVE) ? NULL : operation->comm;
}

/* Blocking records cannot overlap, but the collectives that one kernel carries do. */
static bool shares_region(const struct ct_event *event)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < event->operation_count && count < 2; i++)
        count += !!(event->operations[i].flags & CT_FLAG_COLLECTIVE);
    return count > 1;
}

void ct_otf2_begin_collective(const struct ct_otf2_moment *at)
{
    const struct ct_comm *subject = subject_of(at->operation);
    if (!subject || !has_records(subject, at->operation) || (at->phase != CT_PHASE_WHOLE && at->phase != CT_PHASE_POST))
        return;
    bool shared = shares_region(at->event);
    if (at->writer->conversion->refs[subject->index].window != OTF2_UNDEFINED_RMA_WIN) {
        if (at->phase == CT_PHASE_WHOLE && !shared)
            OTF2_EvtWriter_RmaCollectiveBegin(at->out, NULL, at->time);
    } else if (at->phase == CT_PHASE_POST || shared) {
        OTF2_EvtWriter_NonBlockingCollectiveRequest(at->out, NULL, at->time, at->operation->id);
    } else {
        OTF2_EvtWriter_MpiCollectiveBegin(at->out, NULL, at->time);
    }
}

static void end_on_window(const struct ct_otf2_moment *at, OTF2_RmaWinRef window)
{
    const struct ct_operation *operation = at->operation;
    OTF2_RmaSyncLevel level = OTF2_RMA_SYNC_LEVEL_PROCESS;
    if (at->phase != CT_PHASE_WHOLE || shares_region(at->event))
        OTF2_EvtWriter_RmaCollectiveBegin(at->out, NULL, at->time);
    if (operation->op == CT_OP_FENCE || operation->op == CT_OP_BARRIER) {
        ct_otf2_flush_transfers(at);
        level |= OTF2_RMA_SYNC_LEVEL_MEMORY;
    }
    if (operation->op == CT_OP_CREATE)
        OTF2_EvtWriter_RmaWinCreate(at->out, NULL, at->time, window);
    if (operation->op == CT_OP_DESTROY)
        OTF2_EvtWriter_RmaWinDestroy(at->out, NULL, at->time, window);
    OTF2_EvtWriter_RmaCollectiveEnd(at->out, ct_otf2_record_attributes(at), at->time, collective_op(operation), level,
                                    window, root_of(at), operation->sent, operation->received);
}

void ct_otf2_end_collective(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    const struct ct_comm *subject = subject_of(operation);
    if (!subject || !has_records(subject, operation) || (at->phase != CT_PHASE_WHOLE && at->phase != CT_PHASE_COMPLETE))
        return;
    const struct ct_otf2_refs *refs = at->writer->conversion->refs;
    if (refs[subject->index].window != OTF2_UNDEFINED_RMA_WIN) {
        end_on_window(at, refs[subject->index].window);
        return;
    }
    OTF2_CommRef comm = refs[subject->index].comm;
    if (operation->created)
        OTF2_EvtWriter_CommCreate(at->out, NULL, at->time, refs[operation->created->index].comm);
    if (operation->op == CT_OP_DESTROY)
        OTF2_EvtWriter_CommDestroy(at->out, NULL, at->time, comm);
    if (at->phase == CT_PHASE_COMPLETE || shares_region(at->event))
        OTF2_EvtWriter_NonBlockingCollectiveComplete(at->out, ct_otf2_record_attributes(at), at->time,
                                                     collective_op(operation), comm, root_of(at), operation->sent,
                                                     operation->received, operation->id);
    else
        OTF2_EvtWriter_MpiCollectiveEnd(at->out, ct_otf2_record_attributes(at), at->time, collective_op(operation),
                                        comm, root_of(at), operation->sent, operation->received);
}
