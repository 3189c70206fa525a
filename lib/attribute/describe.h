/* Chooses the attributes of an event, for every output. Those that would be zero or unknown are left out.
 *
 * All of this is inlined. So an output whose sink is a constant calls its own functions directly, and `convert` pays
 * nothing for sharing the list. An output that only wants numbers and texts needs no sink: see attribute.h. */
#pragma once

#include "lib/attribute/attribute.h"
#include "lib/model/operation.h"

/* Takes the attributes one by one. No pointer is NULL, no text is empty, and no label or site is 0. */
struct ct_attribute_sink {
    void (*number)(void *out, enum ct_attribute attribute, uint64_t number);
    void (*text)(void *out, enum ct_attribute attribute, const char *text);
    void (*label)(void *out, enum ct_attribute attribute, uint8_t number); /* see ct_attribute_label */
    void (*comm)(void *out, enum ct_attribute attribute, const struct ct_comm *comm);
    void (*region)(void *out, enum ct_attribute attribute, const struct ct_region *region);
    void (*location)(void *out, enum ct_attribute attribute, const struct ct_location *location);
    void (*site)(void *out, const struct ct_process *process, uint64_t site); /* gives call_site and call_path */
};

static inline const char *ct_attribute_label(enum ct_attribute attribute, uint8_t number)
{
    return attribute == CT_ATTRIBUTE_REDUCTION ? ct_reduction_label(number) : ct_datatype_label(number);
}

/* Whether the operation is what the call's arguments describe. One that a wait completes is not. */
CT_INLINE bool ct_describe_is_own(const struct ct_event *call, const struct ct_operation *operation)
{
    return operation->function == call->region && !(operation->flags & CT_FLAG_IN_KERNEL);
}

CT_INLINE void ct_describe_nonzero(const struct ct_attribute_sink *sink, void *out, enum ct_attribute attribute,
                                   uint64_t number)
{
    if (number != 0)
        sink->number(out, attribute, number);
}

CT_INLINE void ct_describe_text(const struct ct_attribute_sink *sink, void *out, enum ct_attribute attribute,
                                const char *text)
{
    if (text != NULL && *text != '\0')
        sink->text(out, attribute, text);
}

CT_INLINE void ct_describe_label(const struct ct_attribute_sink *sink, void *out, enum ct_attribute attribute,
                                 uint8_t number)
{
    if (number != 0)
        sink->label(out, attribute, number);
}

CT_INLINE void ct_describe_flags(const struct ct_attribute_sink *sink, void *out, uint32_t flags)
{
    if (flags == 0)
        return;
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_CUT_SHORT, !!(flags & CT_EVENT_CUT_SHORT));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_FAILED, !!(flags & CT_EVENT_FAILED));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_UNTIMED, !!(flags & CT_EVENT_UNTIMED));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_REPLAYED, !!(flags & CT_EVENT_REPLAYED));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_NOT_STARTED, !!(flags & CT_EVENT_NOT_STARTED));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_STILL_POLLING, !!(flags & CT_EVENT_STILL_POLLING));
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_RESUMED, !!(flags & CT_EVENT_RESUMED));
}

CT_INLINE void ct_describe_blas(const struct ct_attribute_sink *sink, void *out, const struct ct_blas_args *blas)
{
    sink->number(out, CT_ATTRIBUTE_M, blas->m);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_N, blas->n);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_K, blas->k);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_BATCH, blas->batch);
    ct_describe_label(sink, out, CT_ATTRIBUTE_DATATYPE, blas->type);
    ct_describe_label(sink, out, CT_ATTRIBUTE_RESULT_DATATYPE, blas->result_type == blas->type ? 0 : blas->result_type);
    sink->number(out, CT_ATTRIBUTE_FLOPS, blas->flops);
}

/* The first half of an operation: what its data is. */
CT_INLINE void ct_describe_elements(const struct ct_attribute_sink *sink, void *out,
                                    const struct ct_operation *operation)
{
    if (operation->blas) {
        ct_describe_blas(sink, out, operation->blas);
    } else if (operation->type != CT_TYPE_NONE) {
        sink->number(out, CT_ATTRIBUTE_COUNT, operation->count);
        ct_describe_label(sink, out, CT_ATTRIBUTE_DATATYPE, operation->type);
    }
    ct_describe_label(sink, out, CT_ATTRIBUTE_REDUCTION, operation->reduction);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_IN_PLACE, !!(operation->flags & CT_FLAG_IN_PLACE));
}

