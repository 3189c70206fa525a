/* Makes of a whole journal what COMMTRACE_KEEP would have left had its oldest file begun at a chosen record:
 *
 *   cut SHARE STEM FILE...
 *
 * FILE... hold the journal. SHARE, from 0 to 1, is how many of its records the checkpoint stands for. */
#include <err.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/file.h"
#include "lib/format/decoder.h"
#include "lib/journal/keep/fold.h"

struct stored {
    struct ct_block block;
    uint8_t *payload;
};

static struct stored *blocks;
static struct ct_fold_chunk *chunks;

static void add_to_chunk(struct stored stored)
{
    struct ct_block block = stored.block;
    size_t i = 0;
    while (i < arrlenu(chunks) && (chunks[i].stream != block.stream || chunks[i].sequence != block.chunk))
        i++;
    if (i == arrlenu(chunks))
        arrput(chunks, ((struct ct_fold_chunk){block.stream, block.chunk, .bytes = malloc(CT_CHUNK_CAPACITY)}));
    memcpy((uint8_t *)chunks[i].bytes + block.offset, stored.payload, block.length);
    if (block.offset + block.length > chunks[i].used)
        chunks[i].used = block.offset + block.length;
    chunks[i].full |= block.type == CT_BLOCK_LAST_RECORDS;
}

static void read_blocks(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        err(1, "%s", path);
    for (struct stored stored; fread(&stored.block, sizeof stored.block, 1, file) == 1;) {
        stored.payload = malloc(stored.block.length + 1);
        if (fread(stored.payload, 1, stored.block.length, file) != stored.block.length)
            errx(1, "%s is cut short", path);
        arrput(blocks, stored);
        if (stored.block.type <= CT_BLOCK_LAST_RECORDS)
            add_to_chunk(stored);
    }
    fclose(file);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int compare_chunks(const void *left, const void *right)
{
    const struct ct_fold_chunk *a = left, *b = right;
    return compare_times(&(uint64_t){ct_word_pair(a->sequence, a->stream)},
                         &(uint64_t){ct_word_pair(b->sequence, b->stream)});
}

static uint64_t time_at(double share)
{
    static struct ct_decoder decoder;
    uint64_t *times = NULL;
    arrput(times, 0);
    for (size_t i = 0; i < arrlenu(chunks); i++) {
        decoder.floor = 0;
        ct_decoder_begin(&decoder, chunks[i].bytes, chunks[i].used);
        for (struct ct_record record; chunks[i].stream != CT_STREAM_DEFINITIONS && ct_decoder_next(&decoder, &record);)
            arrput(times, record.time);
    }
    qsort(times, arrlenu(times), sizeof *times, compare_times);
    uint64_t time = times[(size_t)(share * (double)(arrlenu(times) - 1))];
    arrfree(times);
    return time;
}

static void write_block(void *file, struct ct_block block, const void *payload)
{
    ct_block_seal(payload, &block);
    fwrite(&block, sizeof block, 1, file);
    fwrite(payload, 1, block.length, file);
}

static FILE *create(const char *stem, const char *suffix)
{
    char path[PATH_MAX];
    FILE *file = ct_file_path(path, "%s%s", stem, suffix) ? fopen(path, "wb") : NULL;
    if (file == NULL)
        err(1, "%s%s", stem, suffix);
    return file;
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++)
        read_blocks(argv[i]);
    if (chunks == NULL)
        errx(2, "usage: cut SHARE STEM FILE...");
    qsort(chunks, arrlenu(chunks), sizeof *chunks, compare_chunks);
    uint64_t horizon = time_at(strtod(argv[1], NULL));
    struct ct_fold *fold = ct_fold_create();
    ct_fold_read(fold, chunks, arrlenu(chunks), horizon);

    FILE *definitions = create(argv[2], CT_JOURNAL_SUFFIX), *events = create(argv[2], ".2" CT_JOURNAL_SUFFIX);
    ct_fold_write_checkpoint(fold, write_block, events);
    for (size_t i = 0; i < arrlenu(blocks); i++)
        write_block(blocks[i].block.stream == CT_STREAM_DEFINITIONS ? definitions : events, blocks[i].block,
                    blocks[i].payload);
    return fclose(definitions) != 0 || fclose(events) != 0;
}
