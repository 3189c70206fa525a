/* Many rounds of mixed traffic, with state that outlives any window: persistent requests, and a receive that is open
 * from the first round to the last. With "hang", rank 1 then skips a barrier. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    LASTING_TAG = 100,
    PERSISTENT_TAG
};

static void mixed_round(int round, int rank, MPI_Request persistent[2], MPI_Comm comm)
{
    static char out[64], in[64];
    MPI_Request requests[2];
    MPI_Irecv(in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, round % 3, comm, &requests[0]);
    MPI_Isend(out, round % 61, MPI_CHAR, 1 - rank, round % 3, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Startall(2, persistent);
    MPI_Wait(&persistent[1], MPI_STATUS_IGNORE);
    MPI_Wait(&persistent[0], MPI_STATUS_IGNORE);

    MPI_Message message;
    MPI_Isend(out, 9, MPI_CHAR, 1 - rank, 5, comm, &requests[0]);
    MPI_Mprobe(1 - rank, MPI_ANY_TAG, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, sizeof in, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Allgather(out, 1 + round % 7, MPI_CHAR, in, 1 + round % 7, MPI_CHAR, comm);
    MPI_Bcast(in, 8, MPI_CHAR, round % 2, MPI_COMM_WORLD);
    /* Rank 0 records more, so the two keep different stretches of the run. */
    for (int i = 0; i < 40 * (1 - rank); i++)
        MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int values[3] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Request lasting, persistent[2];
    MPI_Irecv(&values[0], 1, MPI_INT, 1 - rank, LASTING_TAG, MPI_COMM_WORLD, &lasting);
    MPI_Recv_init(&values[1], 1, MPI_INT, 1 - rank, PERSISTENT_TAG, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(&values[2], 1, MPI_INT, 1 - rank, PERSISTENT_TAG, MPI_COMM_WORLD, &persistent[1]);

    int rounds = (int)strtol(argv[1], NULL, 10);
    for (int part = 0; part < 4; part++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        for (int round = 0; round < rounds / 4; round++)
            mixed_round(round, rank, persistent, comm);
        MPI_Comm_free(&comm);
    }
    MPI_Send(&values[2], 1, MPI_INT, 1 - rank, LASTING_TAG, MPI_COMM_WORLD);
    MPI_Wait(&lasting, MPI_STATUS_IGNORE);

    if (argc > 2 && strcmp(argv[2], "hang") == 0 && rank == 1)
        MPI_Recv(&values[0], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
