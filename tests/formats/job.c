/* The job behind the recorded runs, for two ranks: job ROUNDS [kill] */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");

    /* Rank 0 sends 12 bytes and rank 1 sends 20, to a wildcard receive with room for more. */
    int out[8] = {0};
    int in[8];
    for (long round = 0, rounds = strtol(argv[1], NULL, 10); round < rounds; round++) {
        MPI_Request request;
        MPI_Irecv(in, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &request);
        MPI_Send(out, 3 + 2 * rank, MPI_INT, rank, 7 + (int)(round % 3), reversed);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }

    if (rank == 1)
        usleep(200 * 1000);
    MPI_Bcast(in, 6, MPI_INT, 1, MPI_COMM_WORLD);
    if (argc > 2 && rank == 1) {
        usleep(50 * 1000);
        raise(SIGKILL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return 0;
}
