/* Work for the stand-in GPU: program STEP... runs the named steps in order. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/cuda/standin.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

/* Only the steps that play another client need CUPTI to be loaded. */
#pragma weak cuptiSubscribe
#pragma weak cuptiUnsubscribe
#pragma weak cuptiEnableDomain
#pragma weak cuptiFinalize
#pragma weak cuptiActivityConfigureUnifiedMemoryCounter
#pragma weak cuptiActivityEnable
#pragma weak cuptiActivityDisable
#pragma weak cuptiActivityRegisterCallbacks
#pragma weak cuptiActivityFlushAll
#pragma weak cuptiActivityGetNextRecord

enum {
    STREAM = 1, /* that of the cuBLAS handle */
    OTHER_STREAM = 2,
    R_32F = 0,
    R_16BF = 14
};

static uintptr_t handle = STREAM + 1;

static void launch(const char *name, uintptr_t stream, int count)
{
    for (int i = 0; i < count; i++)
        standin_launch(name, stream);
}

static void init(void)
{
    cuInit(0);
}

static void create(void)
{
    CHECK(cublasCreate_v2(&handle) == 0);
}

static void kernel(void)
{
    launch("kernel", STREAM, 1);
}

static void axpy(void)
{
    CHECK(cublasDaxpy_v2(handle, 1000, NULL, NULL, 1, NULL, 1) == 0);
}

static void blas(void)
{
    CHECK(cublasDaxpy_v2_64(handle, 5000000000, NULL, NULL, 1, NULL, 1) == 0);
    CHECK(cublasDaxpy_v2(handle, 1000, NULL, NULL, 1, NULL, 0) == 7);
    CHECK(cublasGemmStridedBatchedEx(handle, 0, 0, 2, 3, 5, NULL, NULL, R_16BF, 0, 0, NULL, R_16BF, 0, 0, NULL, NULL,
                                     R_32F, 0, 1LL << 40, 7, 0, -1) == 0);
    const struct standin_layout transposed = {R_16BF, 64, 16, 4, 0}, result = {R_16BF, 16, 32, 4, 0};
    CHECK(cublasLtMatmul(NULL, NULL, NULL, NULL, &transposed, NULL, NULL, NULL, NULL, NULL, NULL, &result, NULL, NULL,
                         0, OTHER_STREAM) == 0);
}

static void grouped(void)
{
    const struct standin_layout stale = {R_16BF, 64, 16, 4, .batch_mode = 2};
    CHECK(cublasLtMatmul(NULL, NULL, NULL, NULL, &stale, NULL, NULL, NULL, NULL, NULL, NULL, &stale, NULL, NULL, 0,
                         STREAM) == 0);
}

