/* Looks at a job again and again, and tells what it sees: on standard output, to a command, and to Prometheus. */
#pragma once

#include "lib/watch/server.h"

struct ct_watch_options {
    const char *output; /* the job's output folder, which need not exist yet */
    bool as_json;
    bool stops_with_run;
    const char *command;      /* or NULL */
    struct ct_server *server; /* or NULL */
    int64_t patience;
    unsigned thread_count;
};

/* Returns at SIGINT or SIGTERM, or with the run if that is asked for. False if the output cannot be written. */
bool ct_watch(const struct ct_watch_options *options, struct ct_error *error);
