/* The buffers that CUPTI fills with its records. There is a limit to them, and they are used again and again. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* CUPTI's two callbacks. The buffers are all zero when it gets them. */
ct_cupti_request_fn ct_buffers_lend;
ct_cupti_complete_fn ct_buffers_take_back;

bool ct_buffers_are_lent(void);

/* Call it before a flush. It keeps ct_buffers_read_overdue able to read the stamps of kernels: see stamps.h. */
void ct_buffers_note_examples(void);

/* The first two are since the last look. */
struct ct_backlog {
    bool has_moved;        /* some work has reached the journal */
    bool has_returned;     /* CUPTI has given a buffer back */
    bool is_on_one_stream; /* all that is pending, so none of it can have finished while the first has not */
    bool is_known;         /* it is known of each pending kernel whether it has finished */
    bool is_nearly_full;
};

/* CUPTI keeps a buffer until all its work has finished, and that of the buffers before it. A forced flush would release
 * it, but the unfinished work would never get its times. So this reads what has finished where it lies, in each buffer
 * that was already lent at the call before. Call it after a flush, which completes each buffer's records up to the
 * first that is unfinished. Behind that one, the stamps of kernels are read. */
struct ct_backlog ct_buffers_read_overdue(uint64_t timed_since);

/* How many records came without their times, since the last call. */
uint64_t ct_buffers_take_untimed_count(void);
