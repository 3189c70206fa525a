/* Reads one stream of a journal: puts each chunk together from its blocks, and says where records are missing. */
#include <fcntl.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/format/records.h"
#include "lib/journal/index.h"
#include "lib/journal/parking.h"

/* What a cursor holds only while it is read. */
struct buffers {
    struct ct_decoder decoder;
    struct ct_words words; /* of a record that is made up here */
    char *text;            /* an stb_ds array: that of the record which was current when the cursor was parked */
};

struct ct_journal_cursor {
    struct ct_decoder *decoder; /* the one in `buffers`. It must come first */
    const struct ct_journal *journal;
    uint32_t stream;
    const struct ct_block_place *place, *end; /* the blocks still to read */
    const struct ct_block *resume;            /* once it has been passed */
    const struct ct_stream_position *stop;    /* or NULL */
    uint64_t next_chunk;

    const struct ct_block_place *chunk; /* the first block of the current chunk */
    uint32_t chunk_size;                /* as far as it is intact */
    bool chunk_is_whole, chunk_is_damaged;
    bool chunk_is_flawless; /* every block of it was intact, so any of them can be read again without a check */
    uint8_t *bytes;         /* an stb_ds array: the chunk, or since it was parked a part of it */
    uint32_t offset;        /* of `bytes` in the chunk */
    uint32_t window;        /* how many bytes to read at a time, once it has been parked */

    bool finished;
    const struct ct_poll_run *open_run; /* whose end is being made up */
    uint32_t tallies_made;
    struct buffers *buffers; /* NULL while it is parked */
    uint8_t *parked;         /* what was in them then */
    uint32_t unread;         /* and how many of `bytes` were still to be decoded */
};

/* The first block of this stream or a later one. */
static const struct ct_block_place *first_place(const struct ct_journal *journal, uint64_t stream)
{
    size_t low = 0;
    for (size_t high = arrlenu(journal->places); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (journal->places[middle].block.stream < stream)
            low = middle + 1;
        else
            high = middle;
    }
    return journal->places + low;
}

/* Most of it is never touched, so it is not cleared. */
static void add_buffers(struct ct_journal_cursor *cursor)
{
    cursor->buffers = ct_memory_allocate_raw(sizeof *cursor->buffers);
    cursor->buffers->text = NULL;
    cursor->decoder = &cursor->buffers->decoder;
    cursor->decoder->floor = 0;
    ct_decoder_begin(cursor->decoder, (const uint8_t *)"", 0);
}

static void free_buffers(struct buffers *buffers)
{
    if (buffers != NULL)
        arrfree(buffers->text);
    free(buffers);
}

struct ct_journal_cursor *ct_journal_cursor_open(const struct ct_journal *journal, uint32_t stream)
{
    struct ct_journal_cursor *cursor = ct_memory_allocate(1, sizeof *cursor);
    *cursor = (struct ct_journal_cursor){.journal = journal, .stream = stream, .chunk_is_whole = true};
    add_buffers(cursor);
    if (journal->places != NULL) {
        cursor->place = first_place(journal, stream);
        cursor->end = first_place(journal, (uint64_t)stream + 1);
    }
    for (size_t i = 0; i < arrlenu(journal->stops); i++)
        cursor->stop = journal->stops[i].stream == stream ? &journal->stops[i] : cursor->stop;
    while (cursor->stop != NULL && cursor->end != cursor->place &&
           cursor->end[-1].block.type <= CT_BLOCK_LAST_RECORDS && cursor->end[-1].block.chunk > cursor->stop->chunk)
        cursor->end--;
    return cursor;
}

void ct_journal_cursor_close(struct ct_journal_cursor *cursor)
{
    if (cursor == NULL)
        return;
    arrfree(cursor->bytes);
    free_buffers(cursor->buffers);
    free(cursor->parked);
    free(cursor);
}

