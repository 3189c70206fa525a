/* NCCL's profiler plugin. It adds to the calls that the wrappers record, and records those of a copy of NCCL that they
 * cannot see. Contexts and event handles are numbers, not memory, so no late or foreign callback can do harm. */
#include "interpose/nccl/plugin.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interpose/nccl/channels.h"
#include "interpose/nccl/comms.h"
#include "interpose/nccl/mask.h"
#include "interpose/nccl/proxy.h"
#include "interpose/nccl/tickets.h"
#include "interpose/nccl/times.h"
#include "lib/base/options.h"
#include "lib/format/gpu_records.h"
#include "lib/gpu/devices.h"
#include "lib/gpu/gpu.h"
#include "lib/record/call.h"
#include "lib/record/record.h"

/* The low bits of a context, whose number lies above them. It is even, unlike a communicator's stand-in handle. Its
 * upper half is from NCCL's id of the communicator, and so is the same in all members. */
enum {
    CONTEXT_UNWRAPPED = 1 << 1,
    CONTEXT_V4 = 1 << 2,
    CONTEXT_BITS = 3,
};

/* A call's handle is its ticket if it was wrapped, else its stream with these. */
#define CALL_CAPTURED (1ULL << 62)
#define CALL_NESTED (1ULL << 61) /* made by another wrapped library, whose operation it serves */

static _Atomic uint64_t context_count, plan_count, task_count;
static atomic_bool uses_network;
static _Atomic pid_t own_pid;
static _Atomic uint64_t newest_contexts[1024];
static CT_THREAD_LOCAL uint64_t plan;
static CT_THREAD_LOCAL bool has_just_launched, plan_follows_launch;

#define QUEUED(symbol, operation)                                                                                      \
    {                                                                                                                  \
        .name = #symbol, .library = CT_LIBRARY_NCCL, .op = (operation), .flags = CT_FLAG_ON_STREAM                     \
    }
static struct ct_function functions[] = {
    QUEUED(ncclAllReduce, CT_OP_ALL_REDUCE),
    QUEUED(ncclSend, CT_OP_SEND),
    QUEUED(ncclRecv, CT_OP_RECV),
    QUEUED(ncclAllGather, CT_OP_ALL_GATHER),
    QUEUED(ncclBroadcast, CT_OP_BROADCAST),
    QUEUED(ncclReduceScatter, CT_OP_REDUCE_SCATTER),
    QUEUED(ncclReduce, CT_OP_REDUCE),
};

