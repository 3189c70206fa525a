/* Notices when the program changes the buffer of a send that is still open, or gives two open operations the same
 * memory.
 *
 * That needs a lock and a look at the buffer, so it is done only for the first few thousand calls of a process. After
 * that the hot path tests one flag. */
#pragma once

#include "interpose/mpi/call.h"

extern atomic_bool ct_mpi_follows_buffers __attribute__((visibility("hidden")));

CT_INLINE bool ct_mpi_buffers_are_followed(void)
{
    return CT_UNLIKELY(atomic_load_explicit(&ct_mpi_follows_buffers, memory_order_relaxed));
}

/* Names the buffer that the open call will go on reading, or writing, after it has returned. */
void ct_mpi_buffer_name(const struct ct_function *function, uint64_t site, const void *buffer, int64_t count,
                        ct_mpi_handle type, bool is_written);

/* Before that call is left: the request or window that now holds the buffer. It is 0 if the call failed. */
void ct_mpi_buffer_hold(uint64_t holder);

CT_INLINE void ct_mpi_buffer_hold_by_request(int result, const void *request)
{
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffer_hold(result == 0 ? ct_mpi_handle_at(request, 0) : 0);
}

/* At the entry of any call that may finish these requests, or the transfers of these windows. It may tell what it finds
 * only if that entry has been written. */
void ct_mpi_buffers_release(const uint64_t *holders, size_t count, bool may_tell);
