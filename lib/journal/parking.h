/* Packs a decoder into a few hundred bytes, for the time in which others are read. */
#pragma once

#include "lib/format/decoder.h"

/* Returns, in memory from malloc, the decoder's times and slots, and the words and text of `current`. */
uint8_t *ct_decoder_pack(const struct ct_decoder *decoder, const struct ct_record *current);

/* Afterwards the words of `current` lie in the decoder, and its text in `packed`. The decoder has no bytes yet. */
void ct_decoder_unpack(const uint8_t *packed, struct ct_decoder *decoder, struct ct_record *current);
