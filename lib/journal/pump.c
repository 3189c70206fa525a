#include "lib/journal/pump.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/descriptors.h"
#include "lib/base/futex.h"
#include "lib/base/large_stack.h"
#include "lib/base/signal_guard.h"
#include "lib/base/thread.h"
#include "lib/journal/progress.h"

/* Twice a second, so that a record is in the file within a second even if a pass is slow. */
#define PASS_PERIOD_NS 500000000U

/* Fine enough to tell the rank that died from those that its launcher killed a moment later. */
#define PULSE_PERIOD_NS 100000000U

/* After this long, a reader is told that a waiting thread is not the program's doing. */
#define BEHIND_NS 300000000U

/* After this long, readers on other hosts begin to miss the process, so it is worth a message even if nobody waits. */
#define NOTABLE_NS 3000000000U

enum phase {
    RUNNING,
    CLOSING,
    ENDED
};

enum presence {
    ABSENT,
    VISITING,
    STAYING
};

static void note_failure(struct ct_pump *pump)
{
    if (!pump->has_failed && ct_drain_has_failed(&pump->drain, &pump->failure))
        pump->has_failed = true;
}

static void pass(struct ct_pump *pump, bool everything)
{
    uint32_t syncs = pump->syncs_asked;
    ct_drain_pass(&pump->drain, everything || syncs != pump->syncs_done);
    note_failure(pump);
    pump->pool->header->is_behind = false;
    pump->syncs_done = syncs;
    ct_futex_advance(&pump->passes);
}

static bool open_journal(struct ct_pump *pump)
{
    const struct ct_writer_config *config = pump->config;
    const char *stem = config->locate(&pump->failure);
    ct_progress_step();
    if (stem == NULL || !ct_drain_open(&pump->drain, pump->pool, config, stem, &pump->failure)) {
        pump->has_failed = true;
        return false;
    }
    config->opened();
    return true;
}

static void end(struct ct_pump *pump)
{
    pump->pool->header->is_closed = true;
    ct_pool_unlink(pump->pool);
    ct_progress_rest();
    pump->phase = ENDED;
    ct_futex_advance(&pump->passes);
}

static void drain_until_closing(struct ct_pump *pump)
{
    uint64_t due = 0;
    for (uint32_t requests = pump->requests; pump->phase == RUNNING; requests = pump->requests) {
        uint64_t now = ct_clock_monotonic_ns();
        pass(pump, now >= due);
        if (now >= due)
            due = now + PASS_PERIOD_NS;
        ct_progress_rest();
        ct_futex_wait(&pump->requests, requests, due - now);
    }
}

/* Returns whether the visit is over. It is not if the drain has meanwhile been asked to stay. */
static bool visit(struct ct_pump *pump)
{
    pass(pump, true);
    if (pump->phase != RUNNING)
        return false;
    ct_progress_rest();
    bool is_over = atomic_compare_exchange_strong(&pump->presence, &(uint32_t){VISITING}, ABSENT);
    ct_futex_advance(&pump->passes);
    return is_over;
}

/* A visitor shares the program's descriptors, so that the file stays open between visits even if the program moves to
 * another root. That is safe, since the program's only thread waits meanwhile. */
static bool isolate_if_staying(struct ct_pump *pump)
{
    if (pump->presence != STAYING)
        return false;
    if (pump->has_opened)
        ct_drain_release_descriptors(&pump->drain);
    return ct_descriptors_isolate();
}

static void run_drain(void *argument)
{
    struct ct_pump *pump = argument;
    ct_progress_step();
    bool is_isolated = isolate_if_staying(pump);
    bool is_first = !pump->has_opened;
    if (is_first && !open_journal(pump)) {
        end(pump);
        return;
    }
    pump->has_opened = true;
    if (is_first) {
        pass(pump, true); /* a second clock sample, so that even a run killed at once has a rate */
        ct_spool_sweep();
    }
    if (pump->presence == VISITING && visit(pump))
        return;
    if (is_isolated || isolate_if_staying(pump))
        ct_descriptors_drop_stderr();
    drain_until_closing(pump);
    pass(pump, true);
    ct_drain_close(&pump->drain);
    note_failure(pump);
    end(pump);
}

