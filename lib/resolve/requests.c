/* Follows requests and matched messages from the call that makes them to the call that ends them.
 *
 * A call takes its requests out of the table at its entry, because the library may hand the same handle to another
 * thread before the call returns. What the call does not finish goes back. */
#include <stdlib.h>

#include "lib/model/operation.h"
#include "lib/resolve/resolver_state.h"

#define MESSAGE_SPACE 0x100 /* messages have handles of their own */
#define OWNER_SEARCH 64

/* One per operation, or an empty one for a request with MPI_PROC_NULL, which must still be counted under its handle. */
struct ct_request {
    struct ct_request *next;    /* in the ring of its handle, from the newest to the oldest and on towards the newest */
    struct ct_request *sibling; /* a further operation of the same request */
    const struct ct_location *owner; /* of the thread that made it */
    uint64_t site;                   /* of the call that made it */
    uint32_t era;
    uint32_t unit, start_unit; /* held in the ledger: the call that made it, and the one that started it or 0 */
    bool is_empty, is_persistent, is_active;
    struct ct_operation operation;
};

CT_INLINE struct ct_key key_of(const struct ct_resolver_thread *thread, unsigned space, uint64_t handle)
{
    return (struct ct_key){thread->call.function->library | space, handle};
}

/* As the newest under its handle, or else as the oldest. */
CT_INLINE void put(void **ring, struct ct_request *request, bool as_newest)
{
    struct ct_request *newest = *ring;
    request->next = newest != NULL ? newest->next : request;
    if (newest != NULL)
        newest->next = request;
    if (newest == NULL || as_newest)
        *ring = request;
}

CT_INLINE struct ct_request *unlink_after(struct ct_map *table, struct ct_map_entry *entry, struct ct_request *before)
{
    struct ct_request *request = before->next;
    before->next = request->next;
    if (request == before)
        ct_map_remove(table, entry);
    else if (entry->value == request)
        entry->value = before;
    return request;
}

/* Of several under one handle, the oldest that this thread made, else the oldest. */
CT_INLINE struct ct_request *take(struct ct_resolver *resolver, const struct ct_resolver_thread *thread,
                                  struct ct_key key)
{
    struct ct_map_entry *entry = ct_map_find(&resolver->requests.by_handle, key);
    if (entry == NULL)
        return NULL;
    struct ct_request *newest = entry->value, *before = newest;
    for (int i = 0; i < OWNER_SEARCH && before->next->owner != thread->location && before->next != newest; i++)
        before = before->next;
    struct ct_request *request =
        unlink_after(&resolver->requests.by_handle, entry, before->next->owner == thread->location ? before : newest);
    /* Without that request, the call would take another with the same handle. */
    if (CT_UNLIKELY(thread->ledger != NULL))
        ct_ledger_link(thread->ledger, thread->unit, request->unit);
    return request;
}

CT_INLINE void set_start(const struct ct_resolver *resolver, struct ct_request *request, uint32_t unit)
{
    ct_ledger_release(resolver->reading.ledger, request->start_unit);
    request->start_unit = ct_ledger_hold(resolver->reading.ledger, unit);
}

CT_INLINE void discard(struct ct_resolver *resolver, struct ct_request *request)
{
    while (request != NULL) {
        set_start(resolver, request, 0);
        ct_ledger_release(resolver->reading.ledger, request->unit);
        struct ct_request *sibling = request->sibling;
        ct_slabs_give(&resolver->requests.pool, request);
        resolver->requests.count--;
        request = sibling;
    }
}

/* Repeats the request's operations in the call that is ending. */
CT_INLINE void repeat(struct ct_resolver *resolver, const struct ct_request *request, enum ct_phase phase,
                      const struct ct_completion *status)
{
    if (request->is_empty || !request->is_active)
        return;
    for (; request != NULL; request = request->sibling) {
        struct ct_operation *operation = ct_resolver_add_operation(resolver);
        *operation = request->operation;
        operation->phase = phase;
        if (status != NULL && operation->op != CT_OP_SEND)
            ct_operation_apply_status(status->bytes, status->source_and_tag, operation);
    }
}

/* A handle that comes again after records were missed no longer means the old request. Nor is a persistent one shared.
 */
