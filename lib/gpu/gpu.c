#include "lib/gpu/gpu.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/thread.h"
#include "lib/format/gpu_records.h"
#include "lib/gpu/buffers.h"
#include "lib/gpu/callbacks.h"
#include "lib/gpu/calls.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/flush.h"
#include "lib/record/record.h"

enum state {
    STATE_WAITING,     /* for CUDA to start */
    STATE_FORESTALLED, /* likewise, but another client has come */
    STATE_STARTING,
    STATE_TIMING,
    STATE_EXITING, /* the last regular flush is done, but destructors may still use the GPU */
    STATE_OVER,
};

#define LOCK_WAIT_SECONDS 5

/* Kind KERNEL would run kernels one at a time, which deadlocks NCCL. */
static const uint32_t kinds[] = {CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CT_CUPTI_ACTIVITY_KIND_MEMCPY,
                                 CT_CUPTI_ACTIVITY_KIND_MEMCPY2, CT_CUPTI_ACTIVITY_KIND_MEMSET};

atomic_bool ct_gpu_was_started;
static _Atomic enum state state;
static atomic_bool is_announced, has_migrations, was_handed_over;
static uint64_t timed_since;

/* Keeps the periodic flush apart from the end of timing. CUPTI's callbacks never wait for it. */
static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;

bool ct_gpu_is_timing(void)
{
    return state == STATE_TIMING || state == STATE_EXITING;
}

/* CUPTI cannot be made to forget this function, so a client after us gets the clock that CUPTI has by default. */
static uint64_t timestamp(void)
{
    if (!atomic_load_explicit(&was_handed_over, memory_order_relaxed))
        return ct_clock_now();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void flush_regularly(void)
{
    pthread_mutex_lock(&flushing);
    if (state == STATE_TIMING)
        ct_flush_regularly(timed_since);
    pthread_mutex_unlock(&flushing);
}

/* Takes the lock and changes the state, if we are timing. A flush that is stuck in the driver must not keep the program
 * from going on. */
static bool begin_ending(enum state next)
{
    if (state != STATE_TIMING)
        return false;
    if (!ct_thread_lock_within(&flushing, LOCK_WAIT_SECONDS)) {
        state = STATE_OVER;
        ct_record_warning("CUPTI does not answer, so the last GPU records are missing. Look for a stuck kernel");
        return false;
    }
    if (atomic_compare_exchange_strong(&state, &(enum state){STATE_TIMING}, next))
        return true;
    pthread_mutex_unlock(&flushing);
    return false;
}

static void define_timing(bool is_on)
{
    if (is_announced)
        ct_record_define(CT_DEFINE_GPU_TIMING, (uint64_t[]){is_on}, 1, NULL);
}

/* Runs before CUDA's own exit handlers, since it is registered after them. */
static void flush_at_exit(void)
{
    if (!begin_ending(STATE_EXITING))
        return;
    ct_flush_everything("their work had not finished when the program exited. Synchronize the device first");
    pthread_mutex_unlock(&flushing);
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

/* Needs a driver that has started. It fails under MPS and on some devices, and the rest goes on without it. */
static void enable_migrations(void)
{
    enum {
        SCOPE = CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES
    };
    struct ct_cupti_counter counters[] = {
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, .enable = 1},
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, .enable = 1},
        {SCOPE, CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, .enable = 1},
    };
    if (ct_cupti.ActivityConfigureUnifiedMemoryCounter(counters, CT_LENGTH(counters)) == CT_CUPTI_SUCCESS)
        has_migrations = ct_cupti.ActivityEnable(CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) == CT_CUPTI_SUCCESS;
}

/* Not at the start, so that a launcher which only counts the GPUs leaves no journal. */
static void announce(void)
{
    static struct ct_record_source source = {.tick = flush_regularly, .finish = flush_at_exit};
    if (atomic_exchange(&is_announced, true))
        return;
    int saved_errno = errno;
    define_timing(true);
    ct_record_add_source(&source);
    enable_migrations();
    errno = saved_errno;
}

