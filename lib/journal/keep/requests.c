/* Holds the calls behind open requests, and adds their operations to the totals when they end. */
#include <stdlib.h>

#include "lib/journal/keep/state.h"

/* Libraries reuse few handles, so up to this many stay in the table while they have no request. */
#define IDLE_HANDLES 4096

struct ct_request {
    struct ct_request *next;
    struct ct_unit *origin; /* the call that has its arguments */
    uint32_t entry;
    struct ct_unit *starter; /* the START or matched receive that made it active, or NULL */
    uint32_t start_entry, position;
    bool is_persistent;
};

struct handle_key {
    uint64_t value, is_message;
};

struct ct_handle {
    struct handle_key key;
    struct ct_request *first, *last; /* one handle may stand for several */
    UT_hash_handle hh;
};

static struct ct_handle *find_handle(struct ct_fold *fold, struct handle_key key, bool create)
{
    struct ct_handle *handle = NULL;
    HASH_FIND(hh, fold->handles, &key, sizeof key, handle);
    if (handle != NULL || !create || (handle = calloc(1, sizeof *handle)) == NULL)
        return handle;
    handle->key = key;
    HASH_ADD(hh, fold->handles, key, sizeof key, handle);
    if (handle->hh.tbl != NULL)
        return handle;
    free(handle);
    return NULL;
}

static bool add_request(struct ct_fold *fold, struct handle_key key, struct ct_request wanted)
{
    struct ct_handle *handle = ct_fold_has_room(fold) ? find_handle(fold, key, true) : NULL;
    struct ct_request *request = fold->spare_requests;
    if (handle == NULL || (request == NULL && (request = calloc(1, sizeof *request)) == NULL))
        return false;
    fold->spare_requests = request->next;
    *request = wanted;
    request->next = NULL;
    request->origin->holds++;
    if (request->starter != NULL)
        request->starter->holds++;
    *(handle->first == NULL ? &handle->first : &handle->last->next) = request;
    handle->last = request;
    return true;
}

/* Another thread may have got the handle again before this one's wait returned, so its own request goes first. */
static struct ct_request *choose(const struct ct_handle *handle, const struct ct_fold_stream *stream)
{
    for (struct ct_request *request = handle->first; request != NULL; request = request->next) {
        if (request->origin->stream == stream)
            return request;
    }
    return handle->first;
}

static void remove_request(struct ct_fold *fold, struct ct_handle *handle, struct ct_request *request)
{
    struct ct_request *before = NULL;
    for (struct ct_request *other = handle->first; other != request; other = other->next)
        before = other;
    *(before == NULL ? &handle->first : &before->next) = request->next;
    if (handle->last == request)
        handle->last = before;
    if (handle->first == NULL && HASH_COUNT(fold->handles) > IDLE_HANDLES) {
        HASH_DELETE(hh, fold->handles, handle);
        free(handle);
    }
    ct_unit_release(fold, request->origin);
    ct_unit_release(fold, request->starter);
    request->next = fold->spare_requests;
    fold->spare_requests = request;
}

/* The entry holds the first seven handles, and the details right after it hold the rest. NULL past the last. */
static uint64_t *handle_at(const struct ct_unit *unit, uint32_t entry, uint32_t position)
{
    uint64_t index = (uint64_t)entry + position / CT_WORD_COUNT;
    struct ct_unit_record *record = index < unit->count ? &unit->records[index] : NULL;
    if (record == NULL || (index != entry && (record->type != CT_RECORD_DETAIL || record->kind != CT_DETAIL_HANDLES)))
        return NULL;
    return &record->words.at[position % CT_WORD_COUNT];
}

/* Older requests under a persistent one's handle have ended, in calls of other threads that are yet to return. */
static void start(struct ct_fold *fold, struct ct_unit *unit, uint32_t entry)
{
    const uint64_t *value = NULL;
    for (uint32_t position = 0; (value = handle_at(unit, entry, position)) != NULL; position++) {
        struct ct_handle *handle = find_handle(fold, (struct handle_key){*value, false}, false);
        struct ct_request *request = handle != NULL ? handle->last : NULL;
        if (request == NULL || !request->is_persistent || request->starter != NULL)
            continue;
        request->starter = unit;
        request->start_entry = entry;
        request->position = position;
        unit->holds++;
    }
}

