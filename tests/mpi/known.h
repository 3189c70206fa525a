/* Nine known messages between two ranks. known.F90 and known.py make the same calls. */
#pragma once

#include <mpi.h>

static void exchange_plainly(int rank, int *out, int *in)
{
    MPI_Request requests[2];
    if (rank == 0)
        MPI_Send(out, 4, MPI_INT, 1, 1, MPI_COMM_WORLD);
    else
        MPI_Recv(in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, 2 + rank, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, 5, MPI_INT, 1 - rank, 3, in, 100, MPI_INT, 1 - rank, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange_on_reversed_ranks(int rank, int *out, int *in)
{
    MPI_Comm reversed;
    MPI_Datatype strided;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    MPI_Type_vector(3, 2, 4, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    if (rank == 0) {
        MPI_Ssend(out, 6, MPI_INT, 0, 4, reversed);
        MPI_Recv(in, 100, MPI_INT, 0, 5, reversed, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, 100, MPI_INT, MPI_ANY_SOURCE, 4, reversed, MPI_STATUS_IGNORE);
        MPI_Send(out, 2, strided, 1, 5, reversed);
    }
    MPI_Type_free(&strided);
    MPI_Comm_free(&reversed);
}

static void exchange_persistently(int rank, int *out, int *in)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Send_init(out, 7, MPI_INT, 1, 6, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(in, 100, MPI_INT, 0, 6, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void exchange_nothing(int *out, int *in)
{
    MPI_Request request;
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 7, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 8, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns 0 if the sum was right. */
static int exchange_known_messages(void)
{
    int rank = 0;
    int out[100] = {1};
    int in[100];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange_plainly(rank, out, in);
    exchange_on_reversed_ranks(rank, out, in);
    exchange_persistently(rank, out, in);
    exchange_nothing(out, in);
    MPI_Allreduce(MPI_IN_PLACE, out, 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(out, 2, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    return out[0] != 2;
}
