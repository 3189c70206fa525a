/* The back end for CPUs. MPI's default error handler ends the job, so no call here reports a failure. */
#include <errno.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backend.h"
#include "kernels/cpu.h"

enum {
    GATHER_TAG = 1,
    SHIFT_TAG,
    PASS_TAG
};

static struct ct_backend_setup job;
static MPI_Request *requests;

static MPI_Datatype arithmetic_type(enum ct_element type)
{
    const MPI_Datatype types[CT_ELEMENT_COUNT] = {
        [CT_ELEMENT_INT8] = MPI_INT8_T,          [CT_ELEMENT_UINT8] = MPI_UINT8_T,
        [CT_ELEMENT_INT32] = MPI_INT32_T,        [CT_ELEMENT_UINT32] = MPI_UINT32_T,
        [CT_ELEMENT_INT64] = MPI_INT64_T,        [CT_ELEMENT_UINT64] = MPI_UINT64_T,
        [CT_ELEMENT_FLOAT] = MPI_FLOAT,          [CT_ELEMENT_DOUBLE] = MPI_DOUBLE,
        [CT_ELEMENT_HALF] = MPI_DATATYPE_NULL,   [CT_ELEMENT_BFLOAT16] = MPI_DATATYPE_NULL,
        [CT_ELEMENT_F8E4M3] = MPI_DATATYPE_NULL, [CT_ELEMENT_F8E5M2] = MPI_DATATYPE_NULL,
    };
    return types[type];
}

/* The short floats travel as integers of their size. */
static MPI_Datatype transfer_type(enum ct_element type)
{
    if (arithmetic_type(type) != MPI_DATATYPE_NULL)
        return arithmetic_type(type);
    return ct_element_size(type) == 2 ? MPI_UINT16_T : MPI_UINT8_T;
}

static bool allocate(size_t bytes, void **buffer, struct ct_error *error)
{
    *buffer = malloc(bytes);
    return *buffer || ct_error_set(error, 0, "cannot allocate %zu bytes; lower -e", bytes);
}

static bool open_job(const struct ct_backend_setup *setup, struct ct_error *error)
{
    job = *setup;
    requests = calloc((size_t)job.ranks + 1, sizeof(MPI_Request));
    return requests || ct_error_set(error, ENOMEM, "cannot allocate a request for each rank");
}

static bool close_job(struct ct_error *error)
{
    (void)error;
    free(requests);
    return true;
}

static bool copy(const void *from, size_t bytes, void *to, struct ct_error *error)
{
    (void)error;
    memcpy(to, from, bytes);
    return true;
}

static bool can_reduce(enum ct_element type, enum ct_reduce_op op)
{
    return arithmetic_type(type) != MPI_DATATYPE_NULL && op != CT_REDUCE_AVG;
}

static bool all_reduce(const struct ct_backend_message *message, enum ct_reduce_op op, struct ct_error *error)
{
    (void)error;
    const MPI_Op ops[CT_REDUCE_COUNT] = {
        [CT_REDUCE_SUM] = MPI_SUM, [CT_REDUCE_PROD] = MPI_PROD, [CT_REDUCE_MAX] = MPI_MAX, [CT_REDUCE_MIN] = MPI_MIN};
    const void *send = message->send == message->receive ? MPI_IN_PLACE : message->send;
    MPI_Allreduce(send, message->receive, (int)message->count, arithmetic_type(message->type), ops[op], MPI_COMM_WORLD);
    return true;
}

static bool gather(const struct ct_backend_message *message, int root, struct ct_error *error)
{
    (void)error;
    MPI_Datatype type = transfer_type(message->type);
    int count = (int)message->count;
    int posted = 0;
    bool sends = true;

    for (int rank = 0; job.rank == root && rank < job.ranks; rank++) {
        char *part = (char *)message->receive + (size_t)rank * message->count * ct_element_size(message->type);
        if (part == message->send)
            sends = false; /* MPI forbids a receive into the buffer being sent. */
        else
            MPI_Irecv(part, count, type, rank, GATHER_TAG, MPI_COMM_WORLD, &requests[posted++]);
    }
    if (sends)
        MPI_Isend(message->send, count, type, root, GATHER_TAG, MPI_COMM_WORLD, &requests[posted++]);
    MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
    return true;
}

static bool shift(const struct ct_backend_message *message, struct ct_error *error)
{
    (void)error;
    int count = (int)message->count;
    ct_cpu_fill((float)job.rank, message->count, message->send);
    MPI_Sendrecv(message->send, count, MPI_FLOAT, (job.rank + 1) % job.ranks, SHIFT_TAG, message->receive, count,
                 MPI_FLOAT, (job.rank + job.ranks - 1) % job.ranks, SHIFT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return true;
}

static bool pass(const struct ct_backend_message *message, int from, int to, struct ct_error *error)
{
    (void)error;
    MPI_Datatype type = transfer_type(message->type);
    if (job.rank == from)
        MPI_Send(message->send, (int)message->count, type, to, PASS_TAG, MPI_COMM_WORLD);
    else
        MPI_Recv(message->receive, (int)message->count, type, from, PASS_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return true;
}

static bool daxpy(double a, const double *x, size_t count, double *y, struct ct_error *error)
{
    (void)error;
    ct_cpu_daxpy(a, x, count, y);
    return true;
}

static bool square_roots(const double *values, size_t count, double *roots, struct ct_error *error)
{
    (void)error;
    ct_cpu_sqrt(values, count, roots);
    return true;
}

const struct ct_backend ct_backend_mpi = {
    .open = open_job,
    .close = close_job,
    .allocate = allocate,
    .release = free,
    .copy = copy,
    .can_reduce = can_reduce,
    .all_reduce = all_reduce,
    .gather = gather,
    .shift = shift,
    .pass = pass,
    .daxpy = daxpy,
    .sqrt = square_roots,
};
