/* Writes the journals of a made-up job as time passes, with the checkpoints that its agents would add:
 *
 *     simulator FOLDER RANKS HOSTS PAST_SECONDS CUES
 *
 * The job has already run for PAST_SECONDS. In each step of 0.2 s a rank works, exchanges halos twice, and joins an
 * all-reduce. It takes the cues "slow", "hang" and "end" of tests/watch/job.c, and prints what that prints. */
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/offline/rank.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/summary/summary.h"

#define MILLISECOND 1000000ULL
#define WORK_NS (200 * MILLISECOND)
#define FLUSH_NS (500 * MILLISECOND)
#define FLUSHES_PER_CHECKPOINT 20
#define CULPRIT 1

struct job {
    struct ct_made_up_job shape;
    const char *folder, *cues;
    struct ct_made_up_rank *ranks;
    uint64_t step, time; /* of the first step that has not been written */
    int cue;             /* as job.c numbers them */
};

enum {
    SLOW = 1,
    HANG = 4,
    END = 16,
};

static int read_cue(const struct job *job, const char *name, int value)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s", job->cues, name) && access(path, F_OK) == 0 ? value : 0;
}

static uint64_t now(void)
{
    return ct_clock_sample().realtime_ns - ct_builder_epoch_ns;
}

static uint64_t length_of_step(const struct job *job)
{
    return (job->cue & SLOW ? 2 : 1) * WORK_NS + 4 * MILLISECOND;
}

/* The halos come first, so only the all-reduce waits for a slow rank. */
static void write_step(const struct job *job, int32_t self)
{
    const struct ct_made_up_rank *rank = &job->ranks[self];
    int32_t left = (self + job->shape.ranks - 1) % job->shape.ranks, right = (self + 1) % job->shape.ranks;
    uint64_t time = job->time + (uint64_t)rand() % 1000;
    for (int32_t tag = 0; tag < 2; tag++, time += MILLISECOND / 10) {
        struct ct_made_up_message from = {tag ? right : left, tag, 1024}, to = {tag ? left : right, tag, 1024};
        ct_made_up_post(rank, time + 1000, rank->irecv, from, 2);
        ct_made_up_post(rank, time + 2000, rank->isend, to, 3);
        ct_made_up_wait(rank, time + 3000, time + 20000, from, 2);
    }
    uint64_t arrival = time + (self == CULPRIT && job->cue & SLOW ? 2 : 1) * WORK_NS + (uint64_t)rand() % MILLISECOND;
    if (!(job->cue & HANG))
        ct_made_up_all_reduce(rank, arrival, job->time + length_of_step(job) - (uint64_t)rand() % 10000 - 10000);
    else if (self != CULPRIT)
        ct_made_up_enter_all_reduce(rank, arrival);
}

static void write_steps(struct job *job, uint64_t until)
{
    while (job->time + length_of_step(job) <= until) {
        for (int32_t self = 0; self < job->shape.ranks; self++)
            write_step(job, self);
        job->time = job->cue & HANG ? INT64_MAX : job->time + length_of_step(job);
        job->step++;
    }
}

/* Gives a checkpoint to one rank in `stride`. */
static void flush(const struct job *job, uint64_t number, uint64_t stride, uint64_t time)
{
    for (int32_t self = 0; self < job->shape.ranks; self++)
        ct_builder_flush(job->ranks[self].builder, job->ranks[self].skew + time);
    for (uint64_t self = number % stride; self < (uint64_t)job->shape.ranks; self += stride) {
        char stem[PATH_MAX];
        ct_file_path(stem, "%s/journal/host%" PRIu64 "/%" PRIu64 "-built", job->folder,
                     self * (uint64_t)job->shape.hosts / (uint64_t)job->shape.ranks, self);
        struct ct_summary_order order = {stem, 0644, MIN(job->time, time), .most_bytes = 2U << 20,
                                         .leaves_last_steps = true};
        if (!ct_summary_add(&order, &(struct ct_summary_progress){0}))
            errx(1, "cannot sum up %s", stem);
    }
}

int main(int argc, char **argv)
{
    if (argc != 6)
        errx(2, "usage: simulator FOLDER RANKS HOSTS PAST_SECONDS CUES");
    struct job job = {{(int)strtol(argv[2], NULL, 10), .hosts = (int)strtol(argv[3], NULL, 10)},
                      argv[1],
                      argv[5],
                      .time = MILLISECOND};
    ct_builder_epoch_ns = ct_clock_sample().realtime_ns - strtoull(argv[4], NULL, 10) * 1000 * MILLISECOND;
    job.ranks = ct_memory_allocate((size_t)job.shape.ranks, sizeof *job.ranks);
    for (int self = 0; self < job.shape.ranks; self++)
        job.ranks[self] = ct_made_up_rank_open(job.shape, job.folder, self);

    /* The past is written in long strides. */
    const uint64_t stride_ns = FLUSHES_PER_CHECKPOINT * FLUSH_NS;
    for (uint64_t time = stride_ns, past = now(); time < past; time += stride_ns) {
        write_steps(&job, time);
        flush(&job, 0, 1, time);
    }
    for (uint64_t number = 0; !(job.cue & END); number++) {
        uint64_t time = now();
        write_steps(&job, time);
        flush(&job, number, FLUSHES_PER_CHECKPOINT, time);
        if (number == 0)
            printf("0 %" PRIu64 " 0\n", job.step);
        int cue = read_cue(&job, "slow", SLOW) | read_cue(&job, "hang", HANG) | read_cue(&job, "end", END);
        if (cue != job.cue)
            printf("%d %" PRIu64 " %.3f\n", cue, job.step, (double)(ct_builder_epoch_ns + MIN(job.time, time)) / 1e9);
        job.cue = cue;
        fflush(stdout);
        uint64_t spent = now() - time;
        usleep((useconds_t)((FLUSH_NS - MIN(FLUSH_NS, spent)) / 1000));
    }
    free(job.ranks);
    return 0;
}