/* `status` is NULL for a request that is freed. */
static void end(struct ct_fold *fold, const struct ct_unit *waiter, struct handle_key key, const uint64_t *status)
{
    struct ct_handle *handle = find_handle(fold, key, false);
    struct ct_request *request = handle != NULL ? choose(handle, waiter->stream) : NULL;
    if (request == NULL)
        return;
    bool is_active = !request->is_persistent || request->starter != NULL;
    bool is_cancelled = status != NULL && status[2] >> 32 != 0;
    struct ct_fold_call origin = ct_fold_call_at(request->origin, request->entry);
    if (request->is_persistent && request->starter != NULL)
        origin.site = request->starter->records[request->start_entry].site;
    if (is_active && !is_cancelled)
        ct_fold_add_operations(fold, &origin, origin.status != NULL ? origin.status->words.at : status);

    /* Should GPU work or its thread still hold the call, it must not be read a second time. */
    struct ct_unit *unit = request->origin;
    if (!request->is_persistent && unit->holds > 1 && unit != unit->stream->current &&
        origin.end - origin.entry == unit->count)
        ct_unit_settle(fold, unit);

    /* Should its START be carried for another request's sake, it must not post this one again. */
    if (request->is_persistent && request->starter != NULL) {
        *handle_at(request->starter, request->start_entry, request->position) = 0;
        ct_unit_release(fold, request->starter);
        request->starter = NULL;
    }
    if (request->is_persistent && status == NULL)
        ct_fold_add_preparation(fold, &origin);
    if (!request->is_persistent || status == NULL)
        remove_request(fold, handle, request);
}

static void complete(struct ct_fold *fold, const struct ct_unit *unit, uint32_t entry)
{
    for (const struct ct_unit_record *record = &unit->records[entry + 1]; record != unit->records + unit->count;
         record++) {
        if (record->type == CT_RECORD_NOTE || record->kind != CT_DETAIL_COMPLETE)
            continue;
        const uint64_t *value = handle_at(unit, entry, (uint32_t)record->words.at[2]);
        if (value != NULL)
            end(fold, unit, (struct handle_key){*value, false}, record->words.at);
    }
}

/* A non-blocking receive of a matched message passes it on to a request. */
static void receive_matched(struct ct_fold *fold, struct ct_unit *unit, const struct ct_fold_call *call)
{
    struct handle_key key = {call->entry->words.at[0], true};
    struct ct_handle *handle = find_handle(fold, key, false);
    struct ct_request *message = handle != NULL ? choose(handle, unit->stream) : NULL;
    if (message != NULL && call->request != NULL &&
        add_request(fold, (struct handle_key){call->request->words.at[0], false},
                    (struct ct_request){.origin = message->origin, .entry = message->entry, .starter = unit}))
        remove_request(fold, handle, message);
    else
        end(fold, unit, key, NULL);
}

void ct_fold_follow_requests(struct ct_fold *fold, struct ct_unit *unit, uint32_t entry)
{
    const struct ct_fold_function *function = &fold->functions[unit->records[entry].kind];
    if (function->op == CT_OP_WAIT || function->op == CT_OP_TEST) {
        complete(fold, unit, entry);
        return;
    }
    struct ct_fold_call call = ct_fold_call_at(unit, entry);
    if (!call.happened)
        return;
    if (function->op == CT_OP_START) {
        start(fold, unit, entry);
    } else if (function->op == CT_OP_REQUEST_FREE) {
        complete(fold, unit, entry); /* It tells what became of a request that was cancelled. */
        end(fold, unit, (struct handle_key){call.entry->words.at[0], false}, NULL);
    } else if (function->op == CT_OP_RECV_MATCHED) {
        receive_matched(fold, unit, &call);
    } else if (call.request != NULL) {
        struct ct_request request = {
            .origin = unit, .entry = entry, .is_persistent = function->flags & CT_FLAG_PERSISTENT};
        struct handle_key key = {call.request->words.at[0], function->op == CT_OP_MATCH};
        if (!add_request(fold, key, request) && !request.is_persistent)
            ct_fold_add_operations(fold, &call, NULL);
    }
}
