/* Makes one kind of MPI call many times, and prints as JSON what a call cost. overhead.py runs it under each tracer. */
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

static int rank;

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

static void send_to_nobody(MPI_Comm comm)
{
    double value = 0;
    MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, comm);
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
    {"nothing", do_nothing, 1},     {"clock", read_clock_twice, 1}, {"send", send_to_nobody, 1},
    {"mix", exchange_with_self, 3}, {"pingpong", ping_pong, 2},     {"allreduce", all_reduce, 1},
};

struct work {
    void (*volatile step)(MPI_Comm comm); /* keeps the compiler from dropping the empty loop */
    MPI_Comm comm;
    long steps;
};

static void *repeat(void *argument)
{
    const struct work *work = argument;
    for (long i = 0; i < work->steps; i++)
        work->step(work->comm);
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

static void measure(const struct pattern *pattern, long steps, int thread_count)
{
    struct work works[MAX_THREADS] = {{.step = pattern->step}};
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < thread_count; i++) {
        works[i] = (struct work){.step = pattern->step, .steps = steps};
        MPI_Comm_dup(MPI_COMM_WORLD, &works[i].comm);
    }
    double tail = time_slow_steps(&works[0]); /* also warms up */

    /* The CPU time of the whole process includes a tracer's own threads, and leaves out other programs. */
    uint64_t cpu = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 1; i < thread_count; i++)
        pthread_create(&threads[i], NULL, repeat, &works[i]);
    repeat(&works[0]);
    for (int i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    cpu = read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu;

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long calls = steps * thread_count * pattern->calls;
    if (rank == 0)
        printf("{\"ns\": %.3f, \"tail_ns\": %.1f, \"calls\": %ld, \"peak_kib\": %ld}\n", (double)cpu / (double)calls,
               tail / pattern->calls, calls + (long)TIMED_STEPS * pattern->calls, usage.ru_maxrss);
}

/* The call path of each step gets so many more frames. */
static __attribute__((noinline)) void descend(long depth, const struct pattern *pattern,
                                              long steps, /* NOLINT(misc-no-recursion) */
                                              int thread_count)
{
    if (depth > 0)
        descend(depth - 1, pattern, steps, thread_count);
    else
        measure(pattern, steps, thread_count);
    __asm__ volatile(""); /* keeps the calls from becoming jumps */
}

int main(int argc, char **argv)
{
    const struct pattern *pattern = NULL;
    for (size_t i = 0; (argc == 4 || argc == 5) && i < sizeof patterns / sizeof patterns[0]; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0)
            pattern = &patterns[i];
    }
    long steps = pattern != NULL ? strtol(argv[2], NULL, 10) : 0;
    long threads = pattern != NULL ? strtol(argv[3], NULL, 10) : 0;
    if (steps < 1 || threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: %s nothing|clock|send|mix|pingpong|allreduce STEPS THREADS [DEPTH]\n", argv[0]);
        return 2;
    }
    int provided = 0;
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    descend(argc == 5 ? strtol(argv[4], NULL, 10) : 0, pattern, steps, (int)threads);
    MPI_Finalize();
    return 0;
}
