/* Turns the entry, details and return of a call into an event with its operations. */
#include <string.h>

#include "lib/model/operation.h"
#include "lib/model/rules.h"
#include "lib/resolve/resolver_state.h"

#define CLEAR(array) ((array) != NULL ? (void)(stbds_header(array)->length = 0) : (void)0)

static const struct ct_function_info *unknown_function(struct ct_resolver *resolver)
{
    static const char name[] = "(unknown function)";
    struct ct_function_info *function = CT_ARRAY_AT(resolver->unknown_function, 0);
    if (function->region == NULL)
        *function = (struct ct_function_info){
            .region = ct_reading_region(&resolver->reading, CT_REGION_FUNCTION, CT_LIBRARY_TRACER, name, strlen(name)),
            .flags = CT_FLAG_NO_ARGS,
            .library = CT_LIBRARY_TRACER};
    ct_reading_warning(&resolver->reading,
                       "Calls to functions that the journal does not define have times only ({} in all).", 1, 0);
    ct_reading_doubt(&resolver->reading, CT_ALL_LIBRARIES);
    resolver->requests.era++;
    return function;
}

CT_INLINE const struct ct_binding *find_object(const struct ct_resolver *resolver, unsigned library, uint64_t handle)
{
    return ct_map_get(&resolver->objects, (struct ct_key){library, handle});
}

static void note_excess(struct ct_resolver *resolver)
{
    ct_reading_warning(&resolver->reading,
                       "A call has more than 65536 operations or 4 million requests; the rest are left out.", 0, 1);
    ct_reading_doubt(&resolver->reading, CT_ALL_LIBRARIES);
}

CT_INLINE void add_part(struct ct_resolver *resolver, struct ct_open_call *call, uint8_t op, const uint64_t *words)
{
    struct ct_call_part *part = arraddnptr(call->parts, 1);
    memcpy(part->words, words, sizeof(part->words));
    part->op = op;
    part->has_signatures = false;
    part->object = find_object(resolver, call->function->library, words[0]);
}

CT_INLINE void add_handles(struct ct_open_call *call, const uint64_t *words)
{
    struct ct_call_handle *handles = arraddnptr(call->handles, CT_WORD_COUNT);
    for (int i = 0; i < CT_WORD_COUNT; i++)
        handles[i] = (struct ct_call_handle){words[i], NULL};
}

CT_INLINE const struct ct_function_info *function_of(struct ct_resolver *resolver, const struct ct_record *entry)
{
    const struct ct_function_info *functions = resolver->reading.recording->functions;
    uint32_t index = entry->kind - CT_KEY_FIRST_FUNCTION;
    bool is_known = index < arrlenu(functions) && functions[index].region != NULL;
    return CT_LIKELY(is_known) ? &functions[index] : unknown_function(resolver);
}

CT_INLINE void open_call(struct ct_resolver *resolver, const struct ct_resolver_thread *thread,
                         const struct ct_record *entry, struct ct_open_call *call)
{
    call->function = function_of(resolver, entry);
    call->id = ++resolver->reading.last_id;
    call->site = entry->site;
    call->begin = thread->now;
    call->range = thread->range;
    call->details = 0;
    call->lists = 0;
    call->is_resumed = false;
    call->earlier = 0;
    CLEAR(call->parts);
    if (call->function->op_class == CT_CLASS_REQUEST) {
        CLEAR(call->handles);
        CLEAR(call->completions);
        call->handles_taken = 0;
    }
}

CT_INLINE void add_arguments(struct ct_resolver *resolver, struct ct_open_call *call, const struct ct_record *entry)
{
    const struct ct_function_info *function = call->function;
    if (function->op_class == CT_CLASS_REQUEST)
        add_handles(call, entry->words);
    else if (!(function->flags & CT_FLAG_NO_ARGS) && function->op != CT_OP_RECV_MATCHED &&
             (function->op_class != CT_CLASS_CONTROL || (function->flags & CT_FLAG_COLLECTIVE)))
        add_part(resolver, call, function->op, entry->words);
}

/* Where no wrapper sees NCCL, its plugin records a call, with no site, only after the kernel has been launched. On a
 * fast GPU that kernel is running by then. The call did begin before its launch, so it is dated back to that. */
static void date_back(struct ct_resolver_thread *thread)
{
    struct ct_open_call *call = &thread->call;
    if (call->site == 0 && call->function->library == CT_LIBRARY_NCCL && thread->launched >= thread->busy_until)
        call->begin = thread->launched;
    ct_ledger_link(thread->ledger, thread->unit, thread->launch_unit);
    thread->launched = 0;
}

