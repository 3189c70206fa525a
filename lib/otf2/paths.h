/* Call paths in the archive. An event has its path's id in the attribute `path`. One string definition for each id, to
 * which no event refers, has the frames, innermost first and with tabs between their fields:
 *
 *     commtrace::path ID
 *     KIND IS_PYTHON LINE KEY    NAME    FUNCTION    FILE */
#pragma once

#include "lib/attribute/attribute.h"

#define CT_OTF2_PATH_PREFIX "commtrace::path "

/* It means nothing outside the archive, so it follows the attributes that all outputs share. */
#define CT_OTF2_PATH_ATTRIBUTE CT_ATTRIBUTE_TOTAL
#define CT_OTF2_PATH_ATTRIBUTE_NAME "path"

/* Free the result. */
char *ct_otf2_path_text(uint64_t id, const struct ct_site *site);

/* Gives the trace the path that such a text describes. Any other text is passed over. */
void ct_otf2_path_define(struct ct_trace *trace, const char *text);
