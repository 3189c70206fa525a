#include "lib/attribute/attribute.h"

#include "lib/attribute/describe.h"

enum {
    FORM_UINT8 = CT_FORM_FLAG,
    FORM_INT32 = CT_FORM_NUMBER,
    FORM_UINT32 = CT_FORM_NUMBER,
    FORM_UINT64 = CT_FORM_NUMBER,
    FORM_STRING = CT_FORM_TEXT,
    FORM_COMM = CT_FORM_TEXT,
    FORM_REGION = CT_FORM_TEXT,
    FORM_LOCATION = CT_FORM_TEXT,
};

const struct ct_attribute_info ct_attributes[CT_ATTRIBUTE_TOTAL] = {
#define CT_ATTRIBUTE(constant, name, type, description, owner)                                                         \
    {name, description, (enum ct_attribute_form)FORM_##type, CT_OF_##owner},
#include "lib/attribute/attribute.def"
#undef CT_ATTRIBUTE
};

uint64_t ct_attributes_of(unsigned owners)
{
    uint64_t set = 0;
    for (enum ct_attribute attribute = 0; attribute < CT_ATTRIBUTE_TOTAL; attribute++)
        set |= ct_attributes[attribute].owner & owners ? 1ULL << attribute : 0;
    return set;
}

void ct_attributes_add_number(struct ct_attribute_values *values, enum ct_attribute attribute, int64_t number)
{
    values->known |= 1ULL << attribute;
    values->of[attribute].number = number;
}

static void add_number(void *values, enum ct_attribute attribute, uint64_t number)
{
    ct_attributes_add_number(values, attribute, (int64_t)number);
}

static void add_text(void *out, enum ct_attribute attribute, const char *text)
{
    struct ct_attribute_values *values = out;
    values->known |= text != NULL && *text != '\0' ? 1ULL << attribute : 0;
    values->of[attribute].text = text;
}

static void add_label(void *values, enum ct_attribute attribute, uint8_t number)
{
    add_text(values, attribute, ct_attribute_label(attribute, number));
}

static void add_comm(void *values, enum ct_attribute attribute, const struct ct_comm *comm)
{
    add_text(values, attribute, comm->name);
}

static void add_region(void *values, enum ct_attribute attribute, const struct ct_region *region)
{
    add_text(values, attribute, region->name);
}

static void add_location(void *values, enum ct_attribute attribute, const struct ct_location *location)
{
    add_text(values, attribute, location->name);
}

static void add_site(void *out, const struct ct_process *process, uint64_t site)
{
    struct ct_attribute_values *values = out;
    values->path = ct_site_find(values->trace, process, site);
    add_text(values, CT_ATTRIBUTE_CALL_SITE, values->path->name);
    add_text(values, CT_ATTRIBUTE_CALL_PATH, values->path->outline);
}

static const struct ct_attribute_sink sink = {add_number, add_text,     add_label, add_comm,
                                              add_region, add_location, add_site};

void ct_attributes_add_event(struct ct_attribute_values *values, const struct ct_event *event)
{
    if (event->kind == CT_EVENT_CALL)
        ct_describe_call(&sink, values, event);
    else if (event->kind == CT_EVENT_GPU)
        ct_describe_gpu_work(&sink, values, event);
    else
        ct_describe_flags(&sink, values, event->flags);
}

void ct_attributes_add_operation(struct ct_attribute_values *values, const struct ct_operation *operation)
{
    ct_describe_elements(&sink, values, operation);
    ct_describe_transfer(&sink, values, operation);
}

void ct_attributes_add_site(struct ct_attribute_values *values, const struct ct_process *process, uint64_t site)
{
    if (site != 0)
        add_site(values, process, site);
}