/* Stays open while consecutive blocks of one chunk come from it. */
struct open_file {
    uint32_t source;
    int fd;
};

static bool read_part(const struct ct_journal *journal, const struct ct_block_place *place, struct open_file *file,
                      size_t begin, size_t length, uint8_t *out)
{
    const struct ct_journal_source *source = &journal->sources[place->source];
    if (source->bytes != NULL) {
        memcpy(out, source->bytes + place->position + begin, length);
        return true;
    }
    if (file->source != place->source) {
        if (file->fd >= 0)
            close(file->fd);
        *file = (struct open_file){place->source, open(source->path, O_RDONLY | O_CLOEXEC)};
    }
    return ct_file_read_at(file->fd, (off_t)(place->position + begin), length, out);
}

static bool is_at(const struct ct_journal_cursor *cursor, enum ct_block_type type)
{
    return cursor->place != cursor->end && cursor->place->block.type == type;
}

static bool is_in_carried(const struct ct_journal_cursor *cursor)
{
    return cursor->chunk != NULL && cursor->chunk->block.type == CT_BLOCK_CARRIED;
}

static bool continues(const struct ct_journal_cursor *cursor, uint32_t chunk, bool is_carried)
{
    return cursor->place != cursor->end && cursor->place->block.chunk == chunk && !is_at(cursor, CT_BLOCK_RESUME) &&
           is_at(cursor, CT_BLOCK_CARRIED) == is_carried;
}

/* Reads and checks the current chunk, whose blocks end at `place`. They may repeat and overlap, as when the spool holds
 * what a file holds too. */
static void read_chunk(struct ct_journal_cursor *cursor)
{
    struct open_file file = {UINT32_MAX, -1};
    size_t intact = 0, promised = 0;
    cursor->chunk_is_whole = false;
    cursor->chunk_is_flawless = true;
    for (const struct ct_block_place *place = cursor->chunk; place != cursor->place; place++) {
        const struct ct_block *block = &place->block;
        size_t end = (size_t)block->offset + block->length;
        promised = MAX(end, promised);
        if (block->offset <= intact && end > intact) {
            arrsetlen(cursor->bytes, intact + block->length);
            uint8_t *spare = cursor->bytes + intact;
            if (!read_part(cursor->journal, place, &file, 0, block->length, spare) ||
                !ct_block_payload_is_intact(block, spare)) {
                cursor->chunk_is_flawless = false;
                continue;
            }
            if (block->offset < intact)
                memmove(spare, spare + (intact - block->offset), end - intact);
            intact = end;
        }
        cursor->chunk_is_whole |= block->type != CT_BLOCK_RECORDS && end == intact;
    }
    if (file.fd >= 0)
        close(file.fd);
    arrsetcap(cursor->bytes, 1);
    arrsetlen(cursor->bytes, intact);
    cursor->offset = 0;
    cursor->chunk_size = (uint32_t)intact;
    cursor->chunk_is_damaged = intact < promised;
}

/* Reads a part of a flawless chunk again, from the same blocks as read_chunk took. */
static bool read_window(struct ct_journal_cursor *cursor, size_t begin, size_t end)
{
    struct open_file file = {UINT32_MAX, -1};
    if (arrcap(cursor->bytes) < end - begin)
        arrfree(cursor->bytes); /* so that it grows no more than it must */
    arrsetlen(cursor->bytes, end - begin);
    cursor->offset = (uint32_t)begin;
    size_t reached = begin;
    for (const struct ct_block_place *place = cursor->chunk; reached < end && place != cursor->place; place++) {
        size_t stop = MIN((size_t)place->block.offset + place->block.length, end);
        if (place->block.offset <= reached && stop > reached &&
            read_part(cursor->journal, place, &file, reached - place->block.offset, stop - reached,
                      cursor->bytes + (reached - begin)))
            reached = stop;
    }
    if (file.fd >= 0)
        close(file.fd);
    return reached == end;
}

