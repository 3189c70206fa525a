/* NCCL takes one profiler plugin. Offers it ours, unless the user has chosen another. */
#pragma once

/* A constructor makes the offer if NCCL_PROFILER_PLUGIN is not set. This withdraws it in favour of a plugin that NCCL
 * would have found by other means. Call it before NCCL makes a communicator. Keeps errno. */
void ct_nccl_yield_to_users_plugin(void);
