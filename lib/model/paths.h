/* The call paths that a job's journals define, before they have names. Their ids are the same in every process (see
 * stack_records.h), so the table grows with the program and not with the number of ranks. */
#pragma once

#include <pthread.h>

#include "lib/base/map.h"
#include "lib/format/format.h"
#include "lib/format/stack_records.h"

/* A program or library, shared by the processes that loaded it. */
struct ct_module_file {
    const char *path; /* not cleaned, since it has to open the file */
    uint8_t build_id[64];
    size_t build_id_length;
    bool has_stamp;             /* format 1 has none */
    uint64_t bytes, changed_ns; /* as in struct ct_binary_words */
};

/* A binary or a Python function. */
struct ct_code {
    struct ct_module_file binary; /* its path is NULL for Python */
    const char *file, *function;  /* of Python; not cleaned */
};

struct ct_path_node {
    uint64_t parent;
    struct ct_frame_words frame;
};

/* Starts as all zeros. Entries never move or change, so the lock is needed only to find them. */
struct ct_path_table {
    pthread_mutex_t lock;
    struct ct_map codes, nodes;
    const struct ct_path_node **in_order; /* an stb_ds array of the nodes */
    char *own_code, *library_code;        /* the settings of the first process that had any, or NULL */
};

bool ct_path_table_takes(uint32_t kind);

/* Returns false for a definition that makes no sense or passes a limit. Any thread may call it. */
bool ct_path_table_define(struct ct_path_table *table, const struct ct_record *definition);

/* NULL if it is not defined. */
const struct ct_code *ct_path_table_code(struct ct_path_table *table, uint64_t id);

/* Gives the frames innermost first, as far as they are defined, and returns how many there are. */
size_t ct_path_table_frames(struct ct_path_table *table, uint64_t id, struct ct_frame_words frames[CT_PATH_MAX_FRAMES]);

/* Gives the last frame of every path in turn. `position` starts at 0, and later definitions add to the end. */
bool ct_path_table_next(struct ct_path_table *table, size_t *position, struct ct_frame_words *frame);

void ct_path_table_free(struct ct_path_table *table);