static void *as_handle(uint64_t number)
{
    return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t number_of(uint64_t context)
{
    return (uint32_t)context >> CONTEXT_BITS;
}

/* NCCL 2.27 queues the events of channels on a connection that its operations share, and can fail a job when that
 * overflows. It is the only release with interface 4. */
static bool can_time(uint64_t context)
{
    return !(context & CONTEXT_V4);
}

void *ct_nccl_plugin_init(const struct ct_nccl_start *start)
{
    uint64_t number = atomic_fetch_add(&context_count, 1) + 1;
    /* The mask is a variable of the NCCL that is asking. */
    bool is_wrapped = ct_nccl_library_is_wrapped(start->mask);
    uint64_t value = start->id << 32 | (uint32_t)(number << CONTEXT_BITS) | (start->version == 4 ? CONTEXT_V4 : 0) |
                     (is_wrapped ? 0 : CONTEXT_UNWRAPPED);
    newest_contexts[number % CT_LENGTH(newest_contexts)] = value;
    own_pid = getpid();
    if (ct_record_wants(CT_LIBRARY_NCCL))
        ct_devices_note_current();
    if (is_wrapped) {
        ct_nccl_comm_identify(start->id, start->size, start->rank);
    } else {
        struct ct_nccl_comm comm = {
            .key = ct_nccl_next_key((uint64_t)start->size, &start->id, sizeof start->id, start->rank),
            .size = start->size,
            .rank = start->rank};
        snprintf(comm.name, sizeof comm.name, "%s", start->name != NULL ? start->name : "");
        ct_nccl_comm_define(&comm, value, -1);
    }

    int wanted = CT_NCCL_EVENT_PLAN | CT_NCCL_EVENT_COLLECTIVE | CT_NCCL_EVENT_MESSAGE;
    if (value & CONTEXT_V4)
        ct_nccl_tickets_remember();
    else
        wanted |= CT_NCCL_EVENT_COLLECTIVE_CALL | CT_NCCL_EVENT_MESSAGE_CALL | CT_NCCL_EVENT_LAUNCH;
    if (ct_options()->links)
        wanted |= CT_NCCL_EVENT_PROXY | CT_NCCL_EVENT_CHUNK;
    if (ct_options()->links && start->nodes > 1)
        uses_network = true;
    ct_nccl_mask_add(start->mask, wanted, can_time(value));
    ct_nccl_times_begin(can_time(value));
    return as_handle(value);
}

static uint64_t start_call(uint64_t context, size_t count, void *stream, bool is_captured)
{
    ct_gpu_note_operation(context ^ count << CONTEXT_BITS);
    if (!(context & CONTEXT_UNWRAPPED))
        return ct_nccl_ticket_of_open_call(number_of(context));
    return (uintptr_t)stream | (is_captured ? CALL_CAPTURED : 0) | (ct_call_is_in_program() ? 0 : CALL_NESTED);
}

static struct ct_function *function_named(const char *name)
{
    for (size_t i = 0; name != NULL && i < CT_LENGTH(functions); i++) {
        if (strcmp(name, functions[i].name + strlen("nccl")) == 0)
            return &functions[i];
    }
    return NULL;
}

static struct ct_nccl_transfer transfer_of(const struct ct_nccl_event *event, enum ct_op op)
{
    struct ct_nccl_transfer transfer = {.reduction = CT_NCCL_NO_REDUCTION};
    if (op == CT_OP_SEND || op == CT_OP_RECV) {
        *(op == CT_OP_SEND ? &transfer.send : &transfer.recv) = event->message.buffer;
        transfer.count = event->message.count;
        transfer.type = ct_nccl_type_named(event->message.type);
        transfer.peer = event->message.peer;
    } else {
        transfer.send = event->collective.send;
        transfer.recv = event->collective.recv;
        transfer.count = event->collective.count;
        transfer.type = ct_nccl_type_named(event->collective.type);
        transfer.peer = op == CT_OP_BROADCAST || op == CT_OP_REDUCE ? event->collective.root : CT_PEER_NONE;
    }
    return transfer;
}

/* Only a task tells the peer, so the call is recorded now, just after its launch; the reader dates it back. A plan that
 * follows no launch is a replay, which then counts as a call of its own. */
static uint64_t record_call(uint64_t context, uint64_t call, struct ct_function *function, struct ct_args args)
{
    if ((call & CALL_NESTED) || !ct_call_begin_in_callback(function))
        return 0;
    args.object = context;
    args.stream = call & ~CALL_CAPTURED;
    if ((call & CALL_CAPTURED) && plan_follows_launch)
        args.flags |= CT_FLAG_CAPTURED;
    ct_call_enter(function, 0, ct_args_pack(args));
    uint64_t ticket = ct_nccl_ticket_issue(number_of(context));
    ct_call_leave();
    return ticket;
}

static uint64_t ticket_of_task(uint64_t context, const struct ct_nccl_event *event, const char *function_name)
{
    uint64_t call = context & CONTEXT_V4 ? 0 : (uintptr_t)event->parent;
    if (!(context & (CONTEXT_UNWRAPPED | CONTEXT_V4)))
        return call;
    struct ct_function *function = function_named(function_name);
    if (function == NULL)
        return 0;
    const struct ct_nccl_transfer transfer = transfer_of(event, function->op);
    const struct ct_args args = ct_nccl_transfer_args(function->op, &transfer, event->rank);
    if (context & CONTEXT_UNWRAPPED)
        return record_call(context, call, function, args);
    return ct_nccl_ticket_find(function->op, &transfer, &args, event->rank);
}

static uint64_t position_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; name != NULL && i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return i + 1;
    }
    return 0;
}

static uint64_t start_task(uint64_t context, const struct ct_nccl_event *event, bool is_message)
{
    static const char *const algorithms[] = {CT_NCCL_ALGORITHMS};
    static const char *const protocols[] = {CT_NCCL_PROTOCOLS};
    uint64_t ticket = ticket_of_task(context, event, is_message ? event->message.function : event->collective.function);
    if (ticket == 0)
        return 0;

    /* NCCL does not time a message to oneself. */
    bool has_peer = !(is_message && event->message.peer == event->rank);
    bool is_timed = has_peer && can_time(context) && ct_nccl_times_are_on();
    bool may_transfer = has_peer && uses_network;
    uint64_t task = is_timed || may_transfer ? atomic_fetch_add(&task_count, 1) + 1 : 0;
    const uint64_t words[] = {ticket,
                              plan,
                              is_message ? 0
                                         : position_of(event->collective.algorithm, algorithms, CT_LENGTH(algorithms)),
                              is_message ? 0 : position_of(event->collective.protocol, protocols, CT_LENGTH(protocols)),
                              is_message ? event->message.channels : event->collective.channels,
                              is_timed ? task : 0,
                              task,
                              number_of(context)};
    ct_record_note(CT_NOTE_NCCL_TASK, words, CT_LENGTH(words) - (may_transfer ? 0 : 2), NULL);
    return task;
}

