/* Gives the members of NCCL's communicators their streams.
 *
 * In OTF2 a member is one location, while NCCL lets it use any stream. PyTorch, say, broadcasts the weights on one
 * stream and reduces the gradients on another. The first stream of each member stands for it in the communicator. The
 * second streams are the members of a *twin*, which has the communicator's name and that as its parent, and so on.
 * Events are written with the communicator, and a mapping table beside each further stream makes that the twin.
 *
 * A twin is made only if its operations have all their partners within it, or readers would pair the wrong ones. */
#pragma once

#include <otf2/otf2.h>

#include "lib/base/map.h"
#include "lib/model/event.h"

/* The name of the group of a twin. */
#define CT_OTF2_TWIN_GROUP "further streams"

/* A stream on which a member ran operations. */
struct ct_otf2_home {
    uint32_t comm, member;
    uint32_t turn; /* how many other streams the member had used before */
    uint32_t twin; /* its number from 1, or 0 */
    OTF2_LocationRef location;
    uint64_t balance; /* of the operations that have records; see ct_balance_of */
};

/* The homes of one process. */
struct ct_otf2_homes {
    struct ct_otf2_home *list; /* an stb_ds array */
    struct ct_map places, turns;
};

struct ct_otf2_home *ct_otf2_homes_obtain(struct ct_otf2_homes *homes, const struct ct_operation *operation,
                                          OTF2_LocationRef location);
void ct_otf2_homes_free(struct ct_otf2_homes *homes);

/* Takes the stb_ds array of all processes' homes, sorts it by communicator and turn, and sets `twin`. */
void ct_otf2_find_twins(struct ct_otf2_home *homes);
