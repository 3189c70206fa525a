/* Chooses the attributes of an event. Those that would be zero or unknown are left out. */
#include "lib/otf2/writer.h"
#include "lib/symbols/site.h"

static const OTF2_Type types[] = {
#define CT_ATTRIBUTE(constant, name, type, description) OTF2_TYPE_##type,
#include "lib/otf2/attribute.def"
#undef CT_ATTRIBUTE
};

/* The narrower members of the union are the low bytes of the widest, as journals are read on little-endian hosts. */
static void add(struct ct_otf2_writer *writer, enum ct_otf2_attribute attribute, uint64_t value)
{
    OTF2_AttributeList_AddAttribute(writer->attributes, attribute, types[attribute],
                                    (OTF2_AttributeValue){.uint64 = value});
}

CT_INLINE void add_nonzero(struct ct_otf2_writer *writer, enum ct_otf2_attribute attribute, uint64_t value)
{
    if (value != 0)
        add(writer, attribute, value);
}

static void add_text(struct ct_otf2_writer *writer, enum ct_otf2_attribute attribute, const char *text)
{
    if (text && *text)
        add(writer, attribute, ct_otf2_string(writer, text));
}

static void add_label(struct ct_otf2_writer *writer, enum ct_otf2_attribute attribute, uint8_t number)
{
    if (number == 0)
        return;
    bool is_reduction = attribute == CT_ATTRIBUTE_REDUCTION;
    OTF2_StringRef *known = is_reduction ? &writer->reductions[number] : &writer->datatypes[number];
    if (*known == 0)
        *known = 1 + ct_otf2_string(writer, is_reduction ? ct_reduction_label(number) : ct_datatype_label(number));
    add(writer, attribute, *known - 1);
}

static void add_site(struct ct_otf2_writer *writer, uint64_t site)
{
    if (site == 0 || !writer->conversion->options->details)
        return;
    struct ct_key key = {.low = site};
    if (ct_map_get(&writer->sites, key) == NULL) {
        const struct ct_site *path = ct_site_find(writer->conversion->trace, writer->process, site);
        OTF2_StringRef name = ct_otf2_string(writer, path->name);
        ct_map_put_number(&writer->sites, key, ct_word_pair(name, ct_otf2_string(writer, path->outline)));
    }
    uint64_t texts = ct_map_get_number(&writer->sites, key, 0);
    add(writer, CT_ATTRIBUTE_CALL_SITE, (uint32_t)texts);
    add(writer, CT_ATTRIBUTE_CALL_PATH, texts >> 32);
}

static void add_flags(struct ct_otf2_writer *writer, uint32_t flags)
{
    add_nonzero(writer, CT_ATTRIBUTE_CUT_SHORT, !!(flags & CT_EVENT_CUT_SHORT));
    add_nonzero(writer, CT_ATTRIBUTE_FAILED, !!(flags & CT_EVENT_FAILED));
    add_nonzero(writer, CT_ATTRIBUTE_UNTIMED, !!(flags & CT_EVENT_UNTIMED));
    add_nonzero(writer, CT_ATTRIBUTE_REPLAYED, !!(flags & CT_EVENT_REPLAYED));
    add_nonzero(writer, CT_ATTRIBUTE_NOT_STARTED, !!(flags & CT_EVENT_NOT_STARTED));
    add_nonzero(writer, CT_ATTRIBUTE_STILL_POLLING, !!(flags & CT_EVENT_STILL_POLLING));
    add_nonzero(writer, CT_ATTRIBUTE_RESUMED, !!(flags & CT_EVENT_RESUMED));
}

static void describe_blas(struct ct_otf2_writer *writer, const struct ct_blas_args *blas)
{
    add(writer, CT_ATTRIBUTE_M, blas->m);
    add_nonzero(writer, CT_ATTRIBUTE_N, blas->n);
    add_nonzero(writer, CT_ATTRIBUTE_K, blas->k);
    add_nonzero(writer, CT_ATTRIBUTE_BATCH, blas->batch);
    add_label(writer, CT_ATTRIBUTE_DATATYPE, blas->type);
    add_label(writer, CT_ATTRIBUTE_RESULT_DATATYPE, blas->result_type == blas->type ? 0 : blas->result_type);
    add(writer, CT_ATTRIBUTE_FLOPS, blas->flops);
}

static void describe_partners(struct ct_otf2_writer *writer, const struct ct_operation *operation)
{
    const struct ct_comm *comm = operation->comm;
    if (operation->created && operation->created->kind == CT_OBJECT_COMMUNICATOR)
        add(writer, CT_ATTRIBUTE_CREATED, writer->conversion->refs[operation->created->index].comm);
    if (!comm)
        return;
    enum ct_op_class class = ct_op_class(operation->op);
    add(writer, CT_ATTRIBUTE_COMMUNICATOR, writer->conversion->refs[comm->index].comm);
    if ((uint32_t)operation->peer < comm->size && comm->members[operation->peer].rank >= 0)
        add(writer, class == CT_CLASS_COLLECTIVE ? CT_ATTRIBUTE_ROOT : CT_ATTRIBUTE_PEER,
            (uint32_t)comm->members[operation->peer].rank);
    if (class == CT_CLASS_POINT && comm->library == CT_LIBRARY_MPI)
        add(writer, CT_ATTRIBUTE_TAG, (uint32_t)operation->tag);
    add_nonzero(writer, CT_ATTRIBUTE_SEQUENCE, operation->sequence);
}

