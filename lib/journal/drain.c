#include "lib/journal/drain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/format/records.h"
#include "lib/format/stack_records.h"
#include "lib/journal/progress.h"

#define AGENT_START_NS 3000000000U

/* An item is at most two blocks. */
#define ITEMS_PER_BATCH (CT_OUTPUT_BATCH / 2)

/* A reader who starts at a checkpoint goes through at most about this many older blocks of a file. */
#define BLOCKS_PER_STRETCH 1024

static bool has_numbered_files(const struct ct_drain *drain)
{
    return drain->events != &drain->output;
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
    return drain->output.was_refused || drain->segments.output.was_refused;
}

static struct ct_status status_now(const struct ct_drain *drain, bool is_closing)
{
    const struct ct_spool_header *header = drain->pool->header;
    const struct ct_upkeep *upkeep = &header->upkeep;
    /* Readers guard against files that go away. They are told well before the first one does. */
    bool is_limited =
        has_numbered_files(drain) && (!drain->has_own_limit || drain->event_bytes > upkeep->keep_bytes / 2);
    return (struct ct_status){.blocked_ns = header->blocked_ns,
                              .dropped = header->dropped,
                              .newest_file = upkeep->newest_file,
                              .flags = (header->is_watched || is_closing ? 0 : CT_STATUS_BEHIND) |
                                       (left_room(drain) ? CT_STATUS_LEFT_ROOM : 0) |
                                       (is_limited ? CT_STATUS_LIMITED : 0) |
                                       (is_limited && drain->has_own_limit ? CT_STATUS_OUTGROWN : 0),
                              .keep_bytes = is_limited ? upkeep->keep_bytes : 0};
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

static void begin_segment(struct ct_drain *drain, uint64_t bytes_before)
{
    check(drain, ct_segments_advance(&drain->segments, bytes_before));
    if (drain->loss.code == 0)
        drain->events = &drain->segments.output;
}

bool ct_drain_open(struct ct_drain *drain, struct ct_pool *pool, const struct ct_writer_config *config,
                   const char *stem, struct ct_error *error)
{
    char path[PATH_MAX];
    drain->pool = pool;
    drain->events = &drain->output;
    drain->has_own_limit = config->keep_bytes == CT_SIZE_AUTO;
    drain->output.disk = &drain->disk;
    if (!ct_file_path(path, "%s" CT_JOURNAL_SUFFIX, stem))
        return ct_error_set(error, errno, "cannot create %s", stem);
    if (!ct_output_create(&drain->output, path, config->file_mode, error))
        return false;
    ct_pool_set_stem(pool, stem);
    ct_disk_open(&drain->disk, drain->output.fd, config->job_size);
    ct_segments_open(&drain->segments, stem, config->file_mode, config->keep_bytes, &drain->disk,
                     &pool->header->upkeep);
    pool->header->upkeep.agent_due_ns = config->expects_agent ? ct_clock_monotonic_ns() + AGENT_START_NS : 0;
    drain->status = status_now(drain, false);
    static const struct ct_death alive;
    add_first_blocks(drain);
    ct_output_add(&drain->output, (struct ct_block){.type = CT_BLOCK_DEATH, .length = sizeof alive}, &alive);
    write_sample(drain, &drain->output, pool->header->first_sample);
    if (drain->loss.code == 0 && !drain->has_own_limit && config->keep_bytes != CT_SIZE_ALL)
        begin_segment(drain, 0);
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
        drain->event_bytes += header->stream != CT_STREAM_DEFINITIONS ? item->used - header->written : 0;
        header->written = item->used;
        if (item->polls.first.count != 0)
            header->written_poll_end = item->polls.first.end;
        if (item->full)
            atomic_store_explicit(&header->state, CT_CHUNK_FREE, memory_order_release);
    }
}

/* The chunks that are still open are written again from their start, so that a reader needs no earlier block. */
static void repeat_open_chunks(struct ct_drain *drain, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct ct_chunk_header *header = &drain->items[i].chunk->header;
        if (!drain->items[i].full && header->stream != CT_STREAM_DEFINITIONS) {
            bytes += header->written;
            header->written = 0;
            header->written_poll_end = 0;
        }
    }
    drain->event_bytes -= bytes;
    drain->repeated_at = drain->events->block_count;
    if (drain->repeated_at == 0)
        drain->repeated_bytes = bytes;
}

/* Without a limit from the user, events begin in the main file, so that a short run has no other. */
static bool is_file_full(const struct ct_drain *drain)
{
    const struct ct_upkeep *upkeep = drain->segments.upkeep;
    uint64_t size = (uint64_t)drain->events->size;
    if (drain->loss.code != 0 || upkeep->keep_bytes == CT_SIZE_ALL)
        return false;
    if (!has_numbered_files(drain))
        return drain->event_bytes >= upkeep->segment_bytes || drain->output.block_count >= BLOCKS_PER_STRETCH;
    return size >= upkeep->segment_bytes + drain->repeated_bytes && size >= 2 * drain->repeated_bytes;
}

static void push(struct ct_drain *drain)
{
    uint64_t began = ct_clock_monotonic_ns();
    ct_output_push(&drain->output);
    if (has_numbered_files(drain))
        ct_output_push(drain->events);
    ct_disk_note_push(&drain->disk, began);
}

/* Definitions are looked at last and written first, so no record reaches the file before its meaning. Returns the
 * number of items. */
static size_t write_chunks(struct ct_drain *drain, bool everything)
{
    uint64_t horizon = ct_clock_now();
    size_t count = collect(drain, collect(drain, 0, false, everything), true, true);
    qsort(drain->items, count, sizeof drain->items[0], compare_items);
    for (size_t i = 0; i < count; i += ITEMS_PER_BATCH)
        write_batch(drain, &drain->items[i], count - i < ITEMS_PER_BATCH ? count - i : ITEMS_PER_BATCH);
    if (everything && drain->loss.code == 0) {
        write_sample(drain, drain->events, ct_clock_sample());
        drain->segments.upkeep->written_ticks = horizon;
        drain->segments.upkeep->written_bytes = drain->event_bytes;
    }
    return count;
}

void ct_drain_pass(struct ct_drain *drain, bool everything)
{
    ct_progress_step();
    size_t count = write_chunks(drain, everything);
    if (is_file_full(drain)) {
        count = everything ? count : write_chunks(drain, true);
        begin_segment(drain, has_numbered_files(drain) ? (uint64_t)drain->events->size : drain->event_bytes);
        if (drain->loss.code == 0)
            repeat_open_chunks(drain, count);
    } else if (everything && has_numbered_files(drain) && drain->loss.code == 0 &&
               drain->events->block_count - drain->repeated_at >= BLOCKS_PER_STRETCH) {
        repeat_open_chunks(drain, count);
    }
    update_first_blocks(drain, false);
    ct_segments_bound(&drain->segments);
    if (everything && ct_disk_push_is_due(&drain->disk))
        push(drain);
}

void ct_drain_close(struct ct_drain *drain)
{
    /* A profile ends with an empty file, so that all others can go. */
    if (drain->segments.upkeep->keep_bytes == 0 && drain->loss.code == 0)
        begin_segment(drain, (uint64_t)drain->events->size);
    if (has_numbered_files(drain))
        check(drain, ct_output_close(drain->events));
    update_first_blocks(drain, true);
    check(drain, ct_output_close(&drain->output));
    if (drain->loss.code == 0)
        ct_segments_await_agent(&drain->segments);
}

void ct_drain_release_descriptors(struct ct_drain *drain)
{
    check(drain, ct_output_close(drain->events));
    check(drain, ct_output_close(&drain->output));
}
