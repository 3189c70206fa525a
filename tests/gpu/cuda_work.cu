/* The CUDA work that the GPU tests trace: cuda_work SCENARIO [COUNT]. */
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <thread>

#include "tests/gpu/check.cuh"

extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

static const int LENGTH = 1 << 16;
static const size_t BYTES = LENGTH * sizeof(double);
static const uint64_t MILLISECOND = 1000000;

__global__ void brief()
{
}

/* Only the first block takes that long. */
__global__ void spin(uint64_t nanoseconds)
{
    for (uint64_t start = gpu_time(); blockIdx.x == 0 && gpu_time() - start < nanoseconds;) {
    }
}

__global__ void increment(double *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

static void launch_brief(int count, cudaStream_t stream = nullptr)
{
    for (int i = 0; i < count; i++)
        brief<<<1, 1, 0, stream>>>();
}

struct vectors {
    cudaStream_t stream;
    cublasHandle_t handle;
    double *x, *y;

    vectors()
    {
        CHECK(cudaStreamCreate(&stream));
        CHECK(cublasCreate(&handle));
        CHECK(cublasSetStream(handle, stream));
        CHECK(cudaMalloc(&x, BYTES));
        CHECK(cudaMalloc(&y, BYTES));
    }

    void axpy()
    {
        const double alpha = 2;
        CHECK(cublasDaxpy(handle, LENGTH, &alpha, x, 1, y, 1));
    }
};

static void mixed(int count)
{
    static double host[LENGTH];
    vectors v;
    for (double &value : host)
        value = 1;
    CHECK(cudaMemcpy(v.x, host, BYTES, cudaMemcpyHostToDevice));
    CHECK(cudaMemsetAsync(v.y, 0, BYTES, v.stream));
    for (int i = 0; i < count; i++) {
        nvtxRangePushA("step");
        v.axpy();
        spin<<<1, 1, 0, v.stream>>>(10 * MILLISECOND);
        CHECK(cudaStreamSynchronize(v.stream));
        nvtxRangePop();
    }
    nvtxMarkA("stepped");
    CHECK(cudaMemcpy(host, v.y, BYTES, cudaMemcpyDeviceToHost));
    CHECK(host[LENGTH - 1] != 2.0 * count);
    CHECK(cudaFree(v.x));
}

static void graph(int count)
{
    vectors v;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(v.stream, cudaStreamCaptureModeGlobal));
    v.axpy();
    launch_brief(1, v.stream);
    CHECK(cudaStreamEndCapture(v.stream, &captured));
    CHECK(cudaGraphInstantiate(&executable, captured, 0));
    for (int i = 0; i < count; i++)
        CHECK(cudaGraphLaunch(executable, v.stream));
    CHECK(cudaStreamSynchronize(v.stream));
}

static void managed(int count)
{
    double *values;
    CHECK(cudaMallocManaged(&values, BYTES));
    memset(values, 0, BYTES);
    for (int i = 0; i < count; i++) {
        increment<<<LENGTH / 256, 256>>>(values);
        CHECK(cudaDeviceSynchronize());
        CHECK(values[0] != i + 1);
    }
    CHECK(cudaFree(values));
}

