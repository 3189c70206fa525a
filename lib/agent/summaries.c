#include "lib/agent/summaries.h"

#include <stb/stb_ds.h>
#include <sys/param.h>

#include "lib/agent/task.h"
#include "lib/base/options.h"
#include "lib/summary/summary.h"

#define SECOND_NS 1000000000ULL

/* For so long after each sign of life, a drain counts on the agent. */
#define PROMISE_NS (5 * SECOND_NS)

/* A journal gets its first checkpoint at the first of these sizes, and further ones no closer than the second. One
 * checkpoint reads about the third of each thread. */
#define FIRST_BYTES (256U << 10)
#define LEAST_BYTES (32U << 10)
#define STRETCH_BYTES (2U << 20)

/* After this long without events the process may hang, and somebody will soon ask why. */
#define STALL_NS (2 * SECOND_NS)

/* A quiet process gets them by the clock too, so that `watch` has little to read of each of thousands. */
#define QUIET_GAP_NS (10 * SECOND_NS)
#define QUIET_BYTES (4U << 10)

/* An idle process adds clock samples, which a reader would have to go through. */
#define LONGEST_GAP_NS (600 * SECOND_NS)

/* Where the ranks have all the cores, checkpoints that are not urgent take one part in this many of one core. */
#define PARTS_OF_A_CORE 50

#define FINISH_NS (8 * SECOND_NS)

static struct ct_upkeep *upkeep_of(const struct ct_ward *ward)
{
    return &ward->spool.header->upkeep;
}

static uint64_t backlog_of(const struct ct_ward *ward)
{
    uint64_t written = upkeep_of(ward)->written_bytes;
    return written - MIN(written, ward->summed_bytes);
}

/* Each file should have a checkpoint near its start. But checkpoints must not cost more than the events between them,
 * or a program that makes communicators without end would cost quadratic time. */
static uint64_t stretch_of(const struct ct_ward *ward)
{
    return MAX(MIN(upkeep_of(ward)->segment_bytes / 2, STRETCH_BYTES), 4 * ward->cost_bytes);
}

/* Events that will be deleted at once need no checkpoints among them. Returns false if it failed. */
static bool add_checkpoint(struct ct_ward *ward, bool is_last)
{
    const struct ct_upkeep *upkeep = upkeep_of(ward);
    uint64_t written = upkeep->written_bytes, backlog = backlog_of(ward);
    uint64_t doomed = backlog - MIN(backlog, MAX(upkeep->keep_bytes, 4 * LEAST_BYTES));
    struct ct_summary_order order = {.stem = ward->stem,
                                     .mode = ward->spool.header->file_mode & 0666,
                                     .until_ticks = is_last ? UINT64_MAX : upkeep->written_ticks,
                                     .most_bytes =
                                         MAX(stretch_of(ward), is_last ? STRETCH_BYTES : MIN(doomed, STRETCH_BYTES)),
                                     .leaves_last_steps = !ct_upkeep_exceeds(upkeep, upkeep->keep_bytes),
                                     .is_called_off = &ward->spool.header->is_closed};
    struct ct_summary_progress progress;
    bool is_added = ct_summary_add(&order, &progress);
    ward->summed_at_ns = ct_clock_monotonic_ns();
    ward->summed_bytes = written; /* If it failed, the next try waits for further events. */
    if (!is_added)
        return false;
    ward->summed_bytes -= progress.is_complete ? 0 : MIN(written, MAX(progress.left_bytes, 1));
    ward->cost_bytes = progress.cost_bytes;
    if (progress.read_bytes >= LEAST_BYTES)
        upkeep_of(ward)->summed_at_ns = ward->summed_at_ns;
    return true;
}

/* The oldest of the newest files that together fit the limit. Unless that is 0, the one before the newest always stays.
 */
static uint64_t first_wanted(const struct ct_ward *ward)
{
    const struct ct_upkeep *upkeep = upkeep_of(ward);
    uint64_t newest = upkeep->newest_file, wanted = newest, total = upkeep->segment_bytes;
    for (; wanted > upkeep->oldest_file; wanted--) {
        total += ct_numbered_size(ward->stem, wanted - 1);
        if (total > upkeep->keep_bytes && (wanted != newest || upkeep->keep_bytes == 0))
            break;
    }
    return wanted;
}

/* Once the process has closed its journal, the converter may be reading the files. */
static void tidy(struct ct_ward *ward)
{
    struct ct_upkeep *upkeep = upkeep_of(ward);
    ward->tidied_file = upkeep->newest_file;
    if (ct_upkeep_exceeds(upkeep, upkeep->keep_bytes)) {
        uint64_t needed =
            ct_summary_first_needed(ward->stem, first_wanted(ward), upkeep->keep_bytes != 0 ? LEAST_BYTES : 0);
        while (!ward->spool.header->is_closed && ct_upkeep_drop(upkeep, ward->stem, needed))
            continue;
    }
    if (!ward->spool.header->is_closed)
        ct_summary_thin(ward->stem, upkeep->oldest_file);
}

static bool is_pressing(const struct ct_ward *ward)
{
    const struct ct_upkeep *upkeep = upkeep_of(ward);
    return upkeep->closing == CT_CLOSING_ASKED || backlog_of(ward) >= MAX(upkeep->keep_bytes / 2, stretch_of(ward)) ||
           (ct_upkeep_exceeds(upkeep, upkeep->keep_bytes) && ward->tidied_file != upkeep->newest_file);
}

