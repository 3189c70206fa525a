/* `training SCENE` is a job of three ranks on the stand-ins for NCCL and CUPTI. As under torchrun, each rank has a
 * device of its own and works on the default stream. */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nccl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/tool.h"

#define RANKS 3
#define LATE_RANK 2
#define MILLISECOND 1000

static int rank;
static ncclUniqueId id;
static ncclComm_t comm;

static void work(void *milliseconds)
{
    usleep((useconds_t)((uintptr_t)milliseconds * MILLISECOND));
}

static void compute(uintptr_t milliseconds)
{
    standin_launch_kernel(NULL, "compute", work, (void *)milliseconds);
}

static void join(bool is_blocking)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = is_blocking;
    cudaSetDevice(rank + 1);
    ncclCommInitRankConfig(&comm, RANKS, id, rank, &config);
}

static void await_launch(void)
{
    ncclResult_t state = ncclInProgress;
    while (ncclCommGetAsyncError(comm, &state) == ncclSuccess && state == ncclInProgress)
        usleep(MILLISECOND);
}

/* The step's number, from 1, is the count of its all-reduce, unless all steps are to be alike. */
static void step(size_t count, int late_milliseconds)
{
    usleep(rank == LATE_RANK ? (useconds_t)late_milliseconds * MILLISECOND : 0);
    compute(20);
    ncclAllReduce(NULL, NULL, count, ncclFloat32, ncclSum, comm, NULL);
    cudaStreamSynchronize(NULL);
}

static void stuck(void)
{
    join(true);
    step(1, 0);
    compute(rank == LATE_RANK ? 100000 : 1);
    ncclAllReduce(NULL, NULL, 2, ncclFloat32, ncclSum, comm, NULL);
    cudaStreamSynchronize(NULL);
}

/* Device 1 is slow. Device 2 waits for it in the all-reduce, and device 3 has none but finishes a kernel meanwhile. */
static void several_devices(void)
{
    if (rank != 0)
        return;
    ncclComm_t comms[2];
    cudaSetDevice(1);
    ncclCommInitAll(comms, 2, (int[]){1, 2});
    compute(600);
    ncclGroupStart();
    for (int i = 0; i < 2; i++)
        ncclAllReduce(NULL, NULL, 1, ncclFloat32, ncclSum, comms[i], NULL);
    ncclGroupEnd();
    for (int device = 3; device >= 1; device--) {
        cudaSetDevice(device);
        if (device == 3)
            compute(1);
        cudaStreamSynchronize(NULL);
    }
}

static void gather(void)
{
    join(true);
    usleep(rank == LATE_RANK ? 300 * MILLISECOND : 0);
    ncclAllGather(NULL, NULL, 1 << 20, ncclInt8, comm, NULL);
    cudaStreamSynchronize(NULL);
}

static void broadcast(void)
{
    join(false);
    await_launch();
    ncclBroadcast(NULL, NULL, 1, ncclInt8, 0, comm, NULL);
    await_launch();
    compute(100);
    ncclReduceScatter(NULL, NULL, 2, ncclInt8, ncclSum, comm, NULL);
    await_launch();
    cudaStreamSynchronize(NULL);
}

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *size = 1 << 16;
    *buffer = malloc(*size);
    *max_records = 0;
}

static void take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

#define CUPTI(name) ((__typeof__(&(name)))dlsym(dlopen(getenv("COMMTRACE_CUPTI"), RTLD_NOW), #name))

/* A profiler has steps 3 to 12. One rank is late from step 5 on. */
static void profiled(void)
{
    join(true);
    for (size_t count = 1; count <= 40; count++) {
        if (count == 3) {
            CUPTI(cuptiActivityRegisterCallbacks)(lend, take_back);
            CUPTI(cuptiActivityEnable)(CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        } else if (count == 13) {
            CUPTI(cuptiActivityDisable)(CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
            CUPTI(cuptiActivityFlushAll)(CT_CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        }
        step(count, count >= 5 ? 50 : 0);
    }
}

static void steady(void)
{
    join(true);
    for (int i = 0; i < 80; i++)
        step(1, 40);
}

static void captured(void)
{
    join(true);
    cudaGraph_t graph = NULL;
    cudaStream_t stream = NULL;
    cudaStreamCreateWithFlags(&stream, 0);
    step(1, 1500);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    ncclAllReduce(NULL, NULL, 2, ncclFloat32, ncclSum, comm, stream);
    cudaStreamEndCapture(stream, &graph);
    step(3, 1200);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"stuck", stuck},       {"several_devices", several_devices},
                  {"gather", gather},     {"broadcast", broadcast},
                  {"profiled", profiled}, {"steady", steady},
                  {"captured", captured}};
    size_t scene = 0;
    while (argc == 2 && scene < sizeof scenes / sizeof *scenes && strcmp(scenes[scene].name, argv[1]) != 0)
        scene++;
    if (argc != 2 || scene == sizeof scenes / sizeof *scenes)
        return 2;
    /* Not from NCCL, since a call would make this process one of the job. */
    snprintf((char *)&id, sizeof id, "%d", getpid());
    for (rank = 0; rank < RANKS; rank++) {
        if (fork() == 0) {
            scenes[scene].play();
            return 0;
        }
    }
    int failures = 0;
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    return failures != 0;
}
