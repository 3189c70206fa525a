#include "lib/gpu/timing.h"

#include <stdatomic.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/gpu/buffers.h"
#include "lib/gpu/callbacks.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/flush.h"
#include "lib/gpu/rest.h"
#include "lib/record/record.h"

/* Kind KERNEL would run kernels one at a time, which deadlocks NCCL. */
static const uint32_t kinds[] = {CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CT_CUPTI_ACTIVITY_KIND_MEMCPY,
                                 CT_CUPTI_ACTIVITY_KIND_MEMCPY2, CT_CUPTI_ACTIVITY_KIND_MEMSET};

static atomic_bool is_on, has_kinds, is_announced, is_withdrawn, has_migrations, has_managed_memory;
static uint64_t timed_since;

/* CUPTI cannot be made to forget this function, so a client after us gets the clock that CUPTI has by default. */
static uint64_t timestamp(void)
{
    if (!atomic_load_explicit(&is_withdrawn, memory_order_relaxed))
        return ct_clock_now();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void define(bool begins, enum ct_timing_end why)
{
    if (is_announced)
        ct_record_define(CT_DEFINE_GPU_TIMING, (uint64_t[]){begins, why}, 2, NULL);
}

int ct_timing_configure(void)
{
    is_withdrawn = false;
    timed_since = ct_clock_now();
    /* NCCL can start a thread for each launch, and each would take a buffer. */
    ct_cupti_set_switch(CT_CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
    ct_cupti_set_switch(CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    int result = ct_cupti.ActivityRegisterTimestampCallback(timestamp);
    return result == CT_CUPTI_SUCCESS ? ct_cupti.ActivityRegisterCallbacks(ct_buffers_lend, ct_buffers_take_back)
                                      : result;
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

static void disable_kinds(void)
{
    if (!atomic_exchange(&has_kinds, false))
        return;
    for (size_t i = 0; i < CT_LENGTH(kinds); i++)
        ct_cupti.ActivityDisable(kinds[i]);
    if (atomic_exchange(&has_migrations, false))
        ct_cupti.ActivityDisable(CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

int ct_timing_begin(void)
{
    int result = ct_rest_end();
    bool had_kinds = atomic_exchange(&has_kinds, true);
    for (size_t i = 0; !had_kinds && i < CT_LENGTH(kinds) && result == CT_CUPTI_SUCCESS; i++)
        result = ct_cupti.ActivityEnable(kinds[i]);
    if (result != CT_CUPTI_SUCCESS) {
        disable_kinds();
        return result;
    }
    if (is_announced && (has_managed_memory || ct_options()->gpu == CT_GPU_FULL))
        enable_migrations();
    is_on = true;
    define(true, 0);
    ct_callbacks_note_launches(true);
    return result;
}

void ct_timing_end(enum ct_timing_end why)
{
    if (!atomic_exchange(&is_on, false))
        return;
    ct_callbacks_note_launches(false);
    define(false, why);
}

void ct_timing_withdraw(void)
{
    ct_timing_end(CT_TIMING_LENT);
    ct_callbacks_await_launches();
    disable_kinds();
    ct_rest_end(); /* so that no launch disables a callback while the other client enables it */
    ct_flush_everything("their work had not finished when another tool took CUPTI. Synchronize the device first");
    define(false, CT_TIMING_STOPPED);
    ct_cupti_set_switch(CT_CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 0);
    is_withdrawn = true;
}

void ct_timing_abandon(void)
{
    is_on = false;
    ct_callbacks_note_launches(false);
    ct_rest_allow(false);
    define(false, CT_TIMING_STOPPED);
}

bool ct_timing_is_on(void)
{
    return is_on;
}

void ct_timing_announce(void)
{
    is_announced = true;
    if (is_on) {
        define(true, 0);
        enable_migrations();
    }
}

void ct_timing_expect_migrations(void)
{
    has_managed_memory = true;
    if (ct_options()->gpu == CT_GPU_FULL && is_on && !has_migrations)
        ct_record_limitation("CUPTI cannot report migrations of managed memory here, as under MPS or between GPUs "
                             "without peer access. The rest of the GPU's work is recorded");
}

void ct_timing_flush(void)
{
    if (!is_on && ct_callbacks_await_launches()) {
        disable_kinds();
        ct_rest_allow(true);
    }
    if (is_on || ct_buffers_are_lent())
        ct_flush_regularly(timed_since);
}
