/* A long run in little time: job calls|more|hang|comms COUNT [CALLS_A_SECOND]
 *
 * With "calls", each rank makes COUNT calls around a ring, at about that rate if one is given. With "more", the
 * ranks then go on slowly for ten minutes. With "hang", the last rank sleeps that long while the others wait for it.
 * With "comms", the ranks make, use and free COUNT communicators. Rank 0 writes its own CPU time and peak memory. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CALLS_PER_STEP 4
#define STEPS_PER_NAP 1000

static void step(int rank, int size)
{
    int out = rank, in = 0;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void use_a_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}

static double cpu_seconds(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    int rank = 0, size = 0;
    struct rusage before, after;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    long rate = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    const char *manner = argc > 1 ? argv[1] : "";

    getrusage(RUSAGE_SELF, &before);
    for (long i = 0; strcmp(manner, "comms") == 0 && i < count; i++)
        use_a_communicator();
    for (long i = 0; strcmp(manner, "comms") != 0 && i < count / CALLS_PER_STEP; i++) {
        step(rank, size);
        if (rate > 0 && i % STEPS_PER_NAP == 0)
            usleep((useconds_t)(1000000L * STEPS_PER_NAP * CALLS_PER_STEP / rate));
    }
    getrusage(RUSAGE_SELF, &after);
    if (rank == 0)
        printf("%f %ld\n", cpu_seconds(&after) - cpu_seconds(&before), after.ru_maxrss);
    fflush(stdout);

    for (int i = 0; strcmp(manner, "more") == 0 && i < 60000; i++, usleep(10000))
        step(rank, size);
    if (strcmp(manner, "hang") == 0 && rank == size - 1)
        sleep(600);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
