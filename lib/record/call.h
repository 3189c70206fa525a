/* Records the calls of a wrapped library. A wrapper is:
 *
 *     static struct ct_function function = {.name = "ncclSend", .library = ..., .op = ..., .flags = ...};
 *     if (!ct_call_begin(&function))
 *         return real(...);
 *     ct_call_enter(&function, CT_CALL_PATH, ct_args_pack(...));
 *     int result = real(...);
 *     ct_call_leave();
 *
 * Between begin and leave, the thread's further wrapped calls are the library's own, and pass unrecorded, unless
 * they come from a callback of the program. Polls have a form of their own, in poll.h. A call that is filtered out or
 * paused takes the same steps, and they write nothing. Everything here keeps errno, and is inlined into the wrapper:
 * see encoder.h for the rules of the hot path. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/clock.h"
#include "lib/format/encoder.h"
#include "lib/format/records.h"

#define CT_CALL_SITE ((uint64_t)(uintptr_t)__builtin_return_address(0))
#define CT_CALL_FRAME ((uintptr_t)__builtin_dwarf_cfa())

/* The id of the call path that leads to the calling function. Ask only while a call is open. It may be 0 if that call
 * is left out, or if memory has run out. */
#define CT_CALL_PATH ct_call_find_path(__builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa())
uint64_t ct_call_find_path(const void *frame, uintptr_t top);

/* One per wrapped function, in static storage. The wrapper sets the first four fields. */
struct ct_function {
    const char *name;
    uint8_t library; /* enum ct_library */
    uint8_t op;      /* enum ct_op */
    uint32_t flags;  /* enum ct_flag */

    _Atomic uint32_t ready; /* its key while its calls may take the hot path, else 0 */
    _Atomic uint32_t key;
    struct ct_function *next;
};

/* Sees every recorded call, outside its measured time. */
struct ct_call_observer {
    void (*enter)(const struct ct_function *function, const struct ct_words *words);
    void (*leave)(void);
};

/* Takes effect for calls that begin afterwards. With an observer, no call takes the hot path. */
void ct_call_observe(const struct ct_call_observer *observer);

/* Has `hook` called before the first call of each function in a process that has a journal. */
void ct_call_on_new_function(void (*hook)(void));

/* Closes what the calling thread has left open, before its stream is given up. */
void ct_call_end_thread(void);

#define CT_FRAME_NONE 1
#define CT_FRAME_UNKNOWN 2

/* What the hot path needs of the calling thread. */
struct ct_caller {
    struct ct_encoder encoder;
    /* CT_FRAME_NONE between calls, else the stack frame of the open one. 0 until the thread's first record. */
    uintptr_t frame;
    uint64_t return_address;                /* of the open call */
    const struct ct_known_path *known_path; /* from which CT_CALL_PATH last had its answer, or NULL */
};
extern CT_THREAD_LOCAL struct ct_caller ct_caller __attribute__((visibility("hidden")));

/* The slow halves of the functions below. A time of 0 means now. */
bool ct_call_begin_slowly(struct ct_function *function, uintptr_t frame, uint64_t return_address);
void ct_call_enter_slowly(const struct ct_function *function, uint64_t time, const struct ct_slot *slot);
void ct_call_detail_slowly(const struct ct_slot *slot);
void ct_call_leave_slowly(uint64_t time, const struct ct_slot *slot);

/* Copies word by word. Were the slot copied whole, or its address passed on, the hot path would keep it in memory. */
CT_INLINE const struct ct_slot *ct_slot_spill(const struct ct_slot *slot, struct ct_slot *copy)
{
    copy->head = slot->head;
#pragma GCC unroll 7
    for (unsigned i = 0; i < CT_WORD_COUNT; i++)
        copy->words.at[i] = slot->words.at[i];
    return copy;
}

/* The hot half of ct_call_begin. If it fails, it has done nothing. Acquiring `ready` makes the function's key visible.
 */
CT_INLINE bool ct_call_try_begin(struct ct_function *function)
{
    if (CT_UNLIKELY(ct_caller.frame != CT_FRAME_NONE || !atomic_load_explicit(&function->ready, memory_order_acquire)))
        return false;
    ct_caller.frame = CT_CALL_FRAME;
    ct_caller.return_address = CT_CALL_SITE;
    return true;
}

