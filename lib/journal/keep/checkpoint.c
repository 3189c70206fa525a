/* Writes the state of a fold as the blocks of a checkpoint. */
#include <string.h>

#include "lib/format/encoder.h"
#include "lib/journal/keep/state.h"

struct writer {
    struct ct_fold *fold;
    ct_block_sink *sink;
    void *context;
    uint64_t block_count;
    uint32_t stream, chunk;
    struct ct_encoder encoder;
    _Atomic uint32_t used;
};

static void write_block(struct writer *writer, struct ct_block block, const void *payload)
{
    block.stream = writer->stream;
    writer->sink(writer->context, block, payload);
    writer->block_count++;
}

static void end_chunk(struct writer *writer)
{
    if (writer->used != 0)
        write_block(writer,
                    (struct ct_block){.type = CT_BLOCK_CARRIED, .chunk = writer->chunk++, .length = writer->used},
                    writer->fold->scratch);
    writer->used = 0;
    writer->encoder.start = NULL;
}

static struct ct_encoder *make_room(struct writer *writer)
{
    if (!ct_encoder_has_room(&writer->encoder,
                             ct_encoder_note_bytes(CT_TOTAL_KEYS + CT_TOTAL_SUMS, CT_FOLD_MAX_NAME))) {
        end_chunk(writer);
        ct_encoder_begin(&writer->encoder, writer->fold->scratch, &writer->used);
    }
    return &writer->encoder;
}

static void write_total(struct writer *writer, const struct ct_total_entry *entry)
{
    uint64_t words[CT_TOTAL_KEYS + CT_TOTAL_SUMS];
    memcpy(mempcpy(words, entry->key.words, sizeof entry->key.words), entry->sums, sizeof entry->sums);
    struct ct_record note = {.kind = (uint32_t)entry->key.kind, .words = words, .word_count = CT_LENGTH(words)};
    ct_encoder_note(make_room(writer), &note);
}

static void write_totals(struct writer *writer)
{
    const struct ct_fold *fold = writer->fold;
    for (const struct ct_total_entry *entry = fold->totals; entry != NULL; entry = entry->hh.next)
        write_total(writer, entry);
    for (uint64_t i = 0; i < CT_LENGTH(fold->doubts); i++) {
        if (fold->doubts[i] != 0)
            write_total(writer, &(struct ct_total_entry){.key = {CT_TOTAL_DOUBT, {i}}, .sums = {fold->doubts[i]}});
    }
    end_chunk(writer);
}

static void write_record(struct writer *writer, const struct ct_unit_record *record, const char *name)
{
    struct ct_encoder *encoder = make_room(writer);
    struct ct_slot slot = {ct_slot_head(record->kind, CT_WORD_COUNT, record->site), record->words};
    if (record->type == CT_RECORD_NOTE) {
        struct ct_record note = {.kind = record->kind,
                                 .time = record->time,
                                 .words = record->words.at,
                                 .word_count = CT_WORD_COUNT,
                                 .text = name,
                                 .text_length = name != NULL ? (uint32_t)strlen(name) : 0};
        ct_encoder_note(encoder, &note);
    } else if (record->type == CT_RECORD_DETAIL) {
        ct_encoder_detail(encoder, &slot);
    } else if (record->kind != 0) {
        ct_encoder_timed(encoder, record->time, &slot);
    } else {
        ct_encoder_leave(encoder, record->time);
    }
}

static void write_stream(struct writer *writer, const struct ct_fold_stream *stream)
{
    writer->stream = stream->id;
    writer->chunk = 0;
    for (const struct ct_unit *unit = TAILQ_FIRST(&stream->units); unit != NULL; unit = TAILQ_NEXT(unit, link)) {
        for (uint32_t i = 0; i < unit->count && unit->kind != CT_UNIT_PLAN; i++)
            write_record(writer, &unit->records[i], unit->name);
    }
    end_chunk(writer);
    write_block(writer, (struct ct_block){.type = CT_BLOCK_RESUME, .chunk = stream->chunk, .offset = stream->offset},
                "");
}

void ct_fold_write_checkpoint(struct ct_fold *fold, ct_block_sink *sink, void *context)
{
    struct writer writer = {.fold = fold, .sink = sink, .context = context, .encoder.slots = fold->slots};
    write_totals(&writer);
    for (uint32_t id = CT_STREAM_DEFINITIONS + 1; id < fold->stream_count; id++) {
        if (fold->streams[id] != NULL)
            write_stream(&writer, fold->streams[id]);
    }
    struct ct_checkpoint checkpoint = {fold->time, writer.block_count};
    sink(context, (struct ct_block){.type = CT_BLOCK_CHECKPOINT, .length = sizeof checkpoint}, &checkpoint);
}