/* This process's context for the same communicator as another's, or 0. */
static uint64_t own_context(uint64_t foreign)
{
    uint64_t newest = context_count;
    for (uint64_t number = newest; number > 0 && newest - number < CT_LENGTH(newest_contexts); number--) {
        uint64_t context = newest_contexts[number % CT_LENGTH(newest_contexts)];
        if (context >> 32 == foreign >> 32)
            return context;
    }
    return 0;
}

static uint64_t start_proxy(uint64_t context, const struct ct_nccl_event *event)
{
    bool is_relayed = event->proxy.pid != own_pid;
    context = is_relayed ? own_context(context) : context;
    if (context == 0) {
        ct_record_limitation("the trace lacks the traffic that NCCL relays through ranks outside its communicator");
        return 0;
    }
    if (!uses_network)
        uses_network = true;
    return ct_nccl_proxy_expect(number_of(context), (uintptr_t)event->parent, is_relayed, event);
}

static uint64_t start_event(uint64_t context, const struct ct_nccl_event *event)
{
    uint64_t number = number_of(context);
    uint64_t type = context & CONTEXT_V4 ? (uint8_t)event->type : event->type;
    if (type == CT_NCCL_EVENT_CHANNEL && event->parent != NULL) {
        ct_nccl_channel_start((uintptr_t)event->parent, number, event->channel.start);
        return (uintptr_t)event->parent;
    }
    if (type == CT_NCCL_EVENT_CHUNK)
        return ct_nccl_proxy_chunk((uintptr_t)event->parent);
    if ((context & CONTEXT_UNWRAPPED) && type == CT_NCCL_EVENT_COLLECTIVE_CALL)
        ct_nccl_times_follow(event->collective_call.is_captured, true);
    else if ((context & CONTEXT_UNWRAPPED) && type == CT_NCCL_EVENT_MESSAGE_CALL)
        ct_nccl_times_follow(event->message_call.is_captured, true);
    if (!ct_record_wants(CT_LIBRARY_NCCL))
        return 0;
    switch (type) {
    case CT_NCCL_EVENT_PROXY:
        return ct_options()->links ? start_proxy(context, event) : 0;
    case CT_NCCL_EVENT_COLLECTIVE_CALL:
        return start_call(context, event->collective_call.count, event->collective_call.stream,
                          event->collective_call.is_captured);
    case CT_NCCL_EVENT_MESSAGE_CALL:
        return start_call(context, event->message_call.count, event->message_call.stream,
                          event->message_call.is_captured);
    case CT_NCCL_EVENT_LAUNCH:
        has_just_launched = true;
        ct_record_note(CT_NOTE_NCCL_LAUNCH, &number, 1, NULL);
        return 0;
    case CT_NCCL_EVENT_PLAN:
        plan = atomic_fetch_add(&plan_count, 1) + 1;
        plan_follows_launch = has_just_launched;
        has_just_launched = false;
        return plan; /* NCCL 2.27 tells of a plan's tasks only if the plan has a handle */
    case CT_NCCL_EVENT_COLLECTIVE:
    case CT_NCCL_EVENT_MESSAGE:
        return start_task(context, event, type == CT_NCCL_EVENT_MESSAGE);
    default:
        return 0;
    }
}

void *ct_nccl_plugin_start(void *context, const struct ct_nccl_event *event)
{
    return as_handle(start_event((uintptr_t)context, event));
}

void ct_nccl_plugin_change(void *handle, int state, const uint64_t *value)
{
    if (state == CT_NCCL_STATE_CHANNEL_STOP && handle != NULL && value != NULL)
        ct_nccl_channel_stop((uintptr_t)handle, *value);
    else if ((uintptr_t)handle & CT_NCCL_PROXY_HANDLE)
        ct_nccl_proxy_change((uintptr_t)handle, state, value != NULL ? *value : 0);
}

void ct_nccl_plugin_stop(void *handle)
{
    if ((uintptr_t)handle & CT_NCCL_PROXY_HANDLE)
        ct_nccl_proxy_stop((uintptr_t)handle);
}
