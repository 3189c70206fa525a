#include <pthread.h>
#include <stdlib.h>

#include "tests/cuda/tool.h"
#include "tests/nccl/standin/cuda_runtime.h"

struct work {
    void (*function)(void *);
    void *argument;
    struct work *next;
};

struct list {
    struct work *first, *last;
};

struct stream {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list queued, captured;
    bool is_capturing;
};

static void *serve(void *argument)
{
    struct stream *stream = argument;
    pthread_mutex_lock(&stream->lock);
    for (;;) {
        while (stream->queued.first == NULL)
            pthread_cond_wait(&stream->changed, &stream->lock);
        struct work *work = stream->queued.first;
        pthread_mutex_unlock(&stream->lock);
        work->function(work->argument);
        pthread_mutex_lock(&stream->lock);
        stream->queued.first = work->next;
        free(work);
        pthread_cond_broadcast(&stream->changed);
    }
    return NULL;
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
    *memory = malloc(size);
    return *memory == NULL;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    (void)flags;
    *stream = malloc(sizeof **stream);
    **stream = (struct stream){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    pthread_t thread;
    return pthread_create(&thread, NULL, serve, *stream);
}

static cudaStream_t or_default(cudaStream_t stream)
{
    static cudaStream_t defaults[STANDIN_DEVICES];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (stream != NULL)
        return stream;
    int device = 0;
    cudaGetDevice(&device);
    pthread_mutex_lock(&lock);
    if (defaults[device] == NULL)
        cudaStreamCreateWithFlags(&defaults[device], 0);
    pthread_mutex_unlock(&lock);
    return defaults[device];
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, void (*function)(void *), void *argument)
{
    stream = or_default(stream);
    struct work *work = malloc(sizeof *work);
    *work = (struct work){function, argument, NULL};
    pthread_mutex_lock(&stream->lock);
    struct list *list = stream->is_capturing ? &stream->captured : &stream->queued;
    *(list->first == NULL ? &list->first : &list->last->next) = work;
    list->last = work;
    pthread_cond_broadcast(&stream->changed);
    return pthread_mutex_unlock(&stream->lock);
}

void standin_await(cudaStream_t stream)
{
    stream = or_default(stream);
    pthread_mutex_lock(&stream->lock);
    while (stream->queued.first != NULL)
        pthread_cond_wait(&stream->changed, &stream->lock);
    pthread_mutex_unlock(&stream->lock);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode)
{
    (void)mode;
    standin_tell_of_capture(true);
    stream->captured.first = NULL;
    stream->is_capturing = true;
    return 0;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    stream->is_capturing = false;
    *graph = stream->captured.first;
    standin_tell_of_capture(false);
    return 0;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
{
    (void)flags;
    *executable = graph;
    return 0;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    for (const struct work *node = executable; node != NULL; node = node->next)
        cudaLaunchHostFunc(stream, node->function, node->argument);
    return 0;
}

int cuStreamIsCapturing(cudaStream_t stream, int *status)
{
    *status = stream != NULL && stream->is_capturing;
    return 0;
}
