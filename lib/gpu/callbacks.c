#include "lib/gpu/callbacks.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/options.h"
#include "lib/format/gpu_records.h"
#include "lib/gpu/calls.h"
#include "lib/gpu/cupti.h"
#include "lib/gpu/guest.h"
#include "lib/gpu/rest.h"
#include "lib/gpu/work.h"
#include "lib/record/record.h"

#define LAUNCH_WAIT_MILLISECONDS 5

enum role {
    ROLE_NONE,
    ROLE_KERNEL,
    ROLE_CONFIGURED_KERNEL,
    ROLE_GRAPH,
    ROLE_COPY,
    ROLE_MEMSET,
    ROLE_GRAPH_COPYING,
    ROLE_CAPTURE_BEGIN,
    ROLE_CAPTURE_END,
    ROLE_MANAGED_ALLOCATION,
    ROLE_PROFILER_START,
    ROLE_PROFILER_STOP,
};

/* By name, because every CUDA release adds forms of these under new numbers. The first prefix that fits counts. The
 * runtime's launches need no callbacks: it makes them through the driver, under the same correlation id. */
static const struct {
    const char *prefix;
    enum role role;
} driver_roles[] = {
    {"cuLaunchKernelEx", ROLE_CONFIGURED_KERNEL},
    {"cuLaunchKernel", ROLE_KERNEL},
    {"cuLaunchCooperativeKernelMultiDevice", ROLE_NONE},
    {"cuLaunchCooperativeKernel", ROLE_KERNEL},
    {"cuGraphLaunch", ROLE_GRAPH},
    {"cuMemcpy", ROLE_COPY},
    {"cuMemset", ROLE_MEMSET},
    {"cuGraphInstantiate", ROLE_GRAPH_COPYING},
    {"cuGraphClone", ROLE_GRAPH_COPYING},
    {"cuStreamBeginCapture", ROLE_CAPTURE_BEGIN},
    {"cuStreamEndCapture", ROLE_CAPTURE_END},
    {"cuMemAllocManaged", ROLE_MANAGED_ALLOCATION},
    {"cuProfilerStart", ROLE_PROFILER_START},
    {"cuProfilerStop", ROLE_PROFILER_STOP},
};

static struct handling {
    uint8_t role; /* enum role */
    uint8_t call; /* from ct_calls_find */
} driver_functions[CT_CUPTI_ID_LIMIT], runtime_functions[CT_CUPTI_ID_LIMIT];

static const struct ct_callback_hooks *session;
static atomic_bool is_in_use, launches_are_timed;
static atomic_uint open_launches; /* those that are to get records */
static CT_THREAD_LOCAL bool is_copying_graph, has_open_launch;

static void note_use(void)
{
    if (CT_LIKELY(atomic_load_explicit(&is_in_use, memory_order_acquire)))
        return;
    session->first_use();
    atomic_store(&is_in_use, true);
}

/* The ordinal plus 1, or 0 if it is not known. */
static uint32_t device_of(const struct ct_cupti_call *call)
{
    static CT_THREAD_LOCAL uint32_t context_id, device;
    if (CT_UNLIKELY(call->context_id != context_id || device == 0)) {
        uint32_t ordinal = 0;
        bool is_known = call->context != NULL && ct_cupti.GetDeviceId(call->context, &ordinal) == CT_CUPTI_SUCCESS;
        context_id = call->context_id;
        device = is_known ? ordinal + 1 : 0;
    }
    return device;
}

static void close_launch(void)
{
    if (has_open_launch)
        open_launches--;
    has_open_launch = false;
}

/* Tells whether the launch is timed. The thread counts itself before its second look at the flag, so
 * ct_callbacks_await_launches misses none. */
static bool open_launch(void)
{
    close_launch();
    if (!atomic_load_explicit(&launches_are_timed, memory_order_relaxed))
        return false;
    has_open_launch = true;
    open_launches++;
    return launches_are_timed;
}