static void migrating(int seconds)
{
    for (int i = 0; i < 10 * seconds; i++) {
        managed(1);
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

/* Prints the peak memory in KiB after a tenth of the launches, and after all. */
static void many(int count)
{
    for (int part : {count / 10, count - count / 10}) {
        struct rusage usage;
        launch_brief(part);
        CHECK(cudaDeviceSynchronize());
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_maxrss);
    }
}

/* 15 kernels finish, one runs for `seconds`, two wait behind it, and four more finish on another stream.
 * A last one follows them all. */
static void stuck(int seconds)
{
    cudaStream_t other;
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    spin<<<1, 1>>>(0); /* loading a kernel would wait for the running one */
    launch_brief(14);
    spin<<<8, 1>>>(1000 * MILLISECOND * seconds);
    launch_brief(2);
    launch_brief(4, other);
    puts("launched");
    fflush(stdout);
    CHECK(cudaDeviceSynchronize());
    launch_brief(1);
}

/* The same once CUPTI has used its memory for times again and again. */
static void stuck_later(int seconds)
{
    launch_brief(300000);
    CHECK(cudaDeviceSynchronize());
    stuck(seconds);
}

/* The tracer looks at CUPTI's records at each half second of the wall clock. */
static void wait_until_after_a_look()
{
    const std::chrono::milliseconds period(500), margin(50);
    std::this_thread::sleep_for(period - std::chrono::system_clock::now().time_since_epoch() % period + margin);
}

/* Replays of a graph wait behind a kernel that runs for `seconds`. Four replays of another finish beside them.
 *
 * The tracer learns to read stamps from the first two replays, which it must find while CUPTI has not yet completed
 * their records. It could miss them if they came in the middle of a look. */
static void stuck_graphs(int seconds)
{
    cudaStream_t streams[2];
    cudaGraphExec_t executables[2];
    spin<<<1, 1>>>(0);
    wait_until_after_a_look();
    for (int i = 0; i < 2; i++) {
        cudaGraph_t captured;
        CHECK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        CHECK(cudaStreamBeginCapture(streams[i], cudaStreamCaptureModeGlobal));
        launch_brief(1, streams[i]);
        CHECK(cudaStreamEndCapture(streams[i], &captured));
        CHECK(cudaGraphInstantiate(&executables[i], captured, 0));
        CHECK(cudaGraphLaunch(executables[i], streams[i]));
    }
    CHECK(cudaDeviceSynchronize());
    spin<<<1, 1, 0, streams[0]>>>(1000 * MILLISECOND * seconds);
    for (int i = 0; i < 8; i++)
        CHECK(cudaGraphLaunch(executables[i % 2], streams[i % 2]));
    puts("launched");
    fflush(stdout);
    CHECK(cudaDeviceSynchronize());
}

/* A second context stands for a second GPU. Four kernels finish there while one runs in the first for `seconds`. */
static void contexts(int seconds)
{
    CUresult (*create)(CUcontext *, unsigned, CUdevice);
    CHECK(cudaGetDriverEntryPointByVersion("cuCtxCreate", (void **)&create, 3020, cudaEnableDefault, nullptr));
    CUcontext second;
    CHECK(create(&second, 0, 0));
    launch_brief(1);
    CHECK(cudaDeviceSynchronize());
    CUresult (*choose)(CUcontext);
    CHECK(cudaGetDriverEntryPointByVersion("cuCtxSetCurrent", (void **)&choose, 4000, cudaEnableDefault, nullptr));
    CHECK(cudaSetDevice(0));
    spin<<<1, 1>>>(1000 * MILLISECOND * seconds);
    CHECK(choose(second));
    launch_brief(4);
    CHECK(cudaDeviceSynchronize());
    puts("launched");
    fflush(stdout);
    sleep(seconds);
}

/* Keeps some 200 ms of work queued for `seconds`, so that samples end with work in flight. Captures a graph late. */
static void paced(int seconds)
{
    for (int i = 0; i < 5 * seconds; i++) {
        for (int j = 0; j < 20; j++)
            spin<<<1, 1>>>(10 * MILLISECOND);
        CHECK(cudaDeviceSynchronize());
    }
    graph(1);
}

/* Three threads keep their streams full, so each is nearly always inside a launch, a memset or a copy. */
static void crowded(int seconds)
{
    auto fill = [seconds](int kind) {
        cudaStream_t stream;
        char *memory;
        const size_t bytes = 128 << 20;
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        CHECK(cudaMalloc(&memory, 2 * bytes));
        auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
        while (std::chrono::steady_clock::now() < end) {
            if (kind == 0)
                spin<<<1, 1, 0, stream>>>(MILLISECOND / 5);
            else if (kind == 1)
                CHECK(cudaMemsetAsync(memory, 1, 2 * bytes, stream));
            else
                CHECK(cudaMemcpyAsync(memory, memory + bytes, bytes, cudaMemcpyDeviceToDevice, stream));
        }
        CHECK(cudaStreamSynchronize(stream));
    };
    std::thread memsets(fill, 1), copies(fill, 2);
    fill(0);
    memsets.join();
    copies.join();
}

static void in_flight(int milliseconds)
{
    launch_brief(5);
    spin<<<1, 1>>>(milliseconds * MILLISECOND);
}

static void slow(int seconds)
{
    in_flight(1000 * seconds);
    launch_brief(2);
    CHECK(cudaDeviceSynchronize());
}

static void reset(int count)
{
    for (int round = 0; round < 2; round++) {
        launch_brief(count);
        CHECK(cudaDeviceReset());
    }
}

struct farewell {
    int count;

    ~farewell()
    {
        if (count > 0) {
            launch_brief(count);
            printf("%d\n", (int)cudaDeviceSynchronize());
        }
    }
};

/* The runtime refuses this one's calls, since it is gone by then. */
static farewell after_cuda;

static void destructor(int count)
{
    launch_brief(count);
    CHECK(cudaDeviceSynchronize());
    static farewell before_cuda;
    before_cuda.count = after_cuda.count = count;
}

static void profiled(int count)
{
    launch_brief(3);
    CHECK(cudaProfilerStart());
    launch_brief(count);
    CHECK(cudaProfilerStop());
    launch_brief(3);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } scenarios[] = {{"mixed", mixed},
                     {"graph", graph},
                     {"managed", managed},
                     {"many", many},
                     {"stuck", stuck},
                     {"slow", slow},
                     {"in_flight", in_flight},
                     {"reset", reset},
                     {"destructor", destructor},
                     {"profiled", profiled},
                     {"contexts", contexts},
                     {"paced", paced},
                     {"crowded", crowded},
                     {"migrating", migrating},
                     {"stuck_later", stuck_later},
                     {"stuck_graphs", stuck_graphs}};
    for (const auto &scenario : scenarios) {
        if (argc == 3 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run(atoi(argv[2]));
            return 0;
        }
    }
    fprintf(stderr, "usage: cuda_work SCENARIO COUNT\n");
    return 2;
}
