/* Packs structs whose words are mostly zero or small, for the time in which they are not used. Each word becomes a byte
 * that counts its significant bytes, and then those. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The room that ct_squeeze needs for so many bytes. */
#define CT_SQUEEZE_ROOM(size) ((size) / 8 * 9)

/* ct_unsqueeze reads whole words, and so up to this many bytes past the end of what was squeezed. */
#define CT_SQUEEZE_MARGIN 8

/* `size` is a multiple of 8. Each returns the end of the squeezed bytes. */
uint8_t *ct_squeeze(const void *value, size_t size, uint8_t *squeezed);
const uint8_t *ct_unsqueeze(const uint8_t *squeezed, size_t size, void *value);
