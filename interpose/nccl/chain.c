/* What NCCL loads as its profiler plugin. It passes every event to ours, and to the site's own if there is one.
 *
 * NCCL keeps one handle for an event, and both plugins need theirs. So it gets a token, which names a slot with the
 * two. No plugin says when it is done with a handle: a task is the parent of events that come after its end, and a
 * captured call of one in each replay. So slots are reused in turn, as late as possible, and those of open events and
 * of captured calls are passed over. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "interpose/nccl/choice.h"
#include "interpose/nccl/mask.h"
#include "interpose/nccl/plugin.h"
#include "lib/base/compiler.h"

/* A token is the mark, a position, and a check. The check of a task is our own handle, which NCCL may take to another
 * process, and that of any other event is a serial number. */
#define TOKEN_MARK (UINT64_C(0x1d) << 58)
#define CHECK_BITS 41
#define CHECK_IS_SERIAL (UINT64_C(1) << (CHECK_BITS - 1))
#define RING_SLOTS 65536
#define MAX_PASSED_SLOTS 4096
#define MAX_CONTEXTS 4096

enum {
    TASKS = CT_NCCL_EVENT_COLLECTIVE | CT_NCCL_EVENT_MESSAGE,
    NETWORK = CT_NCCL_EVENT_PROXY | CT_NCCL_EVENT_CHUNK | CT_NCCL_EVENT_TRANSPORT,
    WORK = NETWORK | CT_NCCL_EVENT_CHANNEL,
};

struct slot {
    uint64_t token;
    void *ours, *theirs;
    bool is_open, is_captured;
};

static struct {
    const struct ct_nccl_profiler *_Atomic plugin; /* set before the first context is made, or never */
    int version, nccl_version;                     /* of the interfaces */
    int mask;                                      /* its own, which it may change at any time */
    _Atomic int shared_mask;

