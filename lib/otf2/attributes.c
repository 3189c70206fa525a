/* Puts the attributes of an event into libotf2's list. */
#include <stdlib.h>

#include "lib/attribute/describe.h"
#include "lib/format/stack_records.h"
#include "lib/otf2/paths.h"
#include "lib/otf2/records.h"
#include "lib/symbols/site.h"

static const OTF2_Type types[] = {
#define CT_ATTRIBUTE(constant, name, type, ...) OTF2_TYPE_##type,
#include "lib/attribute/attribute.def"
#undef CT_ATTRIBUTE
};

/* The narrower members of the union are the low bytes of the widest, as journals are read on little-endian hosts. */
static void add(void *out, enum ct_attribute attribute, uint64_t value)
{
    const struct ct_otf2_writer *writer = out;
    OTF2_AttributeList_AddAttribute(writer->attributes, attribute, types[attribute],
                                    (OTF2_AttributeValue){.uint64 = value});
}

static void add_text(void *writer, enum ct_attribute attribute, const char *text)
{
    add(writer, attribute, ct_otf2_string(writer, text));
}

static void add_label(void *out, enum ct_attribute attribute, uint8_t number)
{
    struct ct_otf2_writer *writer = out;
    OTF2_StringRef *known = &(attribute == CT_ATTRIBUTE_REDUCTION ? writer->reductions : writer->datatypes)[number];
    if (*known == 0)
        *known = 1 + ct_otf2_string(writer, ct_attribute_label(attribute, number));
    add(writer, attribute, *known - 1);
}

static void add_comm(void *out, enum ct_attribute attribute, const struct ct_comm *comm)
{
    struct ct_otf2_writer *writer = out;
    add(writer, attribute, writer->conversion->refs[comm->index].comm);
}

static void add_region(void *writer, enum ct_attribute attribute, const struct ct_region *region)
{
    add(writer, attribute, ct_otf2_region(writer, region));
}

static void add_location(void *writer, enum ct_attribute attribute, const struct ct_location *location)
{
    add(writer, attribute, ct_otf2_location_id((uint32_t)location->process->rank, location->index));
}

/* A return address of format 1 means something only in its own process, so it gets an id from its frames. */
static const struct ct_otf2_site *find_site(struct ct_otf2_writer *writer, uint64_t site)
{
    struct ct_otf2_site *known = ct_map_obtain(&writer->sites, (struct ct_key){.low = site}, sizeof *known);
    if (known->id != 0)
        return known;
    const struct ct_site *path = ct_site_find(writer->conversion->trace, writer->process, site);
    known->id = ct_site_is_path(site) ? site : path->key >> 16 | CT_PATH_TAG;
    char *text = ct_otf2_path_text(known->id, path);
    ct_otf2_string(writer, text);
    free(text);
    if (writer->conversion->options->details) {
        known->name = ct_otf2_string(writer, path->name);
        known->outline = ct_otf2_string(writer, path->outline);
    }
    return known;
}

static void add_site(void *out, const struct ct_process *process, uint64_t site)
{
    struct ct_otf2_writer *writer = out;
    (void)process;
    if (!writer->conversion->options->details)
        return;
    const struct ct_otf2_site *known = find_site(writer, site);
    add(writer, CT_ATTRIBUTE_CALL_SITE, known->name);
    add(writer, CT_ATTRIBUTE_CALL_PATH, known->outline);
}

static void add_path(struct ct_otf2_writer *writer, uint64_t site)
{
    if (site != 0)
        OTF2_AttributeList_AddUint64(writer->attributes, CT_OTF2_PATH_ATTRIBUTE, find_site(writer, site)->id);
}

bool ct_otf2_describe_path(struct ct_otf2_writer *writer, uint64_t site)
{
    struct ct_otf2_habits *habits = &writer->track->habits;
    uint64_t expected = ct_otf2_expected_path(habits);
    uint64_t id = site == expected || site == 0 ? site : find_site(writer, site)->id;
    ct_otf2_follow_path(habits, id);
    if (id != expected)
        OTF2_AttributeList_AddUint64(writer->attributes, CT_OTF2_PATH_ATTRIBUTE, id);
    return id != expected;
}

static const struct ct_attribute_sink sink = {add, add_text, add_label, add_comm, add_region, add_location, add_site};

void ct_otf2_describe_operation(struct ct_otf2_writer *writer, const struct ct_operation *operation, bool brief)
{
    ct_describe_elements(&sink, writer, operation);
    if (!brief)
        ct_describe_transfer(&sink, writer, operation);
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
    bool is_own = ct_describe_is_own(event, first);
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
    ct_describe_call(&sink, writer, event);
}

void ct_otf2_describe_gpu_work(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    ct_describe_gpu_work(&sink, writer, event);
    add_path(writer, event->cause.site);
}

void ct_otf2_describe_transfer(struct ct_otf2_writer *writer, const struct ct_transfer *transfer)
{
    ct_otf2_describe_operation(writer, &transfer->operation, false);
    add_region(writer, CT_ATTRIBUTE_LAUNCHED_BY, transfer->operation.function);
    add_path(writer, transfer->operation.site);
}

OTF2_AttributeList *ct_otf2_gpu_record_attributes(const struct ct_otf2_moment *moment)
{
    if (moment->event->operation_count > 1)
        ct_otf2_describe_operation(moment->writer, moment->operation, false);
    else if (moment->operation->sequence != 0)
        OTF2_AttributeList_AddUint64(moment->writer->attributes, CT_ATTRIBUTE_SEQUENCE, moment->operation->sequence);
    return moment->writer->attributes;
}
