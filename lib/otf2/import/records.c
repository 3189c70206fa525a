/* Brings OTF2's many records of communication into one form.
 *
 * A non-blocking receive or collective names its communicator only where it ends, but must take its place in line where
 * it begins. So a first look through the process collects these outcomes. A request's number may be used again, and
 * then its nth beginning has its nth outcome. */
#include "lib/otf2/import/reading.h"

/* libotf2 fixes the parameters of the callbacks. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
#define RECORD(name, ...)                                                                                              \
    static OTF2_CallbackCode name(OTF2_LocationRef location, OTF2_TimeStamp ticks, uint64_t position, void *reading,   \
                                  OTF2_AttributeList *list, __VA_ARGS__)
#define ADD(...) (ct_import_add_record(reading, list, (struct ct_import_record){__VA_ARGS__}), OTF2_CALLBACK_SUCCESS)
#define COMM(ref) .handle = ct_archive_handle(CT_ARCHIVE_COMMS, ref)
#define WINDOW(ref) .handle = ct_archive_handle(CT_ARCHIVE_WINDOWS, ref)
#define FILE_HANDLE(ref) .handle = ct_archive_handle(CT_ARCHIVE_FILES, ref)
#define NOBODY OTF2_UNDEFINED_UINT32

struct outcomes {
    struct ct_import_record *records; /* an stb_ds array */
    size_t taken;
};

static OTF2_CallbackCode keep_outcome(struct ct_import_reading *reading, struct ct_import_record record)
{
    struct outcomes *outcomes =
        ct_map_obtain(&reading->outcomes, (struct ct_key){.low = record.request}, sizeof *outcomes);
    size_t count = arrlenu(outcomes->records);
    *CT_ARRAY_AT(outcomes->records, count) = record;
    return OTF2_CALLBACK_SUCCESS;
}

static struct ct_import_record collective(OTF2_CollectiveOp op, uint64_t handle, uint32_t root, uint64_t sent,
                                          uint64_t received)
{
    bool varies = op == OTF2_COLLECTIVE_OP_GATHERV || op == OTF2_COLLECTIVE_OP_SCATTERV ||
                  op == OTF2_COLLECTIVE_OP_ALLGATHERV || op == OTF2_COLLECTIVE_OP_ALLTOALLV ||
                  op == OTF2_COLLECTIVE_OP_ALLTOALLW || op == OTF2_COLLECTIVE_OP_REDUCE_SCATTER;
    static const enum ct_op ops[] = {
        [OTF2_COLLECTIVE_OP_BARRIER] = CT_OP_BARRIER,
        [OTF2_COLLECTIVE_OP_BCAST] = CT_OP_BROADCAST,
        [OTF2_COLLECTIVE_OP_GATHER] = CT_OP_GATHER,
        [OTF2_COLLECTIVE_OP_GATHERV] = CT_OP_GATHER,
        [OTF2_COLLECTIVE_OP_SCATTER] = CT_OP_SCATTER,
        [OTF2_COLLECTIVE_OP_SCATTERV] = CT_OP_SCATTER,
        [OTF2_COLLECTIVE_OP_ALLGATHER] = CT_OP_ALL_GATHER,
        [OTF2_COLLECTIVE_OP_ALLGATHERV] = CT_OP_ALL_GATHER,
        [OTF2_COLLECTIVE_OP_ALLTOALL] = CT_OP_ALL_TO_ALL,
        [OTF2_COLLECTIVE_OP_ALLTOALLV] = CT_OP_ALL_TO_ALL,
        [OTF2_COLLECTIVE_OP_ALLTOALLW] = CT_OP_ALL_TO_ALL,
        [OTF2_COLLECTIVE_OP_ALLREDUCE] = CT_OP_ALL_REDUCE,
        [OTF2_COLLECTIVE_OP_REDUCE] = CT_OP_REDUCE,
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER] = CT_OP_REDUCE_SCATTER,
        [OTF2_COLLECTIVE_OP_SCAN] = CT_OP_SCAN,
        [OTF2_COLLECTIVE_OP_EXSCAN] = CT_OP_EXSCAN,
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK] = CT_OP_REDUCE_SCATTER,
    };
    return (struct ct_import_record){op < CT_LENGTH(ops) ? ops[op] : CT_OP_OTHER,
                                     CT_PHASE_WHOLE,
                                     CT_FLAG_COLLECTIVE | (varies ? CT_FLAG_VARYING : 0),
                                     handle,
                                     root,
                                     .bytes = sent,
                                     .received = received};
}

