#include "lib/export/json_path.h"

json_t *ct_json_path(const struct ct_site *site)
{
    json_t *list = json_array();
    for (size_t i = 0; site != NULL && i < site->frame_count; i++) {
        const struct ct_frame *frame = &site->frames[i];
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:o?}", "function", frame->function[0] != '\0' ? frame->function : frame->name,
                            "file", frame->file, "line", frame->line != 0 ? json_integer(frame->line) : NULL));
    }
    return list;
}
