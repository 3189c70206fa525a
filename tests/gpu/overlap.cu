/* Prints whether an NCCL transfer and a matrix product ran while a kernel on another stream was waiting for them. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <nccl.h>

#include <initializer_list>

#include "tests/gpu/check.cuh"

static const int ORDER = 512;

__device__ volatile int is_released;
__device__ int was_released;

__global__ void wait_for_release(uint64_t patience_ns)
{
    for (uint64_t start = gpu_time(); !is_released && gpu_time() - start < patience_ns;) {
    }
    was_released = is_released;
}

__global__ void set_released(int value)
{
    is_released = value;
}

int main()
{
    cudaStream_t waiting, working;
    ncclComm_t comm;
    cublasHandle_t handle;
    float *a, *b, *c;
    CHECK(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&working, cudaStreamNonBlocking));
    CHECK(ncclCommInitAll(&comm, 1, nullptr));
    CHECK(cublasCreate(&handle));
    CHECK(cublasSetStream(handle, working));
    for (float **matrix : {&a, &b, &c})
        CHECK(cudaMalloc(matrix, ORDER * ORDER * sizeof(float)));

    /* The first round only loads the kernels, which would wait for a running one. */
    for (int round = 0; round < 2; round++) {
        const float one = 1;
        wait_for_release<<<1, 1, 0, waiting>>>(round * UINT64_C(5000000000));
        CHECK(ncclGroupStart());
        CHECK(ncclSend(a, ORDER * ORDER, ncclFloat, 0, comm, working));
        CHECK(ncclRecv(b, ORDER * ORDER, ncclFloat, 0, comm, working));
        CHECK(ncclGroupEnd());
        CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, ORDER, ORDER, ORDER, &one, a, ORDER, b, ORDER, &one, c,
                          ORDER));
        set_released<<<1, 1, 0, working>>>(round);
        CHECK(cudaDeviceSynchronize());
    }
    int overlapped = 0;
    CHECK(cudaMemcpyFromSymbol(&overlapped, was_released, sizeof overlapped));
    puts(overlapped ? "overlapped" : "ran in turn");
    CHECK(ncclCommDestroy(comm));
}
