/* Sorts operations by kind, and writes the records of messages and I/O. Whatever leaves a process is written at the
 * begin of its region, and whatever arrives or completes at the end. */
#include "lib/otf2/records.h"

#include <stb/stb_ds.h>

CT_INLINE void begin_message(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    if (operation->op == CT_OP_RECV) {
        if (at->phase == CT_PHASE_POST)
            OTF2_EvtWriter_MpiIrecvRequest(at->out, ct_otf2_record_attributes(at), at->time, operation->id);
        return;
    }
    uint32_t peer = ct_otf2_record_peer(at);
    if (peer == OTF2_UNDEFINED_UINT32)
        return;
    if (at->phase == CT_PHASE_WHOLE)
        OTF2_EvtWriter_MpiSend(at->out, ct_otf2_record_attributes(at), at->time, peer, at->refs->comm,
                               (uint32_t)operation->tag, operation->bytes);
    else if (at->phase == CT_PHASE_POST)
        OTF2_EvtWriter_MpiIsend(at->out, NULL, at->time, peer, at->refs->comm, (uint32_t)operation->tag,
                                operation->bytes, operation->id);
}

CT_INLINE void end_message(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    uint32_t peer = ct_otf2_record_peer(at);
    if (at->phase == CT_PHASE_CANCEL) {
        OTF2_EvtWriter_MpiRequestCancelled(at->out, NULL, at->time, operation->id);
    } else if (at->phase == CT_PHASE_AWAIT) {
        OTF2_EvtWriter_MpiRequestTest(at->out, NULL, at->time, operation->id);
    } else if (peer == OTF2_UNDEFINED_UINT32) {
        return;
    } else if (operation->op == CT_OP_SEND) {
        if (at->phase == CT_PHASE_COMPLETE || at->phase == CT_PHASE_RELEASE)
            OTF2_EvtWriter_MpiIsendComplete(at->out, NULL, at->time, operation->id);
    } else if (at->phase == CT_PHASE_WHOLE) {
        OTF2_EvtWriter_MpiRecv(at->out, ct_otf2_record_attributes(at), at->time, peer, at->refs->comm,
                               (uint32_t)operation->tag, operation->bytes);
    } else if (at->phase == CT_PHASE_COMPLETE) {
        OTF2_EvtWriter_MpiIrecv(at->out, NULL, at->time, peer, at->refs->comm, (uint32_t)operation->tag,
                                operation->bytes, operation->id);
    }
}

static bool moves_file_data(const struct ct_otf2_moment *at)
{
    enum ct_op op = at->operation->op;
    return at->refs->file != OTF2_UNDEFINED_IO_HANDLE &&
           (op == CT_OP_FILE_READ || op == CT_OP_FILE_WRITE || op == CT_OP_FILE_SYNC);
}

static void begin_io(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    if (!moves_file_data(at) || (at->phase != CT_PHASE_WHOLE && at->phase != CT_PHASE_POST))
        return;
    OTF2_IoOperationMode mode = operation->op == CT_OP_FILE_READ    ? OTF2_IO_OPERATION_MODE_READ
                                : operation->op == CT_OP_FILE_WRITE ? OTF2_IO_OPERATION_MODE_WRITE
                                                                    : OTF2_IO_OPERATION_MODE_FLUSH;
    OTF2_IoOperationFlag flags = (at->phase == CT_PHASE_POST ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0) |
                                 (operation->flags & CT_FLAG_COLLECTIVE ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : 0);
    OTF2_EvtWriter_IoOperationBegin(at->out, NULL, at->time, at->refs->file, mode, flags, operation->bytes,
                                    operation->id);
}

static void end_io(const struct ct_otf2_moment *at)
{
    const struct ct_operation *operation = at->operation;
    OTF2_IoHandleRef file = at->refs->file;
    if (operation->created && operation->created->kind == CT_OBJECT_FILE)
        OTF2_EvtWriter_IoCreateHandle(
            at->out, NULL, at->time, at->writer->conversion->refs[operation->created->index].file,
            OTF2_IO_ACCESS_MODE_READ_WRITE, OTF2_IO_CREATION_FLAG_NONE, OTF2_IO_STATUS_FLAG_NONE);
    else if (operation->op == CT_OP_FILE_CLOSE && file != OTF2_UNDEFINED_IO_HANDLE)
        OTF2_EvtWriter_IoDestroyHandle(at->out, NULL, at->time, file);
    else if (!moves_file_data(at))
        return;
    else if (at->phase == CT_PHASE_WHOLE || at->phase == CT_PHASE_COMPLETE)
        OTF2_EvtWriter_IoOperationComplete(at->out, NULL, at->time, file, operation->bytes, operation->id);
    else if (at->phase == CT_PHASE_POST)
        OTF2_EvtWriter_IoOperationIssued(at->out, NULL, at->time, file, operation->id);
    else if (at->phase == CT_PHASE_AWAIT)
        OTF2_EvtWriter_IoOperationTest(at->out, NULL, at->time, file, operation->id);
    else if (at->phase == CT_PHASE_CANCEL)
        OTF2_EvtWriter_IoOperationCancelled(at->out, NULL, at->time, file, operation->id);
}

