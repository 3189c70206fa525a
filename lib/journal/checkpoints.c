#include "lib/journal/checkpoints.h"

#include <stb/stb_ds.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/format/stack_records.h"
#include "lib/journal/index.h"

struct ct_listed_checkpoint *ct_checkpoints_list(int fd)
{
    struct ct_listed_checkpoint *list = NULL;
    struct {
        struct ct_block block;
        struct ct_summary summary;
    } head;
    struct stat status;
    uint64_t size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    for (uint64_t offset = 0; size - offset >= sizeof head; offset += arrlast(list).size) {
        if (!ct_file_read_at(fd, (off_t)offset, sizeof head, &head) || !ct_block_header_is_intact(&head.block) ||
            head.block.type != CT_BLOCK_SUMMARY || head.block.length != sizeof head.summary ||
            !ct_block_payload_is_intact(&head.block, &head.summary) ||
            head.summary.length > size - offset - sizeof head)
            break;
        arrput(list, ((struct ct_listed_checkpoint){head.summary, offset, sizeof head + head.summary.length}));
    }
    return list;
}

/* A program with large checkpoints has large steps too. */
uint64_t ct_checkpoints_last_steps_bytes(const struct ct_summary *newest)
{
    return MAX(16U << 10, 2 * newest->length);
}

static bool precedes(struct ct_file_position a, struct ct_file_position b)
{
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

static struct ct_file_position position_of(const struct ct_journal *journal, const struct ct_block_place *place)
{
    return (struct ct_file_position){journal->sources[place->source].number, place->position - sizeof place->block};
}

/* How many bytes a stream has after the checkpoint at which it was opened. `place` is its first block. */
static uint64_t length_of(const struct ct_journal *journal, const struct ct_block_place *place)
{
    uint64_t first = 0, last = 0;
    for (uint32_t stream = place->block.stream;
         place != journal->places + arrlen(journal->places) && place->block.stream == stream; place++) {
        if (place->block.type == CT_BLOCK_RESUME)
            first = ct_stream_bytes(place->block.chunk, place->block.offset);
        if (place->block.type <= CT_BLOCK_LAST_RECORDS)
            last = MAX(last, ct_stream_bytes(place->block.chunk, place->block.offset + place->block.length));
    }
    return last - MIN(first, last);
}

/* A chunk can be decoded only from its start. From time to time the drain writes each open one again from there, so
 * that the newest such copy is enough. */
static void cut_stream(const struct ct_journal *journal, const struct ct_block_place *place,
                       struct ct_stream_position at, struct ct_journal_cut *cut)
{
    struct ct_file_position copy = {0};
    bool has_copy = false;
    uint64_t first = 0, length = length_of(journal, place);
    for (; place != journal->places + arrlen(journal->places) && place->block.stream == at.stream; place++) {
        const struct ct_block *block = &place->block;
        struct ct_file_position position = position_of(journal, place);
        if (block->type == CT_BLOCK_RESUME)
            first = ct_stream_bytes(block->chunk, block->offset);
        if (block->type > CT_BLOCK_LAST_RECORDS)
            continue;
        if (block->chunk > at.chunk && precedes(position, cut->start))
            cut->start = position;
        if (block->chunk == at.chunk && block->offset == 0 && !precedes(position, copy)) {
            copy = position;
            has_copy = true;
        }
    }
    if (has_copy && precedes(copy, cut->start))
        cut->start = copy;
    uint64_t before = MIN(ct_stream_bytes(at.chunk, at.offset) - first, length);
    cut->bytes_before += before;
    cut->bytes_after += length - before;
    arrput(cut->resumes,
           ((struct ct_block){.type = CT_BLOCK_RESUME, .stream = at.stream, .chunk = at.chunk, .offset = at.offset}));
}

/* An stb_ds array with the first block of each stream of events. */
static const struct ct_block_place **find_streams(const struct ct_journal *journal)
{
    const struct ct_block_place **firsts = NULL;
    uint32_t last = CT_STREAM_DEFINITIONS;
    for (size_t i = 0; i < arrlenu(journal->places); i++) {
        if (journal->places[i].block.stream != last && journal->places[i].block.stream != CT_STREAM_TOTALS)
            arrput(firsts, &journal->places[i]);
        last = journal->places[i].block.stream;
    }
    return firsts;
}

uint64_t ct_journal_time_before_end(const struct ct_journal *journal, uint64_t bytes)
{
    const struct ct_block_place **firsts = find_streams(journal);
    uint64_t longest = 0;
    uint32_t stream = CT_STREAM_DEFINITIONS;
    for (size_t i = 0; i < arrlenu(firsts) && firsts[i]->block.stream < CT_STREAM_SAMPLES; i++) {
        uint64_t length = length_of(journal, firsts[i]);
        stream = length > longest ? firsts[i]->block.stream : stream;
        longest = MAX(length, longest);
    }
    arrfree(firsts);
    return longest > bytes ? ct_journal_stream_after(journal, stream, longest - bytes) : 0;
}

struct ct_journal_cut ct_journal_cut(struct ct_journal *journal, uint64_t until, uint64_t most_bytes)
{
    const struct ct_block_place **firsts = find_streams(journal);
    struct ct_stream_position *stops = NULL;
    struct ct_journal_cut cut = {.is_as_asked = true};
    for (size_t i = 0; i < arrlenu(firsts); i++) {
        uint64_t after = ct_journal_stream_after(journal, firsts[i]->block.stream, most_bytes);
        cut.is_as_asked &= until <= after;
        until = MIN(until, after);
    }
    until = MAX(until, MAX(journal->info.kept_ticks, journal->info.first_ticks));
    for (size_t i = 0; i < arrlenu(journal->sources); i++) {
        struct ct_file_position end = {journal->sources[i].number, journal->sources[i].end};
        if (journal->sources[i].bytes == NULL && precedes(cut.start, end))
            cut.start = end;
    }
    for (size_t i = 0; i < arrlenu(firsts); i++) {
        arrput(stops, ct_journal_stream_at(journal, firsts[i]->block.stream, until));
        cut_stream(journal, firsts[i], arrlast(stops), &cut);
    }
    if (until == UINT64_MAX)
        arrfree(stops);
    journal->stops = stops;
    cut.ticks = MIN(until, journal->info.last_ticks + 1);
    arrfree(firsts);
    return cut;
}

void ct_journal_replace(struct ct_journal *journal, const uint8_t *checkpoint, size_t size)
{
    while (arrlen(journal->places) > 0 && arrlast(journal->places).block.stream != CT_STREAM_DEFINITIONS)
        (void)arrpop(journal->places);
    arrfree(journal->polls);
    arrfree(journal->stops);
    struct ct_journal_source source = {.bytes = memcpy(ct_memory_allocate_raw(size), checkpoint, size), .size = size};
    struct ct_error error;
    uint64_t unfinished = 0;
    arrput(journal->sources, source);
    journal->needs_checkpoint = true;
    ct_journal_scan(journal, -1, &unfinished, &error);
    ct_journal_sort(journal);
}
