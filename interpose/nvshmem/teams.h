/* Tells the trace which PEs make up the world and each team. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CT_NVSHMEM_NO_TEAM = -1,
    CT_NVSHMEM_WORLD = 0,
};

/* A team's handle in the journal, where 0 means none. */
static inline uint64_t ct_nvshmem_handle(int team)
{
    return (uint32_t)team + 1U;
}

/* In these, `real` is any function of the NVSHMEM that the program called. They all keep errno. */

/* Whether NVSHMEM has set its GPU up. That can come later than its init call, and ends with the last finalize. */
bool ct_nvshmem_is_ready(const void *real);

/* After the init call that began a world. `key` is the same in all PEs of one world. */
void ct_nvshmem_define_world(const void *real, uint64_t key);
int ct_nvshmem_world_size(void); /* 0 while there is no world */

/* After a finalize call. A world that came from a unique id ends with the last one, and another may follow. */
void ct_nvshmem_forget_ended_world(const void *real);

/* After a call that made `team`. */
void ct_nvshmem_define_team(const void *real, int team, int parent);

/* Before any use of a team: defines it if it is one that NVSHMEM made by itself. */
void ct_nvshmem_use_team(const void *real, int team);
