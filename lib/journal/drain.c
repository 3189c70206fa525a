#include "lib/journal/drain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/format/records.h"
#include "lib/format/stack_records.h"
#include "lib/journal/progress.h"

/* An item is at most two blocks. */
#define ITEMS_PER_BATCH (CT_OUTPUT_BATCH / 2)

static bool keeps_all(const struct ct_drain *drain)
{
    return drain->events == &drain->output;
}

static void check(struct ct_drain *drain, bool succeeded)
{
    if (!succeeded && drain->loss.code == 0)
        drain->loss.code = (uint64_t)errno;
}

static void write_sample(struct ct_drain *drain, struct ct_output *output, struct ct_clock_sample sample)
{
    ct_output_add(output, (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof sample}, &sample);
    check(drain, ct_output_flush(output));
}

/* These are in the order of struct ct_head. */
static void add_first_blocks(struct ct_drain *drain)
{
    ct_output_add(&drain->output, (struct ct_block){.type = CT_BLOCK_LOSS, .length = sizeof drain->loss}, &drain->loss);
    ct_output_add(&drain->output, (struct ct_block){.type = CT_BLOCK_STATUS, .length = sizeof drain->status},
                  &drain->status);
}

static bool left_room(const struct ct_drain *drain)
{
    return drain->output.was_refused || drain->events->was_refused;
}

static struct ct_status status_now(const struct ct_drain *drain, bool is_closing)
{
    const struct ct_spool_header *header = drain->pool->header;
    return (struct ct_status){.blocked_ns = header->blocked_ns,
                              .dropped = header->dropped,
                              .newest_file = drain->segments.newest,
                              .flags = (header->is_watched || is_closing ? 0 : CT_STATUS_BEHIND) |
                                       (left_room(drain) ? CT_STATUS_LEFT_ROOM : 0)};
}

static void update_first_blocks(struct ct_drain *drain, bool is_closing)
{
    struct ct_status status = status_now(drain, is_closing);
    if (drain->loss.code == 0 && memcmp(&status, &drain->status, sizeof status) == 0)
        return;
    drain->status = status;
    add_first_blocks(drain);
    ct_output_rewrite_first(&drain->output);
}

bool ct_drain_has_failed(const struct ct_drain *drain, struct ct_error *error)
{
    if (drain->loss.code == 0)
        return false;
    if (left_room(drain))
        ct_error_set(error, 0, "No space left for %s: the last %.1f MiB of its disk are left to the program",
                     drain->output.path, (double)drain->disk.free / (1 << 20));
    else
        ct_error_set(error, (int)drain->loss.code, "cannot write %s", drain->output.path);
    return true;
}

bool ct_drain_open(struct ct_drain *drain, struct ct_pool *pool, const struct ct_writer_config *config,
                   const char *stem, struct ct_error *error)
{
    char path[PATH_MAX];
    drain->pool = pool;
    drain->events = config->keep_bytes == CT_SIZE_ALL ? &drain->output : &drain->segments.output;
    drain->output.disk = &drain->disk;
    if (!ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem))
        return ct_error_set(error, errno, "cannot create %s", stem);
    if (!ct_output_create(&drain->output, path, config->file_mode, error))
        return false;
    ct_pool_set_stem(pool, stem);
    ct_disk_open(&drain->disk, drain->output.fd, config->job_size, config->keep_bytes);
    drain->status = status_now(drain, false);
    static const struct ct_death alive;
    add_first_blocks(drain);
    ct_output_add(&drain->output, (struct ct_block){.type = CT_BLOCK_DEATH, .length = sizeof alive}, &alive);
    write_sample(drain, &drain->output, pool->header->first_sample);
    if (drain->loss.code == 0 && !keeps_all(drain))
        check(drain, ct_segments_open(&drain->segments, stem, config->file_mode, config->keep_bytes, &drain->disk));
    if (!ct_drain_has_failed(drain, error))
        return true;
    ct_output_close(&drain->output);
    unlink(path);
    return false;
}

/* Acquiring `used` makes the bytes below it visible. */
static void look_at(struct ct_chunk *chunk, bool full, struct ct_drain_item *item)
{
    struct ct_chunk_header *header = &chunk->header;
    *item =
        (struct ct_drain_item){chunk, atomic_load_explicit(&header->used, memory_order_acquire), full, {{0}, {{0}}}};
    struct ct_poll_run polls = ct_chunk_polls(chunk);
    /* The run of polls belongs to this `used` only if no record has been added meanwhile. */
    if (polls.first.count != 0 && polls.first.end != header->written_poll_end && header->used == item->used)
        item->polls = polls;
}

