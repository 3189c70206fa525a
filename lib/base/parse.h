/* Values as users type them. Case and surrounding blanks never matter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CT_LIST_SEPARATORS ",; \t\r\n"

/* 1, on, true, yes; 0, off, false, no. */
bool ct_parse_switch(const char *text, bool *value);

/* A number of bytes: 4096, 64M, 64MiB, 64 mb, 1.5G. Units are powers of 1024. */
bool ct_parse_size(const char *text, uint64_t *bytes);

/* The position of `text` among `choices`, which are written "first|second|third". */
bool ct_parse_choice(const char *text, const char *choices, int *index);

/* Checks a list of ranks such as "0,4-7", and tells whether `rank` is in it. */
bool ct_parse_ranks(const char *text, int rank, bool *listed);

/* Copies the next item of a list and steps past it. False at the end. */
bool ct_parse_next_item(const char **list, size_t capacity, char *item);

/* Whether `name` matches one of the shell patterns in a list separated by commas or blanks. */
bool ct_parse_patterns_match(const char *patterns, const char *name);