static size_t offset_of_next(const struct ct_journal_cursor *cursor)
{
    return cursor->offset + (size_t)(cursor->decoder->next - cursor->bytes);
}

static void decode_from(struct ct_journal_cursor *cursor, size_t offset)
{
    size_t end = cursor->offset + arrlenu(cursor->bytes);
    offset = MIN(offset, end);
    ct_decoder_continue(cursor->decoder, cursor->bytes + (offset - cursor->offset), end - offset,
                        end == cursor->chunk_size);
}

/* If the decoder has stopped short of the chunk's end, this gives it more of the chunk and returns true. */
static bool read_on(struct ct_journal_cursor *cursor)
{
    if (cursor->decoder->malformed || cursor->offset + arrlenu(cursor->bytes) >= cursor->chunk_size)
        return false;
    size_t offset = offset_of_next(cursor), size = cursor->chunk_size;
    /* A note may be longer than the window. */
    bool is_stuck = offset == cursor->offset && arrlenu(cursor->bytes) >= cursor->window;
    if (!cursor->chunk_is_flawless ||
        !read_window(cursor, offset, is_stuck ? size : MIN(offset + cursor->window, size)))
        read_chunk(cursor);
    decode_from(cursor, offset);
    return true;
}

static void load_chunk(struct ct_journal_cursor *cursor)
{
    struct ct_decoder *decoder = cursor->decoder;
    uint32_t chunk = cursor->place->block.chunk;
    cursor->chunk = cursor->place;
    while (continues(cursor, chunk, is_in_carried(cursor)))
        cursor->place++;
    read_chunk(cursor);
    const struct ct_stream_position *stop = cursor->stop;
    if (stop != NULL && stop->chunk == chunk && stop->offset <= cursor->chunk_size && !is_in_carried(cursor)) {
        arrsetlen(cursor->bytes, stop->offset);
        cursor->chunk_size = stop->offset;
        cursor->chunk_is_damaged = false;
    }
    cursor->next_chunk = (uint64_t)chunk + 1;
    ct_decoder_begin(decoder, cursor->bytes, cursor->chunk_size);

    /* The checkpoint stands for the records before the offset, but they fill the slots of those after it. */
    const struct ct_block *resume = cursor->resume;
    size_t offset = resume != NULL && resume->chunk == chunk ? resume->offset : 0;
    for (struct ct_record record; offset_of_next(cursor) < offset && ct_decoder_next(decoder, &record);)
        continue;
}

/* Passes from the records of a checkpoint to those after it. */
static void resume(struct ct_journal_cursor *cursor)
{
    cursor->resume = &cursor->place->block;
    cursor->next_chunk = cursor->resume->chunk;
    while (is_at(cursor, CT_BLOCK_RESUME) ||
           (cursor->place != cursor->end && cursor->place->block.chunk < cursor->next_chunk))
        cursor->place++;
}

static bool make_record(struct ct_journal_cursor *cursor, enum ct_record_type type, uint32_t kind, uint64_t time,
                        struct ct_record *record)
{
    if (time > cursor->decoder->floor)
        cursor->decoder->floor = time;
    *record = (struct ct_record){.type = type,
                                 .kind = kind,
                                 .time = cursor->decoder->floor,
                                 .words = cursor->buffers->words.at,
                                 .word_count = CT_WORD_COUNT,
                                 .text = ""};
    return true;
}

static const struct ct_poll_run *find_open_run(const struct ct_journal_cursor *cursor)
{
    for (ptrdiff_t i = 0; i < arrlen(cursor->journal->polls); i++) {
        const struct ct_polls_place *run = &cursor->journal->polls[i];
        if (run->stream == cursor->stream && (uint64_t)run->chunk + 1 == cursor->next_chunk &&
            run->offset == cursor->chunk_size)
            return &run->polls;
    }
    return NULL;
}