    pthread_mutex_t lock;
    /* Two rings, so that the many events of the network do not push out the tasks. */
    struct slot *slots;
    uint64_t serials[2];
    struct {
        void *ours, *theirs;
    } contexts[MAX_CONTEXTS];
    size_t context_count;
} site = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *as_handle(uint64_t number)
{
    return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

static void *make_token(uint64_t type, struct slot contents)
{
    size_t ring = (type & (WORK | CT_NCCL_EVENT_CONTROL)) != 0;
    size_t position = 0;
    pthread_mutex_lock(&site.lock);
    for (int passed = 0; passed < MAX_PASSED_SLOTS; passed++) {
        position = ring * RING_SLOTS + ++site.serials[ring] % RING_SLOTS;
        if (!site.slots[position].is_open && !site.slots[position].is_captured)
            break;
    }
    bool shows_ours = (type & TASKS) && contents.ours != NULL;
    uint64_t check = shows_ours ? (uintptr_t)contents.ours : site.serials[ring];
    contents.token = TOKEN_MARK | position << CHECK_BITS | check % CHECK_IS_SERIAL | (shows_ours ? 0 : CHECK_IS_SERIAL);
    site.slots[position] = contents;
    pthread_mutex_unlock(&site.lock);
    return as_handle(contents.token);
}

/* Gives two NULLs for a token that is not, or no longer, ours. */
static struct slot read_token(void *handle, bool closes)
{
    struct slot *slot = &site.slots[((uintptr_t)handle >> CHECK_BITS) % (2 * RING_SLOTS)];
    struct slot contents = {0};
    pthread_mutex_lock(&site.lock);
    if (handle != NULL && slot->token == (uintptr_t)handle) {
        contents = *slot;
        slot->is_open &= !closes;
    }
    pthread_mutex_unlock(&site.lock);
    return contents;
}

/* With PXN, a parent belongs to another process, and plugins know not to follow it. */
static struct slot read_parent(uint64_t type, const struct ct_nccl_event *event)
{
    if (type != CT_NCCL_EVENT_PROXY || event->proxy.pid == getpid())
        return read_token(event->parent, false);
    uint64_t token = (uintptr_t)event->parent;
    uint64_t ours = token & CHECK_IS_SERIAL ? 0 : token % CHECK_IS_SERIAL;
    return (struct slot){.ours = as_handle(ours), .theirs = event->parent};
}

/* A context from another process has no counterpart here, so `may_be_foreign` accepts any. */
static bool find_context(void *ours, bool may_be_foreign, void **theirs)
{
    pthread_mutex_lock(&site.lock);
    size_t position = 0;
    while (position < site.context_count && site.contexts[position].ours != ours)
        position++;
    position = position == site.context_count && may_be_foreign ? 0 : position;
    bool is_found = position < site.context_count;
    *theirs = is_found ? site.contexts[position].theirs : NULL;
    pthread_mutex_unlock(&site.lock);
    return is_found;
}

/* NCCL also tells a plugin of the ancestors of the events that it asks for. */
static int with_ancestors(int mask)
{
    int events = mask;
    events |= mask & CT_NCCL_EVENT_TRANSPORT ? NETWORK : 0;
    events |= mask & CT_NCCL_EVENT_CHUNK ? CT_NCCL_EVENT_PROXY : 0;
    events |= mask & WORK ? TASKS : 0;
    events |= events & CT_NCCL_EVENT_COLLECTIVE ? CT_NCCL_EVENT_PLAN | CT_NCCL_EVENT_COLLECTIVE_CALL : 0;
    events |= events & CT_NCCL_EVENT_MESSAGE ? CT_NCCL_EVENT_PLAN | CT_NCCL_EVENT_MESSAGE_CALL : 0;
    events |= events & ~CT_NCCL_EVENT_CONTROL ? CT_NCCL_EVENT_GROUP_CALL : 0;
    return site.version == 4 ? events & UINT8_MAX : events;
}

static int follow_mask(void)
{
    int mask = __atomic_load_n(&site.mask, __ATOMIC_RELAXED);
    if (mask != site.shared_mask && atomic_exchange(&site.shared_mask, mask) != mask)
        ct_nccl_mask_share(mask);
    return mask;
}

/* Interface 5 names a task's plan beside its parent, which is its call. In interface 4 the plan is the parent. */
static void *start_theirs(void *context, uint64_t type, struct ct_nccl_event *event, void *parent)
{
    void *handle = NULL;
    void **plan = type == CT_NCCL_EVENT_MESSAGE ? &event->message.plan : &event->collective.plan;
    if (!(type & TASKS) || site.nccl_version == 4) {
        event->parent = parent;
        site.plugin->start(context, &handle, event);
        return handle;
    }
    void *token = *plan;
    *plan = read_token(token, false).theirs;
    event->parent = site.version == 4 ? *plan : parent;
    site.plugin->start(context, &handle, event);
    *plan = token;
    return handle;
}

static void *start_both(void *context, struct ct_nccl_event *event)
{
    uint64_t type = site.nccl_version == 4 ? (uint8_t)event->type : event->type;
    void *token = event->parent;
    const struct slot parent = read_parent(type, event);
    struct slot slot = {.is_open = true,
                        .is_captured = (type == CT_NCCL_EVENT_COLLECTIVE_CALL && event->collective_call.is_captured) ||
                                       (type == CT_NCCL_EVENT_MESSAGE_CALL && event->message_call.is_captured)};
    event->parent = parent.ours;
    slot.ours = ct_nccl_plugin_start(context, event);
    void *their_context = NULL;
    if ((type & (uint64_t)with_ancestors(follow_mask())) && find_context(context, type & NETWORK, &their_context))
        slot.theirs = start_theirs(their_context, type, event, parent.theirs);
    event->parent = token;
    return slot.ours != NULL || slot.theirs != NULL ? make_token(type, slot) : NULL;
}

static int start(void *context, void **handle, struct ct_nccl_event *event)
{
    *handle = CT_LIKELY(site.plugin == NULL) ? ct_nccl_plugin_start(context, event) : start_both(context, event);
    return CT_NCCL_SUCCESS;
}

static int change(void *handle, int state, const uint64_t *value)
{
    const struct slot slot = CT_LIKELY(site.plugin == NULL) ? (struct slot){.ours = handle} : read_token(handle, false);
    ct_nccl_plugin_change(slot.ours, state, value);
    return slot.theirs != NULL ? site.plugin->change(slot.theirs, state, value) : CT_NCCL_SUCCESS;
}

static int stop(void *handle)
{
    const struct slot slot = CT_LIKELY(site.plugin == NULL) ? (struct slot){.ours = handle} : read_token(handle, true);
    ct_nccl_plugin_stop(slot.ours);
    return slot.theirs != NULL ? site.plugin->stop(slot.theirs) : CT_NCCL_SUCCESS;
}

static int finalize(void *context)
{
    void *theirs = NULL;
    pthread_mutex_lock(&site.lock);
    for (size_t i = 0; i < site.context_count; i++) {
        if (site.contexts[i].ours == context) {
            theirs = site.contexts[i].theirs;
            site.contexts[i] = site.contexts[--site.context_count];
        }
    }
    pthread_mutex_unlock(&site.lock);
    return theirs != NULL ? site.plugin->finalize(theirs) : CT_NCCL_SUCCESS;
}

static void choose_plugin(const struct ct_nccl_start *comm)
{
    static bool has_chosen;
    const struct ct_nccl_chained chained = ct_nccl_find_chained(comm->mask, comm->version);
    pthread_mutex_lock(&site.lock);
    if (!has_chosen && chained.plugin != NULL && (site.slots = calloc(2, RING_SLOTS * sizeof *site.slots)) != NULL) {
        site.version = chained.version;
        site.nccl_version = comm->version;
        site.plugin = chained.plugin;
    }
    has_chosen = true;
    pthread_mutex_unlock(&site.lock);
}

/* If the site's plugin refuses a communicator, ours goes on alone. */
static void init_theirs(void *ours, const struct ct_nccl_start *comm)
{
    void *theirs = NULL;
    int result = site.version == 4 ? site.plugin->init.v4(&theirs, &site.mask, comm->name, comm->id, comm->nodes,
                                                          comm->size, comm->rank, comm->log)
                                   : site.plugin->init.v5(&theirs, comm->id, &site.mask, comm->name, comm->nodes,
                                                          comm->size, comm->rank, comm->log);
    pthread_mutex_lock(&site.lock);
    if (result == CT_NCCL_SUCCESS && site.context_count < MAX_CONTEXTS) {
        site.contexts[site.context_count].ours = ours;
        site.contexts[site.context_count++].theirs = theirs;
    }
    pthread_mutex_unlock(&site.lock);
    follow_mask();
}

static int init(void **context, struct ct_nccl_start comm)
{
    choose_plugin(&comm);
    *context = ct_nccl_plugin_init(&comm);
    if (site.plugin != NULL)
        init_theirs(*context, &comm);
    return CT_NCCL_SUCCESS;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int size, int rank, void *log)
{
    return init(context, (struct ct_nccl_start){4, mask, name, id, nodes, size, rank, log});
}

static int init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes, int size, int rank, void *log)
{
    return init(context, (struct ct_nccl_start){5, mask, name, id, nodes, size, rank, log});
}

CT_EXPORT const struct ct_nccl_profiler ncclProfiler_v4 = {"commtrace", {.v4 = init_v4}, start, stop, change, finalize};
CT_EXPORT const struct ct_nccl_profiler ncclProfiler_v5 = {"commtrace", {.v5 = init_v5}, start, stop, change, finalize};