static size_t collect(struct ct_drain *drain, size_t count, bool definitions, bool open_too)
{
    uint32_t chunk_count = atomic_load_explicit(&drain->pool->count, memory_order_acquire);
    for (uint32_t i = 0; i < chunk_count; i++) {
        struct ct_chunk *chunk = drain->pool->chunks[i];
        uint32_t state = atomic_load_explicit(&chunk->header.state, memory_order_acquire);
        if (state == CT_CHUNK_OPEN && atomic_compare_exchange_strong(&chunk->header.state, &state, CT_CHUNK_SEEN))
            state = CT_CHUNK_SEEN;
        bool wanted = state == CT_CHUNK_FULL || (state == CT_CHUNK_SEEN && open_too);
        if (wanted && (chunk->header.stream == CT_STREAM_DEFINITIONS) == definitions)
            look_at(chunk, state == CT_CHUNK_FULL, &drain->items[count++]);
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
    /* A chunk of samples takes minutes to fill, in hundreds of pieces. Written whole once more, it lets a reader forget
     * them. */
    if (item->full && header->stream == CT_STREAM_SAMPLES) {
        block.offset = 0;
        block.length = item->used;
    }
    /* Definitions go twice, since one flipped bit among them would cost the meaning of the whole journal. */
    int copies = header->stream == CT_STREAM_DEFINITIONS ? 2 : 1;
    struct ct_output *output = header->stream == CT_STREAM_DEFINITIONS ? &drain->output : drain->events;
    for (int i = 0; i < copies && (item->full || block.length != 0); i++)
        ct_output_add(output, block, item->chunk->bytes + block.offset);
    if (item->polls.first.count != 0) {
        block.type = CT_BLOCK_POLLS;
        block.offset = item->used;
        block.length = ct_poll_run_length(&item->polls);
        ct_output_add(output, block, &item->polls);
    }
}

uint64_t ct_drain_count_unwritten(struct ct_decoder *decoder, const struct ct_chunk *chunk, uint32_t used)
{
    uint64_t count = 0;
    const uint8_t *first = chunk->bytes + chunk->header.written;
    ct_decoder_begin(decoder, chunk->bytes, used);
    for (struct ct_record record; ct_decoder_next(decoder, &record);)
        count += decoder->next > first &&
                 (record.type == CT_RECORD_ENTER || (record.type == CT_RECORD_NOTE && record.kind != CT_NOTE_STALL));
    return count;
}

static void write_batch(struct ct_drain *drain, const struct ct_drain_item *items, size_t count)
{
    for (size_t i = 0; i < count && drain->loss.code == 0; i++)
        add_item(drain, &items[i]);
    check(drain, ct_output_flush(&drain->output));
    check(drain, ct_output_flush(drain->events));
    for (const struct ct_drain_item *item = items; item != items + count; item++) {
        struct ct_chunk_header *header = &item->chunk->header;
        if (drain->loss.code != 0 && header->stream != CT_STREAM_DEFINITIONS)
            drain->loss.records += ct_drain_count_unwritten(&drain->decoder, item->chunk, item->used);
        header->written = item->used;
        if (item->polls.first.count != 0)
            header->written_poll_end = item->polls.first.end;
        if (item->full)
            atomic_store_explicit(&header->state, CT_CHUNK_FREE, memory_order_release);
    }
}

/* A chunk that the fold has not read to its end stays in the spool for the next pass. */
static void fold(struct ct_drain *drain, size_t count, uint64_t horizon)
{
    for (size_t i = 0; i < count; i++) {
        const struct ct_drain_item *item = &drain->items[i];
        const struct ct_chunk_header *header = &item->chunk->header;
        drain->fold_chunks[i] =
            (struct ct_fold_chunk){header->stream, header->sequence, item->chunk->bytes, item->used, item->full};
    }
    ct_fold_read(drain->segments.fold, drain->fold_chunks, count, horizon);
    for (size_t i = 0; i < count; i++)
        drain->items[i].full = drain->fold_chunks[i].full;
}

/* The new file must stand by itself, so the chunks that are still open go into it from their start. */
static void begin_segment(struct ct_drain *drain, size_t count)
{
    check(drain, ct_segments_advance(&drain->segments));
    for (size_t i = 0; i < count && drain->loss.code == 0; i++) {
        struct ct_chunk_header *header = &drain->items[i].chunk->header;
        if (!drain->items[i].full && header->stream != CT_STREAM_DEFINITIONS) {
            header->written = 0;
            header->written_poll_end = 0;
        }
    }
}

static void push(struct ct_drain *drain)
{
    uint64_t began = ct_clock_monotonic_ns();
    ct_output_push(&drain->output);
    if (!keeps_all(drain))
        ct_output_push(drain->events);
    ct_disk_note_push(&drain->disk, began);
}

void ct_drain_pass(struct ct_drain *drain, bool everything)
{
    ct_progress_step();
    /* The totals of COMMTRACE_KEEP cannot be carried over a gap. */
    if (!keeps_all(drain) && drain->pool->header->dropped != 0 && drain->loss.code == 0)
        drain->loss.code = ETIMEDOUT;
    uint64_t horizon = ct_clock_now();
    /* Definitions are looked at last and written first, so no record reaches the file before its meaning. */
    size_t count = collect(drain, collect(drain, 0, false, everything || !keeps_all(drain)), true, true);
    qsort(drain->items, count, sizeof drain->items[0], compare_items);
    if (!keeps_all(drain) && drain->loss.code == 0)
        fold(drain, count, horizon);
    for (size_t i = 0; i < count; i += ITEMS_PER_BATCH)
        write_batch(drain, &drain->items[i], count - i < ITEMS_PER_BATCH ? count - i : ITEMS_PER_BATCH);

    bool is_due = drain->loss.code == 0 && !keeps_all(drain) && ct_segments_is_due(&drain->segments);
    if (is_due)
        begin_segment(drain, count);
    if ((everything || is_due) && drain->loss.code == 0)
        write_sample(drain, drain->events, ct_clock_sample());
    update_first_blocks(drain, false);
    if (everything && ct_disk_push_is_due(&drain->disk))
        push(drain);
}

void ct_drain_close(struct ct_drain *drain)
{
    if (!keeps_all(drain)) {
        if (drain->segments.keep == 0 && drain->loss.code == 0)
            check(drain, ct_segments_advance(&drain->segments));
        if (drain->loss.code == 0)
            write_sample(drain, drain->events, ct_clock_sample());
        check(drain, ct_output_close(drain->events));
    }
    update_first_blocks(drain, true);
    check(drain, ct_output_close(&drain->output));
}

void ct_drain_release_descriptors(struct ct_drain *drain)
{
    check(drain, ct_output_close(drain->events));
    check(drain, ct_output_close(&drain->output));
}
