/* The journal file of this process. Only one thread may use it at a time. */
#pragma once

#include <limits.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "lib/base/error.h"
#include "lib/format/format.h"
#include "lib/journal/disk.h"

#define CT_OUTPUT_BATCH 32

struct ct_output {
    char path[PATH_MAX];
    int fd;
    dev_t device;
    ino_t inode;
    off_t size;
    uint64_t block_count; /* in the file */
    struct ct_disk *disk; /* or NULL, to write whatever room is left */
    bool was_refused;     /* a flush failed to leave room on the disk */
    unsigned count;       /* of blocks that wait for ct_output_flush */
    struct ct_block blocks[CT_OUTPUT_BATCH];
    struct iovec pieces[2 * CT_OUTPUT_BATCH];
};

/* Creates the file, which must not exist. It keeps `disk`. */
bool ct_output_create(struct ct_output *output, const char *path, mode_t mode, struct ct_error *error);

/* Adds a block to a batch of at most CT_OUTPUT_BATCH. The payload must stay as it is until the flush. */
void ct_output_add(struct ct_output *output, struct ct_block block, const void *payload);

/* Appends the batch, or else none of it and sets errno. */
bool ct_output_flush(struct ct_output *output);

/* Writes the batch over the file's first blocks, which have the same lengths. A full disk allows that. */
bool ct_output_rewrite_first(struct ct_output *output);

/* Sends what has been written to the file system's server, and waits for that. */
void ct_output_push(struct ct_output *output);

/* Sets errno if a delayed write failed, as it can on a network file system. A later write opens the file again. */
bool ct_output_close(struct ct_output *output);
