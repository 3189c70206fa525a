#include "lib/export/sqlite/events.h"

#include "lib/analysis/waits/blame.h"
#include "lib/attribute/describe.h"
#include "lib/model/activity.h"

enum table {
    CALLS,
    GPU_WORK,
    OPERATIONS,
    RANGES,
    INTERRUPTIONS,
    MESSAGES,
    COLLECTIVES,
    WAITS,
    TABLE_COUNT,
};

/* The first columns of a table of things that took some time on one rank. begin_row fills them. */
#define SPAN(name) "rank INTEGER, " name " TEXT, begin_ns INTEGER, end_ns INTEGER, step INTEGER, location TEXT"
#define BIT CT_ATTRIBUTE_BIT
#define CONTENTS (BIT(COUNT) | BIT(DATATYPE) | BIT(BYTES) | BIT(COMMUNICATOR) | BIT(SEQUENCE) | BIT(CALL_SITE))

static const struct {
    const char *name, *columns;
    unsigned owners;     /* it has all their attributes */
    uint64_t attributes; /* and these */
} declarations[TABLE_COUNT] = {
    [CALLS] = {"calls",
               SPAN("function") ",\n  library TEXT, calls INTEGER, inside_ns INTEGER, range TEXT, path_id INTEGER",
               CT_OF_CALL | CT_OF_OPERATION, 0},
    [GPU_WORK] =
        {"gpu_work",
         SPAN("name") ",\n  kind TEXT, device INTEGER, communicates INTEGER, operations INTEGER, path_id INTEGER",
         CT_OF_GPU_WORK | CT_OF_OPERATION, 0},
    [OPERATIONS] = {"operations",
                    SPAN("function") ",\n  kind TEXT, weight INTEGER, communicator_id INTEGER, path_id INTEGER",
                    CT_OF_OPERATION, BIT(CALL_SITE)},
    [RANGES] = {"ranges", SPAN("name") ",\n  depth INTEGER, mark INTEGER", 0, BIT(CUT_SHORT)},
    [INTERRUPTIONS] = {"interruptions", SPAN("name"), 0, 0},
    [MESSAGES] =
        {"messages",
         "sender INTEGER, send_function TEXT, send_begin_ns INTEGER, send_end_ns INTEGER, send_path_id INTEGER,\n"
         "  receiver INTEGER, receive_function TEXT, receive_begin_ns INTEGER, receive_end_ns INTEGER, receive_path_id "
         "INTEGER,\n"
         "  step INTEGER, communicator_id INTEGER",
         CT_OF_PAIRING, CONTENTS | BIT(TAG)},
    [COLLECTIVES] =
        {"collectives",
         "instance INTEGER, rank INTEGER, function TEXT, begin_ns INTEGER, end_ns INTEGER, path_id INTEGER,\n"
         "  step INTEGER, communicator_id INTEGER",
         0, CONTENTS | BIT(REDUCTION) | BIT(ROOT) | BIT(IN_PLACE) | BIT(ALGORITHM) | BIT(PROTOCOL) | BIT(CHANNELS)},
    [WAITS] =
        {"waits",
         "rank INTEGER, function TEXT, begin_ns INTEGER, end_ns INTEGER, step INTEGER, kind TEXT, wait_ns INTEGER,\n"
         "  waited_for INTEGER, caused_by INTEGER, range TEXT, communicator_id INTEGER, path_id INTEGER",
         0, BIT(CALL_SITE)},
};

struct pass {
    const struct ct_analysis *analysis;
    struct ct_trace *trace;
    struct ct_selector selector;
    struct ct_sqlite_table tables[TABLE_COUNT];
    struct ct_map depths; /* from a location to the number of ranges that are open there */
    struct ct_blame blame;
    const char *wait_kinds[CT_WAIT_KIND_COUNT][CT_REASON_COUNT];
    int64_t instance_count;
};

static void fill_step(const struct pass *pass, struct ct_sqlite_table *table, int64_t time)
{
    const struct ct_steps *steps = &pass->analysis->steps;
    if (steps->rows != NULL && ct_window_contains(ct_steps_window(steps), time))
        ct_sqlite_integer(table, (int64_t)ct_steps_row_at(steps, time)->step);
    else
        ct_sqlite_null(table);
}

static void fill_comm(struct ct_sqlite_table *table, const struct ct_comm *comm)
{
    ct_sqlite_integer_if(table, comm != NULL, comm != NULL ? comm->index : 0);
}

