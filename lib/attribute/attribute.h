/* The attributes of events, and their values as plain numbers and texts. */
#pragma once

#include "lib/model/event.h"
#include "lib/symbols/site.h"

enum ct_attribute {
#define CT_ATTRIBUTE(constant, ...) CT_ATTRIBUTE_##constant,
#include "lib/attribute/attribute.def"
#undef CT_ATTRIBUTE
    CT_ATTRIBUTE_TOTAL,
};

enum ct_attribute_owner {
    CT_OF_OPERATION = 1 << 0,
    CT_OF_CALL = 1 << 1,
    CT_OF_GPU_WORK = 1 << 2,
    CT_OF_EVENT = CT_OF_CALL | CT_OF_GPU_WORK,
    CT_OF_PAIRING = 1 << 3, /* only whoever pairs operations knows it */
};

/* Outside the archive, a communicator, region or location is its name. */
enum ct_attribute_form {
    CT_FORM_NUMBER,
    CT_FORM_FLAG,
    CT_FORM_TEXT,
};

extern const struct ct_attribute_info {
    const char *name, *description;
    enum ct_attribute_form form;
    enum ct_attribute_owner owner;
} ct_attributes[CT_ATTRIBUTE_TOTAL];

/* Sets of attributes have a bit for each. */
#define CT_ATTRIBUTE_BIT(constant) (1ULL << CT_ATTRIBUTE_##constant)
_Static_assert(CT_ATTRIBUTE_TOTAL <= 64, "a set of attributes is one word");

/* Those that any of these owners has. */
uint64_t ct_attributes_of(unsigned owners);

/* Starts with its trace, and all else zero. The texts hold until ct_trace_close. */
struct ct_attribute_values {
    struct ct_trace *trace;
    uint64_t known;
    const struct ct_site *path; /* or NULL */
    union {
        int64_t number;
        const char *text;
    } of[CT_ATTRIBUTE_TOTAL];
};

/* These add to the values. Those of an event leave out its operations. */
void ct_attributes_add_event(struct ct_attribute_values *values, const struct ct_event *event);
void ct_attributes_add_operation(struct ct_attribute_values *values, const struct ct_operation *operation);
void ct_attributes_add_site(struct ct_attribute_values *values, const struct ct_process *process, uint64_t site);
void ct_attributes_add_number(struct ct_attribute_values *values, enum ct_attribute attribute, int64_t number);
