/* Reads the chunks of all streams as one sequence in order of time. */
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/journal/keep/state.h"

struct ct_fold *ct_fold_create(void)
{
    struct ct_fold *fold = mmap(NULL, sizeof *fold, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fold == MAP_FAILED)
        return NULL;
    TAILQ_INIT(&fold->spare_units);
    return fold;
}

static struct ct_fold_stream *find_stream(struct ct_fold *fold, uint32_t id)
{
    if (fold->streams[id] == NULL && (fold->streams[id] = calloc(1, sizeof(struct ct_fold_stream))) != NULL) {
        fold->streams[id]->id = id;
        TAILQ_INIT(&fold->streams[id]->units);
        if (id >= fold->stream_count)
            fold->stream_count = id + 1;
    }
    return fold->streams[id];
}

static bool begin_chunk(struct ct_fold_stream *stream)
{
    if (stream->decoder == NULL && (stream->decoder = calloc(1, sizeof *stream->decoder)) == NULL)
        return false;
    ct_decoder_begin(stream->decoder, stream->input->bytes, 0);
    stream->is_begun = true;
    return true;
}

/* Makes `next` the stream's next record, if that has been published. */
static bool look_ahead(struct ct_fold_stream *stream)
{
    while (!stream->has_next && stream->input != stream->input_end && stream->input->sequence == stream->chunk) {
        if (!stream->is_begun && !begin_chunk(stream))
            break;
        stream->decoder->stop = stream->decoder->end = stream->input->bytes + stream->input->used;
        stream->has_next = ct_decoder_next(stream->decoder, &stream->next);
        if (stream->has_next || !stream->input->full)
            break;
        stream->input++;
        stream->chunk++;
        stream->offset = 0;
        stream->is_begun = false;
    }
    return stream->has_next;
}

static void take_until(struct ct_fold *fold, struct ct_fold_stream *stream, uint64_t time)
{
    while (look_ahead(stream) && stream->next.time <= time) {
        if (stream->id == CT_STREAM_DEFINITIONS)
            ct_fold_define(fold, &stream->next);
        else
            ct_fold_take(fold, stream, &stream->next);
        if (stream->id != CT_STREAM_DEFINITIONS && stream->next.time > fold->time)
            fold->time = stream->next.time;
        stream->offset = (uint32_t)(stream->decoder->next - stream->input->bytes);
        stream->has_next = false;
    }
}

/* Lets the earliest stream run up to the next earliest. Drops from the list those that have nothing before `horizon`.
 */
static size_t take_earliest(struct ct_fold *fold, size_t count, uint64_t horizon)
{
    struct ct_fold_stream *earliest = NULL;
    uint64_t second = horizon;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        struct ct_fold_stream *stream = fold->active[i];
        if (!look_ahead(stream) || stream->next.time > horizon)
            continue;
        fold->active[left++] = stream;
        if (earliest == NULL || stream->next.time < earliest->next.time) {
            second = earliest != NULL ? earliest->next.time : horizon;
            earliest = stream;
        } else if (stream->next.time < second) {
            second = stream->next.time;
        }
    }
    if (earliest != NULL)
        take_until(fold, earliest, second);
    return left;
}

static void leave_unread(struct ct_fold *fold, struct ct_fold_chunk *chunk)
{
    struct ct_fold_stream *stream = chunk->stream < CT_FOLD_MAX_STREAMS ? fold->streams[chunk->stream] : NULL;
    if (stream == NULL) {
        fold->doubts[CT_DOUBT_MEMORY]++;
        return;
    }
    chunk->full &= chunk->sequence < stream->chunk;
    /* Its thread may have ended. */
    if (!stream->is_begun) {
        free(stream->decoder);
        stream->decoder = NULL;
    }
}

void ct_fold_read(struct ct_fold *fold, struct ct_fold_chunk *chunks, size_t count, uint64_t horizon)
{
    size_t active = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t id = chunks[first].stream;
        while (end < count && chunks[end].stream == id)
            end++;
        struct ct_fold_stream *stream = id < CT_FOLD_MAX_STREAMS ? find_stream(fold, id) : NULL;
        if (stream == NULL)
            continue;
        stream->input = chunks + first;
        stream->input_end = chunks + end;
        if (id == CT_STREAM_DEFINITIONS)
            take_until(fold, stream, UINT64_MAX);
        else
            fold->active[active++] = stream;
    }
    while (active != 0)
        active = take_earliest(fold, active, horizon);
    for (size_t i = 0; i < count; i++)
        leave_unread(fold, &chunks[i]);
}
