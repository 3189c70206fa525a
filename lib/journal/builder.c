#include "lib/journal/builder.h"

#include <err.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/format/encoder.h"
#include "lib/format/stack_records.h"

struct stream {
    struct ct_encoder encoder;
    _Atomic uint32_t used;
    uint32_t id, chunk;
    uint32_t flushed; /* of the bytes in use */
    struct ct_slot slots[CT_SLOT_COUNT];
    uint8_t bytes[CT_CHUNK_CAPACITY];
};

struct ct_builder {
    char path[PATH_MAX];
    int rank, size;
    uint32_t next_key;
    struct stream **streams; /* an stb_ds array, by id; NULL where unused */
    struct stream *samples;  /* or NULL */
    struct stream *current;
};

uint64_t ct_builder_epoch_ns = CT_BUILDER_EPOCH_NS;

/* Opens the file anew each time, so that thousands of builders can be open at once. */
static void write_block(const struct ct_builder *builder, struct ct_block block, const void *payload)
{
    ct_block_seal(payload, &block);
    FILE *file = fopen(builder->path, "ae");
    if (file == NULL || fwrite(&block, sizeof block, 1, file) != 1 ||
        fwrite(payload, 1, block.length, file) != block.length || fclose(file) != 0)
        err(1, "cannot write %s", builder->path);
}

static void write_sample(const struct ct_builder *builder, uint64_t time)
{
    struct ct_clock_sample sample = {time, time, ct_builder_epoch_ns + time};
    write_block(builder, (struct ct_block){.type = CT_BLOCK_CLOCK, .length = sizeof sample}, &sample);
}

static void write_records(const struct ct_builder *builder, struct stream *stream, uint16_t type)
{
    struct ct_block block = {.type = type,
                             .stream = stream->id,
                             .chunk = stream->chunk,
                             .offset = stream->flushed,
                             .length = stream->used - stream->flushed};
    write_block(builder, block, stream->bytes + stream->flushed);
    stream->flushed = stream->used;
}

static void end_chunk(const struct ct_builder *builder, struct stream *stream)
{
    write_records(builder, stream, CT_BLOCK_LAST_RECORDS);
    stream->chunk++;
    stream->used = stream->flushed = 0;
}

static struct ct_encoder *make_room(const struct ct_builder *builder, struct stream *stream, size_t bytes)
{
    if (!ct_encoder_has_room(&stream->encoder, bytes)) {
        if (stream->used != 0)
            end_chunk(builder, stream);
        ct_encoder_begin(&stream->encoder, stream->bytes, &stream->used);
    }
    return &stream->encoder;
}

static struct stream *new_stream(uint32_t id)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (stream == NULL)
        err(1, "cannot build a journal");
    stream->id = id;
    stream->encoder.slots = stream->slots;
    return stream;
}

static struct stream *add_stream(struct ct_builder *builder, uint32_t id)
{
    while (arrlenu(builder->streams) <= id)
        arrput(builder->streams, NULL);
    return builder->streams[id] = new_stream(id);
}

static void write_note(const struct ct_builder *builder, struct stream *stream, uint64_t time, unsigned kind,
                       const uint64_t *words, size_t count, const char *text, size_t length)
{
    struct ct_record note = {.kind = kind,
                             .time = time,
                             .words = words,
                             .word_count = (uint32_t)count,
                             .text = text,
                             .text_length = (uint32_t)length};
    ct_encoder_note(make_room(builder, stream, ct_encoder_note_bytes(count, length)), &note);
}

struct ct_builder *ct_builder_open(const char *folder, const char *host, int rank, int size)
{
    struct ct_builder *builder = calloc(1, sizeof *builder);
    char parent[PATH_MAX];
    if (builder == NULL || !ct_file_path(parent, "%s/journal/%s", folder, host) ||
        !ct_file_make_folders(parent, 0777) ||
        !ct_file_path(builder->path, "%s/%d-built" CT_JOURNAL_SUFFIX, parent, rank))
        err(1, "cannot start a journal in %s", folder);
    remove(builder->path);
    builder->rank = rank;
    builder->size = size;
    builder->next_key = CT_KEY_FIRST_FUNCTION;
    write_sample(builder, 0);

    char text[512];
    int length = snprintf(text, sizeof text, "%.255s%capp%c./app", host, 0, 0);
    uint64_t words[] = {1000 + (uint64_t)rank, 0, (uint64_t)rank + 1,
                        (uint64_t)size,        1, XXH3_64bits(host, strlen(host))};
    write_note(builder, add_stream(builder, CT_STREAM_DEFINITIONS), 0, CT_DEFINE_PROCESS, words, CT_LENGTH(words), text,
               (size_t)length);
    ct_builder_thread(builder, 0);
    return builder;
}

