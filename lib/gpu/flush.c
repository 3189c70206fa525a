#include "lib/gpu/flush.h"

#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/gpu/buffers.h"
#include "lib/gpu/cupti.h"
#include "lib/record/record.h"

#define SECOND_NS UINT64_C(1000000000)

/* In the order of the words of COMMTRACE_GPU_PATIENCE. */
static const uint64_t patience_ns[] = {2 * SECOND_NS, 30 * SECOND_NS, 600 * SECOND_NS, UINT64_MAX};

static void count_untimed(const char *cause)
{
    uint64_t count = ct_buffers_take_untimed_count();
    if (count > 0)
        ct_record_loss(count, "GPU", cause);
}

void ct_flush_finished(void)
{
    ct_cupti.ActivityFlushAll(0);
    count_untimed("CUPTI gave them no times, as it does when GPU memory is full. Leave it some");
    size_t dropped = 0;
    if (ct_cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CT_CUPTI_SUCCESS && dropped > 0)
        ct_record_loss(dropped, "GPU", "CUPTI ran out of buffers. Synchronize more often, or set COMMTRACE_GPU=comm");
}

/* Work that has not finished never gets its times. */
static void force(const char *cause)
{
    ct_cupti.ActivityFlushAll(CT_CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_untimed(cause);
}

/* Whether a condition has held at every call for so long. `since` is 0 while it does not. */
static bool has_lasted(bool holds, uint64_t duration_ns, uint64_t *since)
{
    uint64_t now = ct_clock_monotonic_ns();
    *since = !holds ? 0 : *since != 0 ? *since : now;
    return holds && now - *since >= duration_ns;
}

/* Force costs a slow kernel its times, so it is the last resort. It is used when the buffers are running out while
 * other streams go on, and when finished work may lie behind the slow kernel and the stamps cannot be read. */
void ct_flush_regularly(uint64_t timed_since)
{
    static uint64_t crowded_since, hidden_since;
    ct_buffers_note_examples();
    ct_flush_finished();
    struct ct_backlog backlog = ct_buffers_read_overdue(timed_since);
    bool is_crowded =
        backlog.is_nearly_full && !backlog.has_returned && (backlog.has_moved || !backlog.is_on_one_stream);
    bool may_hide = !backlog.has_moved && !backlog.is_on_one_stream && !backlog.is_known && ct_buffers_are_lent();
    if (has_lasted(is_crowded, SECOND_NS, &crowded_since))
        force("a stuck kernel and the work behind it were given up, since the buffers for other streams ran out");
    else if (has_lasted(may_hide, patience_ns[ct_options()->gpu_patience], &hidden_since))
        force("a stuck kernel and the work behind it were given up, to save what had finished on other streams. If it "
              "was only slow, raise COMMTRACE_GPU_PATIENCE");
    else
        return;
    crowded_since = hidden_since = 0;
}

void ct_flush_everything(const char *cause)
{
    ct_flush_finished();
    uint64_t deadline = ct_clock_monotonic_ns() + SECOND_NS;
    while (ct_buffers_are_lent() && ct_clock_monotonic_ns() < deadline) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        ct_flush_finished();
    }
    force(cause);
}
