#include "lib/gpu/gpu.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/thread.h"
#include "lib/gpu/buffers.h"
#include "lib/gpu/callbacks.h"
#include "lib/gpu/calls.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/flush.h"
#include "lib/gpu/guest.h"
#include "lib/gpu/migrations.h"
#include "lib/gpu/sample.h"
#include "lib/gpu/timing.h"
#include "lib/record/record.h"

enum state {
    STATE_WAITING,     /* for CUDA to start */
    STATE_FORESTALLED, /* likewise, but another client has come */
    STATE_STARTING,
    STATE_OURS,    /* kernels are timed, or will be in the next sample */
    STATE_LENT,    /* the guest collects records, and we have only callbacks */
    STATE_EXITING, /* the last regular flush is done, but destructors may still use the GPU */
    STATE_OVER,
};

#define LOCK_WAIT_SECONDS 5

/* A guest that has finished still makes a few calls, and one that pauses goes on soon. */
#define GUEST_QUIET_NS 400000000U

_Static_assert(CT_SAMPLE_TICK_NS == CT_RECORD_TICK_NS, "samples begin and end at ticks");

atomic_bool ct_gpu_was_started;
static _Atomic enum state state;
static atomic_bool is_announced, keeps_timing;
static atomic_int open_captures;
static struct ct_sampler sampler;
static uint64_t last_guest_call;

/* Held while the state or the timing changes, and during the periodic flush. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;

static bool uses_cupti(void)
{
    return ct_options()->gpu == CT_GPU_FULL || ct_options()->gpu == CT_GPU_SAMPLE;
}

static bool is_sampling(void)
{
    return ct_options()->gpu == CT_GPU_SAMPLE && !keeps_timing;
}

static bool is_subscribed(void)
{
    return state == STATE_OURS || state == STATE_LENT;
}

bool ct_gpu_has_gaps(void)
{
    return is_sampling() || (uses_cupti() && (state == STATE_LENT || state == STATE_OVER));
}

/* Takes the lock, if we are subscribed. A flush that is stuck in the driver must not keep the program from going on. */
static bool begin_change(void)
{
    if (!is_subscribed())
        return false;
    if (!ct_thread_lock_within(&changing, LOCK_WAIT_SECONDS)) {
        state = STATE_OVER;
        ct_timing_abandon();
        ct_record_warning("CUPTI does not answer, so the last GPU records are missing. Look for a stuck kernel");
        return false;
    }
    if (is_subscribed())
        return true;
    pthread_mutex_unlock(&changing);
    return false;
}

static void end_change(void)
{
    pthread_mutex_unlock(&changing);
}

/* Without CUPTI's callbacks, cudaProfilerStart would go unseen and the trace would stay empty. */
static const char *open_gate(void)
{
    if (!ct_options()->cuda_profiler)
        return "";
    ct_record_pause(false);
    return ". COMMTRACE_CUDA_PROFILER needs CUPTI, so all calls are recorded from here on";
}

static void report_failure(const char *reason)
{
    if (atomic_exchange(&state, STATE_OVER) == STATE_OVER)
        return;
    ct_timing_abandon();
    ct_record_warning("CUPTI has stopped, so later GPU work is not timed: %s. Try COMMTRACE_GPU=comm%s",
                      reason != NULL ? reason : "it gives no reason", open_gate());
}

static void check(int result)
{
    if (result != CT_CUPTI_SUCCESS)
        report_failure(ct_cupti_explain(result));
}

static void time_now(void)
{
    if (state == STATE_OURS && !ct_timing_is_on())
        check(ct_timing_begin());
}

static bool sample_is_due(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t realtime_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return ct_sampler_tick(&sampler, realtime_ns, ct_record_take_sample_request());
}

/* CUPTI is left as it is while a stream is captured, since a call that allocates would spoil the capture. */
static void tick(void)
{
    pthread_mutex_lock(&changing);
    bool is_wanted = !is_sampling() || sample_is_due();
    if (state == STATE_LENT && open_captures == 0 && ct_guest_has_finished() &&
        ct_clock_monotonic_ns() - last_guest_call >= GUEST_QUIET_NS) {
        state = STATE_OURS;
        check(ct_timing_configure());
    }
    if (is_wanted)
        time_now();
    else if (state == STATE_OURS && open_captures == 0)
        ct_timing_end(CT_TIMING_SAMPLED);
    if (state == STATE_OURS)
        ct_timing_flush();
    pthread_mutex_unlock(&changing);
}

/* Runs before CUDA's own exit handlers, since it is registered after them. */
static void flush_at_exit(void)
{
    if (!begin_change())
        return;
    if (atomic_exchange(&state, STATE_EXITING) == STATE_OURS)
        ct_flush_everything("their work had not finished when the program exited. Synchronize the device first");
    end_change();
}

static void flush_if_exiting(void)
{
    if (state == STATE_EXITING && ct_buffers_are_lent())
        ct_flush_finished();
}

/* CUPTI has been taken down by now, so it is too late for another flush. */
__attribute__((destructor)) static void check_last_work(void)
{
    if (state == STATE_EXITING && ct_buffers_are_lent())
        ct_record_warning("GPU work that an exit handler or a destructor launched has no times. Synchronize there to "
                          "get them");
}