void ct_resolver_enter_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                            const struct ct_record *record)
{
    struct ct_open_call *call = &thread->call;
    open_call(resolver, thread, record, call);
    if (CT_UNLIKELY(thread->launched != 0))
        date_back(thread);
    add_arguments(resolver, call, record);
    if (CT_UNLIKELY(call->function->op == CT_OP_RECV_MATCHED) && !(call->function->flags & CT_FLAG_NO_ARGS))
        ct_requests_bind_message(resolver, thread, record->words[0]);
}

void ct_resolver_join_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                           const struct ct_record *record)
{
    struct ct_open_call *poll = ct_runs_add_poll(thread);
    if (poll->function == NULL)
        open_call(resolver, thread, record, poll);
    if (arrlen(poll->parts) >= CT_MAX_CALL_PARTS || arrlen(poll->handles) >= CT_MAX_CALL_HANDLES)
        note_excess(resolver);
    else
        add_arguments(resolver, poll, record);
}

CT_INLINE void add_completion(struct ct_open_call *call, const struct ct_record *record)
{
    struct ct_complete_detail complete;
    memcpy(&complete, record->words, sizeof(complete));
    if (CT_UNLIKELY(complete.handle != 0) && arrlen(call->handles) < CT_MAX_CALL_HANDLES) {
        complete.position = (uint32_t)arrlenu(call->handles);
        arrput(call->handles, ((struct ct_call_handle){complete.handle, NULL}));
    }
    if (complete.position < arrlenu(call->handles) && arrlen(call->completions) < arrlen(call->handles))
        *arraddnptr(call->completions, 1) = (struct ct_completion){complete.bytes, complete.source_and_tag,
                                                                   complete.position, complete.is_cancelled != 0};
}

static void add_tally(struct ct_resolver_thread *thread, const struct ct_record *record)
{
    struct ct_tally_detail detail;
    memcpy(&detail, record->words, sizeof(detail));
    if (detail.number - 1 < arrlenu(thread->joined)) {
        thread->joined[detail.number - 1].polls = detail.tally;
        thread->joined[detail.number - 1].details |= 1U << CT_DETAIL_POLLS;
    }
}

static void name_list(struct ct_resolver_thread *thread, struct ct_open_call *call, const struct ct_record *record)
{
    struct ct_list_detail list;
    memcpy(&list, record->words, sizeof(list));
    ct_lists_name(thread, call, list);
}

static void add_signatures(struct ct_open_call *call, const uint64_t *word)
{
    if (arrlen(call->parts) == 0)
        return;
    struct ct_call_part *part = &arrlast(call->parts);
    part->has_signatures = true;
    part->signatures[0] = (uint32_t)word[0];
    part->signatures[1] = (uint32_t)word[1];
}

void ct_resolver_add_detail(struct ct_resolver *resolver, struct ct_resolver_thread *thread,
                            const struct ct_record *record)
{
    struct ct_open_call *call = &thread->call;
    if (CT_UNLIKELY(thread->target != 0) && thread->target <= arrlenu(thread->joined) &&
        record->type != CT_RECORD_LEAVE)
        call = &thread->joined[thread->target - 1];
    const uint64_t *word = record->words;
    bool names_requests = call->function->op_class == CT_CLASS_REQUEST;
    call->details |= record->kind < 32 ? 1U << record->kind : 0;
    switch (record->kind) {
    case CT_DETAIL_OPERATION:
        if (arrlen(call->parts) >= CT_MAX_CALL_PARTS)
            note_excess(resolver);
        else if (word[CT_WORD_COUNT - 1] <= UINT8_MAX)
            add_part(resolver, call, (uint8_t)word[CT_WORD_COUNT - 1], word);
        break;
    case CT_DETAIL_HANDLES:
        if (names_requests && arrlen(call->handles) >= CT_MAX_CALL_HANDLES)
            note_excess(resolver);
        else if (names_requests)
            add_handles(call, word);
        break;
    case CT_DETAIL_COMPLETE:
        if (names_requests)
            add_completion(call, record);
        break;
    case CT_DETAIL_REQUEST:
        call->request = word[0];
        break;
    case CT_DETAIL_FAILED:
        call->error = (uint32_t)word[0];
        break;
    case CT_DETAIL_CREATED:
        call->created = word[0];
        break;
    case CT_DETAIL_STATUS:
        memcpy(call->status, word, sizeof(call->status));
        break;
    case CT_DETAIL_POLLS:
        memcpy(&call->polls, word, sizeof(call->polls));
        break;
    case CT_DETAIL_JOIN:
        thread->target = *word < CT_MAX_POLLS ? (uint8_t)*word : 0;
        thread->next_entry = CT_ENTRY_JOINS;
        break;
    case CT_DETAIL_TALLY:
        add_tally(thread, record);
        break;
    case CT_DETAIL_LIST:
        name_list(thread, call, record);
        break;
    case CT_DETAIL_LIST_ADD:
        ct_lists_add(thread, word);
        break;
    case CT_DETAIL_LIST_REMOVE:
        ct_lists_remove(thread, word);
        break;
    case CT_DETAIL_SIGNATURE:
        add_signatures(call, word);
        break;
    case CT_DETAIL_BALANCE:
        memcpy(&call->balance, word, sizeof(call->balance));
        break;
    case CT_DETAIL_MISUSE:
        memcpy(call->misuse, word, sizeof(call->misuse));
        break;
    case CT_DETAIL_INTERRUPT:
        if (arrlen(thread->joined) == 0 && arrlen(thread->interrupted) < CT_MAX_INTERRUPTIONS)
            thread->next_entry = CT_ENTRY_INTERRUPTS;
        break;
    default:
        break;
    }
}

