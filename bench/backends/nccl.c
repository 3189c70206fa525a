/* The back end for NCCL, cuBLAS and plain kernels. */
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/backends/cuda.h"
#include "kernels/gpu.h"

#define HAS_FP8 (NCCL_VERSION_CODE >= NCCL_VERSION(2, 24, 0))
#define FIRST_FP8_ARCHITECTURE 9

static struct ct_backend_setup job;
static ncclComm_t comm;
static cublasHandle_t blas;

static bool check_nccl(ncclResult_t status, const char *call, struct ct_error *error)
{
    return status == ncclSuccess || ct_error_set(error, 0, "%s failed: %s", call, ncclGetErrorString(status));
}

static bool check_blas(cublasStatus_t status, const char *call, struct ct_error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           ct_error_set(error, 0, "%s failed: %s", call, cublasGetStatusString(status));
}

static ncclDataType_t nccl_type(enum ct_element type)
{
    /* Before NCCL had the 8-bit floats, they travel as ncclInt8, which is 0. */
    static const ncclDataType_t types[CT_ELEMENT_COUNT] = {
        [CT_ELEMENT_INT8] = ncclInt8,
        [CT_ELEMENT_UINT8] = ncclUint8,
        [CT_ELEMENT_INT32] = ncclInt32,
        [CT_ELEMENT_UINT32] = ncclUint32,
        [CT_ELEMENT_INT64] = ncclInt64,
        [CT_ELEMENT_UINT64] = ncclUint64,
        [CT_ELEMENT_HALF] = ncclFloat16,
        [CT_ELEMENT_FLOAT] = ncclFloat32,
        [CT_ELEMENT_DOUBLE] = ncclFloat64,
        [CT_ELEMENT_BFLOAT16] = ncclBfloat16,
#if HAS_FP8
        [CT_ELEMENT_F8E4M3] = ncclFloat8e4m3,
        [CT_ELEMENT_F8E5M2] = ncclFloat8e5m2,
#endif
    };
    return types[type];
}

/* NCCL refuses two ranks on one GPU of one host, so each rank poses as a host of its own. */
static void pose_as_separate_hosts(void)
{
    char host[48];
    snprintf(host, sizeof host, "commtrace-bench-%d", job.rank);
    setenv("NCCL_HOSTID", host, 1);
    if (job.one_host) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 0);
        setenv("NCCL_IB_DISABLE", "1", 0);
    }
}

static bool create_communicator(struct ct_error *error)
{
    if (job.shares_device)
        pose_as_separate_hosts();

    ncclUniqueId id;
    if (job.rank == 0 && !check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId", error))
        return false;
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    return check_nccl(ncclCommInitRank(&comm, job.ranks, id, job.rank), "ncclCommInitRank", error);
}

static bool open_job(const struct ct_backend_setup *setup, struct ct_error *error)
{
    job = *setup;
    if (!ct_cuda_open(setup, error))
        return false;
    if (job.communicates)
        return create_communicator(error);
    return check_blas(cublasCreate(&blas), "cublasCreate", error) &&
           check_blas(cublasSetStream(blas, ct_cuda_stream), "cublasSetStream", error);
}

static bool close_job(struct ct_error *error)
{
    bool closed = comm ? check_nccl(ncclCommDestroy(comm), "ncclCommDestroy", error)
                       : check_blas(cublasDestroy(blas), "cublasDestroy", error);
    return closed && ct_cuda_close(error);
}

static bool allocate(size_t bytes, void **buffer, struct ct_error *error)
{
    cudaError_t status =
        job.managed ? cudaMallocManaged(buffer, bytes, cudaMemAttachGlobal) : cudaMalloc(buffer, bytes);
    return status == cudaSuccess || ct_error_set(error, 0, "cannot allocate %zu bytes on the GPU (%s); lower -e", bytes,
                                                 cudaGetErrorString(status));
}

static void release(void *buffer)
{
    cudaFree(buffer);
}

static bool profile(bool on, struct ct_error *error)
{
    return on ? ct_cuda_check(cudaProfilerStart(), "cudaProfilerStart", error)
              : ct_cuda_check(cudaProfilerStop(), "cudaProfilerStop", error);
}

static bool can_reduce(enum ct_element type, enum ct_reduce_op op)
{
    if (type != CT_ELEMENT_F8E4M3 && type != CT_ELEMENT_F8E5M2)
        return true;

    /* NCCL's shortcut for a single rank refuses to average these. */
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks == 1 && op == CT_REDUCE_AVG)
        return false;

    int device = 0;
    int architecture = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&architecture, cudaDevAttrComputeCapabilityMajor, device);
    return HAS_FP8 && architecture >= FIRST_FP8_ARCHITECTURE;
}

