/* Reads /proc/PID/maps, with no malloc and no stdio. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct ct_mapping {
    uint64_t begin, end, offset;
    uint64_t file;    /* a hash of the device and the inode; 0 if there is no file */
    bool is_code;     /* it may be executed */
    bool is_deleted;  /* the file has been removed or replaced since it was mapped */
    const char *path; /* holds until the next mapping is read */
};

struct ct_maps {
    int fd;
    size_t next, filled;
    char text[4 * PATH_MAX];
};

/* A process that cannot be read has no mappings. */
void ct_maps_open(struct ct_maps *maps, pid_t pid);
bool ct_maps_next(struct ct_maps *maps, struct ct_mapping *mapping);
void ct_maps_close(struct ct_maps *maps);