static void describe_blas(struct ct_resolver *resolver, const struct ct_open_call *call,
                          const struct ct_call_part *part, struct ct_operation *operation)
{
    /* Room for all of the call's at once, so that none moves. */
    if (arrlenu(resolver->blas) < arrlenu(call->parts))
        arrsetlen(resolver->blas, arrlenu(call->parts));
    struct ct_blas_args *blas = &resolver->blas[part - call->parts];
    *blas = ct_blas_args_unpack(part->words);
    ct_operation_describe(
        &(struct ct_args){.count = blas->m, .type = blas->type, .flags = blas->flags, .stream = blas->stream},
        operation);
    operation->bytes = blas->bytes;
    operation->blas = blas;
    resolver->points_outside = true;
}

CT_INLINE enum ct_phase phase_of(const struct ct_open_call *call, const struct ct_operation *operation)
{
    if (CT_UNLIKELY(ct_call_has(call, CT_DETAIL_POLLS)))
        return CT_PHASE_AWAIT;
    if (operation->flags & CT_FLAG_ON_STREAM)
        return CT_PHASE_ENQUEUE;
    if (ct_call_has(call, CT_DETAIL_REQUEST))
        return CT_PHASE_POST;
    bool needs_request =
        operation->op == CT_OP_SEND || operation->op == CT_OP_RECV || (operation->flags & CT_FLAG_COLLECTIVE);
    bool is_posted =
        (operation->flags & CT_FLAG_NONBLOCKING) && needs_request && call->function->library == CT_LIBRARY_MPI;
    return is_posted ? CT_PHASE_POST : CT_PHASE_WHOLE;
}

/* A non-blocking call defines what it makes only later, and its handle may still mean an object that was freed. */
static const struct ct_comm *find_created(const struct ct_resolver *resolver, const struct ct_open_call *call)
{
    const struct ct_binding *objects = resolver->reading.recording->objects;
    const struct ct_binding *object = find_object(resolver, call->function->library, call->created);
    if (object != NULL && ct_resolver_time(resolver, object->ticks) < call->begin &&
        (call->function->flags & CT_FLAG_NONBLOCKING)) {
        const struct ct_change *change = resolver->change;
        for (int left = 1024; left > 0 && change != resolver->changes_end; left--, change++)
            if (change->kind == CT_CHANGE_OBJECT && objects[change->value].handle == object->handle &&
                objects[change->value].library == object->library)
                return objects[change->value].comm;
    }
    return object != NULL ? object->comm : NULL;
}

