/* Makes one kind of MPI call many times, and prints as JSON what a call cost. overhead.py runs it under each tracer.
 *
 * With a folder of pipes, it works in turns: each rank does its steps once for every byte in the pipe that bears its
 * number. The first turn is the warm-up. Rank 0 prints a line whenever it begins to wait. */
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define MAX_THREADS 64
#define TIMED_STEPS 200000

struct pattern {
    const char *name;
    void (*step)(MPI_Comm comm);
    int calls; /* per step */
};

static int rank, rank_count;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline uint64_t read_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return read_ns(CLOCK_MONOTONIC);
#endif
}

/* The floor: no tracer that times a call can add less. */
static void read_clock_twice(MPI_Comm comm)
{
    (void)comm;
    volatile uint64_t begin = read_counter();
    volatile uint64_t end = read_counter();
    (void)begin;
    (void)end;
}

static void do_nothing(MPI_Comm comm)
{
    (void)comm;
}

static __attribute__((noinline)) void send_to_nobody(MPI_Comm comm)
{
    double value = 0;
    MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, comm);
}

/* The two sends have the same arguments, stack pointer and return address, as through a Fortran binding. */
static void send_from_two_callers(MPI_Comm comm)
{
    send_to_nobody(comm);
    send_to_nobody(comm);
    __asm__ volatile(""); /* keeps the second call from becoming a jump */
}

static void exchange_with_self(MPI_Comm comm)
{
    double values[2] = {0};
    MPI_Request requests[2];
    MPI_Irecv(&values[0], 1, MPI_DOUBLE, rank, 7, comm, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_DOUBLE, rank, 7, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void ping_pong(MPI_Comm comm)
{
    double value = 0;
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender)
            MPI_Send(&value, 1, MPI_DOUBLE, 1 - rank, 0, comm);
        else
            MPI_Recv(&value, 1, MPI_DOUBLE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    }
}

static void all_reduce(MPI_Comm comm)
{
    double values[2] = {0};
    MPI_Allreduce(&values[0], &values[1], 1, MPI_DOUBLE, MPI_SUM, comm);
}

static const struct pattern patterns[] = {
    {"nothing", do_nothing, 1},
    {"clock", read_clock_twice, 1},
    {"send", send_to_nobody, 1},
    {"mix", exchange_with_self, 3},
    {"pingpong", ping_pong, 2},
    {"allreduce", all_reduce, 1},
    {"callers", send_from_two_callers, 2},
};

struct work {
    void (*volatile step)(MPI_Comm comm); /* keeps the compiler from dropping the empty loop */
    MPI_Comm comm;
    long steps;
    uint64_t cpu; /* of the last turn */
};

static void repeat(struct work *work)
{
    uint64_t begin = read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < work->steps; i++)
        work->step(work->comm);
    work->cpu = read_ns(CLOCK_THREAD_CPUTIME_ID) - begin;
}

/* All threads meet before and after each turn. The process ends with the further ones waiting here. */
static pthread_barrier_t meeting;

static void *repeat_each_turn(void *work)
{
    for (;;) {
        pthread_barrier_wait(&meeting);
        repeat(work);
        pthread_barrier_wait(&meeting);
    }
    return NULL;
}

