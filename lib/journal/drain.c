#include "lib/journal/drain.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

/* An item is at most two blocks. */
#define ITEMS_PER_BATCH (CT_OUTPUT_BATCH / 2)

static const struct ct_block loss_block = {.type = CT_BLOCK_LOSS, .length = sizeof(struct ct_loss)};

static void flush(struct ct_drain *drain)
{
    if (!ct_output_flush(&drain->output))
        drain->loss.code = (uint64_t)errno;
}

static void write_sample(struct ct_drain *drain)
{
    struct ct_clock_sample sample = ct_clock_sample();
    ct_output_add(&drain->output, (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof sample}, &sample);
    flush(drain);
}

bool ct_drain_open(struct ct_drain *drain, struct ct_pool *pool, const char *stem, mode_t mode, struct ct_error *error)
{
    char path[PATH_MAX];
    drain->pool = pool;
    if (!ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem))
        return ct_error_set(error, errno, "cannot create %s", stem);
    if (!ct_output_create(&drain->output, path, mode, error))
        return false;
    ct_output_add(&drain->output, loss_block, &drain->loss);
    write_sample(drain);
    if (drain->loss.code == 0)
        return true;
    ct_output_close(&drain->output);
    unlink(path);
    return ct_error_set(error, (int)drain->loss.code, "cannot write %s", path);
}

/* Acquiring `used` makes the bytes below it visible. False if there is nothing new to write. */
static bool look_at(struct ct_chunk *chunk, bool full, struct ct_drain_item *item)
{
    struct ct_chunk_header *header = &chunk->header;
    *item = (struct ct_drain_item){chunk, atomic_load_explicit(&header->used, memory_order_acquire), full, {0}};
    struct ct_polls polls = {header->poll_count, header->poll_ticks, header->poll_end};
    /* The run of polls belongs to this `used` only if no record has been added meanwhile. */
    if (polls.count != 0 && polls.end != header->written_poll_end && header->used == item->used)
        item->polls = polls;
    return full || item->used != header->written || item->polls.count != 0;
}

static size_t collect(struct ct_drain *drain, size_t count, bool definitions, bool open_too)
{
    uint32_t chunk_count = atomic_load_explicit(&drain->pool->count, memory_order_acquire);
    for (uint32_t i = 0; i < chunk_count; i++) {
        struct ct_chunk *chunk = drain->pool->chunks[i];
        uint32_t state = atomic_load_explicit(&chunk->header.state, memory_order_acquire);
        bool wanted = state == CT_CHUNK_FULL || (state == CT_CHUNK_OPEN && open_too);
        if (wanted && (chunk->header.stream == CT_STREAM_DEFINITIONS) == definitions)
            count += look_at(chunk, state == CT_CHUNK_FULL, &drain->items[count]);
    }
    return count;
}

static int compare_items(const void *left, const void *right)
{
    const struct ct_chunk_header *a = &((const struct ct_drain_item *)left)->chunk->header;
    const struct ct_chunk_header *b = &((const struct ct_drain_item *)right)->chunk->header;
    uint64_t first = ct_word_pair(a->sequence, a->stream);
    uint64_t second = ct_word_pair(b->sequence, b->stream);
    return (first > second) - (first < second);
}

static void add_item(struct ct_drain *drain, const struct ct_drain_item *item)
{
    const struct ct_chunk_header *header = &item->chunk->header;
    struct ct_block block = {.type = item->full ? CT_BLOCK_LAST_RECORDS : CT_BLOCK_RECORDS,
                             .stream = header->stream,
                             .chunk = header->sequence,
                             .offset = header->written,
                             .length = item->used - header->written};
    /* Definitions go twice, since one flipped bit among them would cost the meaning of the whole journal. */
    int copies = header->stream == CT_STREAM_DEFINITIONS ? 2 : 1;
    for (int i = 0; i < copies && (item->full || block.length != 0); i++)
        ct_output_add(&drain->output, block, item->chunk->bytes + block.offset);
    if (item->polls.count != 0) {
        block.type = CT_BLOCK_POLLS;
        block.offset = item->used;
        block.length = sizeof item->polls;
        ct_output_add(&drain->output, block, &item->polls);
    }
}

static void count_lost(struct ct_drain *drain, const struct ct_drain_item *item)
{
    struct ct_decoder *decoder = &drain->decoder;
    const uint8_t *first_lost = item->chunk->bytes + item->chunk->header.written;
    ct_decoder_begin(decoder, item->chunk->bytes, item->used);
    for (struct ct_record record; ct_decoder_next(decoder, &record);)
        drain->loss.records +=
            decoder->next > first_lost && (record.type == CT_RECORD_ENTER || record.type == CT_RECORD_NOTE);
}

static void write_batch(struct ct_drain *drain, const struct ct_drain_item *items, size_t count)
{
    for (size_t i = 0; i < count && drain->loss.code == 0; i++)
        add_item(drain, &items[i]);
    flush(drain);
    for (const struct ct_drain_item *item = items; item != items + count; item++) {
        struct ct_chunk_header *header = &item->chunk->header;
        if (drain->loss.code != 0 && header->stream != CT_STREAM_DEFINITIONS)
            count_lost(drain, item);
        header->written = item->used;
        if (item->polls.count != 0)
            header->written_poll_end = item->polls.end;
        if (item->full)
            atomic_store_explicit(&header->state, CT_CHUNK_FREE, memory_order_release);
    }
}

void ct_drain_pass(struct ct_drain *drain, bool everything)
{
    /* Definitions are looked at last and written first, so no record reaches the file before its meaning. */
    size_t count = collect(drain, collect(drain, 0, false, everything), true, true);
    qsort(drain->items, count, sizeof drain->items[0], compare_items);
    for (size_t i = 0; i < count; i += ITEMS_PER_BATCH)
        write_batch(drain, &drain->items[i], count - i < ITEMS_PER_BATCH ? count - i : ITEMS_PER_BATCH);

    if (everything && drain->loss.code == 0)
        write_sample(drain);
    if (drain->loss.code != 0)
        ct_output_rewrite_first(&drain->output, loss_block, &drain->loss);
}

void ct_drain_close(struct ct_drain *drain)
{
    if (!ct_output_close(&drain->output) && drain->loss.code == 0)
        drain->loss.code = (uint64_t)errno;
}