RECORD(foresee_receive, uint32_t sender, OTF2_CommRef comm, uint32_t tag, uint64_t bytes, uint64_t request)
{
    return keep_outcome(reading,
                        (struct ct_import_record){CT_OP_RECV, COMM(comm), sender, tag, bytes, .request = request});
}

RECORD(foresee_collective, OTF2_CollectiveOp op, OTF2_CommRef comm, uint32_t root, uint64_t sent, uint64_t received,
       uint64_t request)
{
    struct ct_import_record record = collective(op, ct_archive_handle(CT_ARCHIVE_COMMS, comm), root, sent, received);
    record.request = request;
    return keep_outcome(reading, record);
}

RECORD(foresee_cancelling, uint64_t request)
{
    return keep_outcome(reading, (struct ct_import_record){.phase = CT_PHASE_CANCEL, .request = request});
}

/* One that was cancelled, or never ended, is left out. */
RECORD(take_request, uint64_t request)
{
    struct outcomes *outcomes =
        ct_map_get(&((struct ct_import_reading *)reading)->outcomes, (struct ct_key){.low = request});
    if (outcomes == NULL || outcomes->taken == arrlenu(outcomes->records)) {
        ((struct ct_import_reading *)reading)->unended++;
        return OTF2_CALLBACK_SUCCESS;
    }
    struct ct_import_record record = outcomes->records[outcomes->taken++];
    /* On a stream, our own archives tell all about a collective where it ends. */
    if (record.phase == CT_PHASE_CANCEL ||
        (record.op != CT_OP_RECV && ((struct ct_import_reading *)reading)->location->is_stream))
        return OTF2_CALLBACK_SUCCESS;
    record.phase = CT_PHASE_POST;
    ct_import_add_record(reading, list, record);
    return OTF2_CALLBACK_SUCCESS;
}

RECORD(take_send, uint32_t receiver, OTF2_CommRef comm, uint32_t tag, uint64_t bytes)
{
    return ADD(CT_OP_SEND, COMM(comm), receiver, tag, .bytes = bytes);
}

RECORD(take_posted_send, uint32_t receiver, OTF2_CommRef comm, uint32_t tag, uint64_t bytes, uint64_t request)
{
    return ADD(CT_OP_SEND, CT_PHASE_POST, COMM(comm), receiver, tag, bytes, .request = request);
}

RECORD(take_receive, uint32_t sender, OTF2_CommRef comm, uint32_t tag, uint64_t bytes)
{
    return ADD(CT_OP_RECV, COMM(comm), sender, tag, .bytes = bytes);
}

RECORD(take_completion, uint64_t request)
{
    return ADD(.phase = CT_PHASE_COMPLETE, .request = request);
}

RECORD(take_completed_receive, uint32_t sender, OTF2_CommRef comm, uint32_t tag, uint64_t bytes, uint64_t request)
{
    return ADD(.phase = CT_PHASE_COMPLETE, .request = request);
}

RECORD(take_test, uint64_t request)
{
    return ADD(.phase = CT_PHASE_AWAIT, .request = request);
}

RECORD(take_cancelling, uint64_t request)
{
    return ADD(.phase = CT_PHASE_CANCEL, .request = request);
}

RECORD(take_collective, OTF2_CollectiveOp op, OTF2_CommRef comm, uint32_t root, uint64_t sent, uint64_t received)
{
    ct_import_add_record(reading, list,
                         collective(op, ct_archive_handle(CT_ARCHIVE_COMMS, comm), root, sent, received));
    return OTF2_CALLBACK_SUCCESS;
}

RECORD(take_completed_collective, OTF2_CollectiveOp op, OTF2_CommRef comm, uint32_t root, uint64_t sent,
       uint64_t received, uint64_t request)
{
    if (((struct ct_import_reading *)reading)->location->is_stream)
        return take_collective(location, ticks, position, reading, list, op, comm, root, sent, received);
    return ADD(.phase = CT_PHASE_COMPLETE, .request = request);
}

RECORD(take_window_collective, OTF2_CollectiveOp op, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window, uint32_t root,
       uint64_t sent, uint64_t received)
{
    ct_import_add_record(reading, list,
                         collective(op, ct_archive_handle(CT_ARCHIVE_WINDOWS, window), root, sent, received));
    return OTF2_CALLBACK_SUCCESS;
}