static void fill_name(struct ct_sqlite_table *table, const struct ct_region *region)
{
    ct_sqlite_text(table, region != NULL ? region->name : NULL);
}

/* Work without a GPU time gets no end, so that no sum can take the length of its launch for one. */
static struct ct_sqlite_table *begin_row(struct pass *pass, enum table which, const struct ct_event *event,
                                         const struct ct_region *region)
{
    struct ct_sqlite_table *table = &pass->tables[which];
    ct_sqlite_integer(table, event->location->process->rank);
    fill_name(table, region);
    ct_sqlite_integer(table, event->begin);
    ct_sqlite_integer_if(table, !(event->flags & CT_EVENT_UNTIMED), event->end);
    fill_step(pass, table, event->begin);
    ct_sqlite_text(table, event->location->name);
    return table;
}

static void write_call(struct pass *pass, const struct ct_event *event)
{
    struct ct_attribute_values values = {.trace = pass->trace};
    ct_attributes_add_event(&values, event);
    if (event->operation_count > 0 && ct_describe_is_own(event, event->operations))
        ct_attributes_add_operation(&values, event->operations);
    struct ct_sqlite_table *table = begin_row(pass, CALLS, event, event->region);
    ct_sqlite_text(table, ct_library_name(event->region->library));
    ct_sqlite_integer(table, (int64_t)event->calls);
    ct_sqlite_integer(table, event->inside);
    fill_name(table, event->range);
    ct_sqlite_path(table, values.path);
    ct_sqlite_end_row(table, &values);
}

static void write_gpu_work(struct pass *pass, const struct ct_event *event)
{
    static const char *const kinds[] = {[CT_REGION_KERNEL] = "kernel",
                                        [CT_REGION_COPY] = "copy",
                                        [CT_REGION_MEMSET] = "memset",
                                        [CT_REGION_MIGRATION] = "migration"};
    struct ct_attribute_values values = {.trace = pass->trace};
    ct_attributes_add_event(&values, event);
    if (event->operation_count == 1)
        ct_attributes_add_operation(&values, event->operations);
    struct ct_sqlite_table *table = begin_row(pass, GPU_WORK, event, event->region);
    ct_sqlite_text(table, event->region->kind < CT_LENGTH(kinds) ? kinds[event->region->kind] : NULL);
    ct_sqlite_integer_if(table, !(event->flags & CT_EVENT_UNTIMED), event->location->device);
    ct_sqlite_integer(table, ct_activity_communicates(event));
    ct_sqlite_integer(table, event->operation_count);
    ct_sqlite_path(table, values.path);
    ct_sqlite_end_row(table, &values);
}

static void write_operations(struct pass *pass, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        int weight = ct_activity_weight(event, operation);
        if (weight == 0)
            continue;
        struct ct_attribute_values values = {.trace = pass->trace};
        ct_attributes_add_operation(&values, operation);
        ct_attributes_add_site(&values, event->location->process, operation->site);
        struct ct_sqlite_table *table = begin_row(pass, OPERATIONS, event, operation->function);
        ct_sqlite_text(table, ct_op_label(operation->op));
        ct_sqlite_integer(table, weight);
        fill_comm(table, operation->comm);
        ct_sqlite_path(table, values.path);
        ct_sqlite_end_row(table, &values);
    }
}

/* A range that began before the window still says what the program was doing in it, so it is kept. */
static void take_range(struct pass *pass, const struct ct_event *event)
{
    struct ct_key key = {event->location->process->index, event->location->index};
    uint64_t depth = ct_map_get_number(&pass->depths, key, 0);
    depth += event->kind == CT_EVENT_RANGE_BEGIN;
    depth -= event->kind == CT_EVENT_RANGE_END && depth > 0;
    ct_map_put_number(&pass->depths, key, depth);
    if (event->kind == CT_EVENT_RANGE_BEGIN || !ct_selector_has_process(&pass->selector, event->location->process) ||
        !ct_window_overlaps(pass->selector.selection.window, event->begin, event->end))
        return;
    struct ct_attribute_values values = {.trace = pass->trace};
    ct_attributes_add_event(&values, event);
    struct ct_sqlite_table *table = begin_row(pass, RANGES, event, event->region);
    ct_sqlite_integer(table, (int64_t)depth);
    ct_sqlite_integer(table, event->kind == CT_EVENT_MARK);
    ct_sqlite_end_row(table, &values);
}

