/* Where the blocks of an open journal lie. Shared by the reader's files. */
#pragma once

#include "lib/journal/reader.h"

/* The `file` of blocks that came from the spool. */
#define CT_FILE_SPOOL UINT32_MAX

struct ct_block_place {
    struct ct_block block;
    uint32_t file;
    uint64_t position; /* of the payload */
};

struct ct_polls_place {
    uint32_t chunk, offset;
    struct ct_polls polls;
};

/* Arrays and maps are stb_ds's. */
struct ct_journal {
    struct ct_journal_info info;
    char **paths;
    uint8_t *spool_blocks;
    struct ct_block_place *places; /* of records, by stream, chunk and offset */
    struct ct_stream_polls {
        uint32_t key; /* the stream */
        struct ct_polls_place value;
    } * polls; /* the newest run of each stream */
    struct ct_clock_sample *samples;
    size_t samples_seen;
    uint32_t *streams;
};

/* The time of the stream's last record, from its last chunk. In cursor.c. */
uint64_t ct_journal_stream_end(const struct ct_journal *journal, uint32_t stream);
