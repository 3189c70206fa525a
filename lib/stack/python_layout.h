/* Finds the CPython in this process, and knows where each version keeps what a stack is made of. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Offsets in bytes. A field that a version lacks is 0. */
struct ct_python_layout {
    int minor;
    uint16_t first_thread, collecting; /* in PyInterpreterState */
    struct {
        uint16_t id, frame, c_frame;
    } thread;
    /* 3.10 to 3.12 keep a _PyCFrame on the native stack for each run of the interpreter. */
    struct {
        uint16_t previous, frame;
    } c_frame;
    struct {
        uint16_t previous, code, instruction;
        uint16_t entry; /* 3.11: is_entry. Later: owner */
    } frame;
    struct {
        uint16_t file, name, first_line, line_table, version;
        uint16_t fixed_bytes; /* from 3.11 on, the instructions follow */
    } code;
    uint16_t ascii_text, other_text; /* in a compact string */
};

/* The same in all versions. */
enum {
    CT_PYTHON_TYPE = 8,
    CT_PYTHON_LENGTH = 16,
    CT_PYTHON_STRING_HASH = 24,
    CT_PYTHON_STRING_STATE = 32,
    CT_PYTHON_BYTES = 32,
    CT_PYTHON_NEXT_THREAD = 8,
};

/* None of these functions needs the GIL. */
struct ct_python {
    struct ct_python_layout layout;
    void *(*own_thread)(void);
    int (*is_finalizing)(void);
    uintptr_t main_interpreter_at, code_type;
    uintptr_t evaluate_begin, evaluate_end; /* _PyEval_EvalFrameDefault */
};

/* NULL until a known Python has been found. */
extern const struct ct_python *_Atomic ct_python __attribute__((visibility("hidden")));

/* Looks for one, and tells the user of one that is not known. It takes the loader's lock, so do not hold ours. */
void ct_python_find(void);

/* One of Python's symbols, or NULL. It takes the loader's lock too. */
void *ct_python_symbol(const char *name);