/* Ends a run of polls that was still open, as its thread would have at its next call, one record at a time. */
static bool close_polls(struct ct_journal_cursor *cursor, struct ct_record *record)
{
    const struct ct_poll_run *run = cursor->open_run;
    if (run == NULL)
        return false;
    if (cursor->tallies_made < CT_MAX_POLLS - 1 && run->further[cursor->tallies_made].count != 0) {
        struct ct_poll_tally tally = run->further[cursor->tallies_made++];
        cursor->buffers->words = (struct ct_words){{cursor->tallies_made, tally.count, tally.ticks}};
        return make_record(cursor, CT_RECORD_DETAIL, CT_DETAIL_TALLY, 0, record);
    }
    cursor->open_run = NULL;
    cursor->buffers->words = (struct ct_words){{run->first.count, run->first.ticks}};
    return make_record(cursor, CT_RECORD_LEAVE, CT_DETAIL_POLLS, run->first.end, record);
}

/* A running process writes the chunks of a stream in any order, but fills such a hole soon. */
static bool holes_will_fill(const struct ct_journal_info *info)
{
    return info->spool == CT_SPOOL_LIVE && info->damaged_bytes == 0 && info->status.dropped == 0 && !info->has_hole;
}

bool ct_journal_cursor_next_slowly(struct ct_journal_cursor *cursor, struct ct_record *record)
{
    do {
        if (ct_decoder_next(cursor->decoder, record))
            return true;
    } while (read_on(cursor));
    while (!cursor->finished) {
        if (is_at(cursor, CT_BLOCK_RESUME))
            resume(cursor);
        bool more = cursor->place != cursor->end;
        bool damaged = cursor->chunk_is_damaged || cursor->decoder->malformed;
        bool hole = more && (!cursor->chunk_is_whole || cursor->place->block.chunk != cursor->next_chunk);
        /* Up to the hole, the stream is a true picture of one moment. */
        if (hole && !damaged && holes_will_fill(&cursor->journal->info) && cursor->next_chunk != 0)
            more = hole = false;

        cursor->finished = !more;
        if (more)
            load_chunk(cursor);
        if (damaged || hole)
            return make_record(cursor, CT_RECORD_GAP, 0, 0, record);
        if (!more)
            cursor->open_run = cursor->stop == NULL && !is_in_carried(cursor) ? find_open_run(cursor) : NULL;
        else if (ct_decoder_next(cursor->decoder, record))
            return true;
    }
    return close_polls(cursor, record);
}

void ct_journal_cursor_park(struct ct_journal_cursor *cursor, const struct ct_record *current, size_t most_bytes)
{
    cursor->window = (uint32_t)MIN(MAX(most_bytes, (size_t)4 * CT_DECODER_MARGIN), CT_CHUNK_CAPACITY);
    cursor->parked = ct_decoder_pack(cursor->decoder, current);
    size_t unread = (size_t)(cursor->decoder->end - cursor->decoder->next);
    size_t used = arrlenu(cursor->bytes) - unread;
    cursor->unread = (uint32_t)MIN(unread, cursor->window);
    if (arrcap(cursor->bytes) > cursor->window) {
        uint8_t *kept = NULL;
        arrsetcap(kept, MAX(cursor->unread, 1));
        arrsetlen(kept, cursor->unread);
        memcpy(kept, cursor->bytes + used, cursor->unread);
        arrfree(cursor->bytes);
        cursor->bytes = kept;
        cursor->offset += (uint32_t)used;
    }
    free_buffers(cursor->buffers);
    cursor->buffers = NULL;
    cursor->decoder = NULL;
}

