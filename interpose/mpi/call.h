/* One call of an MPI wrapper, and the ways to end it that all tables share. */
#pragma once

#include "interpose/core/wrapper.h"
#include "interpose/mpi/datatype.h"
#include "lib/record/poll.h"

/* MPI_ERR_OTHER in two of the three ABIs, and an error in the third. */
#define CT_MPI_ABSENT 16

struct ct_mpi_call {
    const struct ct_function *function;
    uint64_t site;
    bool recorded;               /* false only in a watched call that another wrapped call made */
    bool is_deferred;            /* a poll that may extend a run of them, so that its entry is put off */
    bool is_futile;              /* see ct_poll_is_futile */
    struct ct_mpi_status status; /* for a caller that ignores its own */
};

/* Looks at the library on the first call. If it is unknown, marks the function as having no arguments. */
bool ct_mpi_knows_slowly(struct ct_function *function, const void *real);

CT_INLINE bool ct_mpi_knows(struct ct_function *function, const void *real)
{
    return CT_LIKELY(ct_mpi_family() > CT_MPI_UNKNOWN) || ct_mpi_knows_slowly(function, real);
}

bool ct_mpi_begin_slowly(struct ct_function *function, uintptr_t frame, uint64_t return_address, uint64_t site);

/* As ct_call_begin. It also knows a call from a callback that has no stand-in, by its site. */
CT_INLINE bool ct_mpi_begin(struct ct_function *function, uint64_t site)
{
    return ct_call_try_begin(function) || ct_mpi_begin_slowly(function, CT_CALL_FRAME, CT_CALL_SITE, site);
}

/* The recorder's functions, not inlined, for calls that are not worth the room. */
void ct_mpi_enter(const struct ct_mpi_call *call, struct ct_args args);
void ct_mpi_enter_bare(const struct ct_mpi_call *call);
int ct_mpi_leave_bare(int result); /* returns its argument */
void ct_mpi_leave_failed(int result);

/* Whether a call with this result took its messages, as it does when one was too long for its buffer. */
bool ct_mpi_delivered_anyway(int result);

CT_INLINE bool ct_mpi_delivered(int result)
{
    return CT_LIKELY(result == 0) || ct_mpi_delivered_anyway(result);
}

CT_INLINE void ct_mpi_leave_inline(int result)
{
    if (CT_LIKELY(result == 0))
        ct_call_leave();
    else
        ct_mpi_leave_failed(result);
}

CT_INLINE void ct_mpi_leave_request_inline(int result, const void *request)
{
    if (CT_LIKELY(result == 0))
        ct_call_leave_with(CT_DETAIL_REQUEST, (struct ct_words){{ct_mpi_handle_at(request, 0)}});
    else
        ct_mpi_leave_failed(result);
}

void ct_mpi_leave(int result);
void ct_mpi_leave_request(int result, const void *request);

/* The status to give the real function. */
CT_INLINE void *ct_mpi_status_for(struct ct_mpi_call *call, void *status)
{
    if ((uintptr_t)status != ct_mpi.layout.status_ignore)
        return status;
    call->status = (struct ct_mpi_status){{0}};
    return &call->status;
}

CT_INLINE struct ct_words ct_mpi_status_words(const void *status)
{
    int32_t source = ct_mpi_status_field(status, ct_mpi.layout.source_offset);
    int32_t tag = ct_mpi_status_field(status, ct_mpi.layout.tag_offset);
    if (CT_UNLIKELY((source | tag) < 0)) {
        source = ct_mpi_peer(source);
        tag = ct_mpi_tag(tag);
    }
    return (struct ct_words){{ct_mpi_status_bytes(status), ct_word_pair((uint32_t)source, (uint32_t)tag)}};
}

/* A poll with these arguments ends with ct_mpi_poll_leave. One with details to add asks ct_mpi_poll_found instead, and
 * leaves the call itself if that is true. */
void ct_mpi_poll_begin(struct ct_mpi_call *call, struct ct_args args);
bool ct_mpi_poll_found(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found);
void ct_mpi_poll_leave(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found);

/* For a call that is a poll only when it repeats in vain. */
void ct_mpi_sync_begin(struct ct_mpi_call *call, struct ct_args args);
void ct_mpi_sync_leave(const struct ct_mpi_call *call, struct ct_args args, int result);
