/* An irregular job. In each step all ranks work for a random time, and then take part in one exchange of a random kind.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "bench/offline/rank.h"

#define CALL_NS 1000ULL
#define LATENCY_NS 3000ULL

struct simulation {
    int count;
    struct ct_made_up_rank *ranks;
    uint64_t *now, *arrived; /* by rank */
    unsigned seed;
};

static int pick(struct simulation *job, int limit)
{
    return rand_r(&job->seed) % limit;
}

static void all_reduce(struct simulation *job)
{
    uint64_t last = 0;
    for (int i = 0; i < job->count; i++)
        last = MAX(last, job->arrived[i]);
    for (int i = 0; i < job->count; i++)
        ct_made_up_all_reduce(&job->ranks[i], job->arrived[i], job->now[i] = last + LATENCY_NS);
}

static void shift(struct simulation *job)
{
    int distance = 1 + pick(job, job->count - 1), tag = pick(job, 3);
    uint64_t count = 1ULL << pick(job, 16);
    for (int i = 0; i < job->count; i++) {
        const struct ct_made_up_rank *rank = &job->ranks[i];
        struct ct_made_up_message from = {(i + job->count - distance) % job->count, tag, count};
        uint64_t time = job->arrived[i];
        ct_made_up_post(rank, time, rank->irecv, from, 2);
        ct_made_up_post(rank, time + CALL_NS, rank->isend,
                        (struct ct_made_up_message){(i + distance) % job->count, tag, count}, 3);
        job->now[i] = MAX(time, job->arrived[from.peer]) + CALL_NS + LATENCY_NS;
        ct_made_up_wait(rank, time + 2 * CALL_NS, job->now[i], from, 2);
    }
}

static void gather_from_any(struct simulation *job)
{
    int root = pick(job, job->count);
    for (int i = 0; i < job->count; i++) {
        if (i == root)
            continue;
        ct_made_up_send(&job->ranks[i], job->arrived[i], (struct ct_made_up_message){root, 7, 4});
        job->now[i] += CALL_NS;
        uint64_t begin = job->now[root];
        job->now[root] = MAX(begin, job->arrived[i]) + LATENCY_NS;
        ct_made_up_receive(&job->ranks[root], begin, job->now[root], true, (struct ct_made_up_message){i, 7, 4});
    }
}

static void pass_along(struct simulation *job)
{
    for (int i = 1; i < job->count; i++) {
        uint64_t sent = job->now[i - 1];
        ct_made_up_send(&job->ranks[i - 1], sent, (struct ct_made_up_message){i, 9, 512});
        job->now[i - 1] += CALL_NS;
        job->now[i] = MAX(job->arrived[i], sent) + LATENCY_NS;
        ct_made_up_receive(&job->ranks[i], job->arrived[i], job->now[i], false,
                           (struct ct_made_up_message){i - 1, 9, 512});
    }
}

void ct_made_up_job_write_random(struct ct_made_up_job shape, unsigned seed, const char *folder)
{
    static void (*const exchanges[])(struct simulation *) = {all_reduce, shift, shift, gather_from_any, pass_along};
    size_t count = (size_t)shape.ranks;
    struct simulation job = {shape.ranks, calloc(count, sizeof *job.ranks), calloc(count, sizeof(uint64_t)),
                             calloc(count, sizeof(uint64_t)), seed};
    for (int i = 0; i < job.count; i++)
        job.ranks[i] = ct_made_up_rank_open(shape, folder, i);
    int slow = pick(&job, job.count);
    for (uint64_t step = 0; step < shape.steps; step++) {
        /* Whole microseconds make many things happen at the same moment. */
        for (int i = 0; i < job.count; i++)
            job.arrived[i] = job.now[i] += CALL_NS * (uint64_t)(1 + pick(&job, i == slow ? 400 : 50));
        exchanges[pick(&job, CT_LENGTH(exchanges))](&job);
    }
    for (int i = 0; i < job.count; i++)
        ct_made_up_rank_close(&job.ranks[i], job.now[i] + CALL_NS);
    free(job.ranks);
    free(job.now);
    free(job.arrived);
}
