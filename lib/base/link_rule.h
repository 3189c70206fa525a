/* When a link counts as slow, for the report and for commtrace-bench. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Of so many times in rising order, the position of the typical one. It lies below the middle, since one bad adapter
 * slows four of the six links between three hosts. */
static inline size_t ct_link_typical(size_t count)
{
    return (count - 1) / 3;
}

/* `factor` is a link's time over the typical one. Healthy links within a host differ more than those between hosts,
 * with the caches, sockets and PCIe switches between their ends, but none is as slow as 1 GB/s. */
static inline bool ct_link_is_slow(double factor, double bytes_per_second, bool is_within_host)
{
    return factor >= (is_within_host && bytes_per_second >= 1e9 ? 3 : 1.5);
}
