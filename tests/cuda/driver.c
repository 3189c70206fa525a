/* The stand-in for the driver and, in the same library, the runtime. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/cuda/standin.h"

enum {
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NOT_INITIALIZED = 3,
    GRAPH_LIMIT = 8
};

enum driver_id {
    LAUNCH = 1,
    GRAPH_LAUNCH,
    INSTANTIATE,
    COPY,
    MEMSET,
    DRIVER_SYNCHRONIZE,
    DRIVER_ALLOCATE,
    PROFILER_START,
    PROFILER_STOP
};

enum runtime_id {
    RUNTIME_SYNCHRONIZE = 1,
    RUNTIME_ALLOCATE,
    RUNTIME_COPY
};

static const char *const names[][16] = {
    [CT_CUPTI_CB_DOMAIN_DRIVER_API] = {NULL, "cuLaunchKernel", "cuGraphLaunch_ptsz", "cuGraphInstantiateWithFlags",
                                       "cuMemcpyHtoD_v2", "cuMemsetD8Async", "cuStreamSynchronize", "cuMemAlloc_v2",
                                       "cuProfilerStart", "cuProfilerStop"},
    [CT_CUPTI_CB_DOMAIN_RUNTIME_API] = {NULL, "cudaStreamSynchronize_ptsz_v7000", "cudaMalloc_v3020",
                                        "cudaMemcpy_v3020"},
};

struct standin_tool standin_tool;
_Atomic bool standin_held[STANDIN_STREAMS];

unsigned standin_launch_microseconds;
_Atomic unsigned standin_reported_launches;

static bool is_initialized, has_context;
static _Atomic uint32_t last_correlation;
static __thread uint32_t correlation, depth;
static uintptr_t capturing;
static struct standin_work graph[GRAPH_LIMIT];
static unsigned node_count;

const char *standin_function_name(uint32_t domain, uint32_t id)
{
    return id < 16 ? names[domain][id] : NULL;
}

static void tell(uint32_t domain, uint32_t id, const void *details)
{
    if (standin_tool.callback != NULL)
        standin_tool.callback(domain, id, details);
}

int cuInit(unsigned flags)
{
    (void)flags;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = !is_initialized && path != NULL && path[0] != '\0' ? dlopen(path, RTLD_NOW) : NULL;
    if (tool != NULL)
        ((int (*)(void))dlsym(tool, "InitializeInjection"))();
    is_initialized = true;
    return 0;
}

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    *context = NULL;
    return is_initialized ? 0 : ERROR_NOT_INITIALIZED;
}

int cuStreamIsCapturing(void *stream, int *status)
{
    *status = (uintptr_t)stream == capturing;
    return 0;
}

static void enter(uint32_t domain, uint32_t id, const void *parameters)
{
    if (!has_context) {
        has_context = true;
        cuInit(0);
        tell(CT_CUPTI_CB_DOMAIN_RESOURCE, CT_CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &(struct ct_cupti_resource){0});
    }
    if (depth++ == 0)
        correlation = ++last_correlation;
    tell(domain, id, &(struct ct_cupti_call){CT_CUPTI_API_ENTER, .parameters = parameters, .correlation = correlation});
}

static int leave(uint32_t domain, uint32_t id, int result)
{
    tell(domain, id, &(struct ct_cupti_call){CT_CUPTI_API_EXIT, .result = &result, .correlation = correlation});
    depth--;
    return result;
}

/* A node's handle is its id. */
static void tell_node(uint32_t id, uint64_t node, uint64_t original)
{
    const struct ct_cupti_graph data = {.node = (void *)node, .original_node = (void *)original};
    tell(CT_CUPTI_CB_DOMAIN_RESOURCE, id, &(struct ct_cupti_resource){.descriptor = &data});
}

static void submit(struct standin_work work)
{
    work.correlation = correlation;
    if (capturing != 0 && work.stream == capturing) {
        work.node = UINT64_C(1) << 32 | node_count;
        graph[node_count++] = work;
        tell_node(CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, work.node, 0);
    } else if (standin_tool.work != NULL) {
        standin_tool.work(&work);
    }
}

void standin_launch(const char *name, uintptr_t stream)
{
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, LAUNCH, &(struct ct_cuda_launch){.stream = (void *)stream});
    if (standin_launch_microseconds > 0)
        usleep(standin_launch_microseconds);
    submit((struct standin_work){CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, stream, .name = name});
    leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, LAUNCH, 0);
}

void standin_queue(struct standin_work work)
{
    if (work.kind == CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
        submit(work);
        return;
    }
    enum driver_id id = work.kind == CT_CUPTI_ACTIVITY_KIND_MEMSET ? MEMSET : COPY;
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, id, (uint64_t[]){0, 0, work.bytes});
    submit(work);
    leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, id, 0);
}

void standin_begin_capture(uintptr_t stream)
{
    capturing = stream;
}

void standin_instantiate(void)
{
    capturing = 0;
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, INSTANTIATE, NULL);
    for (unsigned i = 0; i < node_count; i++) {
        uint64_t original = graph[i].node;
        graph[i].node = UINT64_C(2) << 32 | i;
        tell_node(CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, graph[i].node, 0);
        tell_node(CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, graph[i].node, original);
    }
    leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, INSTANTIATE, 0);
}

void standin_replay(uintptr_t stream)
{
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, GRAPH_LAUNCH, &(struct ct_cuda_graph_launch){graph, (void *)stream});
    for (unsigned i = 0; i < node_count; i++)
        submit(graph[i]);
    leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, GRAPH_LAUNCH, 0);
}

int cuStreamSynchronize(uintptr_t stream)
{
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, DRIVER_SYNCHRONIZE, &stream);
    while (standin_held[stream])
        usleep(1000);
    return leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, DRIVER_SYNCHRONIZE, 0);
}

int cuProfilerStart(void)
{
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, PROFILER_START, NULL);
    return leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, PROFILER_START, 0);
}

int cuProfilerStop(void)
{
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, PROFILER_STOP, NULL);
    return leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, PROFILER_STOP, 0);
}

int cudaStreamSynchronize(uintptr_t stream)
{
    enter(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_SYNCHRONIZE, &stream);
    return leave(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_SYNCHRONIZE, cuStreamSynchronize(stream));
}

int cudaMalloc(void **memory, size_t bytes)
{
    const uint64_t parameters[] = {(uintptr_t)memory, bytes};
    enter(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_ALLOCATE, parameters);
    enter(CT_CUPTI_CB_DOMAIN_DRIVER_API, DRIVER_ALLOCATE, parameters);
    int result = leave(CT_CUPTI_CB_DOMAIN_DRIVER_API, DRIVER_ALLOCATE, bytes >> 40 != 0 ? ERROR_OUT_OF_MEMORY : 0);
    return leave(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_ALLOCATE, result);
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int direction)
{
    enter(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_COPY, (uint64_t[]){(uintptr_t)to, (uintptr_t)from, bytes});
    standin_queue((struct standin_work){CT_CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = bytes, .direction = direction});
    return leave(CT_CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_COPY, 0);
}
