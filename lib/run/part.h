/* The part that a recording process plays in its run, besides writing its journal. */
#pragma once

#include "lib/run/folder.h"

/* Prints one message for each setting that cannot be meant, if this is the first rank of its host. */
void ct_part_check_settings(const struct ct_job *job);

/* Once the journal exists: settles who will convert it. `converter` is the path of commtrace, or its bare name. */
void ct_part_begin(struct ct_folder *folder, const struct ct_job *job, const char *stem, const char *converter);

/* Notes that this process has made or joined a communicator. */
void ct_part_note_communication(void);

/* At exit, before anything that may wait: writes out the program's own buffered output, as exit() would do last. */
void ct_part_flush_program(void);

/* At exit, once the journal is closed: converts the run if that falls to this process. */
void ct_part_end(const struct ct_folder *folder, const struct ct_job *job, const char *converter);
