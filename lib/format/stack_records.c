#include "lib/format/stack_records.h"

#include <xxhash.h>

/* A site has 48 bits in a record. */
#define ID_SHIFT 16

uint64_t ct_path_extend(uint64_t parent, struct ct_frame_words frame)
{
    const uint64_t words[] = {parent, frame.code, frame.position};
    return XXH3_64bits(words, sizeof words) >> ID_SHIFT | CT_PATH_TAG;
}

uint64_t ct_code_id(const void *text, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, length, seed) >> ID_SHIFT | 1;
}
