#include "interpose/nccl/mask.h"

#include <pthread.h>

#include "interpose/core/objects.h"
#include "interpose/nccl/abi.h"
#include "lib/base/compiler.h"

static struct copy {
    int *mask;
    int events;
    bool can_time;
} copies[16];
static size_t copy_count;
static int shared_events;
static bool asks_for_times;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void write_mask(const struct copy *copy)
{
    int times = asks_for_times && copy->can_time ? CT_NCCL_EVENT_CHANNEL : 0;
    __atomic_store_n(copy->mask, copy->events | times | shared_events, __ATOMIC_RELAXED);
}

static void write_masks(void)
{
    for (size_t i = 0; i < copy_count; i++)
        write_mask(&copies[i]);
}

void ct_nccl_mask_add(int *mask, int events, bool can_time)
{
    const struct copy copy = {mask, events, can_time};
    ct_objects_pin((uintptr_t)mask);
    pthread_mutex_lock(&lock);
    size_t position = 0;
    while (position < copy_count && copies[position].mask != mask)
        position++;
    if (position < CT_LENGTH(copies)) {
        copies[position] = copy;
        copy_count += position == copy_count;
    }
    write_mask(&copy);
    pthread_mutex_unlock(&lock);
}

void ct_nccl_mask_ask_for_times(bool asks)
{
    pthread_mutex_lock(&lock);
    asks_for_times = asks;
    write_masks();
    pthread_mutex_unlock(&lock);
}

void ct_nccl_mask_share(int events)
{
    pthread_mutex_lock(&lock);
    shared_events = events;
    write_masks();
    pthread_mutex_unlock(&lock);
}