static bool take_event(void *context, const struct ct_event *event)
{
    struct pass *pass = context;
    bool is_selected = ct_selector_read(&pass->selector, event);
    if (event->kind == CT_EVENT_RANGE_BEGIN || event->kind == CT_EVENT_RANGE_END || event->kind == CT_EVENT_MARK) {
        take_range(pass, event);
    } else if (is_selected && event->kind == CT_EVENT_TRACER) {
        ct_sqlite_end_row(begin_row(pass, INTERRUPTIONS, event, event->region), NULL);
    } else if (is_selected) {
        (event->kind == CT_EVENT_CALL ? write_call : write_gpu_work)(pass, event);
        write_operations(pass, event);
    }
    return is_selected;
}

static bool has_come(const struct ct_endpoint *endpoint)
{
    return endpoint != NULL && endpoint->location != NULL;
}

static bool is_selected(const struct ct_endpoint *endpoint)
{
    return has_come(endpoint) && endpoint->is_selected;
}

/* Fills five columns: the rank, function, begin, end and path. `rank` is for an endpoint that never came, and may be
 * negative if that is unknown too. */
static void fill_endpoint(struct pass *pass, struct ct_sqlite_table *table, const struct ct_endpoint *endpoint,
                          int32_t rank)
{
    if (!has_come(endpoint)) {
        ct_sqlite_integer_if(table, rank >= 0, rank);
        for (int i = 0; i < 4; i++)
            ct_sqlite_null(table);
        return;
    }
    const struct ct_process *process = endpoint->location->process;
    bool has_times = ct_endpoint_has_times(endpoint);
    ct_sqlite_integer(table, process->rank);
    fill_name(table, endpoint->operation.function);
    ct_sqlite_integer_if(table, has_times, endpoint->begin);
    ct_sqlite_integer_if(table, has_times && endpoint->ended && !(endpoint->flags & CT_EVENT_CUT_SHORT), endpoint->end);
    ct_sqlite_path(table, ct_site_find(pass->trace, process, endpoint->operation.site));
}

/* Ends a row of messages or collectives with the step, communicator and attributes of one endpoint. */
static void end_with(struct pass *pass, struct ct_sqlite_table *table, const struct ct_endpoint *endpoint,
                     bool is_unpaired)
{
    struct ct_attribute_values values = {.trace = pass->trace};
    ct_attributes_add_operation(&values, &endpoint->operation);
    ct_attributes_add_site(&values, endpoint->location->process, endpoint->operation.site);
    if (is_unpaired)
        ct_attributes_add_number(&values, CT_ATTRIBUTE_UNPAIRED, 1);
    fill_step(pass, table, endpoint->begin);
    fill_comm(table, endpoint->operation.comm);
    ct_sqlite_end_row(table, &values);
}

static void take_message(void *context, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    struct pass *pass = context;
    if (!is_selected(send) && !is_selected(receive))
        return;
    const struct ct_endpoint *known = has_come(send) ? send : receive;
    int32_t other = ct_operation_peer_rank(&known->operation);
    fill_endpoint(pass, &pass->tables[MESSAGES], send, other);
    fill_endpoint(pass, &pass->tables[MESSAGES], receive, other);
    end_with(pass, &pass->tables[MESSAGES], known, !has_come(send) || !has_come(receive));
}

/* Every member gets a row if any is selected, so that who came last can always be told. */
static void take_collective(void *context, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    struct pass *pass = context;
    struct ct_sqlite_table *table = &pass->tables[COLLECTIVES];
    bool is_wanted = false;
    for (uint32_t i = 0; i < comm->size; i++)
        is_wanted |= is_selected(members[i]);
    pass->instance_count += is_wanted;
    for (uint32_t i = 0; is_wanted && i < comm->size; i++) {
        ct_sqlite_integer(table, pass->instance_count);
        fill_endpoint(pass, table, members[i], comm->members[i].rank);
        if (has_come(members[i])) {
            end_with(pass, table, members[i], false);
        } else {
            ct_sqlite_null(table);
            fill_comm(table, comm);
            ct_sqlite_end_row(table, &(struct ct_attribute_values){0});
        }
    }
}

