/* The slow halves of call.h, calls from callbacks, and notes: everything that a thread writes off the hot path. */
#include "lib/record/call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/record/function.h"
#include "lib/record/list.h"
#include "lib/record/poll.h"
#include "lib/record/record.h"
#include "lib/record/session.h"
#include "lib/record/thread.h"

/* A call starts in a chunk with this much room, so that it seldom has to change chunks within its measured time. */
#define CALL_ROOM (8 * CT_RECORD_MAX_BYTES)

#define SAME_STACK_BYTES (32 << 10)

/* A call that is put aside while one from a callback is open. */
struct ct_interruption {
    struct ct_interruption *outer;
    unsigned depth;
    bool is_in_journal; /* the entry of this call, or of one further out, has been written */
    uintptr_t frame, callback_frame;
    uint64_t return_address, poll_begin;
    const struct ct_call_observer *observer;
    bool muted, observed, repeats;
};

/* The hot path is open only for a plain call of a thread that has a chunk. */
static void update_hot_path(void)
{
    struct ct_encoder *encoder = &ct_caller.encoder;
    bool plain = !ct_thread.muted && ct_thread.observer == NULL && ct_thread.polled == NULL && ct_thread.stalled == 0 &&
                 ct_thread.interruption == NULL;
    if (plain && encoder->start != NULL)
        ct_encoder_open(encoder);
    else
        encoder->limit = NULL;
}

static void write_note(const struct ct_record *note)
{
    ct_thread_make_room(ct_encoder_note_bytes(note->word_count, note->text_length));
    ct_encoder_note(&ct_caller.encoder, note);
}

/* Returns whether there was one. */
static bool note_stall(void)
{
    uint64_t ticks = ct_thread.stalled;
    if (CT_LIKELY(ticks == 0))
        return false;
    ct_thread.stalled = 0;
    struct ct_record note = ct_session_note(CT_NOTE_STALL, &ticks, 1, NULL, 0);
    write_note(&note);
    return true;
}

static void write_leave(uint64_t time, const struct ct_slot *slot)
{
    ct_thread_make_room(CT_RECORD_MAX_BYTES);
    if (slot != NULL)
        ct_encoder_timed(&ct_caller.encoder, time, slot);
    else
        ct_encoder_leave(&ct_caller.encoder, time);
}

static bool interrupt(void)
{
    struct ct_interruption *outer = ct_thread.interruption;
    unsigned depth = outer != NULL ? outer->depth + 1 : 1;
    int saved = errno;
    struct ct_interruption *call = depth <= CT_MAX_INTERRUPTIONS ? malloc(sizeof *call) : NULL;
    errno = saved;
    if (call == NULL) {
        ct_record_warning("calls from callbacks are missing where these nest more than %d deep", CT_MAX_INTERRUPTIONS);
        return false;
    }
    *call = (struct ct_interruption){.outer = outer,
                                     .depth = depth,
                                     .is_in_journal = (!ct_thread.muted && !ct_thread.repeats) ||
                                                      (outer != NULL && outer->is_in_journal),
                                     .frame = ct_caller.frame,
                                     .callback_frame = ct_thread.callback_frame,
                                     .return_address = ct_caller.return_address,
                                     .poll_begin = ct_thread.poll_begin,
                                     .observer = ct_thread.observer,
                                     .muted = ct_thread.muted,
                                     .observed = ct_thread.observed,
                                     .repeats = ct_thread.repeats};
    ct_thread.interruption = call;
    ct_thread.callback_frame = 0;
    ct_thread.observed = ct_thread.repeats = false;
    return true;
}

static void resume(void)
{
    struct ct_interruption *call = ct_thread.interruption;
    ct_thread.interruption = call->outer;
    ct_caller.frame = call->frame;
    ct_thread.callback_frame = call->callback_frame;
    ct_caller.return_address = call->return_address;
    ct_thread.poll_begin = call->poll_begin;
    ct_thread.observer = call->observer;
    ct_thread.muted = call->muted;
    ct_thread.observed = call->observed;
    ct_thread.repeats = call->repeats;
    free(call);
}

uintptr_t ct_call_lend(void)
{
    uintptr_t lent = ct_thread.callback_frame;
    ct_thread.callback_frame = ct_call_is_open() ? ct_caller.frame : 0;
    return lent;
}

void ct_call_take_back(uintptr_t lent)
{
    ct_thread.callback_frame = lent;
}

bool ct_call_is_in_program(void)
{
    return !ct_call_is_open() || ct_thread.callback_frame == ct_caller.frame;
}

void ct_call_end_thread(void)
{
    ct_poll_end_run();
    ct_poll_forget();
    ct_list_forget();
    while (ct_thread.interruption != NULL)
        resume();
}

