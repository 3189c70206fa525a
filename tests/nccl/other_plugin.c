/* A profiler plugin of the site's, for the interface VERSION. Its handles are memory that it checks, and it prints what
 * it saw of each communicator. It asks for collectives, and from the first one on for their channels too if the
 * interface allows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/nccl/abi.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

struct context {
    int *mask;
    _Atomic int collectives, channels, open_events;
};

struct handle {
    uint64_t type;
    struct context *context;
};

static _Atomic int all_collectives;

__attribute__((destructor)) static void end(void)
{
    printf("the other plugin ended after %d collectives\n", all_collectives);
}

static int init(void **context, int *mask)
{
    struct context *own = calloc(1, sizeof *own);
    own->mask = mask;
    *context = own;
    *mask = CT_NCCL_EVENT_COLLECTIVE;
    puts("the other plugin started");
    return CT_NCCL_SUCCESS;
}

static uint64_t type_of(const void *handle)
{
    return handle != NULL ? ((const struct handle *)handle)->type : 0;
}

static int start(void *context, void **handle, struct ct_nccl_event *event)
{
    struct context *own = context;
    uint64_t type = VERSION == 4 ? (uint8_t)event->type : event->type;
    CHECK(type != 0 && type != CT_NCCL_EVENT_LAUNCH && type != CT_NCCL_EVENT_PROXY);
    if (type == CT_NCCL_EVENT_COLLECTIVE) {
        CHECK(type_of(event->parent) == (VERSION == 4 ? CT_NCCL_EVENT_PLAN : CT_NCCL_EVENT_COLLECTIVE_CALL));
        CHECK(VERSION == 4 || type_of(event->collective.plan) == CT_NCCL_EVENT_PLAN);
        own->collectives++;
        all_collectives++;
        if (getenv("STANDIN_PLUGIN_VERSION") == NULL)
            *own->mask |= CT_NCCL_EVENT_CHANNEL;
    } else if (type == CT_NCCL_EVENT_CHANNEL) {
        own->channels += type_of(event->parent) == CT_NCCL_EVENT_COLLECTIVE;
        own->open_events++;
    }
    *handle = memcpy(malloc(sizeof(struct handle)), &(struct handle){type, own}, sizeof(struct handle));
    return CT_NCCL_SUCCESS;
}

static int change(void *handle, int state, const uint64_t *value)
{
    CHECK((type_of(handle) == CT_NCCL_EVENT_CHANNEL) == (state == CT_NCCL_STATE_CHANNEL_STOP && value != NULL));
    return CT_NCCL_SUCCESS;
}

static int stop(void *handle)
{
    if (type_of(handle) == CT_NCCL_EVENT_CHANNEL)
        ((struct handle *)handle)->context->open_events--;
    return CT_NCCL_SUCCESS;
}

static int finalize(void *context)
{
    const struct context *own = context;
    CHECK(own->open_events == 0);
    printf("the other plugin saw %d collectives and %d channels\n", own->collectives, own->channels);
    return CT_NCCL_SUCCESS;
}

#if VERSION == 5
static int init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes, int size, int rank, void *log)
{
    (void)id, (void)name, (void)nodes, (void)log;
    CHECK(rank < size);
    return init(context, mask);
}

__attribute__((visibility("default")))
const struct ct_nccl_profiler ncclProfiler_v5 = {"other", {.v5 = init_v5}, start, stop, change, finalize};
#else
static int init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int size, int rank, void *log)
{
    (void)id, (void)name, (void)nodes, (void)log;
    CHECK(rank < size);
    return init(context, mask);
}

#define SYMBOL(version) SYMBOL_OF(version)
#define SYMBOL_OF(version) ncclProfiler_v##version
__attribute__((visibility("default")))
const struct ct_nccl_profiler SYMBOL(VERSION) = {"other", {.v4 = init_v4}, start, stop, change, finalize};
#endif
