/* Calls the preloaded plugin as NCCL may: after its communicator is gone, on another thread, with foreign pointers. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "interpose/nccl/abi.h"

static const struct ct_nccl_profiler *profiler;
static void *context;
static int mask;

static void *call_late(void *unreadable)
{
    for (int bit = 0; bit < 16; bit++) {
        struct ct_nccl_event event = {.type = 1U << bit, .parent = unreadable};
        void *handle = NULL;
        profiler->start(bit % 2 == 0 ? unreadable : context, &handle, &event);
        for (int state = 0; state < 32; state++) {
            profiler->change(handle, state, &(uint64_t){1});
            profiler->change(unreadable, state, NULL);
        }
        profiler->stop(handle);
        profiler->stop(unreadable);
    }
    return NULL;
}

int main(void)
{
    profiler = dlsym(RTLD_DEFAULT, "ncclProfiler_v5");
    if (profiler == NULL || profiler->init.v5(&context, 1, &mask, NULL, 1, 1, 0, NULL) != CT_NCCL_SUCCESS)
        return 1;
    profiler->finalize(context);
    pthread_t thread;
    pthread_create(&thread, NULL, call_late, mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return pthread_join(thread, NULL);
}
