/* A worker of overhead.py: launches REQUESTS REPLIES. Answers each byte that it reads with the host's nanoseconds per
 * launch of an empty kernel. */
#include <cuda_runtime.h>
#include <sched.h>

#include <chrono>
#include <cstdio>

/* A batch fits in the stream's queue, so a launch never waits for the GPU. */
static const int BATCH = 500;
static const int BATCHES = 5;

__global__ void nothing()
{
}

static double measure(cudaStream_t stream)
{
    std::chrono::duration<double, std::nano> spent{0};
    for (int batch = 0; batch < BATCHES; batch++) {
        auto begin = std::chrono::steady_clock::now();
        for (int i = 0; i < BATCH; i++)
            nothing<<<1, 1, 0, stream>>>();
        spent += std::chrono::steady_clock::now() - begin;
        cudaStreamSynchronize(stream);
    }
    return spent.count() / (BATCH * BATCHES);
}

/* Every worker launches from the same core. The threads that are already there, a tracer's among them, stay free. */
static void bind_to_last_core()
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; CPU_COUNT(&cores) > 1; core++)
        CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv)
{
    FILE *requests = argc == 3 ? fopen(argv[1], "r") : nullptr;
    FILE *replies = argc == 3 ? fopen(argv[2], "w") : nullptr;
    cudaStream_t stream;
    if (requests == nullptr || replies == nullptr || cudaStreamCreate(&stream) != cudaSuccess) {
        fprintf(stderr, "launches needs a GPU, and is started by overhead.py\n");
        return 1;
    }
    double time = measure(stream);
    bind_to_last_core();
    while (cudaGetLastError() == cudaSuccess) {
        fprintf(replies, "%f\n", time);
        fflush(replies);
        if (fgetc(requests) == EOF)
            break;
        time = measure(stream);
    }
}