RECORD(take_put, OTF2_RmaWinRef window, uint32_t target, uint64_t bytes, uint64_t id)
{
    return ADD(CT_OP_PUT, WINDOW(window), target, .bytes = bytes);
}

RECORD(take_get, OTF2_RmaWinRef window, uint32_t target, uint64_t bytes, uint64_t id)
{
    return ADD(CT_OP_GET, WINDOW(window), target, .bytes = bytes);
}

RECORD(take_atomic, OTF2_RmaWinRef window, uint32_t target, OTF2_RmaAtomicType type, uint64_t sent, uint64_t received,
       uint64_t id)
{
    return ADD(received == 0 ? CT_OP_ACCUMULATE : CT_OP_FETCH, WINDOW(window), target, .bytes = sent);
}

RECORD(take_lock, OTF2_RmaWinRef window, uint32_t target, uint64_t id, OTF2_LockType type)
{
    return ADD(CT_OP_LOCK, .flags = type == OTF2_LOCK_EXCLUSIVE ? CT_FLAG_EXCLUSIVE : 0, WINDOW(window),
               .peer = target);
}

RECORD(take_unlock, OTF2_RmaWinRef window, uint32_t target, uint64_t id)
{
    return ADD(CT_OP_UNLOCK, WINDOW(window), .peer = target);
}

RECORD(take_sync, OTF2_RmaWinRef window, uint32_t target, OTF2_RmaSyncType type)
{
    return ADD(WINDOW(window), .peer = target);
}

RECORD(take_file_transfer, OTF2_IoHandleRef file, OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags, uint64_t bytes,
       uint64_t id)
{
    return ADD(.flags = flags & OTF2_IO_OPERATION_FLAG_COLLECTIVE ? CT_FLAG_COLLECTIVE : 0, FILE_HANDLE(file), NOBODY,
               .bytes = bytes);
}

RECORD(take_file_opening, OTF2_IoHandleRef file, OTF2_IoAccessMode mode, OTF2_IoCreationFlag creation,
       OTF2_IoStatusFlag status)
{
    return ADD(.flags = CT_FLAG_COLLECTIVE, FILE_HANDLE(file), .peer = NOBODY);
}

RECORD(take_file_closing, OTF2_IoHandleRef file)
{
    return ADD(.flags = CT_FLAG_COLLECTIVE, FILE_HANDLE(file), .peer = NOBODY);
}

/* NOLINTEND(misc-unused-parameters) */

void ct_import_listen_to_outcomes(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, foresee_receive);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(callbacks, foresee_collective);
    OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(callbacks, foresee_cancelling);
}

void ct_import_listen_to_records(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks, take_send);
    OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks, take_posted_send);
    OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks, take_completion);
    OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks, take_receive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks, take_request);
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, take_completed_receive);
    OTF2_EvtReaderCallbacks_SetMpiRequestTestCallback(callbacks, take_test);
    OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(callbacks, take_cancelling);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks, take_collective);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(callbacks, take_request);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(callbacks, take_completed_collective);
    OTF2_EvtReaderCallbacks_SetRmaCollectiveEndCallback(callbacks, take_window_collective);
    OTF2_EvtReaderCallbacks_SetRmaPutCallback(callbacks, take_put);
    OTF2_EvtReaderCallbacks_SetRmaGetCallback(callbacks, take_get);
    OTF2_EvtReaderCallbacks_SetRmaAtomicCallback(callbacks, take_atomic);
    OTF2_EvtReaderCallbacks_SetRmaRequestLockCallback(callbacks, take_lock);
    OTF2_EvtReaderCallbacks_SetRmaReleaseLockCallback(callbacks, take_unlock);
    OTF2_EvtReaderCallbacks_SetRmaSyncCallback(callbacks, take_sync);
    OTF2_EvtReaderCallbacks_SetIoOperationBeginCallback(callbacks, take_file_transfer);
    OTF2_EvtReaderCallbacks_SetIoCreateHandleCallback(callbacks, take_file_opening);
    OTF2_EvtReaderCallbacks_SetIoDestroyHandleCallback(callbacks, take_file_closing);
}

void ct_import_forget_outcomes(struct ct_import_reading *reading)
{
    for (size_t i = 0; i < reading->outcomes.capacity; i++) {
        struct outcomes *outcomes = reading->outcomes.entries[i].value;
        if (outcomes != NULL)
            arrfree(outcomes->records);
    }
    ct_map_free_all(&reading->outcomes);
}
