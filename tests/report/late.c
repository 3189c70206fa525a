/* `late PATTERN RANK`: ten steps, in each of which RANK (none if -1) is 50 ms late. Prints when each rank entered each
 * step's call, so that a test knows the true waiting however busy the machine is. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STEPS 10
#define MOST_RANKS 8

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void exchange(int rank, int size)
{
    int values[4] = {0};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(&values[0], 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, (rank + size - 1) % size, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&values[2], 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&values[3], 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

static void communicate(const char *pattern, int rank, int size)
{
    int value = rank;
    MPI_Message message;
    if (strcmp(pattern, "all-reduce") == 0) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (strcmp(pattern, "halo") == 0) {
        exchange(rank, size);
    } else if (rank == 0) {
        MPI_Ssend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (strcmp(pattern, "probe") == 0) {
        MPI_Mprobe(0, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 3 || size > MOST_RANKS)
        MPI_Abort(MPI_COMM_WORLD, 2);

    double entered[STEPS], all[MOST_RANKS * STEPS];
    for (int step = 0; step < STEPS; step++) {
        long milliseconds = rank == strtol(argv[2], NULL, 10) ? 52 : 2;
        nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
        entered[step] = now();
        communicate(argv[1], rank, size);
    }

    MPI_Gather(entered, STEPS, MPI_DOUBLE, all, STEPS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < size * STEPS; i++)
        printf("%.9f%c", all[i], (i + 1) % STEPS ? ' ' : '\n');
    return MPI_Finalize();
}
