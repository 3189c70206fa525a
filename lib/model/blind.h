/* The stretches in which a process timed only NCCL's kernels, although it timed them all at other times: between the
 * samples of COMMTRACE_GPU=sample, or while another tool had CUPTI. Its GPU is not known to be idle there, and its
 * communication is not known to be exposed. Work belongs to the stretch in which it was launched. */
#pragma once

#include "lib/model/event.h"

#define CT_BLIND_NAME "only NCCL's kernels are timed" /* of a CT_REGION_TRACER */

/* How much of the time from `begin` to `end` lies in them. */
int64_t ct_blind_ns(const struct ct_process *process, int64_t begin, int64_t end);

/* Whether the kernels that ran beside this GPU work are unknown. */
static inline bool ct_blind_covers(const struct ct_event *work)
{
    const struct ct_process *process = work->location->process;
    return process->blind_count > 0 && ct_blind_ns(process, work->cause.launched, work->cause.launched + 1) > 0;
}

struct ct_recording;

/* For the model itself, once the process's own times are set. */
void ct_blind_place(struct ct_trace *trace, const struct ct_recording *recording);