static void release_stale(struct ct_resolver *resolver, struct ct_key key, bool is_persistent)
{
    struct ct_requests *requests = &resolver->requests;
    for (struct ct_map_entry *entry; (entry = ct_map_find(&requests->by_handle, key)) != NULL;) {
        struct ct_request *newest = entry->value, *oldest = newest->next;
        if (oldest->era == requests->era && !requests->waits_are_hidden && !is_persistent && !oldest->is_persistent)
            return;
        unlink_after(&requests->by_handle, entry, newest);
        repeat(resolver, oldest, CT_PHASE_RELEASE, NULL);
        discard(resolver, oldest);
    }
}

CT_INLINE void file(struct ct_resolver *resolver, const struct ct_resolver_thread *thread, struct ct_key key,
                    struct ct_request *request)
{
    request->owner = thread->location;
    request->era = resolver->requests.era;
    void **ring = ct_map_place(&resolver->requests.by_handle, key);
    if (*ring != NULL) {
        release_stale(resolver, key, request->is_persistent);
        ring = ct_map_place(&resolver->requests.by_handle, key);
    }
    put(ring, request, true);
}

void ct_requests_post(struct ct_resolver *resolver, struct ct_resolver_thread *thread)
{
    const struct ct_open_call *call = &thread->call;
    size_t count = resolver->operation_count;
    bool is_persistent = (call->function->flags & CT_FLAG_PERSISTENT) != 0;
    if (is_persistent)
        resolver->operation_count = 0;
    if (CT_UNLIKELY(resolver->requests.count >= CT_MAX_REQUESTS)) {
        ct_reading_warning(&resolver->reading,
                           "A process has a million requests open at once; {} more were not followed to their end.", 1,
                           0);
        ct_reading_doubt(&resolver->reading, 1U << call->function->library);
        return;
    }
    struct ct_request *request = NULL;
    for (size_t i = count > 0 ? count : 1; i-- > 0;) {
        struct ct_request *sibling = request;
        request = ct_slabs_take(&resolver->requests.pool, sizeof(*request));
        resolver->requests.count++;
        request->sibling = sibling;
        request->site = call->site;
        request->unit = ct_ledger_hold(thread->ledger, thread->unit);
        request->start_unit = 0;
        request->is_empty = count == 0;
        request->is_persistent = is_persistent;
        request->is_active = !is_persistent;
        if (count > 0) {
            request->operation = resolver->operations[i];
            request->operation.blas = NULL;
        }
    }
    file(resolver, thread, key_of(thread, call->function->op == CT_OP_MATCH ? MESSAGE_SPACE : 0, call->request),
         request);
}

CT_INLINE void bind_one(struct ct_resolver *resolver, const struct ct_resolver_thread *thread,
                        struct ct_call_handle *handle)
{
    if (handle->handle != 0 && handle->request == NULL)
        handle->request = take(resolver, thread, key_of(thread, 0, handle->handle));
}

void ct_requests_bind(struct ct_resolver *resolver, struct ct_resolver_thread *thread, bool has_returned)
{
    struct ct_open_call *call = &thread->call;
    if (has_returned && (call->function->op == CT_OP_WAIT || call->function->op == CT_OP_TEST)) {
        for (ptrdiff_t i = 0; i < arrlen(call->completions); i++)
            bind_one(resolver, thread, &call->handles[call->completions[i].position]);
    } else if (call->function->op != CT_OP_CANCEL) {
        /* Another thread may be waiting for what this one cancels. */
        for (; call->handles_taken < arrlenu(call->handles); call->handles_taken++)
            bind_one(resolver, thread, &call->handles[call->handles_taken]);
    }
}

CT_INLINE void complete(struct ct_resolver *resolver, struct ct_call_handle *handle,
                        const struct ct_completion *completion)
{
    struct ct_request *request = handle->request;
    if (request == NULL)
        return;
    if (CT_UNLIKELY(completion->is_cancelled))
        repeat(resolver, request, CT_PHASE_CANCEL, NULL);
    else
        repeat(resolver, request, CT_PHASE_COMPLETE, completion);
    request->is_active = false;
    set_start(resolver, request, 0);
    if (!request->is_persistent) {
        discard(resolver, request);
        *handle = (struct ct_call_handle){0};
    }
}