CT_INLINE void ct_describe_partners(const struct ct_attribute_sink *sink, void *out,
                                    const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    if (operation->created && operation->created->kind == CT_OBJECT_COMMUNICATOR)
        sink->comm(out, CT_ATTRIBUTE_CREATED, operation->created);
    if (!comm)
        return;
    enum ct_op_class class = ct_op_class(operation->op);
    int32_t peer = ct_operation_peer_rank(operation);
    sink->comm(out, CT_ATTRIBUTE_COMMUNICATOR, comm);
    if (peer >= 0)
        sink->number(out, class == CT_CLASS_COLLECTIVE ? CT_ATTRIBUTE_ROOT : CT_ATTRIBUTE_PEER, (uint64_t)peer);
    if (class == CT_CLASS_POINT && comm->library == CT_LIBRARY_MPI)
        sink->number(out, CT_ATTRIBUTE_TAG, (uint64_t)(int64_t)operation->tag);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_SEQUENCE, operation->sequence);
}

CT_INLINE void ct_describe_queueing(const struct ct_attribute_sink *sink, void *out,
                                    const struct ct_operation *operation)
{
    sink->number(out, CT_ATTRIBUTE_OPERATION, operation->id);
    sink->number(out, CT_ATTRIBUTE_STREAM, operation->stream);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_CAPTURED, !!(operation->flags & CT_FLAG_CAPTURED));
    ct_describe_text(sink, out, CT_ATTRIBUTE_ALGORITHM, operation->algorithm);
    ct_describe_text(sink, out, CT_ATTRIBUTE_PROTOCOL, operation->protocol);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_CHANNELS, operation->channels);
    if (operation->gpu_end > operation->gpu_begin)
        sink->number(out, CT_ATTRIBUTE_GPU_TIME, (uint64_t)(operation->gpu_end - operation->gpu_begin));
}

/* The second half: how much goes where, and how. */
CT_INLINE void ct_describe_transfer(const struct ct_attribute_sink *sink, void *out,
                                    const struct ct_operation *operation)
{
    if (operation->bytes != 0 || operation->type != CT_TYPE_NONE)
        sink->number(out, CT_ATTRIBUTE_BYTES, operation->bytes);
    if (operation->flags & (CT_FLAG_OFFSET | CT_FLAG_IN_KERNEL))
        sink->number(out, operation->flags & CT_FLAG_OFFSET ? CT_ATTRIBUTE_OFFSET : CT_ATTRIBUTE_TRANSFERS,
                     operation->extra);
    ct_describe_partners(sink, out, operation);
    if (operation->flags & CT_FLAG_ON_STREAM)
        ct_describe_queueing(sink, out, operation);
}

/* This and the next leave out the event's operations. */
CT_INLINE void ct_describe_call(const struct ct_attribute_sink *sink, void *out, const struct ct_event *event)
{
    const struct ct_process *process = event->location->process;
    if (event->region->library != CT_LIBRARY_MPI || process->has_gpu_times)
        sink->number(out, CT_ATTRIBUTE_CALL, event->id);
    if (ct_event_is_folded(event) || event->flags & CT_EVENT_FOUND_NOTHING) {
        sink->number(out, CT_ATTRIBUTE_POLLS, event->calls);
        sink->number(out, CT_ATTRIBUTE_TIME_INSIDE, (uint64_t)event->inside);
    }
    ct_describe_flags(sink, out, event->flags);
    if (event->site != 0)
        sink->site(out, process, event->site);
}

CT_INLINE void ct_describe_gpu_work(const struct ct_attribute_sink *sink, void *out, const struct ct_event *event)
{
    static const char *const directions[] = {
        [CT_COPY_HOST_TO_DEVICE] = "host to device",
        [CT_COPY_DEVICE_TO_HOST] = "device to host",
        [CT_COPY_DEVICE_TO_DEVICE] = "device to device",
        [CT_COPY_HOST_TO_HOST] = "host to host",
        [CT_COPY_PEER] = "peer to peer",
    };
    const struct ct_cause *cause = &event->cause;
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_CALL, cause->call);
    if (cause->function)
        sink->region(out, CT_ATTRIBUTE_LAUNCHED_BY, cause->function);
    if (cause->range)
        sink->region(out, CT_ATTRIBUTE_RANGE, cause->range);
    if (cause->location) {
        sink->location(out, CT_ATTRIBUTE_LAUNCHED_ON, cause->location);
        sink->number(out, CT_ATTRIBUTE_LAUNCHED_AT, cause->launched > 0 ? (uint64_t)cause->launched : 0);
    }
    ct_describe_text(sink, out, CT_ATTRIBUTE_PATTERN, event->pattern);
    ct_describe_text(sink, out, CT_ATTRIBUTE_DIRECTION,
                     event->direction < CT_LENGTH(directions) ? directions[event->direction] : NULL);
    ct_describe_nonzero(sink, out, CT_ATTRIBUTE_BYTES, event->operation_count == 0 ? event->bytes : 0);
    ct_describe_flags(sink, out, event->flags);
    if (cause->site != 0)
        sink->site(out, event->location->process, cause->site);
}