static void *drain_main(void *pump)
{
    run_drain(pump);
    return NULL;
}

static bool start_drain(struct ct_pump *pump)
{
    struct ct_error error;
    return ct_thread_start("commtrace-drain", drain_main, pump, &error);
}

static void tell_failure(struct ct_pump *pump)
{
    if (pump->has_failed)
        ct_troubles_tell(&pump->troubles, pump->has_opened ? CT_TROUBLE_OUTPUT : CT_TROUBLE_NO_JOURNAL, &pump->failure);
}

void ct_pump_note_blocked(struct ct_pump *pump, uint64_t blocked_ns)
{
    struct ct_spool_header *header = pump->pool->header;
    for (uint64_t longest = header->blocked_ns; longest < blocked_ns;) {
        if (atomic_compare_exchange_weak(&header->blocked_ns, &longest, blocked_ns))
            break;
    }
    atomic_compare_exchange_strong(&header->first_blocked_at_ns, &(uint64_t){0}, ct_clock_monotonic_ns());
    ct_troubles_tell(&pump->troubles, CT_TROUBLE_BLOCKED, NULL);
}

/* Does what no blocked drain can: brings the spool's header up to date, and tells the user. */
static uint64_t observe(struct ct_pump *pump)
{
    uint64_t blocked_ns = ct_progress_blocked_ns();
    struct ct_spool_header *header = pump->pool->header;
    header->is_behind = blocked_ns >= BEHIND_NS && (pump->waiting != 0 || pump->pool->has_private_chunks);
    if (blocked_ns >= (header->blocked_ns == 0 ? NOTABLE_NS : CT_PUMP_SLOW_NS))
        ct_pump_note_blocked(pump, blocked_ns);
    tell_failure(pump);
    return blocked_ns;
}

static void *watch_main(void *argument)
{
    struct ct_pump *pump = argument;
    for (; pump->phase != ENDED; usleep(PULSE_PERIOD_NS / 1000)) {
        ct_pool_pulse(pump->pool);
        observe(pump);
        /* A program may end by ending all its threads. The C library then calls exit(0) on the last one, which must not
         * be the drain thread: that has none of the program's descriptors, and may be blocked. */
        if (ct_thread_is_last())
            exit(0);
    }
    tell_failure(pump);
    return NULL;
}

/* A thread is still counted for a moment after its last instruction. */
static void wait_until_alone(void)
{
    for (int i = 0; i < 10000 && ct_thread_count() > 1; i++)
        usleep(i < 9000 ? 10 : 1000);
}

static bool is_visited(const struct ct_pump *pump)
{
    return pump->presence == VISITING && pump->phase != ENDED;
}

/* A process that has entered a new namespace of process ids can start no thread, and has to do the drain's work. */
static void host_visit(void *argument)
{
    struct ct_pump *pump = argument;
    struct ct_signal_guard guard = ct_signal_guard_enter();
    if (atomic_compare_exchange_strong(&pump->presence, &(uint32_t){ABSENT}, VISITING)) {
        bool was_alone = ct_thread_count() == 1;
        if (!start_drain(pump))
            run_drain(pump);
        for (uint32_t passes = pump->passes; is_visited(pump) && observe(pump) < CT_PUMP_SLOW_NS; passes = pump->passes)
            ct_futex_wait(&pump->passes, passes, CT_PUMP_GLANCE_NS);
        tell_failure(pump);
        if (was_alone && pump->presence != STAYING && !is_visited(pump))
            wait_until_alone();
    }
    ct_signal_guard_leave(&guard);
}

static void begin_stay(void *argument)
{
    struct ct_pump *pump = argument;
    struct ct_error error;
    if (atomic_exchange(&pump->pool->header->is_watched, true))
        return;
    ct_pool_pulse(pump->pool);
    if (!ct_thread_start("commtrace-watch", watch_main, pump, &error)) {
        pump->pool->header->is_watched = false;
        return;
    }
    if (atomic_exchange(&pump->presence, STAYING) == ABSENT && !start_drain(pump))
        pump->presence = ABSENT;
}