static void describe_queueing(struct ct_otf2_writer *writer, const struct ct_operation *operation)
{
    add(writer, CT_ATTRIBUTE_OPERATION, operation->id);
    add(writer, CT_ATTRIBUTE_STREAM, operation->stream);
    add_nonzero(writer, CT_ATTRIBUTE_CAPTURED, !!(operation->flags & CT_FLAG_CAPTURED));
    add_text(writer, CT_ATTRIBUTE_ALGORITHM, operation->algorithm);
    add_text(writer, CT_ATTRIBUTE_PROTOCOL, operation->protocol);
    add_nonzero(writer, CT_ATTRIBUTE_CHANNELS, operation->channels);
    if (operation->gpu_end > operation->gpu_begin)
        add(writer, CT_ATTRIBUTE_GPU_TIME, (uint64_t)(operation->gpu_end - operation->gpu_begin));
}

void ct_otf2_describe_operation(struct ct_otf2_writer *writer, const struct ct_operation *operation, bool brief)
{
    if (operation->blas) {
        describe_blas(writer, operation->blas);
    } else if (operation->type != CT_TYPE_NONE) {
        add(writer, CT_ATTRIBUTE_COUNT, operation->count);
        add_label(writer, CT_ATTRIBUTE_DATATYPE, operation->type);
    }
    add_label(writer, CT_ATTRIBUTE_REDUCTION, operation->reduction);
    add_nonzero(writer, CT_ATTRIBUTE_IN_PLACE, !!(operation->flags & CT_FLAG_IN_PLACE));
    if (brief)
        return;
    if (operation->bytes != 0 || operation->type != CT_TYPE_NONE)
        add(writer, CT_ATTRIBUTE_BYTES, operation->bytes);
    if (operation->flags & (CT_FLAG_OFFSET | CT_FLAG_IN_KERNEL))
        add(writer, operation->flags & CT_FLAG_OFFSET ? CT_ATTRIBUTE_OFFSET : CT_ATTRIBUTE_TRANSFERS, operation->extra);
    describe_partners(writer, operation);
    if (operation->flags & CT_FLAG_ON_STREAM)
        describe_queueing(writer, operation);
}

/* A region has room for the arguments of one operation: the first that has no record, else the first. */
static void describe_arguments(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    for (uint32_t i = 0; writer->conversion->pairing && i < event->operation_count; i++) {
        if (ct_otf2_is_unpaired(writer, event, &event->operations[i])) {
            add(writer, CT_ATTRIBUTE_UNPAIRED, 1);
            ct_otf2_describe_operation(writer, &event->operations[i], false);
            return;
        }
    }
    const struct ct_operation *first = event->operations;
    bool in_full = writer->conversion->options->details || event->flags & CT_EVENT_CUT_SHORT;
    bool is_own = first->function == event->region && !(first->flags & CT_FLAG_IN_KERNEL);
    if (!is_own && !(event->operation_count == 1 && event->flags & CT_EVENT_CUT_SHORT))
        return;
    if (in_full || event->region->library != CT_LIBRARY_MPI)
        ct_otf2_describe_operation(writer, first, false);
    else if (first->op != CT_OP_SEND && first->op != CT_OP_RECV)
        ct_otf2_describe_operation(writer, first, ct_op_class(first->op) == CT_CLASS_COLLECTIVE);
}

void ct_otf2_describe_call(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    if (event->operation_count > 0)
        describe_arguments(writer, event);
    if (event->region->library != CT_LIBRARY_MPI || writer->process->has_gpu_times)
        add(writer, CT_ATTRIBUTE_CALL, event->id);
    if (ct_event_is_folded(event)) {
        add(writer, CT_ATTRIBUTE_POLLS, event->calls);
        add(writer, CT_ATTRIBUTE_TIME_INSIDE, (uint64_t)event->inside);
    }
    if (event->flags)
        add_flags(writer, event->flags);
    add_site(writer, event->site);
}

void ct_otf2_describe_gpu_work(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    static const char *const directions[] = {
        [CT_COPY_HOST_TO_DEVICE] = "host to device",
        [CT_COPY_DEVICE_TO_HOST] = "device to host",
        [CT_COPY_DEVICE_TO_DEVICE] = "device to device",
        [CT_COPY_HOST_TO_HOST] = "host to host",
        [CT_COPY_PEER] = "peer to peer",
    };
    const struct ct_cause *cause = &event->cause;
    add_nonzero(writer, CT_ATTRIBUTE_CALL, cause->call);
    if (cause->function)
        add(writer, CT_ATTRIBUTE_LAUNCHED_BY, ct_otf2_region(writer, cause->function));
    if (cause->range)
        add(writer, CT_ATTRIBUTE_RANGE, ct_otf2_region(writer, cause->range));
    if (cause->location) {
        add(writer, CT_ATTRIBUTE_LAUNCHED_ON,
            ct_otf2_location_id((uint32_t)writer->process->rank, cause->location->index));
        add(writer, CT_ATTRIBUTE_LAUNCHED_AT, cause->launched > 0 ? (uint64_t)cause->launched : 0);
    }
    add_text(writer, CT_ATTRIBUTE_PATTERN, event->pattern);
    add_text(writer, CT_ATTRIBUTE_DIRECTION,
             event->direction < CT_LENGTH(directions) ? directions[event->direction] : NULL);
    add_nonzero(writer, CT_ATTRIBUTE_BYTES, event->operation_count == 0 ? event->bytes : 0);
    add_flags(writer, event->flags);
    add_site(writer, cause->site);
}