/* A graph may communicate. Ranks number their replays alike only if each notes them all, timed or not. */
static void note_launch(const struct ct_cupti_call *call, enum ct_launch_kind kind, const void *stream, uint32_t graph)
{
    bool is_timed = open_launch();
    bool is_wanted = (is_timed || kind == CT_LAUNCH_GRAPH) && ct_record_wants(CT_LIBRARY_TRACER);
    ct_work_launched(call->correlation, is_wanted && is_timed);
    if (!is_wanted)
        return;
    const uint64_t words[] = {call->correlation, kind, (uintptr_t)stream, graph, device_of(call), !is_timed};
    ct_record_note(CT_NOTE_LAUNCH, words, CT_LENGTH(words) - is_timed, NULL);
}

static void note_configured_launch(const struct ct_cupti_call *call)
{
    const struct ct_cuda_launch_config *config = *(const struct ct_cuda_launch_config *const *)call->parameters;
    note_launch(call, CT_LAUNCH_KERNEL, config != NULL ? config->stream : NULL, 0);
}

static void note_graph_launch(const struct ct_cupti_call *call)
{
    const struct ct_cuda_graph_launch *launch = call->parameters;
    uint32_t graph = 0;
    if (ct_cupti.GetGraphExecId != NULL && launch->graph != NULL)
        ct_cupti.GetGraphExecId(launch->graph, &graph);
    note_launch(call, CT_LAUNCH_GRAPH, launch->stream, graph);
}

static void enter_role(enum role role, const struct ct_cupti_call *call)
{
    switch (role) {
    case ROLE_KERNEL:
        note_launch(call, CT_LAUNCH_KERNEL, ((const struct ct_cuda_launch *)call->parameters)->stream, 0);
        break;
    case ROLE_CONFIGURED_KERNEL:
        note_configured_launch(call);
        break;
    case ROLE_GRAPH:
        note_graph_launch(call);
        break;
    case ROLE_COPY:
    case ROLE_MEMSET:
        note_launch(call, role == ROLE_COPY ? CT_LAUNCH_COPY : CT_LAUNCH_MEMSET, NULL, 0);
        break;
    case ROLE_GRAPH_COPYING:
        is_copying_graph = true;
        break;
    case ROLE_CAPTURE_BEGIN:
        session->capture(true);
        break;
    case ROLE_MANAGED_ALLOCATION:
        session->managed_allocation();
        break;
    case ROLE_PROFILER_START:
    case ROLE_PROFILER_STOP:
        if (ct_options()->cuda_profiler)
            ct_record_pause(role == ROLE_PROFILER_STOP);
        break;
    case ROLE_CAPTURE_END:
    case ROLE_NONE:
        break;
    }
}

static bool launches_kernel(enum role role)
{
    return role == ROLE_KERNEL || role == ROLE_CONFIGURED_KERNEL;
}

static void handle_call(struct handling handling, const struct ct_cupti_call *call)
{
    if (handling.role == ROLE_NONE && handling.call == 0)
        return;
    if (call->site == CT_CUPTI_API_ENTER) {
        note_use();
        if (handling.call != 0)
            ct_calls_enter(handling.call, call);
        if (launches_kernel(handling.role))
            ct_rest_enter_launch();
        enter_role(handling.role, call);
        return;
    }
    close_launch();
    if (launches_kernel(handling.role)) {
        if (!ct_rest_leave_launch())
            ct_work_launched(call->correlation, false);
    } else if (handling.call != 0) {
        ct_calls_leave(call);
        session->call_ended();
    } else if (handling.role == ROLE_GRAPH_COPYING) {
        is_copying_graph = false;
    } else if (handling.role == ROLE_CAPTURE_END || (handling.role == ROLE_CAPTURE_BEGIN && *call->result != 0)) {
        session->capture(false);
    }
}

static uint64_t node_id(void *node)
{
    uint64_t id = 0;
    ct_cupti.GetGraphNodeId(node, &id);
    return id;
}

