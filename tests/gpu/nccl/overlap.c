/* Runs a large message to oneself and a matrix product on two streams, each alone and then side by side, and prints the
 * shortest time of each way in milliseconds. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SIDE 8192
#define BYTES ((size_t)1 << 30)
#define ROUNDS 10

static void check(int result)
{
    if (result != 0) {
        fprintf(stderr, "a call gave %d\n", result);
        exit(1);
    }
}

static ncclComm_t comm;
static cublasHandle_t blas;
static cudaStream_t streams[2];
static void *from, *to, *product;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double shortest(bool communicates, bool computes)
{
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double begin = now();
        if (communicates)
            check(ncclGroupStart() || ncclSend(from, BYTES, ncclInt8, 0, comm, streams[0]) ||
                  ncclRecv(to, BYTES, ncclInt8, 0, comm, streams[0]) || ncclGroupEnd());
        if (computes)
            check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &(float){1}, from, SIDE, from, SIDE, &(float){0}, product, SIDE));
        check(cudaDeviceSynchronize());
        double taken = now() - begin;
        best = taken < best ? taken : best;
    }
    return best;
}

int main(void)
{
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_MAX_CTAS", "4", 1);
    check(ncclCommInitAll(&comm, 1, NULL));
    check(cudaMalloc(&from, BYTES) || cudaMalloc(&to, BYTES) || cudaMalloc(&product, BYTES) || cudaMemset(from, 0, BYTES));
    for (int i = 0; i < 2; i++)
        check(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    check(cublasCreate(&blas) || cublasSetStream(blas, streams[1]));
    printf("%f ", shortest(true, false));
    printf("%f ", shortest(false, true));
    printf("%f\n", shortest(true, true));
    return ncclCommDestroy(comm);
}