CT_INLINE void start_operation(const struct ct_open_call *call, const struct ct_call_part *part,
                               struct ct_operation *operation)
{
    const struct ct_function_info *function = call->function;
    enum ct_op_class op_class = part->op == function->op ? function->op_class : ct_op_class(part->op);
    bool has_object =
        (op_class != CT_CLASS_BLAS && op_class != CT_CLASS_DEVICE) || (function->flags & CT_FLAG_COLLECTIVE);
    const struct ct_binding *object = has_object ? part->object : NULL;
    operation->op = part->op;
    /* Transfers that a collective call reports are no part of the collective. */
    operation->flags = function->flags & ~(part->op == function->op ? 0 : (uint32_t)CT_FLAG_COLLECTIVE);
    operation->function = function->region;
    operation->comm = object != NULL ? object->comm : NULL;
    operation->self = object != NULL ? object->self : -1;
    operation->round = 0;
    operation->sequence = 0;
    operation->posted = call->begin;
    operation->site = call->site;
    operation->created = NULL;
    operation->blas = NULL;
    operation->algorithm = operation->protocol = NULL;
    operation->channels = 0;
    operation->gpu_begin = operation->gpu_end = 0;
}

CT_INLINE bool is_with_nobody(const struct ct_open_call *call, const struct ct_operation *operation)
{
    if (CT_LIKELY(operation->peer != CT_PEER_NONE) || call->function->library != CT_LIBRARY_MPI)
        return false;
    enum ct_op_class op_class = ct_op_class(operation->op);
    return op_class == CT_CLASS_POINT || op_class == CT_CLASS_RMA;
}

static void apply_comparisons(const struct ct_open_call *call, const struct ct_call_part *part,
                              struct ct_operation *operation)
{
    if (part->has_signatures) {
        operation->signature = part->signatures[0];
        operation->recv_signature = part->signatures[1];
    }
    if (ct_call_has(call, CT_DETAIL_BALANCE)) {
        operation->balance = CT_BALANCE_SIZES | (call->balance.is_untyped ? 0 : CT_BALANCE_TYPES);
        operation->extra = call->balance.surplus;
        operation->size_balance = call->balance.sizes;
        operation->type_balance = (uint32_t)call->balance.types;
    }
}

/* A barrier only reads the counters of what kernels have moved, and the bytes are not its own. */
static void name_as_kernels(struct ct_resolver *resolver, struct ct_operation *operation)
{
    const char *name = operation->op == CT_OP_GET ? "gets in kernels" : "puts in kernels";
    operation->function =
        ct_reading_region(&resolver->reading, CT_REGION_FUNCTION, CT_LIBRARY_NVSHMEM, name, strlen(name));
}

CT_INLINE void add_operation(struct ct_resolver *resolver, const struct ct_open_call *call,
                             const struct ct_call_part *part)
{
    struct ct_operation *operation = ct_resolver_add_operation(resolver);
    start_operation(call, part, operation);
    if (part->op == CT_OP_MATCH)
        operation->op = ct_call_has(call, CT_DETAIL_REQUEST) ? CT_OP_RECV : CT_OP_PROBE;
    if (part->op == CT_OP_BLAS) {
        describe_blas(resolver, call, part, operation);
    } else {
        const struct ct_args args = ct_args_unpack(part->words);
        ct_operation_describe(&args, operation);
    }
    if (CT_UNLIKELY(operation->flags & CT_FLAG_IN_KERNEL))
        name_as_kernels(resolver, operation);
    if (is_with_nobody(call, operation)) {
        resolver->operation_count--;
        return;
    }
    if (CT_UNLIKELY(call->details & (1U << CT_DETAIL_SIGNATURE | 1U << CT_DETAIL_BALANCE)))
        apply_comparisons(call, part, operation);
    operation->id = ++resolver->reading.last_id;
    operation->phase = phase_of(call, operation);
    operation->is_doubtful = (resolver->reading.doubted >> call->function->library) & 1;
    if (ct_call_has(call, CT_DETAIL_STATUS))
        ct_operation_apply_status(call->status[0], call->status[1], operation);
    if (CT_UNLIKELY(ct_call_has(call, CT_DETAIL_CREATED)))
        operation->created = find_created(resolver, call);
    if ((operation->flags & (CT_FLAG_COLLECTIVE | CT_FLAG_PARTITIONED)) && operation->phase != CT_PHASE_ENQUEUE &&
        operation->phase != CT_PHASE_AWAIT)
        ct_reading_number(&resolver->reading, operation);
}

/* A wait that fails, or a receive that an exception leaves, may still have taken a message. */
static void note_failure(struct ct_resolver *resolver, const struct ct_open_call *call)
{
    bool may_receive = call->function->op == CT_OP_WAIT || call->function->op == CT_OP_TEST;
    for (ptrdiff_t i = 0; i < arrlen(call->parts); i++)
        may_receive |= call->parts[i].op == CT_OP_RECV && ct_call_has(call, CT_DETAIL_ABANDONED);
    if (!may_receive || call->function->library != CT_LIBRARY_MPI)
        return;
    ct_reading_warning(&resolver->reading, "Receives or waits failed ({} in all), and may have taken messages unseen.",
                       1, 0);
    ct_reading_doubt(&resolver->reading, 1U << CT_LIBRARY_MPI);
    resolver->requests.era++;
}

