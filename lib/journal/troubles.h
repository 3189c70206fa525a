/* Tells the user of the writer's troubles. Standard error may be a file on the very disk that is blocked, so each
 * message gets a thread, for which nobody waits long. */
#pragma once

#include "lib/journal/writer.h"

struct ct_troubles {
    void (*complain)(enum ct_writer_trouble trouble, const struct ct_error *error);
    _Atomic uint32_t begun, told; /* a bit for each kind */
    _Atomic uint32_t changes;
    struct ct_complaint {
        struct ct_troubles *troubles;
        enum ct_writer_trouble trouble;
        struct ct_error error;
    } complaints[CT_TROUBLE_COUNT];
};

/* Calls `complain`, unless this kind has been told. `error` may be NULL. Not for the drain thread, which has let go of
 * standard error. */
void ct_troubles_tell(struct ct_troubles *troubles, enum ct_writer_trouble trouble, const struct ct_error *error);

/* Gives the messages that are under way a moment to come out. */
void ct_troubles_finish(struct ct_troubles *troubles);
