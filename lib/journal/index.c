/* Puts the blocks of a journal in order. */
#include "lib/journal/index.h"

#include <stdlib.h>

#include "lib/base/array.h"
#include "lib/format/stack_records.h"

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static uint32_t section_of(const struct ct_block *block)
{
    return block->type == CT_BLOCK_CARRIED ? 0 : block->type == CT_BLOCK_RESUME ? 1 : 2;
}

static int compare_places(const void *left, const void *right)
{
    const struct ct_block *a = &((const struct ct_block_place *)left)->block;
    const struct ct_block *b = &((const struct ct_block_place *)right)->block;
    int order = compare(ct_word_pair(section_of(a), a->stream), ct_word_pair(section_of(b), b->stream));
    if (order == 0)
        order = compare(a->chunk, b->chunk);
    return order != 0 ? order : compare(ct_word_pair(a->length, a->offset), ct_word_pair(b->length, b->offset));
}

static int compare_samples(const void *a, const void *b)
{
    return compare(((const struct ct_clock_sample *)a)->ticks, ((const struct ct_clock_sample *)b)->ticks);
}

void ct_journal_sort(struct ct_journal *journal)
{
    arrfree(journal->streams);
    CT_ARRAY_FIT(journal->sources);
    CT_ARRAY_FIT(journal->places);
    CT_ARRAY_FIT(journal->samples);
    if (journal->places != NULL)
        qsort(journal->places, arrlenu(journal->places), sizeof *journal->places, compare_places);
    if (journal->samples != NULL)
        qsort(journal->samples, arrlenu(journal->samples), sizeof *journal->samples, compare_samples);
    uint32_t last = CT_STREAM_DEFINITIONS;
    for (ptrdiff_t i = 0; i < arrlen(journal->places); i++) {
        if (journal->places[i].block.stream != last && journal->places[i].block.stream < CT_STREAM_SAMPLES) {
            last = journal->places[i].block.stream;
            arrput(journal->streams, last);
        }
    }
    journal->info.samples = journal->samples;
    journal->info.sample_count = arrlenu(journal->samples);
    journal->info.streams = journal->streams;
    journal->info.stream_count = arrlenu(journal->streams);
}

const char *ct_journal_stem(const struct ct_journal *journal)
{
    return journal->stem != NULL ? journal->stem : "";
}

const struct ct_journal_info *ct_journal_info(const struct ct_journal *journal)
{
    return &journal->info;
}
