/* The agent's loop. It sleeps until a process enlists or ends, or a duty is due. It never touches the output's file
 * system and leaves all long work to tasks, so that it sees each death when it happens. */
#include "lib/agent/agent.h"

#include <dirent.h>
#include <poll.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/agent/deaths.h"
#include "lib/agent/first.h"
#include "lib/agent/hardware.h"
#include "lib/agent/samples.h"
#include "lib/agent/spare.h"
#include "lib/agent/summaries.h"
#include "lib/agent/task.h"
#include "lib/base/memory.h"

#define MILLISECOND_NS 1000000U

/* A duty gets the wards as an stb_ds array. One in the loop must be quick. One in the background runs as a task, and
 * misses its turn while the one before is still at work. */
struct duty {
    void (*run)(struct ct_ward **wards);
    unsigned period_ms;
    bool is_in_background;
    uint64_t due_ns;
    atomic_bool is_running;
    struct ct_ward **wards; /* that its task holds */
};

static void look_for_ends(struct ct_ward **wards)
{
    for (ptrdiff_t i = 0; i < arrlen(wards); i++)
        ct_death_look_for(wards[i]);
}

/* MPI may bind a rank long after its first call. */
static void keep_off_cores(struct ct_ward **wards)
{
    cpu_set_t taken;
    CPU_ZERO(&taken);
    for (ptrdiff_t i = 0; i < arrlen(wards); i++) {
        cpu_set_t own;
        if (sched_getaffinity(wards[i]->pid, sizeof own, &own) == 0)
            CPU_OR(&taken, &taken, &own);
    }
    ct_tasks_avoid(&taken);
}

static struct duty duties[] = {
    {.run = look_for_ends, .period_ms = 500},
    {.run = keep_off_cores, .period_ms = 1000},
    {.run = ct_samples_relay, .period_ms = 1000, .is_in_background = true},
    {.run = ct_summaries_watch, .period_ms = 100},
    {.run = ct_summaries_catch_up, .period_ms = 500, .is_in_background = true},
    {.run = ct_spare_stretches, .period_ms = 3000, .is_in_background = true},
    {.run = ct_hardware_read, .period_ms = 1000, .is_in_background = true},
};

static void run_in_background(void *argument)
{
    struct duty *duty = argument;
    duty->run(duty->wards);
    while (arrlen(duty->wards) > 0)
        ct_ward_release(arrpop(duty->wards));
    duty->is_running = false;
}

static void begin_duty(struct duty *duty, struct ct_ward **wards)
{
    if (!duty->is_in_background) {
        duty->run(wards);
    } else if (!atomic_exchange(&duty->is_running, true)) {
        for (ptrdiff_t i = 0; i < arrlen(wards); i++)
            arrput(duty->wards, ct_ward_hold(wards[i]));
        ct_task_start(CT_TASK_BACKGROUND, run_in_background, duty);
    }
}

/* Returns the milliseconds until the next one is due. */
static int do_duties(struct ct_ward **wards)
{
    uint64_t now = ct_clock_monotonic_ns();
    uint64_t next = UINT64_MAX;
    for (struct duty *duty = duties; duty != duties + CT_LENGTH(duties); duty++) {
        if (now >= duty->due_ns) {
            duty->due_ns = now + (uint64_t)duty->period_ms * MILLISECOND_NS;
            begin_duty(duty, wards);
        }
        next = duty->due_ns < next ? duty->due_ns : next;
    }
    return (int)((next - now) / MILLISECOND_NS) + 1;
}

static void read_letters(int mailbox, struct ct_ward ***wards)
{
    for (struct ct_letter letter; read(mailbox, &letter, sizeof letter) == sizeof letter;) {
        struct ct_ward *ward = ct_ward_open(&letter);
        if (ward == NULL)
            continue;
        arrput(*wards, ward);
        ct_first_follow(ward);
    }
}

/* Processes that are found dead at one waking get the same time, since their order is not known. */
static void await_news(int mailbox, struct ct_ward **wards, int milliseconds)
{
    size_t count = arrlenu(wards);
    struct pollfd *awaited = ct_memory_allocate(count + 1, sizeof *awaited);
    for (size_t i = 0; i <= count; i++)
        awaited[i] = (struct pollfd){.fd = i < count ? wards[i]->pidfd : mailbox, .events = POLLIN};
    poll(awaited, count + 1, milliseconds);
    struct ct_clock_sample now = ct_clock_sample();
    ct_first_look(wards);
    for (size_t i = 0; i < count; i++) {
        if (awaited[i].revents != 0)
            ct_death_note(wards[i], now);
    }
    free(awaited);
}

static void see_off(void *ward)
{
    ct_death_save(ward);
    ct_hardware_read_after_end(ward);
    ct_summaries_finish(ward);
    ct_ward_release(ward);
}

static void dismiss_ended(struct ct_ward **wards)
{
    for (ptrdiff_t i = arrlen(wards) - 1; i >= 0; i--) {
        if (wards[i]->has_ended) {
            ct_task_start(CT_TASK_URGENT, see_off, wards[i]);
            arrdelswap(wards, i);
        }
    }
}

static void serve_until_all_have_ended(int mailbox)
{
    struct ct_ward **wards = NULL;
    for (read_letters(mailbox, &wards); arrlen(wards) > 0; read_letters(mailbox, &wards)) {
        int milliseconds = do_duties(wards);
        dismiss_ended(wards);
        if (arrlen(wards) > 0)
            await_news(mailbox, wards, milliseconds);
        dismiss_ended(wards);
    }
    arrfree(wards);
}

/* A launcher waits until all copies of its pipes are closed, and a working folder keeps its disk from being unmounted.
 */
static void let_go_of_the_job(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors != NULL && (entry = readdir(descriptors)) != NULL;) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(descriptors))
            close(fd);
    }
    if (descriptors != NULL)
        closedir(descriptors);
    (void)!chdir("/");
}

/* Each ward takes two descriptors. */
static void set_limits(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void ct_agent_serve(int mailbox)
{
    let_go_of_the_job();
    set_limits();
    ct_clock_init();
    ct_mailbox_sweep();
    serve_until_all_have_ended(mailbox);
    ct_mailbox_remove(mailbox);
    serve_until_all_have_ended(mailbox);
    ct_tasks_await();
}
