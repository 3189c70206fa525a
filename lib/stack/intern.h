/* Gives code and paths their ids, and defines each in the journal once. Hold ct_stack_lock. */
#pragma once

#include "lib/format/stack_records.h"

/* Each returns the id. The texts are those of CT_DEFINE_BINARY and CT_DEFINE_PYTHON_CODE. */
uint64_t ct_intern_binary(struct ct_binary_words words, const char *text, size_t length);
uint64_t ct_intern_python_code(const char *text, size_t length);

/* Each use has its own allowance of frames, so that the samples of a long compilation cost later calls nothing. */
enum ct_path_use {
    CT_PATH_OF_CALL,
    CT_PATH_OF_SAMPLE,
    CT_PATH_OF_STACK,
    CT_PATH_USE_COUNT,
};

/* The path that goes on from `root` with these frames, which are innermost first. */
uint64_t ct_intern_path(enum ct_path_use use, uint64_t root, const struct ct_frame_words *frames, size_t count);

/* For a forked child, whose journal is a new one. */
void ct_intern_forget(void);
