#include "lib/export/perfetto/arguments.h"

#include "lib/symbols/site.h"

static void add_nonzero(struct ct_perfetto_packets *packets, const char *name, uint64_t number)
{
    if (number != 0)
        ct_perfetto_number(packets, name, (int64_t)number);
}

static void describe_partners(struct ct_perfetto_packets *packets, const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    enum ct_op_class class = ct_op_class(operation->op);
    ct_perfetto_text(packets, "communicator", comm->name);
    if ((uint32_t)operation->peer < comm->size && comm->members[operation->peer].rank >= 0)
        ct_perfetto_number(packets, class == CT_CLASS_COLLECTIVE ? "root" : "peer",
                           comm->members[operation->peer].rank);
    if (class == CT_CLASS_POINT && comm->library == CT_LIBRARY_MPI)
        ct_perfetto_number(packets, "tag", operation->tag);
}

void ct_perfetto_describe_operation(struct ct_perfetto_packets *packets, const struct ct_operation *operation)
{
    const struct ct_blas_args *blas = operation->blas;
    if (blas) {
        add_nonzero(packets, "m", blas->m);
        add_nonzero(packets, "n", blas->n);
        add_nonzero(packets, "k", blas->k);
        add_nonzero(packets, "batch", blas->batch);
        add_nonzero(packets, "flops", blas->flops);
    } else {
        add_nonzero(packets, "count", operation->count);
    }
    add_nonzero(packets, "bytes", operation->bytes);
    ct_perfetto_text(packets, "datatype", ct_datatype_label(blas ? blas->type : operation->type));
    if (operation->reduction != CT_REDUCTION_NONE)
        ct_perfetto_text(packets, "reduction", ct_reduction_label(operation->reduction));
    ct_perfetto_text(packets, "algorithm", operation->algorithm);
    ct_perfetto_text(packets, "protocol", operation->protocol);
    if (operation->comm)
        describe_partners(packets, operation);
}

void ct_perfetto_describe_event(struct ct_perfetto_packets *packets, struct ct_trace *trace,
                                const struct ct_event *event)
{
    if (event->operation_count == 1)
        ct_perfetto_describe_operation(packets, event->operations);
    else
        add_nonzero(packets, "operations", event->operation_count);

    uint64_t site = event->kind == CT_EVENT_GPU ? event->cause.site : event->kind == CT_EVENT_CALL ? event->site : 0;
    if (site != 0) {
        const struct ct_site *path = ct_site_find(trace, event->location->process, site);
        ct_perfetto_text(packets, "call_site", path->name);
        ct_perfetto_common_text(packets, "call_path", path->outline);
    }
    if (event->kind == CT_EVENT_CALL && event->calls > 1)
        add_nonzero(packets, "polls", event->calls);
    if (event->kind == CT_EVENT_GPU) {
        ct_perfetto_text(packets, "launched_by", event->cause.function ? event->cause.function->name : NULL);
        ct_perfetto_text(packets, "pattern", event->pattern);
        add_nonzero(packets, "bytes", event->operation_count == 0 ? event->bytes : 0);
    }
    add_nonzero(packets, "cut_short", !!(event->flags & CT_EVENT_CUT_SHORT));
    add_nonzero(packets, "failed", !!(event->flags & CT_EVENT_FAILED));
    add_nonzero(packets, "untimed", !!(event->flags & CT_EVENT_UNTIMED));
    add_nonzero(packets, "not_started", !!(event->flags & CT_EVENT_NOT_STARTED));
}
