/* Keeps a struct as the words in which it differs from a model. The first word has a bit for each of those, and they
 * follow. The struct has at most 64 words. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CT_DELTA_MOST_WORDS 65

/* Returns how many words it wrote. */
size_t ct_delta_pack(const void *value, const void *model, size_t size, uint64_t *packed);

/* Turns the model into the value, and returns how many words it read. */
size_t ct_delta_apply(const uint64_t *packed, void *model);