static void start(struct ct_resolver *resolver, const struct ct_open_call *call, struct ct_request *request)
{
    if (!request->is_persistent)
        return;
    /* If it is still active, the call that ended its last run went unrecorded. */
    repeat(resolver, request, CT_PHASE_RELEASE, NULL);
    request->is_active = true;
    set_start(resolver, request, ct_ledger_current(resolver->reading.ledger));
    for (struct ct_request *part = request; part != NULL && !request->is_empty; part = part->sibling) {
        struct ct_operation *operation = &part->operation;
        operation->id = ++resolver->reading.last_id;
        operation->posted = call->begin;
        operation->site = call->site;
        operation->round += (operation->flags & (CT_FLAG_COLLECTIVE | CT_FLAG_PARTITIONED)) != 0;
        operation->is_doubtful = (resolver->reading.doubted >> call->function->library) & 1;
    }
    repeat(resolver, request, CT_PHASE_POST, NULL);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = ((const struct ct_operation *)left)->id, b = ((const struct ct_operation *)right)->id;
    return (a > b) - (a < b);
}

static void serve_each(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags)
{
    struct ct_open_call *call = &thread->call;
    enum ct_op op = call->function->op;
    ct_requests_bind(resolver, thread, false);
    for (ptrdiff_t i = 0; i < arrlen(call->handles) && !(flags & CT_EVENT_FAILED); i++) {
        struct ct_request *request = call->handles[i].request;
        if (request == NULL)
            continue;
        if (op == CT_OP_START) {
            start(resolver, call, request);
        } else if (op == CT_OP_REQUEST_FREE) {
            repeat(resolver, request, CT_PHASE_RELEASE, NULL);
            discard(resolver, request);
            call->handles[i].request = NULL;
        } else {
            repeat(resolver, request, CT_PHASE_AWAIT, NULL);
        }
    }
    /* A list has no order of its own. */
    if (call->lists != 0 && resolver->operation_count > 1)
        qsort(resolver->operations, resolver->operation_count, sizeof(*resolver->operations), compare_ids);
}

void ct_requests_serve(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags)
{
    struct ct_open_call *call = &thread->call;
    enum ct_op op = call->function->op;
    for (ptrdiff_t i = 0; i < arrlen(call->completions); i++)
        complete(resolver, &call->handles[call->completions[i].position], &call->completions[i]);
    if (op == CT_OP_START || op == CT_OP_REQUEST_FREE || (flags & CT_EVENT_CUT_SHORT) ||
        ct_call_has(call, CT_DETAIL_POLLS))
        serve_each(resolver, thread, flags);

    for (size_t i = arrlenu(call->handles); i-- > 0;) {
        const struct ct_call_handle *handle = &call->handles[i];
        if (handle->request != NULL)
            put(ct_map_place(&resolver->requests.by_handle, key_of(thread, 0, handle->handle)), handle->request, false);
    }
}

void ct_requests_list_unfreed(struct ct_resolver *resolver)
{
    const struct ct_map *table = &resolver->requests.by_handle;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct ct_request *request = table->entries[i].value;
        if (request != NULL && request->is_persistent && !request->is_empty)
            arrput(resolver->misuses,
                   ((struct ct_misuse){CT_MISUSE_UNFREED_REQUEST, request->operation.function, request->site, {0}}));
    }
}

void ct_requests_bind_message(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint64_t handle)
{
    thread->call.message = take(resolver, thread, key_of(thread, MESSAGE_SPACE, handle));
}

void ct_requests_receive_message(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags)
{
    struct ct_open_call *call = &thread->call;
    struct ct_request *message = call->message;
    call->message = NULL;
    if (message == NULL)
        return;
    if (flags == 0 && ct_call_has(call, CT_DETAIL_REQUEST)) {
        ct_ledger_touch(thread->ledger, message->unit);
        file(resolver, thread, key_of(thread, 0, call->request), message);
        return;
    }
    /* The probe has told its sender, tag and size. */
    repeat(resolver, message,
           flags & CT_EVENT_FAILED      ? CT_PHASE_RELEASE
           : flags & CT_EVENT_CUT_SHORT ? CT_PHASE_AWAIT
                                        : CT_PHASE_COMPLETE,
           NULL);
    discard(resolver, message);
}
