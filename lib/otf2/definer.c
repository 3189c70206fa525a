#include "lib/otf2/definer.h"

#include <stb/stb_ds.h>
#include <stdarg.h>
#include <stdio.h>

OTF2_StringRef ct_otf2_define_string(struct ct_otf2_definer *definer, const char *text)
{
    struct ct_otf2_names *strings = &definer->conversion->strings;
    OTF2_StringRef string = ct_otf2_names_add(strings, text);
    for (; definer->string_count < ct_otf2_names_count(strings); definer->string_count++)
        OTF2_GlobalDefWriter_WriteString(definer->out, definer->string_count,
                                         ct_otf2_names_text(strings, definer->string_count));
    return string;
}

OTF2_StringRef ct_otf2_define_format(struct ct_otf2_definer *definer, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return ct_otf2_define_string(definer, text);
}

OTF2_GroupRef ct_otf2_define_group(struct ct_otf2_definer *definer, const char *name, OTF2_GroupType type,
                                   OTF2_Paradigm paradigm, const uint64_t *members)
{
    OTF2_GlobalDefWriter_WriteGroup(definer->out, definer->group_count, ct_otf2_define_string(definer, name), type,
                                    paradigm, OTF2_GROUP_FLAG_NONE, (uint32_t)arrlenu(members), members);
    return definer->group_count++;
}