void ct_journal_cursor_wake(struct ct_journal_cursor *cursor, struct ct_record *current)
{
    add_buffers(cursor);
    struct buffers *buffers = cursor->buffers;
    ct_decoder_unpack(cursor->parked, &buffers->decoder, current);
    if (current->text_length > 0)
        current->text = memcpy(arraddnptr(buffers->text, current->text_length), current->text, current->text_length);
    else
        current->text = "";
    free(cursor->parked);
    cursor->parked = NULL;
    if (cursor->bytes != NULL)
        decode_from(cursor, cursor->offset + arrlenu(cursor->bytes) - cursor->unread);
}

uint64_t ct_journal_stream_end(const struct ct_journal *journal, uint32_t stream)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, stream);
    /* The last chunk may be empty or damaged, so the one before it is read too. */
    while (cursor->place != cursor->end && (uint64_t)cursor->place->block.chunk + 1 < cursor->end[-1].block.chunk)
        cursor->place++;
    cursor->next_chunk = cursor->place != cursor->end ? cursor->place->block.chunk : 0;
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);)
        continue;
    uint64_t end = cursor->decoder->floor;
    ct_journal_cursor_close(cursor);
    return end;
}

/* A cursor that has passed the checkpoint, if there is one. */
static struct ct_journal_cursor *open_resumed(const struct ct_journal *journal, uint32_t stream)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, stream);
    while (is_at(cursor, CT_BLOCK_CARRIED))
        cursor->place++;
    if (is_at(cursor, CT_BLOCK_RESUME))
        resume(cursor);
    return cursor;
}

/* Loads the next chunk, and returns the time of its first record that has one. */
static uint64_t peek(struct ct_journal_cursor *cursor)
{
    cursor->decoder->floor = 0;
    load_chunk(cursor);
    for (struct ct_record record; ct_decoder_next(cursor->decoder, &record);)
        if (record.type != CT_RECORD_DETAIL)
            return record.time;
    return 0;
}

uint64_t ct_journal_stream_after(const struct ct_journal *journal, uint32_t stream, uint64_t bytes)
{
    struct ct_journal_cursor *cursor = open_resumed(journal, stream);
    uint64_t goal = ct_stream_bytes((uint32_t)cursor->next_chunk, cursor->resume ? cursor->resume->offset : 0) + bytes;
    uint64_t time = UINT64_MAX;
    while (cursor->place != cursor->end && cursor->place->block.chunk < goal / CT_CHUNK_CAPACITY)
        cursor->place++;
    while (time == UINT64_MAX && cursor->place != cursor->end) {
        load_chunk(cursor);
        for (struct ct_record record; time == UINT64_MAX && ct_decoder_next(cursor->decoder, &record);)
            if (record.type != CT_RECORD_DETAIL &&
                ct_stream_bytes(cursor->chunk->block.chunk, (uint32_t)offset_of_next(cursor)) >= goal)
                time = record.time + 1;
    }
    ct_journal_cursor_close(cursor);
    return time;
}

struct ct_stream_position ct_journal_stream_at(const struct ct_journal *journal, uint32_t stream, uint64_t until)
{
    struct ct_journal_cursor *cursor = open_resumed(journal, stream);
    struct ct_stream_position at = {stream, (uint32_t)cursor->next_chunk, cursor->resume ? cursor->resume->offset : 0};
    const struct ct_block_place *last = NULL;
    while (cursor->place != cursor->end && (cursor->chunk_is_whole || !holes_will_fill(&journal->info)) &&
           peek(cursor) < until)
        last = cursor->chunk;
    if (last != NULL) {
        cursor->place = last;
        cursor->decoder->floor = 0;
        load_chunk(cursor);
        struct ct_record record;
        bool has_more = true;
        do
            at = (struct ct_stream_position){stream, last->block.chunk, (uint32_t)offset_of_next(cursor)};
        while ((has_more = ct_decoder_next(cursor->decoder, &record)) && record.time < until);
        if (!has_more && (cursor->chunk_is_whole || until == UINT64_MAX))
            at = (struct ct_stream_position){stream, at.chunk + 1, 0};
    }
    ct_journal_cursor_close(cursor);
    return at;
}
