/* A job of sleeping ranks in which something happens when a test says so, by making a file in the folder CUES:
 *
 *     job CUES STEP_MS [CALLS_A_STEP [PAUSE_EVERY PAUSE_MS]]
 *
 * While "slow" is there, rank 1 takes twice as long, and while "slow_all" is, all do. "hang" stops rank 1 for as long
 * as it is there, and so does "spin", in a busy loop. "die" kills it, and "end" ends the job. Rank 0 sees the cues and
 * tells the others, and prints the step at which they change.
 *
 * With PAUSE_EVERY, rank 0 writes a checkpoint after every so many steps, and sleeps between its writes as a storage
 * client does. Half-way between two of those all ranks evaluate. Rank 0 then prints each step that is unusually long to
 * the file "long_steps", with its date and seconds. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum cue {
    SLOW = 1 << 0,
    SLOW_ALL = 1 << 1,
    HANG = 1 << 2,
    DIE = 1 << 3,
    END = 1 << 4,
    SPIN = 1 << 5,
};

static int read_cues(void)
{
    static const char *const names[] = {"slow", "slow_all", "hang", "die", "end", "spin"};
    int cues = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cues |= (access(names[i], F_OK) == 0) << i;
    return cues;
}

static void nap(long milliseconds)
{
    usleep((useconds_t)(1000 * milliseconds));
}

static double now(void)
{
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    return (double)date.tv_sec + (double)date.tv_nsec / 1e9;
}

static void write_checkpoint(long milliseconds)
{
    static char block[1 << 16];
    int fd = open("checkpoint", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (double end = now() + (double)milliseconds / 1e3; now() < end; nap(20))
        if (pwrite(fd, block, sizeof block, 0) < 0 || fsync(fd) != 0)
            abort();
    close(fd);
}

static void evaluate(long milliseconds)
{
    int mine = 1, all;
    nap(milliseconds);
    MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void misbehave(int cues, long step_ms)
{
    if (cues & SLOW)
        nap(step_ms);
    if (cues & DIE)
        raise(SIGSEGV);
    while (cues & HANG && access("hang", F_OK) == 0)
        nap(50);
    while (cues & SPIN && access("spin", F_OK) == 0)
        for (double end = now() + 0.05; now() < end;)
            continue;
}

static void note_if_long(long step, long step_ms)
{
    static double last;
    double began = last;
    last = now();
    FILE *file = began != 0 && last - began > 1.5e-3 * (double)step_ms ? fopen("long_steps", "ae") : NULL;
    if (file != NULL) {
        fprintf(file, "%ld %.3f %.3f\n", step, began, last - began);
        fclose(file);
    }
}

static long argument(int argc, char **argv, int index)
{
    return index < argc ? strtol(argv[index], NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    int rank, cues = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long step_ms = argument(argc, argv, 2), calls = argument(argc, argv, 3);
    long pause_every = argument(argc, argv, 4), pause_ms = argument(argc, argv, 5);
    if (argc < 3 || chdir(argv[1]) != 0)
        return 2;

    for (long step = 0; !(cues & END); step++) {
        nap(cues & SLOW_ALL ? 2 * step_ms : step_ms);
        if (rank == 1)
            misbehave(cues, step_ms);
        for (long i = 0; i < calls; i++)
            MPI_Send(&cues, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);

        int seen = rank == 0 ? read_cues() : 0, before = cues;
        MPI_Allreduce(&seen, &cues, 1, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
        if (rank == 0 && cues != before) {
            printf("%d %ld %.3f\n", cues, step + 1, now());
            fflush(stdout);
        }
        if (pause_every > 0 && rank == 0)
            note_if_long(step, step_ms);
        if (pause_every > 0 && step % pause_every == pause_every - 1 && rank == 0)
            write_checkpoint(pause_ms);
        if (pause_every > 0 && step % pause_every == pause_every / 2)
            evaluate(pause_ms);
    }
    MPI_Finalize();
    return 0;
}
