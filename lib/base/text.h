/* Text that came from a traced program or a user, made safe to show. */
#pragma once

#include <stddef.h>

/* Copies `length` bytes as valid UTF-8 with no control characters; other bytes are spelt \xNN. Stops at a whole
 * character when `out` is full, always ends it with NUL, and returns its length. */
size_t ct_text_clean(const char *text, size_t length, size_t capacity, char *out);

/* Copies `text` as one word of a shell command, quoted only if it needs to be. */
void ct_text_quote(const char *text, size_t capacity, char *out);
