/* Regular jobs, in which each rank's times follow from its number. So any number of ranks can be written one by one. */
#include "bench/offline/rank.h"

#define CALL_NS 1000ULL
#define SOURCE_WORK_NS 10000000ULL

/* Writes one step of one rank, and returns when that step ends. */
typedef uint64_t step_fn(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self, uint64_t step);

static uint64_t write_halo(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self, uint64_t step)
{
    int32_t left = (self + job.ranks - 1) % job.ranks, right = (self + 1) % job.ranks;
    uint64_t time = step * CT_WORKLOAD_STEP_NS;
    struct ct_made_up_message from_left = {left, 1, 1024 + step % 4};
    ct_made_up_post(rank, time + 1000, rank->irecv, from_left, 2);
    ct_made_up_post(rank, time + 2000, rank->isend, (struct ct_made_up_message){right, 1, from_left.count}, 3);
    ct_made_up_wait(rank, time + 3000, time + 8000, from_left, 2);
    ct_made_up_send(rank, time + 9000, (struct ct_made_up_message){right, 2, 1});
    ct_made_up_receive(rank, time + 10000, time + 10000 + CT_MADE_UP_CALL_NS, false,
                       (struct ct_made_up_message){left, 2, 1});
    if ((step + 1) % CT_WORKLOAD_STEPS_PER_ALL_REDUCE == 0)
        ct_made_up_all_reduce(rank, time + 12000, time + 12000 + CT_MADE_UP_CALL_NS);
    return time + CT_WORKLOAD_STEP_NS;
}

/* The source works and then sends. Each other stage receives and at once sends on, to the rank `direction` further. */
static uint64_t write_stage(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self, uint64_t step,
                            int32_t direction)
{
    uint64_t stage = (uint64_t)(direction > 0 ? self : job.ranks - 1 - self);
    uint64_t sent = (step + 1) * SOURCE_WORK_NS + stage * CALL_NS / 10;
    if (stage > 0)
        ct_made_up_receive(rank, step > 0 ? sent - SOURCE_WORK_NS + CALL_NS : CALL_NS, sent, false,
                           (struct ct_made_up_message){self - direction, 0, 1024});
    if (stage + 1 < (uint64_t)job.ranks)
        ct_made_up_send(rank, sent, (struct ct_made_up_message){self + direction, 0, 1024});
    return sent + CALL_NS;
}

static uint64_t write_pipeline(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self,
                               uint64_t step)
{
    return write_stage(job, rank, self, step, 1);
}

static uint64_t write_reversed(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self,
                               uint64_t step)
{
    return write_stage(job, rank, self, step, -1);
}

/* Every rank posts a receive from each other one and a send to it, and only then waits. */
static uint64_t write_all_to_all(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self,
                                 uint64_t step)
{
    uint64_t time = (step * 3 * (uint64_t)job.ranks + 1) * CALL_NS;
    for (int32_t i = 1; i < job.ranks; i++, time += 2 * CALL_NS) {
        struct ct_made_up_message from = {(self + job.ranks - i) % job.ranks, 0, 1024},
                                  to = {(self + i) % job.ranks, 0, 1024};
        ct_made_up_post(rank, time, rank->irecv, from, 2 * (uint64_t)i);
        ct_made_up_post(rank, time + CALL_NS, rank->isend, to, 2 * (uint64_t)i + 1);
    }
    for (int32_t i = 1; i < job.ranks; i++, time += CALL_NS)
        ct_made_up_wait(rank, time, time + CT_MADE_UP_CALL_NS,
                        (struct ct_made_up_message){(self + job.ranks - i) % job.ranks, 0, 1024}, 2 * (uint64_t)i);
    return time;
}

static uint64_t write_freed(struct ct_made_up_job job, const struct ct_made_up_rank *rank, int32_t self, uint64_t step)
{
    uint64_t time = (3 * step + 1) * CALL_NS;
    ct_made_up_post(rank, time, rank->isend, (struct ct_made_up_message){(self + 1) % job.ranks, 0, 1024}, 2);
    ct_made_up_free(rank, time + CALL_NS, 2);
    ct_made_up_receive(rank, time + 2 * CALL_NS, time + 2 * CALL_NS + CT_MADE_UP_CALL_NS, false,
                       (struct ct_made_up_message){(self + job.ranks - 1) % job.ranks, 0, 1024});
    return time + 3 * CALL_NS;
}

void ct_made_up_job_write_journals(struct ct_made_up_job job, enum ct_made_up_shape shape, const char *folder)
{
    static step_fn *const writers[] = {
        [CT_SHAPE_HALO] = write_halo,         [CT_SHAPE_PIPELINE] = write_pipeline,
        [CT_SHAPE_REVERSED] = write_reversed, [CT_SHAPE_ALL_TO_ALL] = write_all_to_all,
        [CT_SHAPE_FREED] = write_freed,
    };
    for (int32_t self = 0; self < job.ranks; self++) {
        struct ct_made_up_rank rank = ct_made_up_rank_open(job, folder, self);
        uint64_t end = 0;
        for (uint64_t step = 0; step < job.steps; step++)
            end = writers[shape](job, &rank, self, step);
        ct_made_up_rank_close(&rank, end);
    }
}
