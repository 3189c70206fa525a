/* Decides when NCCL times its own kernels: always if the user asks for that, and else while CUPTI does not. All of it
 * keeps errno. */
#pragma once

#include <stdbool.h>

/* Whether the settings ask for NCCL's own times throughout. */
bool ct_nccl_wants_times(void);

/* NCCL has started the plugin. */
void ct_nccl_times_begin(bool can_time);

/* An operation is about to be queued. Where only the plugin sees it, NCCL has already decided whether to time this one.
 */
void ct_nccl_times_follow(bool is_captured, bool is_decided);

bool ct_nccl_times_are_on(void);
