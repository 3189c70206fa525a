/* Joins lib/stack to the recorder. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/large_stack.h"
#include "lib/base/options.h"
#include "lib/record/function.h"
#include "lib/record/record.h"
#include "lib/record/repeat.h"
#include "lib/record/thread.h"
#include "lib/stack/host.h"
#include "lib/stack/path.h"
#include "lib/stack/sampler.h"

static _Atomic bool has_begun;

/* The thread may have ended and taken its storage with it, so the kernel reads that. */
static struct ct_activity inspect(const void *address)
{
    struct ct_caller caller = {0};
    ct_peek_once(getpid(), (uintptr_t)address, sizeof caller, &caller);
    return (struct ct_activity){caller.encoder.time, caller.frame > CT_FRAME_NONE};
}

static void begin_sampling(void)
{
    ct_thread.stream.id = CT_STREAM_SAMPLES;
}

static bool is_recording(void)
{
    return !ct_function_is_paused();
}

const struct ct_stack_host ct_stack_host = {.define = ct_session_define,
                                            .note = ct_record_note,
                                            .limitation = ct_record_limitation,
                                            .forget_paths = ct_repeat_forget,
                                            .inspect = inspect,
                                            .begin_sampling = begin_sampling,
                                            .is_recording = is_recording};

/* The rule is applied when the trace is read, perhaps in another shell. */
static void define_site_rule(void)
{
    const struct ct_options *options = ct_options();
    char text[CT_NOTE_MAX_TEXT];
    int length = snprintf(text, sizeof text, "%.8000s%c%.8000s", options->own_code, 0, options->library_code);
    if (length > 1)
        ct_session_define(CT_DEFINE_SITE_RULE, NULL, 0, text, (size_t)length);
}

static void begin_thread(void *unused)
{
    (void)unused;
    bool is_first = !atomic_exchange(&has_begun, true);
    if (is_first)
        define_site_rule();
    if (!ct_options()->stacks)
        return;
    if (ct_peek_once(getpid(), (uintptr_t)&has_begun, sizeof has_begun, &(bool){0}))
        ct_sampler_watch(&ct_caller);
    else
        ct_record_limitation("this system forbids process_vm_readv, so there are no samples, and no stacks if the job "
                             "hangs");
}

static __attribute__((noinline)) uint64_t find_path_slowly(const void *frame, uintptr_t top)
{
    if (ct_thread.muted || ct_session_is_inherited())
        return 0;
    int saved = errno;
    if (!ct_thread.makes_calls)
        ct_large_stack_call(begin_thread, NULL);
    ct_thread.makes_calls = true;
    uint64_t path = ct_path_find(frame, top);
    errno = saved;
    return path;
}

uint64_t ct_call_find_path(const void *frame, uintptr_t top)
{
    const struct ct_known_path *known = ct_path_recall(frame);
    ct_caller.known_path = known;
    return CT_LIKELY(known != NULL) ? known->path : find_path_slowly(frame, top);
}

void ct_stacks_forget(void)
{
    has_begun = false;
    ct_sampler_forget();
    ct_path_forget();
}