static void take_orphan(void *context, const struct ct_endpoint *endpoint)
{
    struct pass *pass = context;
    enum ct_op op = endpoint->operation.op;
    if (op == CT_OP_SEND || op == CT_OP_RECV) {
        take_message(pass, op == CT_OP_SEND ? endpoint : NULL, op == CT_OP_RECV ? endpoint : NULL);
    } else if (is_selected(endpoint)) {
        ct_sqlite_null(&pass->tables[COLLECTIVES]);
        fill_endpoint(pass, &pass->tables[COLLECTIVES], endpoint, -1);
        end_with(pass, &pass->tables[COLLECTIVES], endpoint, false);
    }
}

static void write_wait(struct pass *pass, const struct ct_edge *edge, uint32_t cause, int64_t ns)
{
    const struct ct_process *processes = ct_trace_info(pass->trace)->processes;
    struct ct_sqlite_table *table = &pass->tables[WAITS];
    struct ct_attribute_values values = {.trace = pass->trace};
    ct_attributes_add_site(&values, &processes[edge->place.process], edge->place.site);
    ct_sqlite_integer(table, processes[edge->waiter.process].rank);
    fill_name(table, edge->place.function);
    ct_sqlite_integer(table, edge->begin);
    ct_sqlite_integer(table, edge->end);
    fill_step(pass, table, edge->begin);
    ct_sqlite_text(table, pass->wait_kinds[edge->kind][edge->reason]);
    ct_sqlite_integer(table, ns);
    ct_sqlite_integer(table, processes[edge->partner.process].rank);
    ct_sqlite_integer_if(table, cause != CT_ORIGIN_TRACER, cause != CT_ORIGIN_TRACER ? processes[cause].rank : 0);
    fill_name(table, edge->place.range);
    fill_comm(table, edge->place.comm);
    ct_sqlite_path(table, values.path);
    ct_sqlite_end_row(table, &values);
}

/* A wait that the partner only passed on in part has two rows, so that sums by cause are those of the report. */
static void take_edge(void *context, const struct ct_edge *edge)
{
    struct pass *pass = context;
    if (edge->kind == CT_EDGE_START)
        return;
    struct ct_charge charge = ct_blame_charge(&pass->blame, edge);
    if (edge->kind >= CT_WAIT_KIND_COUNT || !edge->is_selected)
        return;
    if (charge.ns > charge.inherited_ns)
        write_wait(pass, edge, edge->partner.process, charge.ns - charge.inherited_ns);
    if (charge.inherited_ns > 0)
        write_wait(pass, edge, charge.origin, charge.inherited_ns);
}

/* Returns whether the edges came in order. */
static bool write_tables(struct ct_sqlite *database, const struct ct_analysis *analysis, bool holds_edges)
{
    struct pass pass = {.analysis = analysis, .trace = analysis->trace};
    for (size_t i = 0; i < arrlenu(analysis->ranks.waits); i++) {
        const struct ct_wait_row *row = &analysis->ranks.waits[i];
        pass.wait_kinds[row->edge_kind][row->reason] = row->kind;
    }
    for (enum table i = 0; i < TABLE_COUNT; i++) {
        uint64_t attributes = ct_attributes_of(declarations[i].owners) | declarations[i].attributes;
        /* Paths are long, so they have a table of their own. */
        pass.tables[i] =
            ct_sqlite_create(database, declarations[i].name, declarations[i].columns, attributes & ~BIT(CALL_PATH));
    }
    ct_selector_open_part(&analysis->selector, &pass.selector);
    ct_blame_open(ct_trace_info(pass.trace)->process_count, &pass.blame);

    const struct ct_match_handlers handlers = {.context = &pass,
                                               .event = take_event,
                                               .message = take_message,
                                               .collective = take_collective,
                                               .orphan = take_orphan,
                                               .edge = take_edge};
    bool is_in_order =
        ct_trace_match(pass.trace, &(struct ct_match_options){"exporting", .holds_edges = holds_edges}, &handlers);

    ct_blame_close(&pass.blame);
    ct_selector_close_part(&pass.selector);
    ct_map_free(&pass.depths);
    for (enum table i = 0; i < TABLE_COUNT; i++)
        ct_sqlite_finish(&pass.tables[i]);
    return is_in_order;
}

void ct_sqlite_write_events(struct ct_sqlite *database, const struct ct_analysis *analysis)
{
    uint64_t row_count = database->row_count;
    if (!write_tables(database, analysis, false)) {
        database->row_count = row_count;
        write_tables(database, analysis, true);
    }
}
