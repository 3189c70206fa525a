/* `job SHAPE WORK FAULT PLAN`: an MPI job that does what a plan says, and prints how long its loop took. suite.py
 * writes the plans, and job.py is the same job in Python.
 *
 * A plan has the number of steps, and then for each step its number of pieces, and for each rank two times in
 * microseconds: its usual work, done in the manner WORK, and its planted work, done in the manner FAULT.
 *
 * Each rank also keeps its own times. PLAN.RANK gets a line for each step: its length and the work in it, in seconds.
 */
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define WORDS 2048
#define RIVALS 2

static int rank, size;
static double sent[WORDS], received[WORDS];
static const char *shape, *work_manner, *fault_manner;
static MPI_Comm row, column;
static _Atomic bool rivals_run;
static double worked_us;

static bool is(const char *text, const char *name)
{
    return strcmp(text, name) == 0;
}

static double microseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void compute(double us)
{
    for (double end = microseconds(CLOCK_THREAD_CPUTIME_ID) + us; microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 2000; i++)
            continue;
}

static void write_file(double us)
{
    char name[] = "/var/tmp/commtrace-slow-XXXXXX";
    int file = mkostemp(name, O_SYNC);
    unlink(name);
    for (double end = microseconds(CLOCK_MONOTONIC) + us; microseconds(CLOCK_MONOTONIC) < end;)
        if (pwrite(file, sent, sizeof sent, 0) < 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    close(file);
}

static void wait_on_a_lock(double us)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    long long end = (long long)(microseconds(CLOCK_REALTIME) + us);
    pthread_mutex_lock(&lock);
    pthread_cond_timedwait(&never, &lock, &(struct timespec){end / 1000000, end % 1000000 * 1000});
    pthread_mutex_unlock(&lock);
}

static void *rival(void *unused)
{
    for (;;)
        rivals_run ? compute(100) : (void)usleep(1000);
    return unused;
}

/* Threads that share the rank's core, while the plan has planted work for it. */
static void start_rivals(void)
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    for (int i = 0; i < RIVALS; i++)
        pthread_create(&(pthread_t){0}, NULL, rival, NULL);
}

static void spend(const char *manner, double us)
{
    double begin = microseconds(CLOCK_MONOTONIC);
    if (is(manner, "compute"))
        compute(us);
    else if (is(manner, "file"))
        write_file(us);
    else if (is(manner, "lock"))
        wait_on_a_lock(us);
    else
        usleep((useconds_t)us);
    worked_us += microseconds(CLOCK_MONOTONIC) - begin;
}

static APART void planted(double us)
{
    static bool has_rivals;
    if (is(fault_manner, "rivals")) {
        if (us > 0 && !has_rivals)
            start_rivals();
        has_rivals |= us > 0;
        rivals_run = us > 0;
    } else if (us > 0) {
        spend(fault_manner, us);
    }
    __asm__ volatile(""); /* so that its frame stays on the stack */
}

static APART void exchange_halos(void)
{
    int sides[] = {(rank + 1) % size, (rank + size - 1) % size};
    MPI_Request requests[4];
    for (size_t i = 0; i < 2; i++) {
        MPI_Irecv(received + 128 * i, 128, MPI_DOUBLE, sides[i], (int)i, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(sent, 128, MPI_DOUBLE, sides[1 - i], (int)i, MPI_COMM_WORLD, &requests[2 + i]);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void run_piece(double us)
{
    if (is(shape, "chain") && rank > 0)
        MPI_Recv(received, 64, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    spend(work_manner, us);
    if (is(shape, "chain") && rank + 1 < size)
        MPI_Send(sent, 64, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    if (is(shape, "halo") || is(shape, "solver") || is(shape, "stencil") || is(shape, "evaluated"))
        exchange_halos();
    if (is(shape, "solver"))
        MPI_Allreduce(sent, received, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (is(shape, "transpose"))
        MPI_Alltoall(sent, 64, MPI_DOUBLE, received, 64, MPI_DOUBLE, MPI_COMM_WORLD);
    if (is(shape, "mesh"))
        MPI_Allreduce(sent, received, WORDS / 2, MPI_DOUBLE, MPI_SUM, row);
}

static void end_step(int step, double us)
{
    if (is(shape, "mesh"))
        MPI_Allreduce(sent, received, WORDS, MPI_DOUBLE, MPI_SUM, column);
    if (!is(shape, "stencil") || step % 10 == 9)
        MPI_Allreduce(sent, received, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (int batch = 0; is(shape, "evaluated") && step % 20 == 19 && batch < 3; batch++) {
        spend(work_manner, us);
        MPI_Allgather(sent, 4, MPI_DOUBLE, received, 4, MPI_DOUBLE, MPI_COMM_WORLD);
    }
}

static double next_number(FILE *plan)
{
    char word[32];
    if (plan == NULL || fscanf(plan, "%31s", word) != 1)
        MPI_Abort(MPI_COMM_WORLD, 2);
    return strtod(word, NULL);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    FILE *plan = argc == 5 ? fopen(argv[4], "r") : NULL;
    int steps = (int)next_number(plan);
    shape = argv[1];
    work_manner = argv[2];
    fault_manner = argv[3];
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &row);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &column);
    MPI_Barrier(MPI_COMM_WORLD);

    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.%d", argv[4], rank);
    FILE *times = fopen(name, "w");
    if (times == NULL)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    double begin = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        int pieces = (int)next_number(plan);
        double own[2] = {0};
        for (int i = 0; i < 2 * size; i++) {
            double us = next_number(plan);
            own[i % 2] = i / 2 == rank ? us : own[i % 2];
        }
        double step_begin = MPI_Wtime();
        worked_us = 0;
        planted(own[1]);
        for (int piece = 0; piece < pieces; piece++)
            run_piece(own[0] / pieces);
        end_step(step, own[0]);
        fprintf(times, "%.6f %.6f\n", MPI_Wtime() - step_begin, worked_us / 1e6);
    }
    rivals_run = false;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.6f\n", MPI_Wtime() - begin);
    fclose(plan);
    fclose(times);
    MPI_Comm_free(&row);
    MPI_Comm_free(&column);
    return MPI_Finalize();
}