void ct_builder_flush(struct ct_builder *builder, uint64_t time)
{
    for (ptrdiff_t i = 0; i <= arrlen(builder->streams); i++) {
        struct stream *stream = i < arrlen(builder->streams) ? builder->streams[i] : builder->samples;
        if (stream != NULL && stream->used != stream->flushed)
            write_records(builder, stream, CT_BLOCK_RECORDS);
    }
    write_sample(builder, time);
}

void ct_builder_close(struct ct_builder *builder, uint64_t time, bool exited)
{
    if (exited)
        ct_builder_define(builder, time, CT_DEFINE_EXIT, NULL, 0, NULL);
    arrput(builder->streams, builder->samples);
    for (ptrdiff_t i = 0; i < arrlen(builder->streams); i++) {
        if (builder->streams[i] != NULL)
            end_chunk(builder, builder->streams[i]);
        free(builder->streams[i]);
    }
    write_sample(builder, time);
    arrfree(builder->streams);
    free(builder);
}

void ct_builder_samples(struct ct_builder *builder)
{
    if (builder->samples == NULL)
        builder->samples = new_stream(CT_STREAM_SAMPLES);
    builder->current = builder->samples;
}

void ct_builder_thread(struct ct_builder *builder, unsigned thread)
{
    uint32_t id = thread + 1;
    if (id >= arrlenu(builder->streams) || builder->streams[id] == NULL) {
        add_stream(builder, id);
        uint64_t words[] = {id, 1000 + (uint64_t)builder->rank + thread};
        ct_builder_define(builder, 0, CT_DEFINE_THREAD, words, CT_LENGTH(words), "app");
    }
    builder->current = builder->streams[id];
}

uint32_t ct_builder_function(struct ct_builder *builder, const char *name, enum ct_library library, enum ct_op op,
                             uint32_t flags)
{
    uint64_t words[] = {builder->next_key, library, op, flags};
    ct_builder_define(builder, 0, CT_DEFINE_FUNCTION, words, CT_LENGTH(words), name);
    return builder->next_key++;
}

void ct_builder_world(struct ct_builder *builder, enum ct_library library, uint64_t handle, const char *name)
{
    uint64_t size = (uint64_t)builder->size;
    uint64_t rank = (uint64_t)builder->rank;
    uint64_t world[] = {library, rank, size};
    uint64_t object[] = {library, CT_OBJECT_COMMUNICATOR, handle, handle, size, rank, 0, CT_OBJECT_WORLD};
    uint64_t members[] = {handle, 0, 0, 0, size, 1};
    ct_builder_define(builder, 0, CT_DEFINE_WORLD, world, CT_LENGTH(world), NULL);
    ct_builder_define(builder, 0, CT_DEFINE_OBJECT, object, CT_LENGTH(object), name);
    ct_builder_define(builder, 0, CT_DEFINE_MEMBERS, members, CT_LENGTH(members), NULL);
}

void ct_builder_enter(struct ct_builder *builder, uint64_t time, uint32_t key, struct ct_words words)
{
    struct ct_slot slot = {ct_slot_head(key, CT_WORD_COUNT, 0), words};
    ct_encoder_timed(make_room(builder, builder->current, CT_RECORD_MAX_BYTES), time, &slot);
}

void ct_builder_detail(struct ct_builder *builder, unsigned kind, struct ct_words words)
{
    struct ct_slot slot = {ct_slot_head(kind, CT_WORD_COUNT, 0), words};
    ct_encoder_detail(make_room(builder, builder->current, CT_RECORD_MAX_BYTES), &slot);
}

void ct_builder_leave(struct ct_builder *builder, uint64_t time)
{
    ct_encoder_leave(make_room(builder, builder->current, CT_RECORD_MAX_BYTES), time);
}

void ct_builder_note(struct ct_builder *builder, uint64_t time, unsigned kind, const uint64_t *words, size_t count,
                     const char *text)
{
    write_note(builder, builder->current, time, kind, words, count, text, text != NULL ? strlen(text) : 0);
}

void ct_builder_define(struct ct_builder *builder, uint64_t time, unsigned kind, const uint64_t *words, size_t count,
                       const char *text)
{
    write_note(builder, builder->streams[CT_STREAM_DEFINITIONS], time, kind, words, count, text,
               text != NULL ? strlen(text) : 0);
}
