#include "lib/base/delta.h"

#include <string.h>

size_t ct_delta_pack(const void *value, const void *model, size_t size, uint64_t *packed)
{
    size_t count = 1;
    packed[0] = 0;
    for (size_t i = 0; i < size / sizeof *packed; i++) {
        uint64_t usual;
        memcpy(&usual, (const char *)model + i * sizeof usual, sizeof usual);
        memcpy(&packed[count], (const char *)value + i * sizeof usual, sizeof usual);
        packed[0] |= (uint64_t)(packed[count] != usual) << i;
        count += packed[count] != usual;
    }
    return count;
}

size_t ct_delta_apply(const uint64_t *packed, void *model)
{
    size_t count = 1;
    for (uint64_t differing = packed[0]; differing != 0; differing &= differing - 1)
        memcpy((char *)model + sizeof *packed * (size_t)__builtin_ctzll(differing), &packed[count++], sizeof *packed);
    return count;
}
