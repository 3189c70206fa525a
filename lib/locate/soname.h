/* The names under which the traced libraries are installed. */
#pragma once

#include <stddef.h>

#include "lib/format/vocabulary.h"

/* A library's names, likeliest first, from index 0 until NULL. Any one of MPI's is only a guess. */
const char *ct_locate_soname(enum ct_library library, size_t index);
