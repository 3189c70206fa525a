#include "lib/agent/task.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/thread.h"

/* Beside a rank that spins, this gives a tenth of the core. */
#define NICENESS 10

#define SECOND_NS 1000000000ULL

struct task {
    enum ct_task_kind kind;
    void (*run)(void *);
    void *argument;
};

static atomic_int running[CT_TASK_KIND_COUNT];

/* The system leaves out the cores that are not the job's. */
static void use_any_core(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

static void complete(struct task *task)
{
    task->run(task->argument);
    running[task->kind]--;
    free(task);
}

/* On Linux, each thread has its own niceness. */
static void *task_main(void *argument)
{
    struct task *task = argument;
    if (task->kind == CT_TASK_BACKGROUND)
        (void)!nice(NICENESS);
    else
        use_any_core();
    complete(task);
    return NULL;
}

void ct_task_start(enum ct_task_kind kind, void (*run)(void *), void *argument)
{
    struct task *task = ct_memory_allocate(1, sizeof *task);
    struct ct_error error;
    *task = (struct task){kind, run, argument};
    running[kind]++;
    if (!ct_thread_start("commtrace-task", task_main, task, &error))
        complete(task);
}

uint64_t ct_task_own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
}

void ct_tasks_avoid(const cpu_set_t *taken)
{
    cpu_set_t others;
    memset(&others, 0xff, sizeof others);
    CPU_XOR(&others, &others, taken);
    if (sched_setaffinity(0, sizeof others, &others) != 0)
        use_any_core();
}

void ct_tasks_await(void)
{
    uint64_t began = ct_clock_monotonic_ns();
    for (uint64_t waited = 0; (running[CT_TASK_URGENT] != 0 && waited < 10 * SECOND_NS) ||
                              (running[CT_TASK_BACKGROUND] != 0 && waited < SECOND_NS);
         waited = ct_clock_monotonic_ns() - began)
        usleep(2000);
}
