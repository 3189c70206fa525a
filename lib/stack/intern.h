/* Gives code and paths their ids, and defines each in the journal once. Hold ct_stack_lock. */
#pragma once

#include "lib/format/stack_records.h"

/* Each returns the id. The texts are those of CT_DEFINE_BINARY and CT_DEFINE_PYTHON_CODE. */
uint64_t ct_intern_binary(struct ct_binary_words words, const char *text, size_t length);
uint64_t ct_intern_python_code(const char *text, size_t length);

/* The path that goes on from `root` with these frames, which are innermost first. */
uint64_t ct_intern_path(uint64_t root, const struct ct_frame_words *frames, size_t count);

/* For a forked child, whose journal is a new one. */
void ct_intern_forget(void);