CT_INLINE void add_operations(struct ct_resolver *resolver, struct ct_resolver_thread *thread, uint32_t flags)
{
    const struct ct_open_call *call = &thread->call;
    if (call->function->op_class == CT_CLASS_REQUEST) {
        /* Going through a whole list for every call would take quadratic time. */
        if (CT_UNLIKELY(flags & (CT_EVENT_CUT_SHORT | CT_EVENT_STILL_POLLING)))
            ct_lists_expand(thread, &thread->call);
        ct_requests_serve(resolver, thread, flags);
    } else if (call->function->op == CT_OP_RECV_MATCHED) {
        ct_requests_receive_message(resolver, thread, flags);
    } else if (!ct_was_refused(flags)) {
        for (ptrdiff_t i = 0; i < arrlen(call->parts); i++)
            add_operation(resolver, call, &call->parts[i]);
        if (ct_call_has(call, CT_DETAIL_REQUEST) && !ct_call_has(call, CT_DETAIL_POLLS))
            ct_requests_post(resolver, thread);
    }
}

/* The call has the operations that the resolver holds. */
CT_INLINE void make_event(struct ct_resolver *resolver, const struct ct_resolver_thread *thread, int64_t end,
                          uint32_t flags)
{
    const struct ct_open_call *call = &thread->call;
    struct ct_event *event = resolver->call;
    event->flags = flags;
    event->location = thread->location;
    event->region = call->function->region;
    event->begin = call->begin;
    event->end = end;
    event->operations = resolver->operations;
    event->operation_count = (uint32_t)resolver->operation_count;
    event->misuse_count = 0;
    event->id = call->id;
    event->site = call->site;
    event->calls = 1;
    event->inside = end - call->begin;
    event->earlier = call->earlier;
    event->range = call->range;
    if (CT_UNLIKELY(ct_call_has(call, CT_DETAIL_POLLS))) {
        int64_t inside = ct_reading_duration(&resolver->reading, call->polls.ticks);
        event->flags |= CT_EVENT_FOUND_NOTHING;
        event->calls = call->polls.count > 0 ? call->polls.count : 1;
        event->inside = inside < event->inside ? inside : event->inside;
    }
    if (CT_UNLIKELY(call->is_resumed)) {
        event->flags |= CT_EVENT_RESUMED;
        event->calls--;
    }
}

static uint32_t failure_flags(const struct ct_open_call *call)
{
    bool broke_off = ct_call_has(call, CT_DETAIL_FAILED) &&
                     ct_rule_broke_off(call->function->library, call->function->op, call->error);
    return CT_EVENT_FAILED | (broke_off ? CT_EVENT_BROKE_OFF : 0);
}

void ct_resolver_leave_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t end,
                            uint32_t flags)
{
    struct ct_open_call *call = &thread->call;
    if (CT_UNLIKELY(call->details & (1U << CT_DETAIL_FAILED | 1U << CT_DETAIL_ABANDONED)))
        flags |= failure_flags(call);
    resolver->operation_count = 0;
    add_operations(resolver, thread, flags);
    if (CT_UNLIKELY(flags & CT_EVENT_FAILED))
        note_failure(resolver, call);
    make_event(resolver, thread, end, flags);
    if (CT_UNLIKELY((flags & CT_EVENT_CUT_SHORT) || ct_call_has(call, CT_DETAIL_MISUSE) ||
                    call->function->op == CT_OP_FINALIZE))
        ct_misuses_find(resolver, call, flags);
    call->function = NULL;
}

void ct_resolver_interrupt_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time)
{
    resolver->operation_count = 0;
    make_event(resolver, thread, time, CT_EVENT_INTERRUPTED);
    thread->call.earlier += resolver->call->inside;
    arrput(thread->interrupted, thread->call);
    thread->call = (struct ct_open_call){0};
}

void ct_resolver_resume_call(struct ct_resolver *resolver, struct ct_resolver_thread *thread, int64_t time)
{
    ct_open_call_free(&thread->call);
    thread->call = arrpop(thread->interrupted);
    thread->call.id = ++resolver->reading.last_id;
    thread->call.begin = time;
    thread->call.is_resumed = true;
}