static void memory(void)
{
    void *device = NULL;
    CHECK(cudaMalloc(&device, 4096) == 0);
    CHECK(cudaMalloc(&device, 1ULL << 50) != 0);
    cudaMemcpy(NULL, NULL, 100, CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
    cudaMemcpy(NULL, NULL, 200, CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
    standin_queue((struct standin_work){CT_CUPTI_ACTIVITY_KIND_MEMSET, .bytes = 300});
    standin_queue((struct standin_work){CT_CUPTI_ACTIVITY_KIND_MEMCPY2, .bytes = 400,
                                        .direction = CT_CUPTI_ACTIVITY_MEMCPY_KIND_PTOP});
    standin_queue(
        (struct standin_work){CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, .bytes = 500,
                              .direction = CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH});
    cuStreamSynchronize(STREAM);
}

static void graph(void)
{
    standin_begin_capture(STREAM);
    axpy();
    kernel();
    standin_instantiate();
    for (int i = 0; i < 1000; i++)
        standin_replay(STREAM);
}

static void *launch_from_thread(void *stream)
{
    launch("kernel", (uintptr_t)stream, 2500);
    return NULL;
}

static void threads(void)
{
    pthread_t thread[4];
    for (uintptr_t i = 0; i < 4; i++)
        pthread_create(&thread[i], NULL, launch_from_thread, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(thread[i], NULL);
}

static void flood(void)
{
    struct rusage usage;
    launch("kernel", STREAM, 700000);
    getrusage(RUSAGE_SELF, &usage);
    printf("peak %ld\n", usage.ru_maxrss);
}

static void hold(void)
{
    standin_held[STREAM] = true;
    launch("stuck", STREAM, 2);
}

static void beside(void)
{
    launch("beside", OTHER_STREAM, 2);
}

static void release(void)
{
    standin_held[STREAM] = false;
}

static void synchronize(void)
{
    fflush(stdout);
    cudaStreamSynchronize(STREAM);
}

static void *wait_then_work(void *unused)
{
    synchronize();
    axpy();
    return unused;
}

static void *release_soon(void *unused)
{
    usleep(300000);
    release();
    return unused;
}

static pthread_t waiter;

/* Leaves a thread inside a CUDA call for a moment, with no work pending. */
static void start_waiter(void)
{
    pthread_t releaser;
    standin_held[STREAM] = true;
    pthread_create(&waiter, NULL, wait_then_work, NULL);
    usleep(200000);
    pthread_create(&releaser, NULL, release_soon, NULL);
}

static void join_waiter(void)
{
    pthread_join(waiter, NULL);
}

static void linger(void)
{
    usleep(1600000);
}

/* One launch that outlasts the first sample. */
static void load_slowly(void)
{
    standin_launch_microseconds = 1300000;
    launch("loaded", STREAM, 1);
    standin_launch_microseconds = 0;
}

static void start(void)
{
    cuProfilerStart();
}

static void stop(void)
{
    cuProfilerStop();
}

static void child(void)
{
    fflush(stdout);
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

static bool is_saying_farewell;

static void farewell(void)
{
    is_saying_farewell = true;
}

/* Registered before CUDA starts, like the destructor of a global object. */
static void say_farewell(void)
{
    if (is_saying_farewell) {
        launch("farewell", STREAM, 1);
        synchronize();
        launch("forgotten", STREAM, 1);
    }
}

/* Another client of CUPTI, which hands out dirty buffers and expects the default clock. */
static int client_kernels, client_callbacks;
static void *subscriber;

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *size = 1 << 16;
    *buffer = memset(malloc(*size), 0xff, *size);
    *max_records = 0;
}

static void take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    struct ct_cupti_record *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == 0)
        client_kernels += llabs((long long)(record->end / 1000000000) - time(NULL)) < 600;
    free(buffer);
}

static void listen(void *data, uint32_t domain, uint32_t id, const void *details)
{
    (void)id, (void)details;
    CHECK(domain == CT_CUPTI_CB_DOMAIN_RUNTIME_API);
    ++*(int *)data;
}

static void subscribe(void)
{
    CHECK(cuptiSubscribe(&subscriber, listen, &client_callbacks) == 0);
    CHECK(cuptiSubscribe(&(void *){NULL}, listen, NULL) == CT_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
}

static void follow(void)
{
    CHECK(cuptiEnableDomain(1, subscriber, CT_CUPTI_CB_DOMAIN_RUNTIME_API) == 0);
}

static void unsubscribe(void)
{
    CHECK(cuptiUnsubscribe(subscriber) == 0);
    printf("client had %d callbacks\n", client_callbacks);
}

static void finalize(void)
{
    CHECK(cuptiFinalize() == 0);
}

static void subscribe_by_handle(void)
{
    __typeof__(&cuptiSubscribe) function = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe");
    CHECK(function(&(void *){NULL}, listen, NULL) == 0);
}

static void collect(void)
{
    cuptiActivityEnable(CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityRegisterCallbacks(lend, take_back);
}

static void count_migrations(void)
{
    CHECK(cuptiActivityConfigureUnifiedMemoryCounter(&(struct ct_cupti_counter){.enable = 1}, 1) == 0);
}

static void resume(void)
{
    cuptiActivityEnable(CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static void suspend(void)
{
    cuptiActivityDisable(CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

/* Launches a kernel every 50 ms, until its standard input ends. */
static void pace(void)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 50) == 0)
        kernel();
    printf("%u launches had a callback\n", standin_reported_launches);
}

static void count(void)
{
    cuptiActivityFlushAll(0);
    printf("client got %d\n", client_kernels);
}

#define STEP(name)                                                                                                     \
    {                                                                                                                  \
#name, name                                                                                                    \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {STEP(init),        STEP(create),       STEP(kernel),
                 STEP(axpy),        STEP(blas),         STEP(memory),
                 STEP(graph),       STEP(threads),      STEP(flood),
                 STEP(hold),        STEP(beside),       STEP(release),
                 STEP(synchronize), STEP(linger),       STEP(start),
                 STEP(stop),        STEP(child),        STEP(farewell),
                 STEP(subscribe),   STEP(count),        STEP(subscribe_by_handle),
                 STEP(collect),     STEP(start_waiter), STEP(join_waiter),
                 STEP(grouped),     STEP(follow),       STEP(unsubscribe),
                 STEP(finalize),    STEP(resume),       STEP(suspend),
                 STEP(pace),        STEP(load_slowly),  STEP(count_migrations)};
    const size_t step_count = sizeof steps / sizeof steps[0];
    atexit(say_farewell);
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (step < step_count && strcmp(steps[step].name, argv[i]) != 0)
            step++;
        CHECK(step < step_count);
        steps[step].run();
    }
    return 0;
}
