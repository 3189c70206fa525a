/* Puts ranks together whose state reads the same. */
#include "lib/base/array.h"
#include "lib/base/map.h"
#include "lib/export/hang/phrases.h"

/* With more groups than this, ranks that differ only in peers and numbers are put together too. */
#define MAX_EXACT_GROUPS 16
#define MAX_PLACES 4

static void write_state(const struct ct_phrasing *phrasing, const struct ct_hang_rank *rank)
{
    if (rank->fate == CT_FATE_UNTRACED || (rank->fate == CT_FATE_EXITED && rank->finalized)) {
        fputs(rank->finalized ? "exited after MPI_Finalize" : "no journal", phrasing->out);
        return;
    }
    fputs(ct_phrase_fate(rank->fate), phrasing->out);
    size_t threads = 0, streams = 0;
    for (size_t i = 0; i < arrlenu(rank->places); i++) {
        size_t *count = rank->places[i].kind == CT_PLACE_STREAM ? &streams : &threads;
        if (++*count > MAX_PLACES)
            continue;
        fputs(i == 0 ? " " : count == &threads ? "\nanother thread " : "\n", phrasing->out);
        ct_phrase_place(phrasing, &rank->places[i]);
    }
}

static struct ct_hang_group *group_ranks(const struct ct_phrasing *phrasing)
{
    struct ct_map known = {0};
    struct ct_hang_group *groups = NULL;
    for (size_t i = 0; i < arrlenu(phrasing->hang->ranks); i++) {
        const struct ct_hang_rank *rank = &phrasing->hang->ranks[i];
        struct ct_phrase_text text;
        ct_phrase_begin(phrasing, &text);
        write_state(&text.phrasing, rank);
        char *state = ct_phrase_end(&text);
        size_t index = ct_map_number(&known, ct_key_of(state, text.length, 0));
        bool is_new = index == arrlenu(groups);
        if (is_new)
            arrput(groups, ((struct ct_hang_group){.state = state, .shortest = INT64_MAX}));
        struct ct_hang_group *group = CT_ARRAY_AT(groups, index);
        int64_t duration = rank->places != NULL && rank->fate != CT_FATE_EXITED ? rank->places[0].duration : 0;
        group->shortest = duration < group->shortest ? duration : group->shortest;
        group->longest = duration > group->longest ? duration : group->longest;
        arrput(group->ranks, rank->rank);
        if (!is_new)
            free(state);
    }
    ct_map_free(&known);
    return groups;
}

static int compare_groups(const void *left, const void *right)
{
    const struct ct_hang_group *a = left, *b = right;
    int order = ct_array_order(b->has_culprit, a->has_culprit);
    order = order != 0 ? order : ct_array_order(arrlen(a->ranks), arrlen(b->ranks));
    return order != 0 ? order : ct_array_order(a->ranks[0], b->ranks[0]);
}

struct ct_hang_group *ct_phrase_groups(const struct ct_phrasing *phrasing)
{
    struct ct_hang_group *groups = group_ranks(phrasing);
    if (arrlen(groups) > MAX_EXACT_GROUPS) {
        struct ct_phrasing general = *phrasing;
        general.is_general = true;
        ct_phrase_groups_free(groups);
        groups = group_ranks(&general);
    }
    const int32_t *culprits = phrasing->hang->findings != NULL ? phrasing->hang->findings->culprits : NULL;
    for (size_t i = 0; i < arrlenu(groups); i++) {
        for (size_t j = 0; j < arrlenu(groups[i].ranks); j++)
            groups[i].has_culprit |= ct_hang_ranks_have(culprits, groups[i].ranks[j]);
    }
    ct_array_sort(groups, sizeof *groups, compare_groups);
    return groups;
}

void ct_phrase_groups_free(struct ct_hang_group *groups)
{
    for (size_t i = 0; i < arrlenu(groups); i++) {
        arrfree(groups[i].ranks);
        free(groups[i].state);
    }
    arrfree(groups);
}