static bool all_reduce(const struct ct_backend_message *message, enum ct_reduce_op op, struct ct_error *error)
{
    static const ncclRedOp_t ops[] = {[CT_REDUCE_SUM] = ncclSum,
                                      [CT_REDUCE_PROD] = ncclProd,
                                      [CT_REDUCE_MAX] = ncclMax,
                                      [CT_REDUCE_MIN] = ncclMin,
                                      [CT_REDUCE_AVG] = ncclAvg};
    ncclResult_t status = ncclAllReduce(message->send, message->receive, message->count, nccl_type(message->type),
                                        ops[op], comm, ct_cuda_stream);
    return check_nccl(status, "ncclAllReduce", error);
}

/* Sends to one rank and receives from `senders` consecutive ranks, in one group. */
static bool exchange(const struct ct_backend_message *message, int to, int first_sender, int senders,
                     struct ct_error *error)
{
    ncclDataType_t type = nccl_type(message->type);
    bool queued =
        check_nccl(ncclGroupStart(), "ncclGroupStart", error) &&
        check_nccl(ncclSend(message->send, message->count, type, to, comm, ct_cuda_stream), "ncclSend", error);
    for (int i = 0; queued && i < senders; i++) {
        char *part = (char *)message->receive + (size_t)i * message->count * ct_element_size(message->type);
        ncclResult_t status = ncclRecv(part, message->count, type, first_sender + i, comm, ct_cuda_stream);
        queued = check_nccl(status, "ncclRecv", error);
    }
    return queued && check_nccl(ncclGroupEnd(), "ncclGroupEnd", error);
}

static bool gather(const struct ct_backend_message *message, int root, struct ct_error *error)
{
    return exchange(message, root, 0, job.rank == root ? job.ranks : 0, error);
}

static bool shift(const struct ct_backend_message *message, struct ct_error *error)
{
    cudaError_t status = ct_gpu_fill(ct_cuda_stream, (float)job.rank, message->count, message->send);
    return ct_cuda_check(status, "the fill kernel", error) &&
           exchange(message, (job.rank + 1) % job.ranks, (job.rank + job.ranks - 1) % job.ranks, 1, error);
}

static bool pass(const struct ct_backend_message *message, int from, int to, struct ct_error *error)
{
    ncclDataType_t type = nccl_type(message->type);
    if (job.rank == from)
        return check_nccl(ncclSend(message->send, message->count, type, to, comm, ct_cuda_stream), "ncclSend", error);
    return check_nccl(ncclRecv(message->receive, message->count, type, from, comm, ct_cuda_stream), "ncclRecv", error);
}

static bool daxpy(double a, const double *x, size_t count, double *y, struct ct_error *error)
{
    return check_blas(cublasDaxpy(blas, (int)count, &a, x, 1, y, 1), "cublasDaxpy", error);
}

static bool square_roots(const double *values, size_t count, double *roots, struct ct_error *error)
{
    return ct_cuda_check(ct_gpu_sqrt(ct_cuda_stream, values, count, roots), "the square root kernel", error);
}

const struct ct_backend ct_backend_module = {
    .count_devices = ct_cuda_count_devices,
    .use_device = ct_cuda_use_device,
    .open = open_job,
    .close = close_job,
    .allocate = allocate,
    .release = release,
    .copy = ct_cuda_copy,
    .wait = ct_cuda_wait,
    .profile = profile,
    .can_reduce = can_reduce,
    .all_reduce = all_reduce,
    .gather = gather,
    .shift = shift,
    .pass = pass,
    .daxpy = daxpy,
    .sqrt = square_roots,
};
