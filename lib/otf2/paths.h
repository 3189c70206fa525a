/* Call paths in the archive. An event has its path's id in the attribute `path`. One string definition for each id, to
 * which no event refers, has the frames, innermost first and with tabs between their fields:
 *
 *     commtrace::path ID
 *     KIND IS_PYTHON LINE KEY    NAME    FUNCTION    FILE
 *
 * An attribute costs libotf2 as much as an event, and programs repeat themselves. So a call goes without one if its
 * path is the one that came last time after the path of its thread's previous call. Of the calls A B C A B C A B D,
 * only the first four and the last have the attribute. Where nothing has come after that path yet, the expected id is
 * 0, for none.
 */
#pragma once

#include "lib/attribute/attribute.h"
#include "lib/base/map.h"

#define CT_OTF2_PATH_PREFIX "commtrace::path "

/* It means nothing outside the archive, so it follows the attributes that all outputs share. */
#define CT_OTF2_PATH_ATTRIBUTE CT_ATTRIBUTE_TOTAL
#define CT_OTF2_PATH_ATTRIBUTE_NAME "path"

struct ct_otf2_habit {
    uint64_t id;
    struct ct_otf2_habit *next; /* what came after it last time, or NULL */
};

/* The order of one thread's paths so far. It starts as zeros; free `by_id` with ct_map_free_all. */
struct ct_otf2_habits {
    struct ct_map by_id;
    struct ct_otf2_habit *last;
};

CT_INLINE uint64_t ct_otf2_expected_path(const struct ct_otf2_habits *habits)
{
    return habits->last != NULL && habits->last->next != NULL ? habits->last->next->id : 0;
}

void ct_otf2_learn_path(struct ct_otf2_habits *habits, uint64_t id);

/* The writer and the reader both pass the path of every call. */
CT_INLINE void ct_otf2_follow_path(struct ct_otf2_habits *habits, uint64_t id)
{
    if (CT_LIKELY(habits->last != NULL && habits->last->next != NULL && habits->last->next->id == id))
        habits->last = habits->last->next;
    else
        ct_otf2_learn_path(habits, id);
}

/* Free the result. */
char *ct_otf2_path_text(uint64_t id, const struct ct_site *site);

/* Gives the trace the path that such a text describes. Any other text is passed over. */
void ct_otf2_path_define(struct ct_trace *trace, const char *text);
