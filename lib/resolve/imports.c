#include "lib/resolve/imports.h"

#include <err.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/base/heap.h"

/* Operations on streams keep the archive's ids, which join a call to its runs. This keeps those apart from the others.
 */
#define QUEUED_ID (1ULL << 60)

struct ct_imports {
    struct ct_reading *reading;
    struct ct_imported_cursor *cursors; /* by location; each holds its next event */
    size_t cursor_count;
    struct ct_heap heap;
    struct ct_map posted; /* by request */
    struct ct_operation *operations;
    struct ct_blas_args blas;
    uint64_t last_call;
    struct ct_imported_span transfers; /* those that are left */
    ct_transfer_fn *listener;
    void *context;
};

static int64_t order_of(const struct ct_event *event)
{
    return event->kind == CT_EVENT_GPU ? event->begin : event->end;
}

struct ct_imports *ct_imports_open(struct ct_reading *reading)
{
    const struct ct_imported_span *spans = reading->recording->imported;
    struct ct_imports *imports = ct_memory_allocate(1, sizeof *imports);
    imports->reading = reading;
    imports->transfers = reading->recording->imported_transfers;
    imports->cursor_count = arrlenu(spans);
    imports->cursors = ct_memory_allocate(arrlenu(spans), sizeof *imports->cursors);
    imports->heap.entries = ct_memory_allocate(arrlenu(spans), sizeof *imports->heap.entries);
    for (uint32_t i = 0; i < arrlenu(spans); i++) {
        struct ct_imported_cursor *cursor = &imports->cursors[i];
        cursor->fd = fileno(reading->trace->imported);
        cursor->rest = spans[i];
        if (ct_imported_read(cursor))
            imports->heap.entries[imports->heap.count++] = (struct ct_heap_entry){order_of(&cursor->models.event), i};
    }
    ct_heap_order(&imports->heap);
    return imports;
}

void ct_imports_move(struct ct_imports *imports, struct ct_reading *reading)
{
    imports->reading = reading;
}

void ct_imports_close(struct ct_imports *imports)
{
    if (imports == NULL)
        return;
    for (size_t i = 0; i < imports->cursor_count; i++)
        arrfree(imports->cursors[i].operations);
    free(imports->cursors);
    free(imports->heap.entries);
    ct_map_free_all(&imports->posted);
    arrfree(imports->operations);
    free(imports);
}

/* The end of a request repeats its beginning. One whose beginning is not in the archive is left out. */
static void continue_request(struct ct_imports *imports, const struct ct_operation *stored)
{
    struct ct_key key = {.low = stored->id};
    struct ct_operation *posted = ct_map_get(&imports->posted, key);
    if (posted == NULL)
        return;
    arrput(imports->operations, *posted);
    arrlast(imports->operations).phase = stored->phase;
    if (stored->phase != CT_PHASE_AWAIT)
        free(ct_map_take(&imports->posted, key));
}

static void begin_operation(struct ct_imports *imports, const struct ct_event *event, struct ct_operation operation)
{
    struct ct_key request = {.low = operation.id};
    bool is_queued = operation.flags & CT_FLAG_ON_STREAM;
    operation.id = is_queued ? operation.id | QUEUED_ID : ct_reading_next_id(imports->reading);
    operation.posted = event->kind == CT_EVENT_GPU ? event->cause.launched : event->begin;
    operation.site = event->kind == CT_EVENT_GPU ? event->cause.site : event->site;
    if (!is_queued && operation.sequence == 0)
        ct_reading_number(imports->reading, &operation);
    if (operation.op == CT_OP_BLAS) {
        imports->blas = (struct ct_blas_args){.flops = operation.extra, .bytes = operation.bytes};
        operation.blas = &imports->blas;
    }
    if (event->flags & CT_EVENT_FOUND_NOTHING)
        operation.phase = CT_PHASE_AWAIT;
    if (operation.phase == CT_PHASE_POST)
        *(struct ct_operation *)ct_map_obtain(&imports->posted, request, sizeof operation) = operation;
    arrput(imports->operations, operation);
}

static int64_t time_of(const struct ct_imports *imports, int64_t stored)
{
    return MAX(ct_reading_time(imports->reading, (uint64_t)stored), 0);
}

void ct_imports_listen(struct ct_imports *imports, ct_transfer_fn *listener, void *context)
{
    imports->listener = listener;
    imports->context = context;
}

static void tell_transfers(struct ct_imports *imports)
{
    struct ct_imported_span *rest = &imports->transfers;
    for (struct ct_transfer transfer; imports->listener != NULL && rest->begin < rest->end;
         rest->begin += sizeof transfer) {
        if (!ct_file_read_at(fileno(imports->reading->trace->imported), rest->begin, sizeof transfer, &transfer))
            err(1, "cannot read the transfers of the archive back");
        imports->listener(imports->context, &transfer);
    }
}

bool ct_imports_next(struct ct_imports *imports, struct ct_event *event)
{
    if (imports->heap.count == 0) {
        tell_transfers(imports);
        return false;
    }
    struct ct_imported_cursor *cursor = &imports->cursors[imports->heap.entries[0].index];
    *event = cursor->models.event;
    event->begin = time_of(imports, event->begin);
    event->end = time_of(imports, event->end);
    event->cause.launched = event->kind == CT_EVENT_GPU ? time_of(imports, event->cause.launched) : 0;
    if (event->kind == CT_EVENT_CALL) {
        event->inside = event->inside < 0 ? event->end - event->begin : MIN(event->inside, event->end - event->begin);
        imports->last_call = event->id = event->id != 0 ? event->id : imports->last_call + 1;
    }

    ct_array_clear(imports->operations);
    for (const struct ct_operation *stored = cursor->operations; stored != cursor->operations + event->operation_count;
         stored++) {
        if (stored->phase == CT_PHASE_WHOLE || stored->phase == CT_PHASE_POST || stored->phase == CT_PHASE_ENQUEUE)
            begin_operation(imports, event, *stored);
        else
            continue_request(imports, stored);
    }
    event->operations = imports->operations;
    event->operation_count = (uint32_t)arrlenu(imports->operations);

    if (ct_imported_read(cursor)) {
        imports->heap.entries[0].time = order_of(&cursor->models.event);
        ct_heap_sink(&imports->heap, 0);
    } else {
        ct_heap_pop(&imports->heap);
    }
    return true;
}

int64_t ct_imports_earliest(const struct ct_imports *imports)
{
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < imports->heap.count; i++) {
        const struct ct_event *next = &imports->cursors[imports->heap.entries[i].index].models.event;
        earliest = MIN(earliest, time_of(imports, next->kind == CT_EVENT_RANGE_END ? next->end : next->begin));
    }
    return earliest;
}
