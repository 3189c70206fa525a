/* What a journal says of its process: the host, the command line, and its place in the job. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "lib/format/process.h"
#include "lib/run/job.h"

struct ct_description {
    char host[HOST_NAME_MAX + 1];
    char program[NAME_MAX + 1];
    /* The words and the text of a CT_DEFINE_PROCESS. */
    uint64_t words[sizeof(struct ct_process_definition) / sizeof(uint64_t)];
    char text[2048];
    size_t text_length;
};

void ct_description_make(const struct ct_job *job, struct ct_description *description);
