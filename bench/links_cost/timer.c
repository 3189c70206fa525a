/* Stands between NCCL and commtrace's plugin. It turns the proxy's events on and off, and adds up the time that the
 * plugin takes for them. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "interpose/nccl/abi.h"
#include "lib/base/clock.h"

#define PROXY_EVENTS (CT_NCCL_EVENT_PROXY | CT_NCCL_EVENT_CHUNK)

static const struct ct_nccl_profiler *plugin;
static int *mask;
static _Atomic uint64_t spent_ns;

/* Only NCCL's proxy threads get these events. */
static _Thread_local bool is_proxy_thread;

CT_EXPORT void set_proxy_events(bool on);
CT_EXPORT uint64_t proxy_nanoseconds(void);

void set_proxy_events(bool on)
{
    *mask = on ? *mask | PROXY_EVENTS : *mask & ~PROXY_EVENTS;
}

uint64_t proxy_nanoseconds(void)
{
    return spent_ns;
}

static uint64_t begin(void)
{
    return is_proxy_thread ? ct_clock_monotonic_ns() : 0;
}

static int end(uint64_t began, int status)
{
    if (began != 0)
        spent_ns += ct_clock_monotonic_ns() - began;
    return status;
}

static int init(void **context, uint64_t id, int *events, const char *name, int nodes, int size, int rank, void *log)
{
    plugin = dlsym(RTLD_DEFAULT, "ncclProfiler_v5");
    mask = events;
    return plugin->init.v5(context, id, events, name, nodes, size, rank, log);
}

static int start(void *context, void **handle, struct ct_nccl_event *event)
{
    is_proxy_thread |= event->type & PROXY_EVENTS;
    uint64_t began = begin();
    return end(began, plugin->start(context, handle, event));
}

static int stop(void *handle)
{
    uint64_t began = begin();
    return end(began, plugin->stop(handle));
}

static int change(void *handle, int state, const uint64_t *value)
{
    uint64_t began = begin();
    return end(began, plugin->change(handle, state, value));
}

static int finalize(void *context)
{
    return plugin->finalize(context);
}

CT_EXPORT const struct ct_nccl_profiler ncclProfiler_v5 = {"timer", {.v5 = init}, start, stop, change, finalize};
