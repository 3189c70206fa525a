#include "lib/agent/deaths.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/agent/first.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/journal/head.h"

/* A living process gives a sign of life ten times a second. */
#define EXACT_NS 250000000U

/* The system may let go of a dead process's memory, and so of its lock, a moment after it reports the death. */
#define RELEASE_TRIES 500
#define PROMPT_TRIES 5
#define RELEASE_MICROSECONDS 10000

/* struct pidfd_info of Linux 6.15, which older headers lack. */
struct pidfd_answer {
    uint64_t mask;
    uint32_t others[13];
    int32_t exit_status;
};
#define ASK_PIDFD _IOWR(0xff, 11, struct pidfd_answer)
#define ABOUT_EXIT (1U << 3)

/* /proc tells the status until the parent has reaped the process, and the pidfd from then on. */
static uint32_t status_of(const struct ct_ward *ward)
{
    struct ct_process_status process;
    if (ct_process_status(ward->pid, &process) && process.state == 'Z')
        return (uint32_t)process.exit_status;
    struct pidfd_answer answer = {.mask = ABOUT_EXIT};
    return ioctl(ward->pidfd, ASK_PIDFD, &answer) == 0 && (answer.mask & ABOUT_EXIT) ? (uint32_t)answer.exit_status : 0;
}

void ct_death_note(struct ct_ward *ward, struct ct_clock_sample now)
{
    const struct ct_spool_header *header = ward->spool.header;
    uint64_t last_life = header->pulses[header->pulse_count % 2].monotonic_ns;
    uint32_t status = status_of(ward);
    bool is_exact = ward->pidfd >= 0 && now.monotonic_ns - last_life < EXACT_NS;
    if (status != 0 || !header->is_closed)
        ward->death = (struct ct_death){.ticks = now.ticks, .status = status, .is_exact = is_exact};
    ward->has_ended = true;
}

/* A process that is dying has no program any more. */
static bool runs_a_program(pid_t pid)
{
    char path[PATH_MAX];
    char program[1];
    ct_file_path(path, "/proc/%d/exe", pid);
    return readlink(path, program, sizeof program) >= 0 || errno != ENOENT;
}

void ct_death_look_for(struct ct_ward *ward)
{
    if (ct_spool_view_is_live(&ward->spool))
        return;
    if (runs_a_program(ward->pid))
        ward->has_ended = true;
    else if (ward->pidfd < 0)
        ct_death_note(ward, ct_clock_sample());
}

/* The records go first, since the launcher may kill the agent at any moment now. */
void ct_death_save(const struct ct_ward *ward)
{
    struct ct_spool_contents contents;
    for (int i = 0; i < RELEASE_TRIES && ct_spool_view_is_live(&ward->spool); i++) {
        /* A GPU's driver may keep the memory for seconds, while forked children live. Readers need not wait for that.
         */
        if (i == PROMPT_TRIES && ward->death.ticks != 0)
            ct_head_write_death(ward->stem, &ward->death);
        usleep(RELEASE_MICROSECONDS);
    }
    if (!ward->spool.header->is_closed && ct_spool_salvage(ward->stem, &contents))
        free(contents.blocks);
    if (ward->death.ticks != 0)
        ct_head_write_death(ward->stem, &ward->death);
    if (ward->death.status == SIGKILL && ct_first_was_lost(ward)) {
        struct ct_death death = ward->death;
        death.has_left_first = true;
        ct_head_write_death(ward->stem, &death);
    }
}
