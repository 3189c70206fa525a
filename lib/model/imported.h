/* Events that come from an OTF2 archive. libotf2 needs a megabyte and a descriptor for each location that is being
 * read, so the events are first copied to one scratch file, location by location. The resolver takes them from there.
 *
 * In the file an operation's `id` is its request, if it has one, and those of MPI have no `sequence` yet. */
#pragma once

#include <stdio.h>

#include "lib/model/event.h"

/* The events of one location. */
struct ct_imported_span {
    off_t begin, end;
};

/* Each event and operation is stored as its difference from the one before. Both ends start with zeros here. */
struct ct_imported_models {
    struct ct_event event;
    struct ct_operation operation;
};

void ct_imported_write(FILE *file, struct ct_imported_models *models, const struct ct_event *event);

/* Set `fd` and `rest`, and zero the others. */
struct ct_imported_cursor {
    int fd;
    struct ct_imported_span rest;
    struct ct_imported_models models;
    struct ct_operation *operations; /* an stb_ds array */
    size_t next, count;              /* in `words` */
    uint64_t words[256];
};

/* Reads an event into `models.event`, and its operations into `operations`. False at the end. */
bool ct_imported_read(struct ct_imported_cursor *cursor);
