/* Records sends, receives and probes. */
#include "interpose/mpi/buffers.h"
#include "interpose/mpi/tell.h"
#include "lib/record/record.h"

CT_INLINE struct ct_args message(int64_t count, ct_mpi_handle type, int peer, int tag, ct_mpi_handle comm)
{
    struct ct_args args = ct_mpi_elements(count, type);
    args.object = ct_mpi_handle_value(comm);
    args.peer = ct_mpi_peer(peer);
    args.tag = ct_mpi_tag(tag);
    return args;
}

CT_INLINE void enter(const struct ct_mpi_call *call, struct ct_args args, ct_mpi_handle type)
{
    ct_call_enter(call->function, call->site, ct_args_pack(args));
    ct_mpi_tell_signature(args, type);
}

static void enter_prepared(const struct ct_mpi_call *call, struct ct_args args, ct_mpi_handle type)
{
    ct_mpi_enter(call, args);
    ct_mpi_tell_signature(args, type);
}

/* A buffered send has copied its data when it returns. */
CT_INLINE void name_buffer(const struct ct_mpi_call *call, const void *buffer, int64_t count, ct_mpi_handle type,
                           int peer)
{
    if (ct_mpi_buffers_are_followed() && ct_mpi_peer(peer) != CT_PEER_NONE &&
        !(call->function->flags & CT_FLAG_BUFFERED))
        ct_mpi_buffer_name(call->function, call->site, buffer, count, type, call->function->op == CT_OP_RECV);
}

CT_INLINE void leave_received(int result, const void *status)
{
    if (ct_mpi_delivered(result))
        ct_call_leave_with(CT_DETAIL_STATUS, ct_mpi_status_words(status));
    else
        ct_mpi_leave_failed(result);
}

CT_INLINE void enter_exchange(const struct ct_mpi_call *call, struct ct_args send, ct_mpi_handle send_type,
                              struct ct_args receive, ct_mpi_handle receive_type)
{
    struct ct_words second = ct_args_pack(receive);
    second.at[CT_WORD_COUNT - 1] = CT_OP_RECV;
    enter(call, send, send_type);
    ct_call_detail(CT_DETAIL_OPERATION, second);
    ct_mpi_tell_signature(receive, receive_type);
}

/* MPICH does not fill in the status of MPI_Isendrecv, also when it offers the standard ABI. */
static struct ct_args without_status(struct ct_args receive)
{
    if (ct_mpi_family() != CT_MPI_OPEN_MPI) {
        receive.flags |= CT_FLAG_NO_STATUS;
        ct_record_limitation("this MPI may not tell what MPI_Isendrecv received, so each such receive has the size of "
                             "its buffer, and with a wildcard no sender. MPI_Isend and MPI_Irecv are recorded exactly");
    }
    return receive;
}

static struct ct_args envelope(int source, int tag, ct_mpi_handle comm)
{
    return (struct ct_args){.object = ct_mpi_handle_value(comm), .peer = ct_mpi_peer(source), .tag = ct_mpi_tag(tag)};
}

/* `matched` is the message that a matched probe took, and NULL for a plain probe. */
static void leave_probe(int result, const void *matched, const void *status)
{
    if (result == 0 && matched != NULL)
        ct_call_detail(CT_DETAIL_REQUEST, (struct ct_words){{ct_mpi_handle_at(matched, 0)}});
    leave_received(result, status);
}

static void leave_polling_probe(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found,
                                const void *matched, const void *status)
{
    if (ct_mpi_poll_found(call, args, result, found))
        leave_probe(result, matched, status);
}

static void enter_matched(const struct ct_mpi_call *call, int64_t count, ct_mpi_handle type, const void *matched)
{
    struct ct_args args = ct_mpi_elements(count, type);
    args.object = matched != NULL ? ct_mpi_handle_at(matched, 0) : 0;
    args.peer = ct_mpi_is(args.object, CT_MPI_MESSAGE_NO_PROC) ? CT_PEER_NONE : CT_PEER_ANY;
    args.tag = CT_TAG_ANY;
    ct_mpi_enter(call, args);
}

#define CT_MPI_KEY ((struct ct_repeat_key){{comm, type, (uint32_t)count}, {(uint32_t)peer, (uint32_t)tag}})
#define CT_MPI_TABLE "interpose/mpi/point.def"
#include "interpose/mpi/wrapper.h"
