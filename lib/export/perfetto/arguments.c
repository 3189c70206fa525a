#include "lib/export/perfetto/arguments.h"

#include "lib/attribute/attribute.h"

_Static_assert(CT_ATTRIBUTE_TOTAL < CT_PERFETTO_MOST_ARGUMENTS,
               "there is room for every attribute, and for `operations`");

static void add_values(struct ct_perfetto_packets *packets, const struct ct_attribute_values *values)
{
    for (uint64_t rest = values->known; rest != 0; rest &= rest - 1) {
        int attribute = __builtin_ctzll(rest);
        const char *name = ct_attributes[attribute].name;
        if (attribute == CT_ATTRIBUTE_CALL_PATH)
            ct_perfetto_common_text(packets, name, values->of[attribute].text);
        else if (ct_attributes[attribute].form == CT_FORM_TEXT)
            ct_perfetto_text(packets, name, values->of[attribute].text);
        else
            ct_perfetto_number(packets, name, values->of[attribute].number);
    }
}

void ct_perfetto_describe_operation(struct ct_perfetto_packets *packets, const struct ct_operation *operation,
                                    bool is_unpaired)
{
    struct ct_attribute_values values = {0};
    ct_attributes_add_operation(&values, operation);
    if (is_unpaired)
        ct_attributes_add_number(&values, CT_ATTRIBUTE_UNPAIRED, 1);
    add_values(packets, &values);
}

void ct_perfetto_describe_event(struct ct_perfetto_packets *packets, struct ct_trace *trace,
                                const struct ct_event *event)
{
    struct ct_attribute_values values = {.trace = trace};
    ct_attributes_add_event(&values, event);
    if (event->operation_count == 1)
        ct_attributes_add_operation(&values, event->operations);
    else if (event->operation_count > 1)
        ct_perfetto_number(packets, "operations", event->operation_count);
    add_values(packets, &values);
}
