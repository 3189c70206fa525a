#include "lib/otf2/paths.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/model/state.h"

/* A definition has to fit into one of libotf2's chunks. A longer path loses its outer end. */
#define MOST_BYTES (128 << 10)

void ct_otf2_learn_path(struct ct_otf2_habits *habits, uint64_t id)
{
    struct ct_otf2_habit *habit = ct_map_obtain(&habits->by_id, (struct ct_key){.low = id}, sizeof *habit);
    habit->id = id;
    if (habits->last != NULL)
        habits->last->next = habit;
    habits->last = habit;
}

char *ct_otf2_path_text(uint64_t id, const struct ct_site *site)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out == NULL)
        err(1, "cannot describe a call path");
    fprintf(out, CT_OTF2_PATH_PREFIX "%" PRIu64, id);
    for (size_t i = 0; i < site->frame_count && ftell(out) < MOST_BYTES; i++) {
        const struct ct_frame *frame = &site->frames[i];
        fprintf(out, "\n%u %u %" PRIu32 " %" PRIu64 "\t%s\t%s\t%s", frame->kind, frame->is_python, frame->line,
                frame->key, frame->name, frame->function, frame->file);
    }
    fclose(out);
    return text;
}

static uint64_t take_number(const char **text)
{
    return strtoull(*text, (char **)text, 10);
}

static const char *take_field(struct ct_trace *trace, const char **text)
{
    const char *begin = *text + (**text == '\t');
    *text = begin + strcspn(begin, "\t\n");
    return ct_trace_intern(trace, begin, (size_t)(*text - begin));
}

void ct_otf2_path_define(struct ct_trace *trace, const char *text)
{
    if (strncmp(text, CT_OTF2_PATH_PREFIX, strlen(CT_OTF2_PATH_PREFIX)) != 0)
        return;
    text += strlen(CT_OTF2_PATH_PREFIX);
    uint64_t id = take_number(&text);
    struct ct_frame *frames = NULL;
    while (*text == '\n' && arrlenu(frames) < MOST_BYTES / 8) {
        text++;
        uint64_t kind = take_number(&text);
        struct ct_frame frame = {.kind = kind < CT_CODE_FRAMEWORK ? (enum ct_code_kind)kind : CT_CODE_FRAMEWORK};
        frame.is_python = take_number(&text) != 0;
        frame.line = (uint32_t)take_number(&text);
        frame.key = take_number(&text);
        frame.name = take_field(trace, &text);
        frame.function = take_field(trace, &text);
        frame.file = take_field(trace, &text);
        arrput(frames, frame);
    }
    ct_site_define(trace, id, frames);
    arrfree(frames);
}
