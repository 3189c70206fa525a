/* Reads the symbols and debug information of one program or library on this machine. */
#pragma once

#include "lib/model/paths.h"
#include "lib/symbols/short_name.h"

enum ct_file_state {
    CT_FILE_SAME, /* as the one that ran */
    CT_FILE_ABSENT,
    CT_FILE_CHANGED,
};

/* One frame at an address. There are several where functions were inlined. */
struct ct_source_frame {
    char function[CT_SHORT_NAME_BYTES]; /* or "" */
    char *file;                         /* from the heap; NULL if `line` is 0 */
    uint32_t line;
    uint64_t offset; /* from the start of the function, if it has a name but no line */
};

struct ct_debug_file;

enum ct_file_state ct_debug_file_state(const struct ct_module_file *binary);

/* NULL unless the file is the one that ran. */
struct ct_debug_file *ct_debug_file_open(const struct ct_module_file *binary);
void ct_debug_file_close(struct ct_debug_file *file);

/* The frames of the call that returns to this address, innermost first, as an stb_ds array. NULL if nothing is known.
 */
struct ct_source_frame *ct_debug_file_frames(struct ct_debug_file *file, uint64_t return_address);
void ct_source_frames_free(struct ct_source_frame *frames);

/* The paths of the source files that were compiled, as an stb_ds array of texts from the heap. */
char **ct_debug_file_units(struct ct_debug_file *file);