static int compare_counts(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The time that all but one step in a thousand stay within, in nanoseconds. */
static double time_slow_steps(const struct work *work)
{
    static uint32_t counts[TIMED_STEPS];
    memset(counts, 0, sizeof counts);
    uint64_t begin_ns = read_ns(CLOCK_MONOTONIC);
    uint64_t begin = read_counter();
    uint64_t last = begin;
    for (int i = 0; i < TIMED_STEPS; i++) {
        work->step(work->comm);
        uint64_t now = read_counter();
        counts[i] = (uint32_t)(now - last);
        last = now;
    }
    double ns_per_count = (double)(read_ns(CLOCK_MONOTONIC) - begin_ns) / (double)(last - begin);
    qsort(counts, TIMED_STEPS, sizeof counts[0], compare_counts);
    uint32_t count = counts[TIMED_STEPS - TIMED_STEPS / 1000];
    return count * ns_per_count;
}

struct task {
    const struct pattern *pattern;
    long steps; /* of one thread in one turn */
    int thread_count;
    FILE *turns; /* NULL for a single turn */
};

/* Returns whether there is another. */
static bool await_turn(const struct task *task)
{
    if (task->turns == NULL)
        return false;
    if (rank == 0) {
        puts("waiting");
        fflush(stdout);
    }
    bool has_turn = fgetc(task->turns) != EOF;
    MPI_Barrier(MPI_COMM_WORLD);
    return has_turn;
}

/* Returns the CPU time of the threads that made the calls. */
static uint64_t take_turn(struct work *works, int count)
{
    pthread_barrier_wait(&meeting);
    repeat(&works[0]);
    pthread_barrier_wait(&meeting);
    uint64_t cpu = 0;
    for (int i = 0; i < count; i++)
        cpu += works[i].cpu;
    return cpu;
}

/* Grows while no thread of the process runs, a tracer's included. */
static int64_t read_lost_ns(void)
{
    return (int64_t)(read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

/* While another program has one rank's core, the other rank spins, and that would pass for the cost of its calls. */
static bool was_disturbed(int64_t lost_ns, uint64_t cpu)
{
    int disturbed = rank_count > 1 && lost_ns > (int64_t)cpu / 50;
    MPI_Allreduce(MPI_IN_PLACE, &disturbed, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    return disturbed;
}

static void measure(const struct task *task)
{
    const struct pattern *pattern = task->pattern;
    struct work works[MAX_THREADS] = {{.step = pattern->step}};
    pthread_barrier_init(&meeting, NULL, (unsigned)task->thread_count);
    for (int i = 0; i < task->thread_count; i++) {
        works[i] = (struct work){.step = pattern->step, .steps = task->steps};
        MPI_Comm_dup(MPI_COMM_WORLD, &works[i].comm);
        if (i > 0)
            pthread_create(&(pthread_t){0}, NULL, repeat_each_turn, &works[i]);
    }
    await_turn(task);
    double tail = time_slow_steps(&works[0]); /* also warms up */
    await_turn(task);

    /* The CPU time of the whole process leaves out other programs. It includes a tracer's own threads, also what they
     * do between turns. */
    uint64_t beside = read_ns(CLOCK_THREAD_CPUTIME_ID) - read_ns(CLOCK_PROCESS_CPUTIME_ID), counted_cpu = 0;
    int turns = 0, counted_turns = 0;
    do {
        int64_t lost_ns = read_lost_ns();
        uint64_t cpu = take_turn(works, task->thread_count);
        beside -= cpu - works[0].cpu;
        if (!was_disturbed(read_lost_ns() - lost_ns, cpu)) {
            counted_cpu += cpu;
            counted_turns++;
        }
        turns++;
    } while (await_turn(task));
    beside += read_ns(CLOCK_PROCESS_CPUTIME_ID) - read_ns(CLOCK_THREAD_CPUTIME_ID);

    long calls = task->steps * task->thread_count * pattern->calls; /* in a turn */
    double beside_ns = (double)(int64_t)beside / (double)(calls * turns);
    double own_ns = counted_turns > 0 ? (double)counted_cpu / (double)(calls * counted_turns) : 0;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("{\"ns\": %.3f, \"beside_ns\": %.3f, \"tail_ns\": %.1f, \"calls\": %ld, \"counted\": %.3f, "
               "\"peak_kib\": %ld}\n",
               own_ns + beside_ns, beside_ns, tail / pattern->calls, calls * turns + (long)TIMED_STEPS * pattern->calls,
               (double)counted_turns / turns, usage.ru_maxrss);
}

/* The call path of each step gets so many more frames. */
static __attribute__((noinline)) void descend(long depth, const struct task *task) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        descend(depth - 1, task);
    else
        measure(task);
    __asm__ volatile(""); /* keeps the calls from becoming jumps */
}

static FILE *open_turns(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", folder, rank);
    FILE *turns = fopen(path, "r");
    if (turns == NULL) {
        perror(path);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return turns;
}

int main(int argc, char **argv)
{
    const struct pattern *pattern = NULL;
    for (size_t i = 0; argc >= 4 && argc <= 6 && i < sizeof patterns / sizeof patterns[0]; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0)
            pattern = &patterns[i];
    }
    long steps = pattern != NULL ? strtol(argv[2], NULL, 10) : 0;
    long threads = pattern != NULL ? strtol(argv[3], NULL, 10) : 0;
    if (steps < 1 || threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: %s nothing|clock|send|callers|mix|pingpong|allreduce STEPS THREADS [DEPTH [PIPES]]\n",
                argv[0]);
        return 2;
    }
    int provided = 0;
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    struct task task = {pattern, steps, (int)threads, argc > 5 ? open_turns(argv[5]) : NULL};
    descend(argc > 4 ? strtol(argv[4], NULL, 10) : 0, &task);
    MPI_Finalize();
    return 0;
}
