/* The stand-in driver's devices, kernels and copies. A test that sets COMMTRACE_CUPTI to the stand-in for CUPTI sees
 * them there; otherwise this driver starts no tool. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/cuda/tool.h"
#include "tests/nccl/standin/cuda_runtime.h"

enum function {
    LAUNCH = 1,
    COPY,
    SYNCHRONIZE,
    BEGIN_CAPTURE,
    END_CAPTURE,
    FUNCTION_LIMIT
};

struct timed {
    struct standin_times times; /* never freed, since CUPTI may look at any time */
    void (*function)(void *);
    void *argument;
};

struct standin_tool standin_tool;
_Atomic bool standin_held[STANDIN_STREAMS];
_Atomic unsigned standin_reported_launches;
static __thread int current_device;

const char *standin_function_name(uint32_t domain, uint32_t id)
{
    static const char *const names[FUNCTION_LIMIT] = {NULL,
                                                      "cuLaunchKernel",
                                                      "cuMemcpyBatchAsync",
                                                      "cuStreamSynchronize",
                                                      "cuStreamBeginCapture_v2",
                                                      "cuStreamEndCapture"};
    return domain == CT_CUPTI_CB_DOMAIN_DRIVER_API && id < FUNCTION_LIMIT ? names[id] : NULL;
}

static void start_tool(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path != NULL && getenv("COMMTRACE_CUPTI") != NULL ? dlopen(path, RTLD_NOW) : NULL;
    if (tool != NULL)
        ((int (*)(void))dlsym(tool, "InitializeInjection"))();
    if (standin_tool.callback != NULL)
        standin_tool.callback(CT_CUPTI_CB_DOMAIN_RESOURCE, CT_CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                              &(struct ct_cupti_resource){0});
}

cudaError_t cudaSetDevice(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    current_device = device;
    return pthread_once(&once, start_tool);
}

cudaError_t cudaGetDevice(int *device)
{
    *device = current_device;
    return 0;
}

/* A call is told of twice: with a correlation id of 0 at its entry, and with the id that this returns at its exit. */
static uint32_t tell(enum function function, const void *parameters, uint32_t correlation)
{
    static _Atomic uint32_t last_correlation;
    struct ct_cupti_call call = {.site = correlation == 0 ? CT_CUPTI_API_ENTER : CT_CUPTI_API_EXIT,
                                 .parameters = parameters,
                                 .result = &(int){0},
                                 .context = (void *)(uintptr_t)(current_device + 1),
                                 .context_id = (uint32_t)current_device + 1,
                                 .correlation = correlation == 0 ? ++last_correlation : correlation};
    if (standin_tool.callback != NULL)
        standin_tool.callback(CT_CUPTI_CB_DOMAIN_DRIVER_API, function, &call);
    return call.correlation;
}

static void run_timed(void *argument)
{
    struct timed *timed = argument;
    timed->times.start = standin_tool.now();
    timed->function(timed->argument);
    timed->times.end = standin_tool.now() + 1;
}

static void queue(enum function launch, struct standin_work work, cudaStream_t stream, struct timed what)
{
    int is_capturing = 0;
    cuStreamIsCapturing(stream, &is_capturing);
    if (standin_tool.work == NULL || is_capturing) {
        cudaLaunchHostFunc(stream, what.function, what.argument);
        return;
    }
    struct timed *timed = calloc(1, sizeof *timed);
    timed->function = what.function;
    timed->argument = what.argument;
    work.stream = (uint32_t)(uintptr_t)stream;
    work.device = (uint32_t)current_device;
    work.times = &timed->times;
    work.correlation = tell(launch, &(struct ct_cuda_launch){.stream = stream}, 0);
    standin_tool.work(&work);
    cudaLaunchHostFunc(stream, run_timed, timed);
    tell(launch, NULL, work.correlation);
}

void standin_launch_kernel(cudaStream_t stream, const char *name, void (*function)(void *), void *argument)
{
    queue(LAUNCH, (struct standin_work){CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name}, stream,
          (struct timed){.function = function, .argument = argument});
}

void standin_launch_copy(cudaStream_t stream, size_t bytes, void (*function)(void *), void *argument)
{
    const struct standin_work copy = {CT_CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = bytes,
                                      .direction = CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};
    queue(COPY, copy, stream, (struct timed){.function = function, .argument = argument});
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    uint32_t correlation = tell(SYNCHRONIZE, &stream, 0);
    standin_await(stream);
    tell(SYNCHRONIZE, &stream, correlation);
    return 0;
}

void standin_tell_of_capture(bool begins)
{
    enum function function = begins ? BEGIN_CAPTURE : END_CAPTURE;
    tell(function, NULL, tell(function, NULL, 0));
}