CT_INLINE bool ct_call_begin(struct ct_function *function)
{
    return ct_call_try_begin(function) || ct_call_begin_slowly(function, CT_CALL_FRAME, CT_CALL_SITE);
}

/* As ct_call_begin_slowly, for a call that is known to be the program's although nobody has called ct_call_lend. */
bool ct_call_begin_for_program(struct ct_function *function, uintptr_t frame, uint64_t return_address);

/* For a call that a library announces through callbacks, so that no frame of ours lasts until its end. */
CT_INLINE bool ct_call_begin_in_callback(struct ct_function *function)
{
    return ct_call_begin_slowly(function, CT_FRAME_UNKNOWN, 0);
}

/* Whether the thread is between a begin and its leave, and so in a library. */
CT_INLINE bool ct_call_is_open(void)
{
    return ct_caller.frame > CT_FRAME_NONE;
}

/* Whether the thread runs the program's own code: it is in no call, or in a callback from one. */
bool ct_call_is_in_program(void);

/* Whether the open call is left out, by a filter or a pause. */
bool ct_call_is_muted(void);

/* Publishes the entry. Do it before the real call, so that a call which never returns is in the trace. */
CT_INLINE void ct_call_enter(const struct ct_function *function, uint64_t site, struct ct_words words)
{
    unsigned count = ct_words_in_use(words);
    const struct ct_slot slot = {ct_slot_head(atomic_load_explicit(&function->key, memory_order_relaxed), count, site),
                                 words};
    uint64_t time = 0;
    if (CT_LIKELY(ct_encoder_is_open(&ct_caller.encoder))) {
        time = ct_clock_now();
        if (CT_LIKELY(ct_encoder_try_timed(&ct_caller.encoder, time, &slot, count)))
            return;
    }
    ct_call_enter_slowly(function, time, ct_slot_spill(&slot, &(struct ct_slot){0}));
}

/* Adds a detail to the open call, before or after the real one. */
CT_INLINE void ct_call_detail(unsigned kind, struct ct_words words)
{
    unsigned count = ct_words_in_use(words);
    const struct ct_slot slot = {ct_slot_head(kind, count, 0), words};
    if (CT_UNLIKELY(!ct_encoder_is_open(&ct_caller.encoder) ||
                    !ct_encoder_try_detail(&ct_caller.encoder, &slot, count)))
        ct_call_detail_slowly(ct_slot_spill(&slot, &(struct ct_slot){0}));
}

CT_INLINE void ct_call_leave(void)
{
    uint64_t time = 0;
    if (CT_LIKELY(ct_encoder_is_open(&ct_caller.encoder))) {
        time = ct_clock_now();
        if (CT_LIKELY(ct_encoder_try_leave(&ct_caller.encoder, time))) {
            ct_caller.frame = CT_FRAME_NONE;
            return;
        }
    }
    ct_call_leave_slowly(time, NULL);
}

/* ct_call_detail and ct_call_leave in one record. */
CT_INLINE void ct_call_leave_with(unsigned kind, struct ct_words words)
{
    unsigned count = ct_words_in_use(words);
    const struct ct_slot slot = {ct_slot_head(kind, count, 0), words};
    uint64_t time = 0;
    if (CT_LIKELY(ct_encoder_is_open(&ct_caller.encoder))) {
        time = ct_clock_now();
        if (CT_LIKELY(ct_encoder_try_timed(&ct_caller.encoder, time, &slot, count))) {
            ct_caller.frame = CT_FRAME_NONE;
            return;
        }
    }
    ct_call_leave_slowly(time, ct_slot_spill(&slot, &(struct ct_slot){0}));
}

/* Ends a poll that was given to ct_poll_count. */
void ct_call_leave_counted(void);

/* Put these around a callback of the program. A call that it makes interrupts the open call, which goes on afterwards.
 * The second takes what the first returned. If an exception or longjmp passes over it, no harm is done. */
uintptr_t ct_call_lend(void);
void ct_call_take_back(uintptr_t lent);