static void hurry(void *argument)
{
    struct ct_ward *ward = argument;
    struct ct_upkeep *upkeep = upkeep_of(ward);
    pthread_mutex_lock(&ward->summarizing);
    bool is_closing = upkeep->closing == CT_CLOSING_ASKED;
    bool is_last = is_closing && upkeep->keep_bytes == 0;
    while (!ward->has_ended && (is_last || backlog_of(ward) >= (is_closing ? 1 : stretch_of(ward))) &&
           add_checkpoint(ward, is_last)) {
        tidy(ward);
        if (is_last && backlog_of(ward) == 0)
            break;
    }
    tidy(ward);
    if (is_closing)
        upkeep->closing = CT_CLOSING_DONE;
    pthread_mutex_unlock(&ward->summarizing);
    ward->is_hurried = false;
    ct_ward_release(ward);
}

void ct_summaries_watch(struct ct_ward **wards)
{
    uint64_t now = ct_clock_monotonic_ns();
    for (ptrdiff_t i = 0; i < arrlen(wards); i++) {
        struct ct_ward *ward = wards[i];
        upkeep_of(ward)->agent_due_ns = now + PROMISE_NS;
        if (ward->seen_bytes != upkeep_of(ward)->written_bytes || ward->grew_at_ns == 0) {
            ward->seen_bytes = upkeep_of(ward)->written_bytes;
            ward->grew_at_ns = now;
        }
        if (!ct_upkeep_exceeds(upkeep_of(ward), upkeep_of(ward)->keep_bytes))
            upkeep_of(ward)->summed_at_ns = now;
        if (is_pressing(ward) && !atomic_exchange(&ward->is_hurried, true))
            ct_task_start(CT_TASK_URGENT, hurry, ct_ward_hold(ward));
    }
}

static bool has_stalled(const struct ct_ward *ward)
{
    uint64_t grew_at = ward->grew_at_ns;
    return grew_at != 0 && ct_clock_monotonic_ns() - grew_at >= STALL_NS;
}

static bool is_due(const struct ct_ward *ward)
{
    uint64_t backlog = backlog_of(ward), now = ct_clock_monotonic_ns();
    if (ward->has_ended)
        return false;
    bool is_first = ward->summed_at_ns == 0;
    uint64_t age = now - (is_first ? ward->opened_at_ns : ward->summed_at_ns);
    if (age >= LONGEST_GAP_NS ||
        (age >= QUIET_GAP_NS && backlog >= MAX(is_first ? LEAST_BYTES : QUIET_BYTES, 2 * ward->cost_bytes)))
        return true;
    return backlog >= (is_first ? FIRST_BYTES : MAX(LEAST_BYTES, (has_stalled(ward) ? 1 : 8) * ward->cost_bytes));
}

/* The agent has either the cores that no rank is bound to, or all of them. */
static bool has_core_to_spare(struct ct_ward **wards)
{
    cpu_set_t own, theirs;
    if (sched_getaffinity(0, sizeof own, &own) != 0 || sched_getaffinity(wards[0]->pid, sizeof theirs, &theirs) != 0)
        return false;
    CPU_AND(&theirs, &theirs, &own);
    return CPU_COUNT(&theirs) == 0 || CPU_COUNT(&own) > arrlen(wards);
}

/* Each turn begins with another ward, so that one which is far behind does not starve the others. */
void ct_summaries_catch_up(struct ct_ward **wards)
{
    static uint64_t rest_until_ns;
    static size_t next;
    bool may_work_freely = arrlen(wards) > 0 && has_core_to_spare(wards);
    for (size_t passed = 0; passed < arrlenu(wards); passed++) {
        struct ct_ward *ward = wards[(next + passed) % arrlenu(wards)];
        bool is_free = may_work_freely || has_stalled(ward) || ward->summed_at_ns == 0;
        if (!is_due(ward) || (!is_free && ct_clock_monotonic_ns() < rest_until_ns) ||
            pthread_mutex_trylock(&ward->summarizing) != 0)
            continue;
        uint64_t before = ct_task_own_cpu_ns(), until = ct_clock_monotonic_ns() + SECOND_NS / 2;
        while (add_checkpoint(ward, false)) {
            tidy(ward);
            if (!(may_work_freely || has_stalled(ward)) || !is_due(ward) || ward->is_hurried ||
                ward->summed_at_ns > until)
                break;
        }
        pthread_mutex_unlock(&ward->summarizing);
        rest_until_ns = ct_clock_monotonic_ns() + PARTS_OF_A_CORE * (ct_task_own_cpu_ns() - before);
    }
    next++;
}

/* The user may be packing or deleting the folder by now. So a journal that its process closed stays as it is, and one
 * that is within its limit and has no summary gets none. */
void ct_summaries_finish(struct ct_ward *ward)
{
    if (ward->spool.header->is_closed)
        return;
    const struct ct_upkeep *upkeep = upkeep_of(ward);
    uint64_t until = ct_clock_monotonic_ns() + FINISH_NS;
    pthread_mutex_lock(&ward->summarizing);
    bool is_over = ward->death.ticks != 0 && ct_upkeep_exceeds(upkeep, upkeep->keep_bytes);
    while ((is_over || ward->summed_at_ns != 0) && backlog_of(ward) >= MAX(LEAST_BYTES, ward->cost_bytes) &&
           ct_clock_monotonic_ns() < until && add_checkpoint(ward, false))
        tidy(ward);
    pthread_mutex_unlock(&ward->summarizing);
}
