/* The checksums of a block. */
#include <xxhash.h>

#include "lib/format/format.h"

static uint32_t header_check(const struct ct_block *block)
{
    return (uint32_t)XXH3_64bits(block, offsetof(struct ct_block, header_check));
}

void ct_block_seal(const void *payload, struct ct_block *block)
{
    block->magic = CT_BLOCK_MAGIC;
    block->version = CT_JOURNAL_VERSION;
    block->payload_check = (uint32_t)XXH3_64bits(payload, block->length);
    block->header_check = header_check(block);
}

/* A fuzzer could not get past a checksum, and a hostile file can. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define CHECKSUMS_COUNT false
#else
#define CHECKSUMS_COUNT true
#endif

bool ct_block_header_is_intact(const struct ct_block *block)
{
    return block->magic == CT_BLOCK_MAGIC && (!CHECKSUMS_COUNT || block->header_check == header_check(block));
}

bool ct_block_payload_is_intact(const struct ct_block *block, const void *payload)
{
    return !CHECKSUMS_COUNT || block->payload_check == (uint32_t)XXH3_64bits(payload, block->length);
}
