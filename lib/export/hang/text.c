/* The verdict first, then the evidence. Every list is cut to a screen or so; the JSON has all of it. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/export/hang/hardware.h"
#include "lib/export/hang/phrases.h"
#include "lib/export/hang/stacks.h"
#include "lib/table/units.h"

#define MAX_STEPS 10
#define MAX_GROUPS 20
#define MAX_COLLECTIVES 8
#define MAX_PROCESSES 4

static void write_rest(FILE *out, size_t count, size_t limit)
{
    if (count > limit)
        fprintf(out, "  and %zu more (--json lists them)\n", count - limit);
}

static void write_culprits(const struct ct_phrasing *phrasing, const int32_t *culprits)
{
    for (size_t i = 0; arrlenu(culprits) <= MAX_PROCESSES && i < arrlenu(culprits); i++) {
        const struct ct_hang_rank *rank = &phrasing->hang->ranks[culprits[i]];
        if (rank->fate == CT_FATE_ALIVE || rank->fate == CT_FATE_FROZEN)
            fprintf(phrasing->out, "Rank %d is process %u on %s.\n", rank->rank, rank->process->pid,
                    rank->process->host->name);
    }
}

static void write_chain(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    size_t count = arrlenu(finding->chain);
    bool is_cycle = finding->cycle_count > 0;
    if (count < 2)
        return;
    fputs(is_cycle ? "\nThe cycle (each waits for the next, and the last for the first):\n"
                   : "\nThe chain (each waits for the next):\n",
          phrasing->out);
    for (size_t i = 0; i < count && i < MAX_STEPS; i++) {
        fprintf(phrasing->out, "  rank %d ", finding->chain[i]->process->rank);
        ct_phrase_place(phrasing, finding->chain[i]);
        fputc('\n', phrasing->out);
    }
    write_rest(phrasing->out, count, MAX_STEPS);
    if (!is_cycle && finding->cause != NULL && finding->cause != arrlast(finding->chain)) {
        fprintf(phrasing->out, "  rank %d ", finding->rank);
        ct_phrase_place(phrasing, finding->cause);
        fputc('\n', phrasing->out);
    }
}

static void write_groups(const struct ct_phrasing *phrasing)
{
    struct ct_hang_group *groups = ct_phrase_groups(phrasing);
    FILE *out = phrasing->out;
    fputs("\nWhere the ranks are:\n", out);
    for (size_t i = 0; i < arrlenu(groups) && i < MAX_GROUPS; i++) {
        const struct ct_hang_group *group = &groups[i];
        fputs("  ", out);
        ct_phrase_ranks(phrasing, group->ranks);
        if (group->longest > 0)
            fprintf(out, " (%s%s)", group->shortest < group->longest / 2 ? "up to " : "",
                    ct_figure_time(group->longest).text);
        fputs(": ", out);
        for (const char *letter = group->state; *letter != '\0'; letter++)
            fputs(*letter == '\n' ? "\n      " : (char[]){*letter, '\0'}, out);
        fputc('\n', out);
    }
    write_rest(out, arrlenu(groups), MAX_GROUPS);
    ct_phrase_groups_free(groups);
}

static void write_collective(const struct ct_phrasing *phrasing, const struct ct_hang_collective *collective)
{
    const char *separator = ": ";
    fputs("  ", phrasing->out);
    ct_phrase_collective(phrasing, collective);
    for (enum ct_hang_stage stage = 0; stage < CT_STAGE_COUNT; stage++) {
        int32_t *ranks = ct_phrase_members(collective, stage);
        if (arrlen(ranks) > 0) {
            fputs(separator, phrasing->out);
            ct_phrase_ranks(phrasing, ranks);
            fprintf(phrasing->out, " %s",
                    stage == CT_STAGE_QUEUED ? "enqueued but not started" : ct_phrase_stage(stage));
            separator = "; ";
        }
        arrfree(ranks);
    }
    fputc('\n', phrasing->out);
}

static void write_collectives(const struct ct_phrasing *phrasing)
{
    size_t count = arrlenu(phrasing->hang->collectives);
    if (count > 0)
        fputs("\nUnfinished collectives (the first of each communicator):\n", phrasing->out);
    for (size_t i = 0; i < count && i < MAX_COLLECTIVES; i++)
        write_collective(phrasing, phrasing->hang->collectives[i]);
    write_rest(phrasing->out, count, MAX_COLLECTIVES);
}

static void write_doubts(const struct ct_phrasing *phrasing)
{
    size_t count;
    const struct ct_warning *warnings = ct_trace_warnings(phrasing->trace, &count);
    if (count > 0)
        fputs("\nDoubts:\n", phrasing->out);
    for (size_t i = 0; i < count; i++) {
        int32_t *ranks = NULL;
        for (size_t j = 0; j < warnings[i].rank_count; j++)
            arrput(ranks, warnings[i].ranks[j]);
        fputs("  ", phrasing->out);
        if (ranks != NULL)
            ct_phrase_ranks(phrasing, ranks);
        fprintf(phrasing->out, "%s%s\n", ranks != NULL ? ": " : "", warnings[i].message);
        arrfree(ranks);
    }
}

void ct_hang_write_text(struct ct_trace *trace, const struct ct_hang *hang, FILE *out)
{
    const struct ct_phrasing phrasing = {.trace = trace, .hang = hang, .out = out};
    fprintf(out, "%s: ", ct_phrase_verdict(hang->verdict));
    ct_phrase_summary(&phrasing);
    fputs(".\n", out);
    for (size_t i = 1; i < arrlenu(hang->findings); i++) {
        fputs("Then ", out);
        ct_phrase_finding(&phrasing, &hang->findings[i]);
        fputs(".\n", out);
    }
    if (hang->findings != NULL)
        write_culprits(&phrasing, hang->findings->culprits);
    ct_hardware_write_errors(&phrasing);
    if (ct_phrase_advice(hang) != NULL)
        fprintf(out, "%s\n", ct_phrase_advice(hang));
    ct_stacks_write_culprit(&phrasing);
    if (hang->findings != NULL)
        write_chain(&phrasing, hang->findings);
    if (hang->verdict != CT_HANG_FINISHED)
        write_groups(&phrasing);
    /* In a healthy job some rank is always absent from some collective, which would read as an accusation. */
    if (hang->findings != NULL || hang->verdict == CT_HANG_UNKNOWN) {
        write_collectives(&phrasing);
        ct_stacks_write_merged(&phrasing);
    }
    write_doubts(&phrasing);
}