static void check_migrations(void)
{
    if (!has_migrations)
        ct_record_limitation("CUPTI cannot report migrations of managed memory here, as under MPS or between GPUs "
                             "without peer access. The rest of the GPU's work is recorded");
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
    define_timing(false);
    ct_record_warning("CUPTI has stopped, so later GPU work is not timed: %s. Try COMMTRACE_GPU=comm%s",
                      reason != NULL ? reason : "it gives no reason", open_gate());
}

static int set_switch(uint32_t attribute, uint8_t value)
{
    return ct_cupti.ActivitySetAttribute(attribute, &(size_t){sizeof value}, &value);
}

static void disable_kinds(void)
{
    for (size_t i = 0; i < CT_LENGTH(kinds); i++)
        ct_cupti.ActivityDisable(kinds[i]);
    if (has_migrations)
        ct_cupti.ActivityDisable(CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

static void unsubscribe(void)
{
    set_switch(CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 0);
    ct_cupti.Unsubscribe(ct_cupti.subscriber);
    was_handed_over = true;
}

static int configure(void)
{
    static const struct ct_callback_hooks hooks = {announce, flush_if_exiting, check_migrations, report_failure};
    /* NCCL can start a thread for each launch, and each would take a buffer. Older releases lack the switch. */
    set_switch(CT_CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
    set_switch(CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    int result = ct_cupti.ActivityRegisterTimestampCallback(timestamp);
    if (result == CT_CUPTI_SUCCESS)
        result = ct_cupti.ActivityRegisterCallbacks(ct_buffers_lend, ct_buffers_take_back);
    for (size_t i = 0; i < CT_LENGTH(kinds) && result == CT_CUPTI_SUCCESS; i++)
        result = ct_cupti.ActivityEnable(kinds[i]);
    return result == CT_CUPTI_SUCCESS ? ct_callbacks_enable(&hooks) : result;
}

/* CUDA does not work in the child of a process that has used it. */
static void forget_in_child(void)
{
    state = STATE_OVER;
    flushing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool begin_timing(struct ct_error *error)
{
    if (!atomic_compare_exchange_strong(&state, &(enum state){STATE_WAITING}, STATE_STARTING))
        return ct_error_set(error, 0, CT_CUPTI_HAS_OTHER_CLIENT);
    ct_clock_init();
    timed_since = ct_clock_now();
    if (!ct_cupti_subscribe(ct_callbacks_handle, error))
        return false;
    int result = configure();
    if (result != CT_CUPTI_SUCCESS) {
        disable_kinds();
        unsubscribe();
        return ct_error_set(error, 0, "CUPTI answers %s. Set COMMTRACE_GPU=comm for NCCL's times",
                            ct_cupti_explain(result));
    }
    pthread_atfork(NULL, NULL, forget_in_child);
    state = STATE_TIMING;
    return true;
}

void ct_gpu_prepare(void)
{
    if (ct_options()->gpu != CT_GPU_FULL)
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
    if (ct_options()->gpu != CT_GPU_FULL) {
        if (ct_options()->cuda_profiler)
            ct_record_limitation("COMMTRACE_CUDA_PROFILER needs COMMTRACE_GPU=full, so all calls are recorded");
    } else if (!begin_timing(&error)) {
        state = STATE_OVER;
        ct_record_limitation("kernels and copies are not timed: %s%s", error.message, open_gate());
    }
    errno = saved_errno;
}

void ct_gpu_hand_over(void)
{
    int saved_errno = errno;
    if (!atomic_compare_exchange_strong(&state, &(enum state){STATE_WAITING}, STATE_FORESTALLED) &&
        begin_ending(STATE_OVER)) {
        if (!ct_calls_stop())
            ct_record_warning("a thread was waiting in CUDA when another tool took CUPTI, and its later calls may be "
                              "missing. Start that tool while the GPU is idle");
        disable_kinds();
        ct_flush_everything("their work had not finished when another tool took CUPTI. Synchronize the device first");
        unsubscribe();
        define_timing(false);
        pthread_mutex_unlock(&flushing);
        ct_record_limitation("handed CUPTI over to another profiler in the program, such as torch.profiler. Calls are "
                             "still recorded, but later kernels and copies are not timed. Turn that profiler off, or "
                             "set COMMTRACE_GPU=comm for NCCL's times%s",
                             open_gate());
    }
    errno = saved_errno;
}
