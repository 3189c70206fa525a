/* NCCL takes one profiler plugin. Offers it ours, unless the user has chosen another. */
#pragma once

#include <stdbool.h>

/* A constructor makes the offer if NCCL_PROFILER_PLUGIN is not set. This withdraws it in favour of a plugin that NCCL
 * would have found by other means. Call it before NCCL makes a communicator. Keeps errno. */
void ct_nccl_yield_to_users_plugin(void);

/* Whether the user has asked the plugin to time operations on the GPU. */
bool ct_nccl_wants_times(void);

void ct_nccl_plugin_was_loaded(void);

/* Once a communicator is ready, tells the user if NCCL has passed our offer over. Keeps errno. */
void ct_nccl_expect_plugin(void);
