/* Decodes the tables in which Python's code objects map instructions to lines. */
#pragma once

#include "lib/stack/peek.h"

struct ct_python_line_table {
    int minor; /* each of 3.9, 3.10 and 3.11 has its own format */
    uintptr_t begin, end;
    int first_line;
};

/* The line of the instruction at this offset in bytes, or 0 if it has none or the table cannot be read. */
int ct_python_line(struct ct_peek *peek, struct ct_python_line_table table, int64_t offset);
