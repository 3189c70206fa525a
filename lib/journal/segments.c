#include "lib/journal/segments.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/journal/progress.h"

#define SEGMENTS_PER_KEEP 16
#define SMALLEST_SEGMENT (64U << 10)

/* With nothing to keep, events still pass through a file, so that the totals are exact after a crash too. */
#define PROFILE_SEGMENT (1U << 20)

/* Without a limit from the user, a job takes a quarter of the room that was free, but a process within these bounds. */
#define LEAST_SHARE (16ULL << 20)
#define MOST_SHARE (4ULL << 30)

/* By this much, or by the limit itself if that is more, an agent may fall behind. */
#define SLACK (256ULL << 20)

#define AGENT_PATIENCE_NS 10000000000ULL
#define GIVING_WAY_NS 500000000U
#define CLOSING_NS 5000000000ULL

void ct_segments_open(struct ct_segments *segments, const char *stem, mode_t mode, uint64_t keep, struct ct_disk *disk,
                      struct ct_upkeep *upkeep)
{
    uint64_t room = ct_disk_room_per_process(disk);
    if (keep == CT_SIZE_AUTO)
        keep = MIN(MAX(room / 4, LEAST_SHARE), MOST_SHARE);
    *segments = (struct ct_segments){stem, mode, upkeep, .output = {.fd = -1, .disk = disk}};
    segments->most_bytes = MAX(keep, MIN(keep + MAX(keep, SLACK), room / 8 * 3));
    disk->most_kept = keep;
    upkeep->keep_bytes = keep;
    upkeep->segment_bytes = keep != 0 ? MAX(keep / SEGMENTS_PER_KEEP, SMALLEST_SEGMENT) : PROFILE_SEGMENT;
    upkeep->oldest_file = 1;
}

bool ct_segments_advance(struct ct_segments *segments, uint64_t bytes)
{
    struct ct_upkeep *upkeep = segments->upkeep;
    char path[PATH_MAX];
    struct ct_error error;
    if (!ct_output_close(&segments->output) || !ct_numbered_path(segments->stem, upkeep->newest_file + 1, path))
        return false;
    if (!ct_output_create(&segments->output, path, segments->mode, &error)) {
        errno = error.code;
        return false;
    }
    upkeep->file_bytes += bytes;
    upkeep->newest_file++;
    return true;
}

static bool has_agent(const struct ct_segments *segments)
{
    return ct_clock_monotonic_ns() < segments->upkeep->agent_due_ns;
}

static bool agent_gets_on(const struct ct_segments *segments)
{
    return has_agent(segments) && ct_clock_monotonic_ns() < segments->upkeep->summed_at_ns + AGENT_PATIENCE_NS;
}

/* An agent that is only slow is treated like a slow disk: the drain gives way to it for a moment, and nothing is lost.
 * Otherwise no totals stand for what is deleted, so the file before the newest stays whatever the limit is. */
void ct_segments_bound(struct ct_segments *segments)
{
    struct ct_upkeep *upkeep = segments->upkeep;
    uint64_t limit = has_agent(segments) ? segments->most_bytes : upkeep->keep_bytes;
    uint64_t until = ct_clock_monotonic_ns() + GIVING_WAY_NS;
    while (ct_upkeep_exceeds(upkeep, limit) && agent_gets_on(segments) && ct_clock_monotonic_ns() < until) {
        ct_progress_step();
        usleep(2000);
    }
    while (ct_upkeep_exceeds(upkeep, limit) && !agent_gets_on(segments) &&
           ct_upkeep_drop(upkeep, segments->stem, upkeep->newest_file - 1))
        ct_progress_step();
}

void ct_segments_await_agent(struct ct_segments *segments)
{
    struct ct_upkeep *upkeep = segments->upkeep;
    if (!ct_upkeep_exceeds(upkeep, upkeep->keep_bytes))
        return;
    upkeep->closing = CT_CLOSING_ASKED;
    uint64_t began = ct_clock_monotonic_ns();
    while (upkeep->closing == CT_CLOSING_ASKED && has_agent(segments) && ct_clock_monotonic_ns() - began < CLOSING_NS) {
        ct_progress_step();
        usleep(2000);
    }
    ct_segments_bound(segments);
}
