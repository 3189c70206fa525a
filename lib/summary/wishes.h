/* Asks the agents to spare a stretch of a run, by making its folder (see lib/agent/spare.h). Whoever asks keeps a short
 * list of its wishes, in which a better one takes the place of the least. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* So many of a watch's, and of the agent's own. Together they are as many as the agents fill. */
#define CT_SPARED_ALARMS 5
#define CT_SPARED_STEPS 3

/* In seconds since 1970. A place that is free is all zeros. */
struct ct_wish {
    uint64_t begin, end;
    int64_t worth;
};

/* The whole seconds around two dates in nanoseconds. */
struct ct_wish ct_wish_of(uint64_t begin_ns, uint64_t end_ns, int64_t worth);

/* Returns whether `wish` lies in one of the list, which is then worth at least as much. */
bool ct_wishes_join(struct ct_wish *list, size_t count, struct ct_wish wish);

/* `folder` is the run's. Only a folder of the list is ever removed. One who may not write there spares nothing. */
void ct_wishes_add(const char *folder, struct ct_wish *list, size_t count, struct ct_wish wish);

/* Removes the folders that are still empty. */
void ct_wishes_withdraw(const char *folder, const struct ct_wish *list, size_t count);
