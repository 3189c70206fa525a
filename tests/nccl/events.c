/* `events FOLDER` prints a trace as JSON, a line for each event and warning. Tests use it where there is no OTF2
 * reader, and for what an archive does not show. */
#include <jansson.h>
#include <stdio.h>

#include "lib/model/event.h"

static void print(json_t *line)
{
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(line);
}

static json_t *ranks_of(const struct ct_comm *comm)
{
    json_t *ranks = json_array();
    for (uint32_t i = 0; comm != NULL && i < comm->size; i++)
        json_array_append_new(ranks, json_integer(comm->members[i].rank));
    return ranks;
}

static json_t *describe_operation(const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    return json_pack(
        "{ss ss si ss? so si si sI sI ss ss sb sb sI ss? ss? si sI sI sI}", "function", operation->function->name, "op",
        ct_op_label(operation->op), "comm", comm != NULL ? (int)comm->index : -1, "comm_name",
        comm != NULL ? comm->name : NULL, "ranks", ranks_of(comm), "self", operation->self, "peer", operation->peer,
        "count", (json_int_t)operation->count, "bytes", (json_int_t)operation->bytes, "type",
        ct_datatype_label(operation->type), "reduction", ct_reduction_label(operation->reduction), "in_place",
        (operation->flags & CT_FLAG_IN_PLACE) != 0, "captured", (operation->flags & CT_FLAG_CAPTURED) != 0, "sequence",
        (json_int_t)operation->sequence, "algorithm", operation->algorithm, "protocol", operation->protocol, "channels",
        operation->channels, "own_begin", (json_int_t)operation->gpu_begin, "own_end", (json_int_t)operation->gpu_end,
        "flops", (json_int_t)(operation->blas != NULL ? operation->blas->flops : 0));
}

static const char *state_of(uint32_t flags)
{
    if (flags & CT_EVENT_NOT_STARTED)
        return "queued";
    if (flags & CT_EVENT_CUT_SHORT)
        return flags & CT_EVENT_UNTIMED ? "unfinished" : "started";
    if (flags & CT_EVENT_FAILED)
        return "failed";
    return flags & CT_EVENT_UNTIMED ? "untimed" : "finished";
}

static void print_event(const struct ct_event *event)
{
    json_t *operations = json_array();
    for (uint32_t i = 0; i < event->operation_count; i++)
        json_array_append_new(operations, describe_operation(&event->operations[i]));
    bool is_call = event->kind == CT_EVENT_CALL;
    const struct ct_region *cause = event->cause.function;
    print(json_pack(
        "{ss si si ss ss sI sI ss sb sI ss? sI ss? so}", "kind", is_call ? "call" : "gpu", "device",
        (int)event->location->device, "rank", event->location->process->rank, "location", event->location->name, "name",
        event->region->name, "begin", (json_int_t)event->begin, "end", (json_int_t)event->end, "state",
        state_of(event->flags), "replayed", (event->flags & CT_EVENT_REPLAYED) != 0, "call",
        (json_int_t)(is_call ? event->id : event->cause.call), "cause", !is_call && cause != NULL ? cause->name : NULL,
        "launched", (json_int_t)event->cause.launched, "pattern", event->pattern, "operations", operations));
}

int main(int argc, char **argv)
{
    struct ct_trace *trace = NULL;
    struct ct_error error;
    if (!ct_trace_open((const char *const *)argv + 1, (size_t)argc - 1, &(struct ct_trace_options){0}, &trace,
                       &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    const struct ct_trace_info *info = ct_trace_info(trace);
    for (size_t i = 0; i < info->process_count; i++) {
        struct ct_resolver *resolver = ct_resolver_open(trace, &info->processes[i]);
        for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
            if (event->kind == CT_EVENT_CALL || event->kind == CT_EVENT_GPU)
                print_event(event);
        }
        ct_resolver_close(resolver);
    }
    size_t count = 0;
    const struct ct_warning *warnings = ct_trace_warnings(trace, &count);
    for (size_t i = 0; i < count; i++)
        print(json_pack("{ss ss}", "kind", "problem", "message", warnings[i].message));
    ct_trace_close(trace);
    return 0;
}