void ct_pump_stay(struct ct_pump *pump)
{
    if (!pump->pool->header->is_watched && pump->phase == RUNNING)
        ct_large_stack_call(begin_stay, pump);
}

void ct_pump_stay_among_threads(struct ct_pump *pump)
{
    if (pump->presence == ABSENT && ct_thread_count() > 1)
        ct_pump_stay(pump);
}

void ct_pump_wake(struct ct_pump *pump)
{
    if (pump->presence == STAYING)
        ct_futex_advance(&pump->requests);
}

uint64_t ct_pump_await(struct ct_pump *pump, uint32_t passes)
{
    ct_pump_stay_among_threads(pump);
    if (pump->presence == ABSENT)
        ct_large_stack_call(host_visit, pump);
    ct_pump_wake(pump);
    if (ct_progress_blocked_ns() < CT_PUMP_SLOW_NS)
        ct_futex_wait(&pump->passes, passes, CT_PUMP_GLANCE_NS);
    return observe(pump);
}

void ct_pump_start(struct ct_pump *pump, const struct ct_writer_config *config, struct ct_pool *pool)
{
    pump->config = config;
    pump->pool = pool;
    pump->troubles.complain = config->complain;
    ct_progress_rest();
    if (config->stays)
        ct_pump_stay(pump);
    pump->syncs_asked++;
    uint64_t began = ct_clock_monotonic_ns();
    uint64_t waited = 0;
    for (uint32_t passes = pump->passes; pump->syncs_done == 0 && pump->phase != ENDED; passes = pump->passes) {
        if (waited >= CT_PUMP_SLOW_NS) {
            ct_pump_note_blocked(pump, waited);
            return;
        }
        ct_pump_await(pump, passes);
        waited = ct_clock_monotonic_ns() - began;
    }
    tell_failure(pump);
}

bool ct_pump_has_ended(const struct ct_pump *pump)
{
    return pump->phase == ENDED;
}

static bool is_synced(const struct ct_pump *pump)
{
    return pump->syncs_done == pump->syncs_asked || pump->phase == ENDED;
}

/* Returns false if the drain is stuck first, and has been given `grace_ns` to get free. */
static bool wait_until(struct ct_pump *pump, bool (*is_done)(const struct ct_pump *), uint64_t grace_ns)
{
    uint64_t began = ct_clock_monotonic_ns();
    for (uint32_t passes = pump->passes; !is_done(pump); passes = pump->passes) {
        uint64_t blocked_ns = ct_pump_await(pump, passes);
        if (blocked_ns >= CT_PUMP_STUCK_NS && ct_clock_monotonic_ns() - began >= grace_ns) {
            ct_pump_note_blocked(pump, blocked_ns);
            return false;
        }
        if (blocked_ns >= CT_PUMP_SLOW_NS)
            ct_futex_wait(&pump->passes, passes, CT_PUMP_GLANCE_NS);
    }
    return true;
}

void ct_pump_sync(struct ct_pump *pump)
{
    pump->syncs_asked++;
    wait_until(pump, is_synced, PASS_PERIOD_NS);
}

bool ct_pump_close(struct ct_pump *pump)
{
    atomic_compare_exchange_strong(&pump->phase, &(uint32_t){RUNNING}, CLOSING);
    bool has_ended = wait_until(pump, ct_pump_has_ended, 0);
    tell_failure(pump);
    if (!has_ended)
        ct_troubles_tell(&pump->troubles, pump->pool->has_stem ? CT_TROUBLE_UNFINISHED : CT_TROUBLE_NEVER_OPENED, NULL);
    if (!has_ended && !pump->pool->has_stem)
        ct_pool_unlink(pump->pool);
    ct_troubles_finish(&pump->troubles);
    return has_ended && pump->has_opened;
}
