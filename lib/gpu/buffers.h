/* The buffers that CUPTI fills with its records. There is a limit to them, and they are used again and again. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* CUPTI's two callbacks. The buffers are all zero when it gets them. */
ct_cupti_request_fn ct_buffers_lend;
ct_cupti_complete_fn ct_buffers_take_back;

bool ct_buffers_are_lent(void);

struct ct_backlog {
    bool has_moved;        /* some work has reached the journal since the last look */
    bool is_on_one_stream; /* all that is pending, so none of it can have finished while the first has not */
    bool is_nearly_full;
};

/* CUPTI keeps a buffer until all its work has finished. A forced flush would release it, but the unfinished work would
 * never get its times. So this reads the finished records where they lie, in each buffer that was already lent at the
 * call before. Call it after a flush, which fills in their times. */
struct ct_backlog ct_buffers_read_overdue(uint64_t timed_since);

/* How many records came without their times, since the last call. */
uint64_t ct_buffers_take_untimed_count(void);
