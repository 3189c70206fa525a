/* Has NCCL load our profiler plugin, without displacing one that the user or the site has chosen. NCCL 2.32 takes a
 * list of two. An older one gets ours, which passes its events on: see chain.c. All of this keeps errno. */
#pragma once

#include "interpose/nccl/abi.h"

/* A constructor names our plugin in NCCL_PROFILER_PLUGIN if that is not set. This makes sure of it, if the two can
 * share. Call it before the NCCL that holds `real` makes a communicator. */
void ct_nccl_offer_plugin(const void *real);

struct ct_nccl_chained {
    const struct ct_nccl_profiler *plugin; /* or NULL */
    int version;                           /* of its interface */
};

/* The NCCL that holds `address` is starting our plugin, with this interface. Finds the one that it would have taken. */
struct ct_nccl_chained ct_nccl_find_chained(const void *address, int version);

/* Once a communicator is ready, tells the user if NCCL has passed our offer over. */
void ct_nccl_expect_plugin(void);
