#include "lib/base/squeeze.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the significant bytes of a word come first");

uint8_t *ct_squeeze(const void *value, size_t size, uint8_t *squeezed)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)value + at, sizeof word);
        unsigned bytes = (71 - (unsigned)__builtin_clzll(word | 1)) / 8 - (word == 0);
        *squeezed = (uint8_t)bytes;
        memcpy(squeezed + 1, &word, sizeof word);
        squeezed += 1 + bytes;
    }
    return squeezed;
}

const uint8_t *ct_unsqueeze(const uint8_t *squeezed, size_t size, void *value)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        unsigned bytes = *squeezed;
        uint64_t word;
        memcpy(&word, squeezed + 1, sizeof word);
        word &= (1ULL << 4 * bytes << 4 * bytes) - 1; /* one shift by 64 would be undefined */
        memcpy((char *)value + at, &word, sizeof word);
        squeezed += 1 + bytes;
    }
    return squeezed;
}