/* Nodes are noted even while recording is paused, since their graph may run after the pause. */
static void note_node(bool is_clone, const struct ct_cupti_graph *graph)
{
    static const uint8_t kinds[] = {[CT_CU_GRAPH_NODE_TYPE_KERNEL] = CT_LAUNCH_KERNEL,
                                    [CT_CU_GRAPH_NODE_TYPE_MEMCPY] = CT_LAUNCH_COPY,
                                    [CT_CU_GRAPH_NODE_TYPE_MEMSET] = CT_LAUNCH_MEMSET};
    if (is_clone)
        ct_record_note(CT_NOTE_GRAPH_CLONE, (uint64_t[]){node_id(graph->node), node_id(graph->original_node)}, 2, NULL);
    else if (!is_copying_graph && graph->node_type < CT_LENGTH(kinds))
        ct_record_note(CT_NOTE_GRAPH_NODE, (uint64_t[]){node_id(graph->node), kinds[graph->node_type]}, 2, NULL);
}

static void handle_resource(uint32_t id, const struct ct_cupti_resource *resource)
{
    bool is_node = id == CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
    if (is_node || id == CT_CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        note_use();
    if (is_node)
        note_node(id == CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, resource->descriptor);
}

/* Callbacks that only the guest has asked for come here too. It goes last, since it may end CUPTI in one. */
void ct_callbacks_handle(void *data, uint32_t domain, uint32_t id, const void *details)
{
    (void)data;
    if (domain == CT_CUPTI_CB_DOMAIN_DRIVER_API && id < CT_CUPTI_ID_LIMIT)
        handle_call(driver_functions[id], details);
    else if (domain == CT_CUPTI_CB_DOMAIN_RUNTIME_API && id < CT_CUPTI_ID_LIMIT)
        handle_call(runtime_functions[id], details);
    else if (domain == CT_CUPTI_CB_DOMAIN_RESOURCE)
        handle_resource(id, details);
    else if (domain == CT_CUPTI_CB_DOMAIN_STATE && id == CT_CUPTI_CBID_STATE_FATAL_ERROR)
        session->cupti_failed(((const struct ct_cupti_state *)details)->message);
    ct_guest_relay(domain, id, details);
}

static enum role role_of(const char *name)
{
    for (size_t i = 0; i < CT_LENGTH(driver_roles); i++) {
        if (strncmp(name, driver_roles[i].prefix, strlen(driver_roles[i].prefix)) == 0)
            return driver_roles[i].role;
    }
    return ROLE_NONE;
}

void ct_callbacks_note_launches(bool are_timed)
{
    launches_are_timed = are_timed;
}

bool ct_callbacks_await_launches(void)
{
    for (int waited = 0; open_launches > 0 && waited < LAUNCH_WAIT_MILLISECONDS; waited++)
        usleep(1000);
    return open_launches == 0;
}

static int enable_functions(uint32_t domain, struct handling *functions)
{
    int result = CT_CUPTI_SUCCESS;
    for (uint32_t id = 1; id < CT_CUPTI_ID_LIMIT && result == CT_CUPTI_SUCCESS; id++) {
        const char *symbol = NULL;
        if (ct_cupti.GetCallbackName(domain, id, &symbol) != CT_CUPTI_SUCCESS || symbol == NULL)
            continue;
        char name[64]; /* without endings such as _v2 and _ptsz */
        snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);
        functions[id] = (struct handling){role_of(name), ct_calls_find(name)};
        if (launches_kernel(functions[id].role))
            ct_rest_add_function(id);
        if (functions[id].role != ROLE_NONE || functions[id].call != 0)
            result = ct_guest_share_callback(true, domain, id);
    }
    return result;
}

int ct_callbacks_enable(const struct ct_callback_hooks *hooks)
{
    static const uint32_t resources[] = {CT_CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                                         CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                                         CT_CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED};
    session = hooks;
    ct_guest_share_callback(true, CT_CUPTI_CB_DOMAIN_STATE,
                            CT_CUPTI_CBID_STATE_FATAL_ERROR); /* early releases of CUDA 12 lack it */
    int result = enable_functions(CT_CUPTI_CB_DOMAIN_DRIVER_API, driver_functions);
    if (result == CT_CUPTI_SUCCESS)
        result = enable_functions(CT_CUPTI_CB_DOMAIN_RUNTIME_API, runtime_functions);
    for (size_t i = 0; i < CT_LENGTH(resources) && result == CT_CUPTI_SUCCESS; i++)
        result = ct_guest_share_callback(true, CT_CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
    return result;
}