static void write_other(const struct ct_otf2_moment *at, bool at_end)
{
    enum ct_op op = at->operation->op;
    enum ct_op_class class = ct_op_class(op);
    if (class == CT_CLASS_COLLECTIVE || class == CT_CLASS_OBJECT || op == CT_OP_FENCE)
        (at_end ? ct_otf2_end_collective : ct_otf2_begin_collective)(at);
    else if ((class == CT_CLASS_RMA || class == CT_CLASS_RMA_SYNC) && at->refs->window != OTF2_UNDEFINED_RMA_WIN)
        (at_end ? ct_otf2_end_rma : ct_otf2_begin_rma)(at);
    else if (class == CT_CLASS_IO)
        (at_end ? end_io : begin_io)(at);
}

static void hold_back(struct ct_otf2_track *track, int64_t time, const struct ct_operation *operation)
{
    size_t place = arrlenu(track->late);
    while (place > 0 && track->late[place - 1].time > time)
        place--;
    struct ct_otf2_late_receive late = {time, *operation};
    arrput(track->late, late);
    memmove(&track->late[place + 1], &track->late[place], (arrlenu(track->late) - 1 - place) * sizeof late);
    track->late[place] = late;
}

void ct_otf2_write_late_receives(struct ct_otf2_writer *writer, int64_t time)
{
    struct ct_otf2_track *track = writer->track;
    size_t count = 0;
    for (; count < arrlenu(track->late) && track->late[count].time <= time; count++) {
        const struct ct_operation *operation = &track->late[count].operation;
        end_message(&(struct ct_otf2_moment){writer, track->out, ct_otf2_advance(track, track->late[count].time), NULL,
                                             operation, CT_PHASE_COMPLETE,
                                             &writer->conversion->refs[operation->comm->index]});
    }
    if (count > 0)
        arrdeln(track->late, 0, count);
}

/* What did not end has no end record. A send stands by itself, but the begin of a collective would not. */
CT_INLINE bool is_unfinished(const struct ct_event *event, const struct ct_operation *operation, bool at_end)
{
    if (CT_LIKELY(!(event->flags & (CT_EVENT_CUT_SHORT | CT_EVENT_NOT_STARTED))) || operation->phase == CT_PHASE_AWAIT)
        return false;
    return at_end || operation->op != CT_OP_SEND || event->flags & CT_EVENT_NOT_STARTED;
}

CT_INLINE void write_side(struct ct_otf2_writer *writer, const struct ct_event *event, bool at_end)
{
    struct ct_otf2_moment at = {.writer = writer, .out = writer->track->out, .event = event};
    at.time = ct_otf2_advance(writer->track, at_end ? event->end : event->begin);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        const struct ct_comm *comm =
            operation->comm || operation->op != CT_OP_CREATE ? operation->comm : operation->created;
        int64_t verdict = ct_otf2_verdict(writer, event, operation);
        if (!comm || operation->phase == CT_PHASE_ENQUEUE || verdict == CT_OTF2_UNPAIRED ||
            is_unfinished(event, operation, at_end))
            continue;
        at.operation = operation;
        at.phase = verdict == CT_OTF2_AS_RECORDED ? operation->phase : CT_PHASE_POST;
        at.refs = &writer->conversion->refs[comm->index];
        if (operation->op != CT_OP_SEND && operation->op != CT_OP_RECV)
            write_other(&at, at_end);
        else if (!at_end)
            begin_message(&at);
        else if (verdict == CT_OTF2_AS_RECORDED)
            end_message(&at);
        else
            hold_back(writer->track, verdict, operation);
        /* A receive whose request was freed has no end either, so its send must be marked. */
        if (CT_UNLIKELY((event->flags & (CT_EVENT_UNTIMED | CT_EVENT_MAY_END_LATER)) ||
                        operation->phase == CT_PHASE_RELEASE) &&
            operation->op == CT_OP_RECV)
            writer->conversion->met_untimed_receive = true;
    }
}

static __attribute__((noinline)) void write_both_sides(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    write_side(writer, event, false);
    write_side(writer, event, true);
}

CT_INLINE bool is_plain_message(const struct ct_operation *operation)
{
    return (operation->op == CT_OP_SEND || operation->op == CT_OP_RECV) && operation->comm &&
           operation->phase != CT_PHASE_ENQUEUE && operation->phase != CT_PHASE_RELEASE;
}

CT_INLINE void write_plain_side(struct ct_otf2_writer *writer, const struct ct_event *event, bool at_end)
{
    OTF2_TimeStamp time = ct_otf2_advance(writer->track, at_end ? event->end : event->begin);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        const struct ct_otf2_moment at = {writer,
                                          writer->track->out,
                                          time,
                                          NULL,
                                          operation,
                                          operation->phase,
                                          &writer->conversion->refs[operation->comm->index]};
        if (at_end)
            end_message(&at);
        else
            begin_message(&at);
    }
}

/* Calls that only send, receive or wait, in a regular run, are most of a large trace. They skip every other check. */
void ct_otf2_write_records(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    bool plain = event->kind == CT_EVENT_CALL && event->flags == 0 && !writer->conversion->pairing;
    for (uint32_t i = 0; i < event->operation_count; i++)
        plain &= is_plain_message(&event->operations[i]);
    if (CT_UNLIKELY(!plain)) {
        write_both_sides(writer, event);
        return;
    }
    write_plain_side(writer, event, false);
    write_plain_side(writer, event, true);
}
