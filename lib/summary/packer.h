/* Puts the blocks of a checkpoint together in memory. */
#pragma once

#include "lib/format/encoder.h"

/* Starts as all zeros. */
struct ct_packer {
    uint8_t *bytes; /* an stb_ds array */
    uint64_t counted_blocks;
    bool is_for_journal; /* its records are ordinary ones, and not those of a checkpoint */
    uint32_t stream, chunk;
    struct ct_encoder encoder;
    _Atomic uint32_t used;
    struct ct_slot slots[CT_SLOT_COUNT];
    uint8_t room[CT_CHUNK_CAPACITY];
};

/* Adds a carried record. Those of one stream must come together. */
void ct_packer_add_record(struct ct_packer *packer, uint32_t stream, const struct ct_record *record);

void ct_packer_add_block(struct ct_packer *packer, struct ct_block block, const void *payload);

/* Makes a block of the records that are in none yet. */
void ct_packer_flush(struct ct_packer *packer);

/* Adds the block that ends a checkpoint. Returns the size without it, from which the packer can go on. */
size_t ct_packer_end(struct ct_packer *packer, uint64_t ticks);
