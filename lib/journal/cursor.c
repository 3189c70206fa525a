/* Reads one stream of a journal: puts each chunk together from its blocks, and says where records are missing. */
#include <fcntl.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/format/decoder.h"
#include "lib/format/records.h"
#include "lib/journal/index.h"

struct ct_journal_cursor {
    const struct ct_journal *journal;
    uint32_t stream;
    const struct ct_block_place *place, *end; /* the blocks still to read */
    uint8_t *bytes;                           /* an stb_ds array: the current chunk, as far as it is intact */
    const struct ct_block *resume;            /* once it has been passed */
    uint64_t next_chunk;
    bool chunk_is_whole;
    bool chunk_is_damaged;
    bool finished;
    const struct ct_poll_run *open_run; /* whose end is being made up */
    uint32_t tallies_made;
    struct ct_words words; /* of a record that is made up here */
    struct ct_decoder decoder;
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

struct ct_journal_cursor *ct_journal_cursor_open(const struct ct_journal *journal, uint32_t stream)
{
    struct ct_journal_cursor *cursor = calloc(1, sizeof *cursor);
    if (cursor == NULL)
        abort(); /* as stb_ds would */
    cursor->journal = journal;
    cursor->stream = stream;
    cursor->chunk_is_whole = true;
    if (journal->places != NULL) {
        cursor->place = first_place(journal, stream);
        cursor->end = first_place(journal, (uint64_t)stream + 1);
    }
    return cursor;
}

void ct_journal_cursor_close(struct ct_journal_cursor *cursor)
{
    if (cursor != NULL)
        arrfree(cursor->bytes);
    free(cursor);
}

/* Stays open while consecutive blocks of one chunk come from it. */
struct open_file {
    uint32_t source;
    int fd;
};

static bool read_payload(const struct ct_journal *journal, const struct ct_block_place *place, struct open_file *file,
                         uint8_t *out)
{
    const struct ct_journal_source *source = &journal->sources[place->source];
    if (source->bytes != NULL) {
        memcpy(out, source->bytes + place->position, place->block.length);
        return ct_block_payload_is_intact(&place->block, out);
    }
    if (file->source != place->source) {
        if (file->fd >= 0)
            close(file->fd);
        *file = (struct open_file){place->source, open(source->path, O_RDONLY | O_CLOEXEC)};
    }
    return ct_file_read_at(file->fd, (off_t)place->position, place->block.length, out) &&
           ct_block_payload_is_intact(&place->block, out);
}

static bool is_at(const struct ct_journal_cursor *cursor, enum ct_block_type type)
{
    return cursor->place != cursor->end && cursor->place->block.type == type;
}

static bool continues(const struct ct_journal_cursor *cursor, uint32_t chunk, bool is_carried)
{
    return cursor->place != cursor->end && cursor->place->block.chunk == chunk && !is_at(cursor, CT_BLOCK_RESUME) &&
           is_at(cursor, CT_BLOCK_CARRIED) == is_carried;
}

/* Blocks may repeat and overlap, as when the spool holds what a file holds too. */
static void load_chunk(struct ct_journal_cursor *cursor)
{
    struct open_file file = {UINT32_MAX, -1};
    bool is_carried = cursor->place->block.type == CT_BLOCK_CARRIED;
    uint32_t chunk = cursor->place->block.chunk;
    size_t intact = 0;
    size_t promised = 0;
    cursor->chunk_is_whole = false;
    for (; continues(cursor, chunk, is_carried); cursor->place++) {
        const struct ct_block *block = &cursor->place->block;
        size_t end = (size_t)block->offset + block->length;
        promised = end > promised ? end : promised;
        if (block->offset <= intact && end > intact) {
            arrsetlen(cursor->bytes, intact + block->length);
            uint8_t *spare = cursor->bytes + intact;
            if (!read_payload(cursor->journal, cursor->place, &file, spare))
                continue;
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
    cursor->chunk_is_damaged = intact < promised;
    cursor->next_chunk = (uint64_t)chunk + 1;
    ct_decoder_begin(&cursor->decoder, cursor->bytes, intact);

    /* The checkpoint stands for the records before the offset, but they fill the slots of those after it. */
    const struct ct_block *resume = cursor->resume;
    size_t offset = resume != NULL && resume->chunk == chunk ? resume->offset : 0;
    for (struct ct_record record; (size_t)(cursor->decoder.next - cursor->bytes) < offset;) {
        if (!ct_decoder_next(&cursor->decoder, &record))
            break;
    }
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
    if (time > cursor->decoder.floor)
        cursor->decoder.floor = time;
    *record = (struct ct_record){.type = type,
                                 .kind = kind,
                                 .time = cursor->decoder.floor,
                                 .words = cursor->words.at,
                                 .word_count = CT_WORD_COUNT,
                                 .text = ""};
    return true;
}

static const struct ct_poll_run *find_open_run(const struct ct_journal_cursor *cursor)
{
    for (ptrdiff_t i = 0; i < hmlen(cursor->journal->polls); i++) {
        const struct ct_polls_place *run = &cursor->journal->polls[i].value;
        if (cursor->journal->polls[i].key == cursor->stream && (uint64_t)run->chunk + 1 == cursor->next_chunk &&
            run->offset == arrlenu(cursor->bytes))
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
        cursor->words = (struct ct_words){{cursor->tallies_made, tally.count, tally.ticks}};
        return make_record(cursor, CT_RECORD_DETAIL, CT_DETAIL_TALLY, 0, record);
    }
    cursor->open_run = NULL;
    cursor->words = (struct ct_words){{run->first.count, run->first.ticks}};
    return make_record(cursor, CT_RECORD_LEAVE, CT_DETAIL_POLLS, run->first.end, record);
}

static bool next_after_chunk(struct ct_journal_cursor *cursor, struct ct_record *record)
{
    while (!cursor->finished) {
        if (is_at(cursor, CT_BLOCK_RESUME))
            resume(cursor);
        bool more = cursor->place != cursor->end;
        bool damaged = cursor->chunk_is_damaged || cursor->decoder.malformed;
        bool hole = more && (!cursor->chunk_is_whole || cursor->place->block.chunk != cursor->next_chunk);
        /* A running process fills such a hole soon. Up to it, the stream is a true picture of one moment. */
        const struct ct_journal_info *info = &cursor->journal->info;
        if (hole && !damaged && info->spool == CT_SPOOL_LIVE && info->damaged_bytes == 0 && info->status.dropped == 0 &&
            cursor->next_chunk != 0)
            more = hole = false;

        cursor->finished = !more;
        if (more)
            load_chunk(cursor);
        if (damaged || hole)
            return make_record(cursor, CT_RECORD_GAP, 0, 0, record);
        if (!more)
            cursor->open_run = find_open_run(cursor);
        else if (ct_decoder_next(&cursor->decoder, record))
            return true;
    }
    return close_polls(cursor, record);
}

bool ct_journal_cursor_next(struct ct_journal_cursor *cursor, struct ct_record *record)
{
    return CT_LIKELY(ct_decoder_next(&cursor->decoder, record)) || next_after_chunk(cursor, record);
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
    uint64_t end = cursor->decoder.floor;
    ct_journal_cursor_close(cursor);
    return end;
}
