/* The slow halves of call.h, runs of polls, and notes: everything that a thread writes off the hot path. */
#include "lib/record/call.h"

#include <string.h>

#include "lib/record/function.h"
#include "lib/record/record.h"
#include "lib/record/session.h"
#include "lib/record/thread.h"

/* A call starts in a chunk with this much room, so that it seldom has to change chunks within its measured time. */
#define CALL_ROOM (8 * CT_RECORD_MAX_BYTES)

#define SAME_STACK_BYTES (32 << 10)

/* The hot path is open only for a plain call of a thread that has a chunk. */
static void update_hot_path(void)
{
    struct ct_encoder *encoder = &ct_caller.encoder;
    bool plain = !ct_thread.muted && ct_thread.observer == NULL && ct_thread.polled == NULL && ct_thread.stalled == 0;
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

void ct_poll_end_run(void)
{
    if (CT_LIKELY(ct_thread.polled == NULL))
        return;
    ct_thread.polled = NULL;
    const struct ct_polls *polls = &ct_thread.polls;
    /* Cleared first, so that no reader ends the run twice. A crash just here leaves it cut short, which is true. */
    atomic_store_explicit(&ct_thread.stream.chunk->header.poll_count, 0, memory_order_release);
    write_leave(polls->end, &(struct ct_slot){ct_slot_head(CT_DETAIL_POLLS, 2, 0), {{polls->count, polls->ticks}}});
}

void ct_call_end_thread(void)
{
    ct_poll_end_run();
}

/* A frame of 0 sends the next call to ct_call_begin_slowly. */
static void end_call(void)
{
    if (ct_thread.observed)
        ct_thread.observer->leave();
    ct_thread.muted = ct_thread.observed = ct_thread.repeats = false;
    ct_thread.observer = NULL;
    update_hot_path();
    ct_caller.frame = ct_thread.writer != NULL && ct_thread.polled == NULL ? CT_FRAME_NONE : 0;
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

bool ct_call_begin_slowly(struct ct_function *function, uintptr_t frame, uint64_t return_address)
{
    if (ct_call_is_open()) {
        if (!was_abandoned(ct_caller.frame, frame))
            return false;
        ct_call_leave_slowly(0, &(struct ct_slot){.head = ct_slot_head(CT_DETAIL_ABANDONED, 0, 0)});
    }
    ct_caller.frame = frame;
    ct_caller.return_address = return_address;
    ct_thread.muted = !ct_function_admit(function) || !ct_thread_attach();
    ct_thread.observer = ct_thread.muted ? NULL : ct_function_observer();
    update_hot_path();
    return true;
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
    uint64_t site = slot->head >> 16;
    if (site != ct_thread.known_site)
        ct_module_define(ct_thread.known_site = site);
    ct_thread_make_room(CALL_ROOM);

    if (ct_thread.repeats)
        time = ct_thread.poll_begin;
    else if (note_stall() || time == 0)
        time = ct_clock_now();
    ct_thread.repeats = false;
    ct_encoder_timed(&ct_caller.encoder, time, slot);
    update_hot_path();
}

void ct_call_detail_slowly(const struct ct_slot *slot)
{
    if (ct_thread.muted || ct_thread.writer == NULL)
        return;
    ct_thread_make_room(CT_RECORD_MAX_BYTES);
    ct_encoder_detail(&ct_caller.encoder, slot);
    update_hot_path();
}

void ct_call_leave_slowly(uint64_t time, const struct ct_slot *slot)
{
    if (!ct_thread.muted && !ct_thread.repeats && ct_thread.writer != NULL) {
        write_leave(time != 0 ? time : ct_clock_now(), slot);
        note_stall();
    }
    end_call();
}

bool ct_poll_repeats(const struct ct_function *function)
{
    if (ct_thread.polled != function || ct_thread.muted)
        return false;
    ct_thread.repeats = true;
    ct_thread.poll_begin = ct_clock_now();
    return true;
}

void ct_poll_missed(const struct ct_function *function)
{
    if (!ct_thread.muted && ct_thread.writer != NULL) {
        struct ct_polls *polls = &ct_thread.polls;
        uint64_t begin = ct_thread.repeats ? ct_thread.poll_begin : ct_caller.encoder.time;
        uint64_t end = ct_clock_now();
        if (!ct_thread.repeats)
            *polls = (struct ct_polls){0};
        *polls = (struct ct_polls){polls->count + 1, polls->ticks + (begin != 0 && end > begin ? end - begin : 0), end};
        ct_thread.polled = function;

        struct ct_chunk_header *header = &ct_thread.stream.chunk->header;
        atomic_store_explicit(&header->poll_ticks, polls->ticks, memory_order_relaxed);
        atomic_store_explicit(&header->poll_end, polls->end, memory_order_relaxed);
        atomic_store_explicit(&header->poll_count, polls->count, memory_order_release);
    }
    end_call();
}

void ct_record_note(unsigned kind, const uint64_t *words, size_t count, const char *text)
{
    if (!ct_thread_attach())
        return;
    if (!ct_thread.repeats)
        ct_poll_end_run();
    struct ct_record note =
        ct_session_note(kind, words, count, text, text != NULL ? strnlen(text, CT_NOTE_MAX_TEXT) : 0);
    write_note(&note);
    note_stall();
    update_hot_path();
}
