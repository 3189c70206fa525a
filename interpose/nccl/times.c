#include "interpose/nccl/times.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/statvfs.h>

#include "interpose/nccl/mask.h"
#include "lib/base/options.h"
#include "lib/format/gpu_records.h"
#include "lib/gpu/gpu.h"
#include "lib/record/record.h"

/* NCCL passes the work to its polling thread through shared memory, and crashes if that cannot be had, as with the 64
 * MiB that Docker gives by default. */
#define SHARED_MEMORY_NEEDED (UINT64_C(256) << 20)

static atomic_bool is_on, has_plugin, lacks_room, has_graphs;

bool ct_nccl_wants_times(void)
{
    const struct ct_options *options = ct_options();
    return options->gpu == CT_GPU_COMM || (options->nccl_times && options->gpu != CT_GPU_OFF);
}

bool ct_nccl_times_are_on(void)
{
    return atomic_load_explicit(&is_on, memory_order_relaxed);
}

static void turn(bool on)
{
    if (ct_nccl_times_are_on() == on || atomic_exchange(&is_on, on) == on)
        return;
    ct_record_define(CT_DEFINE_NCCL_TIMING, &(uint64_t){!on}, 1, NULL);
    ct_nccl_mask_ask_for_times(on);
}

static const char *obstacle(void)
{
    if (!has_plugin)
        return "that needs NCCL 2.28 or later, with commtrace among its profiler plugins";
    if (has_graphs)
        return "it gives false times once its calls are captured into CUDA graphs";
    return lacks_room ? "that needs 256 MiB free in /dev/shm" : NULL;
}

void ct_nccl_times_begin(bool can_time)
{
    if (!can_time) {
        ct_nccl_times_follow(false, false);
        if (ct_nccl_wants_times())
            ct_record_limitation("the trace lacks NCCL's own GPU times, because asking NCCL 2.27 for them can make the "
                                 "job fail. They need NCCL 2.28 or later; COMMTRACE_GPU=full times the kernels of any "
                                 "NCCL");
        return;
    }
    int saved_errno = errno;
    struct statvfs shared;
    if (ct_nccl_wants_times())
        turn(true);
    else if (!has_plugin)
        lacks_room = statvfs("/dev/shm", &shared) != 0 || shared.f_bavail * shared.f_frsize < SHARED_MEMORY_NEEDED;
    has_plugin = true;
    ct_nccl_times_follow(false, false);
    errno = saved_errno;
}

/* NCCL finds a kernel's times by counting kernels on the host and on the GPU. A graph that it does not time throws the
 * two counts apart, and a later request for times might then never be answered. So the first capture settles the choice
 * for good. If there is still time, the choice is no: a timed graph gets a node that runs on the host, which is slow.
 */
void ct_nccl_times_follow(bool is_captured, bool is_decided)
{
    bool is_free = !ct_nccl_wants_times() && !has_graphs;
    if (is_captured && !atomic_exchange(&has_graphs, true) && is_free && !is_decided)
        turn(false);
    bool has_gaps = ct_gpu_has_gaps() && ct_record_wants(CT_LIBRARY_NCCL);
    if (has_gaps && obstacle() != NULL)
        ct_gpu_keep_timing(obstacle());
    if (is_free && !is_captured)
        turn(has_gaps && obstacle() == NULL);
}
