#include "interpose/mpi/members.h"

#include <stdlib.h>
#include <xxhash.h>

#include "lib/record/record.h"

#define RUNS_PER_RECORD 64

/* Counts the runs, and stores them if there is room. */
static size_t split_into_runs(const int *ranks, int size, struct ct_mpi_run *runs)
{
    size_t run_count = 0;
    for (int start = 0, end = 0; start < size; start = end, run_count++) {
        int step = start + 1 < size ? ranks[start + 1] - ranks[start] : 0;
        for (end = start + 1; end < size && ranks[end] - ranks[end - 1] == step;)
            end++;
        if (runs != NULL)
            runs[run_count] = (struct ct_mpi_run){ranks[start], end - start, step};
    }
    return run_count;
}

static bool from_ranks(const int *ranks, int size, struct ct_mpi_members *members)
{
    size_t run_count = split_into_runs(ranks, size, NULL);
    struct ct_mpi_run *runs = calloc(run_count + 1, sizeof *runs);
    if (runs == NULL)
        return false;
    split_into_runs(ranks, size, runs);
    *members = (struct ct_mpi_members){size, run_count, runs};
    return true;
}

bool ct_mpi_members_of(ct_mpi_handle group, int size, ct_mpi_handle world, struct ct_mpi_members *members)
{
    int *positions = size > 0 ? calloc(2 * (size_t)size, sizeof(int)) : NULL;
    if (positions == NULL)
        return false;

    int *ranks = positions + size;
    for (int i = 0; i < size; i++)
        positions[i] = ranks[i] = i;
    /* Translating takes quadratic time in some libraries, so spare the largest group. */
    bool done = group == world || ct_mpi.ask.Group_translate_ranks(group, size, positions, world, ranks) == 0;
    for (int i = 0; i < size; i++)
        ranks[i] = ranks[i] < 0 ? -1 : ranks[i];
    done = done && from_ranks(ranks, size, members);
    free(positions);
    return done;
}

bool ct_mpi_members_copy(const struct ct_mpi_members *from, struct ct_mpi_members *members)
{
    *members = (struct ct_mpi_members){0};
    if (from->run_count == 0)
        return true;
    struct ct_mpi_run *runs = malloc(from->run_count * sizeof *runs);
    if (runs == NULL)
        return false;
    memcpy(runs, from->runs, from->run_count * sizeof *runs);
    *members = (struct ct_mpi_members){from->size, from->run_count, runs};
    return true;
}

void ct_mpi_members_free(struct ct_mpi_members *members)
{
    free(members->runs);
    *members = (struct ct_mpi_members){0};
}

int ct_mpi_members_find(const struct ct_mpi_members *members, int rank)
{
    int position = 0;
    for (size_t i = 0; i < members->run_count; position += members->runs[i++].count) {
        const struct ct_mpi_run *run = &members->runs[i];
        int index = run->step != 0 ? (rank - run->first) / run->step : 0;
        if (rank >= 0 && index >= 0 && index < run->count && run->first + index * run->step == rank)
            return position + index;
    }
    return -1;
}

uint64_t ct_mpi_members_hash(const struct ct_mpi_members *members, uint64_t seed)
{
    return members->runs != NULL ? XXH64(members->runs, members->run_count * sizeof *members->runs, seed) : seed;
}

void ct_mpi_members_define(const struct ct_mpi_members *members, uint64_t key, bool second)
{
    uint64_t position = 0;
    for (size_t done = 0; done < members->run_count;) {
        uint64_t words[3 + 3 * RUNS_PER_RECORD] = {key, second, position};
        size_t count = 3;
        for (; count < CT_LENGTH(words) && done < members->run_count; done++) {
            const struct ct_mpi_run *run = &members->runs[done];
            words[count++] = (uint64_t)(int64_t)run->first;
            words[count++] = (uint64_t)run->count;
            words[count++] = (uint64_t)(int64_t)run->step;
            position += (uint64_t)run->count;
        }
        ct_record_define(CT_DEFINE_MEMBERS, words, count, NULL);
    }
}
