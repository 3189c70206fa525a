/* Counts the NVSHMEM puts and gets that kernels make, per peer, for commtrace's trace:
 *
 *     nvcc -include PREFIX/include/commtrace/nvshmem_count.h -rdc=true ...
 *
 * The program needs no other change and no further library. Without the tracer it counts and allocates nothing. */
#pragma once

#if defined __CUDACC__ && !defined __CUDACC_RTC__

#include <dlfcn.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include "nvshmem_count_abi.h"

namespace commtrace_nvshmem
{

struct target {
    commtrace_nvshmem_peer *peers;
    uint32_t pes; /* 0 while nothing counts */
};
static __constant__ target counting;

/* Who makes one transfer together. */
enum scope {
    thread,
    warp,
    block,
};

static __device__ __forceinline__ unsigned thread_in_block()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

/* How many transfers this thread answers for. One thread speaks for all in its warp that make the same one. */
static __device__ __forceinline__ unsigned share_of_warp(size_t bytes, int pe)
{
    unsigned active = __activemask();
    unsigned alike = __match_any_sync(active, pe) & __match_any_sync(active, static_cast<unsigned long long>(bytes));
    return thread_in_block() % 32 == __ffs(alike) - 1 ? __popc(alike) : 0;
}

/* Nothing waits for this. atomicAdd would first spend instructions on combining the warp's threads. */
static __device__ __forceinline__ void add(unsigned long long *counter, unsigned long long value)
{
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(counter)), "l"(value));
}

template <commtrace_nvshmem_direction direction, scope group>
static __host__ __device__ __forceinline__ void count(size_t bytes, int pe)
{
#ifdef __CUDA_ARCH__
    if ((group == block && thread_in_block() != 0) || (group == warp && thread_in_block() % 32 != 0) ||
        static_cast<uint32_t>(pe) >= counting.pes)
        return;
    unsigned long long transfers = group == thread ? share_of_warp(bytes, pe) : 1;
    if (transfers == 0)
        return;

    unsigned share = (blockIdx.x + blockIdx.y + blockIdx.z) % COMMTRACE_NVSHMEM_SHARES;
    commtrace_nvshmem_totals *totals = &counting.peers[pe].shares[share][direction];
    add(&totals->transfers, transfers);
    add(&totals->bytes, transfers * bytes);
#endif
}

/* Makes CUDA calls on a stream of its own, which disturb neither a graph capture nor the program's last error. */
class errand
{
  public:
    explicit errand(commtrace_nvshmem_counters *counters)
        : stream(static_cast<cudaStream_t>(counters->stream)), bytes(counters->pes * sizeof *counters->device)
    {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }

    ~errand()
    {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }

    bool operator()(cudaError_t result)
    {
        status = result;
        return status == cudaSuccess;
    }

    const char *finish()
    {
        if (status == cudaSuccess && (*this)(cudaStreamSynchronize(stream)))
            return nullptr;
        cudaGetLastError();
        return cudaGetErrorString(status);
    }

    cudaStream_t stream;
    const size_t bytes;

  private:
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaError_t status = cudaSuccess;
};

static const char *create(commtrace_nvshmem_counters *counters)
{
    errand run(counters);
    if (run(cudaStreamCreateWithFlags(&run.stream, cudaStreamNonBlocking)) &&
        run(cudaMallocHost(&counters->host, run.bytes)) && run(cudaMalloc(&counters->device, run.bytes)))
        run(cudaMemsetAsync(counters->device, 0, run.bytes, run.stream));
    counters->stream = run.stream;
    return run.finish();
}

static const char *bind(commtrace_nvshmem_counters *counters)
{
    errand run(counters);
    target wanted = {counters->device, counters->device ? counters->pes : 0};
    run(cudaMemcpyToSymbolAsync(counting, &wanted, sizeof wanted, 0, cudaMemcpyHostToDevice, run.stream));
    return run.finish();
}

static const char *read(commtrace_nvshmem_counters *counters)
{
    errand run(counters);
    run(cudaMemcpyAsync(counters->host, counters->device, run.bytes, cudaMemcpyDeviceToHost, run.stream));
    return run.finish();
}

static const char *destroy(commtrace_nvshmem_counters *counters)
{
    errand run(counters);
    if (run(cudaFree(counters->device)))
        run(cudaFreeHost(counters->host));
    const char *failure = run.finish();
    cudaStreamDestroy(run.stream);
    return failure;
}

namespace
{
/* Introduces this source file to the tracer, if that is loaded, for as long as the file's code is. */
struct attachment {
    commtrace_nvshmem_unit unit = {create, bind, read, destroy, nullptr, 0};

    attachment()
    {
        tell("commtrace_nvshmem_attach_v1");
    }

    ~attachment()
    {
        tell("commtrace_nvshmem_detach_v1");
    }

    void tell(const char *name)
    {
        if (void *function = dlsym(RTLD_DEFAULT, name))
            reinterpret_cast<decltype(&commtrace_nvshmem_attach_v1)>(function)(&unit);
        else
            dlerror();
    }
} this_file;
} // namespace

} // namespace commtrace_nvshmem

/* The forms of a counted call. `Pe` is a template parameter so that `name` is looked up only where the program uses it:
 * not every release of NVSHMEM has every function. */
#define COMMTRACE_NVSHMEM_CALL(where, result, name, direction, group, bytes, arguments, ...)                           \
    template <typename Pe> static where __forceinline__ result commtrace_##name(__VA_ARGS__, Pe pe)                    \
    {                                                                                                                  \
        commtrace_nvshmem::count<COMMTRACE_NVSHMEM_##direction, commtrace_nvshmem::group>(bytes, pe);                  \
        return name arguments;                                                                                         \
    }
#define COMMTRACE_NVSHMEM_CONTIGUOUS(where, name, direction, group, type, size)                                        \
    COMMTRACE_NVSHMEM_CALL(where, void, name, direction, group, (size)*n, (to, from, n, pe), type *to,                 \
                           const type *from, size_t n)
#define COMMTRACE_NVSHMEM_STRIDED(where, name, direction, group, type, size)                                           \
    COMMTRACE_NVSHMEM_CALL(where, void, name, direction, group, (size)*n, (to, from, to_step, from_step, n, pe),       \
                           type *to, const type *from, ptrdiff_t to_step, ptrdiff_t from_step, size_t n)
#define COMMTRACE_NVSHMEM_SIGNALLING(where, name, direction, group, type, size)                                        \
    COMMTRACE_NVSHMEM_CALL(__device__, void, name, direction, group, (size)*n, (to, from, n, flag, value, op, pe),     \
                           type *to, const type *from, size_t n, uint64_t *flag, uint64_t value, int op)
#define COMMTRACE_NVSHMEM_STORE(where, name, direction, group, type, size)                                             \
    COMMTRACE_NVSHMEM_CALL(where, void, name, direction, group, size, (to, value, pe), type *to, type value)
#define COMMTRACE_NVSHMEM_LOAD(where, name, direction, group, type, size)                                              \
    COMMTRACE_NVSHMEM_CALL(where, type, name, direction, group, size, (from, pe), const type *from)

/* Host code is compiled as it was written. */
#ifdef __CUDA_ARCH__
#include "nvshmem_count_calls.h"
#endif

#endif
