/* Command lines often hold keys and passwords, and traces get passed around. So the values are left out of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Joins words with blanks, and writes *** for all that could be a value, unless `shows_values`:
 *
 *     python3 train.py --token=abc --lr 0.1 -pabc data    becomes    python3 train.py --token=*** --lr *** -p*** ***
 *
 * `separator` stands between the words that come in. The result ends with NUL, and its length is returned. */
size_t ct_command_line_join(const char *words, size_t length, char separator, bool shows_values, size_t capacity,
                            char *out);
