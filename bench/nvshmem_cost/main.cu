/* Measures what commtrace/nvshmem_count.h adds to the shift kernel, on one PE that puts to itself.
 * The program takes the tracer's place, so that it can turn counting on and off within one run. */
#include <commtrace/nvshmem_count_abi.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "kernels/shift.h"

extern "C" decltype(ct_gpu_shift) ct_gpu_shift_counted;

static constexpr int launches = 200;
static constexpr int rounds = 41;
static constexpr size_t most_bytes = size_t{256} << 20;

static commtrace_nvshmem_unit *unit;
static commtrace_nvshmem_counters counters = {1};
static cudaStream_t stream;
static float *send, *receive;

__attribute__((visibility("default"))) void commtrace_nvshmem_attach_v1(commtrace_nvshmem_unit *attached)
{
    unit = attached;
}

static void require(const char *failure)
{
    if (failure) {
        fprintf(stderr, "nvshmem_cost: %s\n", failure);
        exit(1);
    }
}

static void require(cudaError_t status)
{
    require(status == cudaSuccess ? nullptr : cudaGetErrorString(status));
}

static void start_one_pe()
{
    setenv("NVSHMEM_REMOTE_TRANSPORT", "none", 1);
    setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo", 1);
    require(cudaSetDevice(0));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);

    send = static_cast<float *>(nvshmem_malloc(most_bytes));
    receive = static_cast<float *>(nvshmem_malloc(most_bytes));
    require(send && receive ? nullptr : "cannot allocate on the symmetric heap");
    require(cudaStreamCreate(&stream));
    require(unit->create(&counters));
}

/* In a graph the kernels run back to back, so the time to launch them cannot hide the cost. */
static cudaGraphExec_t capture(decltype(ct_gpu_shift) shift, size_t bytes)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < launches; i++)
        require(shift(stream, bytes / sizeof(float), send, receive));
    require(cudaStreamEndCapture(stream, &graph));
    require(cudaGraphInstantiate(&executable, graph, 0));
    require(cudaGraphDestroy(graph));
    return executable;
}

static double microseconds_per_kernel(cudaGraphExec_t graph, bool counting)
{
    commtrace_nvshmem_counters target = counters;
    target.device = counting ? counters.device : nullptr;
    require(unit->bind(&target));

    cudaEvent_t begin, end;
    float ms = 0;
    require(cudaEventCreate(&begin));
    require(cudaEventCreate(&end));
    require(cudaEventRecord(begin, stream));
    require(cudaGraphLaunch(graph, stream));
    require(cudaEventRecord(end, stream));
    require(cudaEventSynchronize(end));
    require(cudaEventElapsedTime(&ms, begin, end));
    require(cudaEventDestroy(begin));
    require(cudaEventDestroy(end));
    return ms * 1e3 / launches;
}

static double median(std::vector<double> &values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

static unsigned long long bytes_counted()
{
    require(unit->read(&counters));
    return commtrace_nvshmem_sum(counters.host, COMMTRACE_NVSHMEM_PUT).bytes;
}

static void measure(size_t bytes)
{
    cudaGraphExec_t without_header = capture(ct_gpu_shift, bytes);
    cudaGraphExec_t with_header = capture(ct_gpu_shift_counted, bytes);
    unsigned long long before = bytes_counted();

    std::vector<double> plain, idle, counting;
    for (int i = 0; i < rounds; i++) {
        plain.push_back(microseconds_per_kernel(without_header, false));
        idle.push_back(microseconds_per_kernel(with_header, false));
        counting.push_back(microseconds_per_kernel(with_header, true));
    }
    require(bytes_counted() - before == bytes * launches * rounds ? nullptr : "the header counted the wrong bytes");

    double base = median(plain);
    printf("%12zu %12.3f %+11.2f%% %+11.2f%%\n", bytes, base, 100 * (median(idle) / base - 1),
           100 * (median(counting) / base - 1));
    require(cudaGraphExecDestroy(without_header));
    require(cudaGraphExecDestroy(with_header));
}

int main()
{
    start_one_pe();
    printf("%12s %12s %12s %12s\n", "bytes", "kernel (us)", "untraced", "counting");
    for (size_t bytes = size_t{64} << 10; bytes <= most_bytes; bytes *= 4)
        measure(bytes);
    nvshmem_finalize();
    return 0;
}
