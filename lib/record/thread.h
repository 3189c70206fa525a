/* The stream of the calling thread, and the state of its open call. Internal to the recorder. */
#pragma once

#include "lib/journal/writer.h"
#include "lib/record/call.h"
#include "lib/record/session.h"

/* What the hot path does not need. All zeros until the thread records. */
struct ct_thread {
    struct ct_writer *writer; /* NULL if the thread has no stream */
    struct ct_stream stream;
    bool muted;                              /* the open call is not recorded */
    const struct ct_call_observer *observer; /* of the open call, or NULL */
    bool observed;                           /* the observer has seen it enter */
    uint64_t stalled;                        /* ticks spent waiting for a chunk, not yet noted */
    bool makes_calls;                        /* lib/stack knows of the thread */

    const struct ct_function *polled; /* whose run of polls is open, or NULL */
    bool repeats;                     /* the open call may extend that run, and has no entry yet */
    uint64_t poll_begin;              /* of the open call */
    struct ct_polls polls;
    struct ct_polling *polling;           /* see poll.c; NULL until it is needed */
    struct ct_lists *lists;               /* see list.c; likewise */
    struct ct_interruption *interruption; /* the innermost call that waits for a callback's call, or NULL */
    uintptr_t callback_frame;             /* the frame of the call whose library is running a callback, or 0 */
};
extern CT_THREAD_LOCAL struct ct_thread ct_thread __attribute__((visibility("hidden")));

/* Gives the thread a stream if it has none. False if it cannot have one. */
bool ct_thread_attach(void);

/* Notes that the tracer has held the thread up from then until now. Shutting the hot path has the next record say so.
 */
CT_INLINE void ct_thread_add_stall(uint64_t since)
{
    ct_thread.stalled += ct_clock_now() - since;
    ct_caller.encoder.limit = NULL;
}

/* Moves on to a new chunk. */
void ct_thread_renew(void);

CT_INLINE void ct_thread_make_room(size_t bytes)
{
    if (CT_UNLIKELY(!ct_encoder_has_room(&ct_caller.encoder, bytes) || ct_session_is_inherited()))
        ct_thread_renew();
}

/* Writes the end of the open run of polls, if there is one. From call.c. */
void ct_poll_end_run(void);