static void announce(void)
{
    static struct ct_record_source source = {.tick = tick, .finish = flush_at_exit};
    if (atomic_exchange(&is_announced, true))
        return;
    int saved_errno = errno;
    ct_timing_announce();
    ct_record_add_source(&source);
    errno = saved_errno;
}

static void time_now_for_program(void)
{
    int saved_errno = errno;
    if (ct_options()->gpu == CT_GPU_SAMPLE && begin_change()) {
        time_now();
        end_change();
    }
    errno = saved_errno;
}

/* Only the launches of a capture tell which call each node of the graph stands for, so a capture is always sampled. */
static void follow_capture(bool begins)
{
    if (begins) {
        open_captures++;
        time_now_for_program();
    } else if (open_captures > 0) {
        open_captures--;
    }
}

void ct_gpu_note_operation(uint64_t signature)
{
    if (is_sampling())
        ct_sampler_note(&sampler, signature, ct_clock_monotonic_ns());
}

void ct_gpu_keep_timing(const char *reason)
{
    if (!is_sampling() || !is_subscribed() || atomic_exchange(&keeps_timing, true))
        return;
    time_now_for_program();
    ct_record_limitation("COMMTRACE_GPU=sample times all kernels from here on, at the cost of COMMTRACE_GPU=full, "
                         "because NCCL cannot time its own: %s",
                         reason);
}

/* CUDA does not work in the child of a process that has used it. */
static void forget_in_child(void)
{
    state = STATE_OVER;
    changing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool subscribe(struct ct_error *error)
{
    static const struct ct_callback_hooks hooks = {announce, flush_if_exiting, ct_migrations_expect, follow_capture,
                                                   report_failure};
    if (!atomic_compare_exchange_strong(&state, &(enum state){STATE_WAITING}, STATE_STARTING))
        return ct_error_set(error, 0, CT_CUPTI_HAS_OTHER_CLIENT);
    ct_clock_init();
    if (!ct_cupti_subscribe(ct_callbacks_handle, error))
        return false;
    int result = ct_timing_configure();
    if (result == CT_CUPTI_SUCCESS)
        result = ct_callbacks_enable(&hooks);
    if (result == CT_CUPTI_SUCCESS)
        result = ct_timing_begin();
    if (result != CT_CUPTI_SUCCESS) {
        ct_timing_withdraw();
        ct_guest_part();
        return ct_error_set(error, 0, "CUPTI answers %s. Set COMMTRACE_GPU=comm to do without it",
                            ct_cupti_explain(result));
    }
    pthread_atfork(NULL, NULL, forget_in_child);
    state = STATE_OURS;
    return true;
}

void ct_gpu_prepare(void)
{
    if (!uses_cupti())
        return;
    ct_record_export("CUDA_INJECTION64_PATH", ct_record_library_path());
    if (ct_options()->cuda_profiler)
        ct_record_pause(true);
}

void ct_gpu_start(void)
{
    if (atomic_exchange(&ct_gpu_was_started, true))
        return;
    int saved_errno = errno;
    struct ct_error error;
    if (!uses_cupti()) {
        if (ct_options()->cuda_profiler)
            ct_record_limitation("COMMTRACE_CUDA_PROFILER needs COMMTRACE_GPU=full, so all calls are recorded");
    } else if (!subscribe(&error)) {
        state = STATE_OVER;
        ct_record_limitation("kernels and copies are not timed: %s%s", error.message, open_gate());
    }
    errno = saved_errno;
}

/* Takes the lock for a call of another client, unless that one has come first. */
static bool begin_yielding(void)
{
    return !atomic_compare_exchange_strong(&state, &(enum state){STATE_WAITING}, STATE_FORESTALLED) && begin_change();
}

static void withdraw(void)
{
    if (atomic_exchange(&state, STATE_LENT) == STATE_OURS) {
        ct_timing_withdraw();
        ct_guest_restore();
    }
}

void ct_gpu_hand_over(void)
{
    int saved_errno = errno;
    if (begin_yielding()) {
        withdraw();
        state = STATE_OVER;
        if (!ct_calls_stop())
            ct_record_warning("a thread was waiting in CUDA when another tool took CUPTI, and its later calls may be "
                              "missing. Start that tool while the GPU is idle");
        ct_guest_part();
        end_change();
        ct_record_limitation("handed CUPTI over to another profiler in the program for good. Calls are still recorded, "
                             "but of later kernels only NCCL's are timed. Turn that profiler off to get them all%s",
                             open_gate());
    }
    errno = saved_errno;
}

bool ct_gpu_lend(const void *get_version)
{
    if (is_subscribed() && get_version != (const void *)ct_cupti.GetVersion)
        ct_gpu_hand_over();
    int saved_errno = errno;
    bool is_shared = begin_yielding();
    if (is_shared) {
        withdraw();
        last_guest_call = ct_clock_monotonic_ns();
        end_change();
        ct_record_limitation("handed CUPTI over to another profiler in the program, such as torch.profiler. Until that "
                             "has finished, only NCCL's kernels are timed");
    }
    errno = saved_errno;
    return is_shared;
}