/* A frame of 0 sends the next call to ct_call_begin_slowly. */
static void end_call(void)
{
    if (ct_thread.observed)
        ct_thread.observer->leave();
    ct_thread.muted = ct_thread.observed = ct_thread.repeats = false;
    ct_thread.observer = NULL;
    ct_thread.callback_frame = 0;
    ct_caller.frame = ct_thread.writer != NULL && ct_thread.polled == NULL ? CT_FRAME_NONE : 0;
    if (CT_UNLIKELY(ct_thread.interruption != NULL))
        resume();
    update_hot_path();
}

/* What a call writes after its entry must not land in a run of polls that one of its callbacks has left open. */
static void end_inner_run(void)
{
    if (!ct_thread.repeats)
        ct_poll_end_run();
}

/* Whether an exception or longjmp has passed over the open call. Stacks grow downwards, so a call from its own depth or
 * above shows that. So does a deeper call that has overwritten its return address. Frames far apart may lie on
 * different stacks, as with user-level threads, and prove nothing. */
static bool was_abandoned(uintptr_t open, uintptr_t frame)
{
    if (open == CT_FRAME_UNKNOWN || (frame > open ? frame - open : open - frame) >= SAME_STACK_BYTES)
        return false;
#if defined(__x86_64__)
    if (frame < open) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return ((const volatile uint64_t *)open)[-1] != ct_caller.return_address;
#endif
    return frame >= open;
}

static bool begin(struct ct_function *function, uintptr_t frame, uint64_t return_address, bool is_programs)
{
    while (ct_call_is_open() && was_abandoned(ct_caller.frame, frame))
        ct_call_leave_slowly(0, &(struct ct_slot){.head = ct_slot_head(CT_DETAIL_ABANDONED, 0, 0)});
    if (ct_call_is_open() && !((is_programs || ct_call_is_in_program()) && interrupt()))
        return false;
    ct_caller.frame = frame;
    ct_caller.return_address = return_address;
    ct_thread.muted = !ct_function_admit(function) || !ct_thread_attach();
    ct_thread.observer = ct_thread.muted ? NULL : ct_function_observer();
    update_hot_path();
    return true;
}

bool ct_call_begin_slowly(struct ct_function *function, uintptr_t frame, uint64_t return_address)
{
    return begin(function, frame, return_address, false);
}

bool ct_call_begin_for_program(struct ct_function *function, uintptr_t frame, uint64_t return_address)
{
    return begin(function, frame, return_address, true);
}

bool ct_call_is_muted(void)
{
    return ct_thread.muted;
}

void ct_call_enter_slowly(const struct ct_function *function, uint64_t time, const struct ct_slot *slot)
{
    if (ct_thread.muted)
        return;
    if (ct_thread.observer != NULL && !ct_thread.observed) {
        ct_thread.observed = true;
        ct_thread.observer->enter(function, &slot->words);
    }
    ct_poll_end_run();
    ct_thread_make_room(CALL_ROOM);

    if (ct_thread.repeats)
        time = ct_thread.poll_begin;
    else if (note_stall() || time == 0)
        time = ct_clock_now();
    ct_thread.repeats = false;
    if (ct_thread.interruption != NULL && ct_thread.interruption->is_in_journal && ct_thread.polled == NULL)
        ct_encoder_detail(&ct_caller.encoder, &(struct ct_slot){.head = ct_slot_head(CT_DETAIL_INTERRUPT, 0, 0)});
    ct_encoder_timed(&ct_caller.encoder, time, slot);
    update_hot_path();
}

void ct_call_detail_slowly(const struct ct_slot *slot)
{
    if (ct_thread.muted || ct_thread.writer == NULL)
        return;
    end_inner_run();
    ct_thread_make_room(CT_RECORD_MAX_BYTES);
    ct_encoder_detail(&ct_caller.encoder, slot);
    update_hot_path();
}

void ct_call_leave_slowly(uint64_t time, const struct ct_slot *slot)
{
    if (!ct_thread.muted && !ct_thread.repeats && ct_thread.writer != NULL) {
        ct_poll_end_run();
        write_leave(time != 0 ? time : ct_clock_now(), slot);
        note_stall();
    }
    end_call();
}

void ct_call_leave_counted(void)
{
    if (ct_poll_publish())
        end_call();
    else
        ct_call_leave_slowly(0, NULL);
}

void ct_record_note(unsigned kind, const uint64_t *words, size_t count, const char *text)
{
    if (!ct_thread_attach())
        return;
    end_inner_run();
    struct ct_record note =
        ct_session_note(kind, words, count, text, text != NULL ? strnlen(text, CT_NOTE_MAX_TEXT) : 0);
    write_note(&note);
    note_stall();
    update_hot_path();
}
