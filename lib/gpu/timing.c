#include "lib/gpu/timing.h"

#include <stdatomic.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/gpu/buffers.h"
#include "lib/gpu/callbacks.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/flush.h"
#include "lib/gpu/migrations.h"
#include "lib/gpu/rest.h"
#include "lib/record/record.h"

/* Kind KERNEL would run kernels one at a time, which deadlocks NCCL. */
static const uint32_t kinds[] = {CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CT_CUPTI_ACTIVITY_KIND_MEMCPY,
                                 CT_CUPTI_ACTIVITY_KIND_MEMCPY2, CT_CUPTI_ACTIVITY_KIND_MEMSET};

static atomic_bool is_on, has_kinds, is_announced, is_withdrawn;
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

static void disable_kinds(void)
{
    if (!atomic_exchange(&has_kinds, false))
        return;
    for (size_t i = 0; i < CT_LENGTH(kinds); i++)
        ct_cupti.ActivityDisable(kinds[i]);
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
    if (is_announced)
        ct_migrations_begin();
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
    ct_migrations_end();
    define(false, why);
}

void ct_timing_withdraw(void)
{
    ct_timing_end(CT_TIMING_LENT);
    ct_callbacks_await_launches();
    disable_kinds();
    ct_rest_end();       /* so that no launch disables a callback while the other client enables it */
    ct_flush_finished(); /* which may show that there is managed memory */
    ct_migrations_step_aside();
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
        ct_migrations_begin();
    }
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
