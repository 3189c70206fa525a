/* What the subcommands share. */
#pragma once

#include <otf2/OTF2_Archive.h>
#include <stdbool.h>
#include <stdio.h>

#include "lib/base/compiler.h"
#include "lib/base/error.h"
#include "lib/model/trace.h"

enum {
    CT_EXIT_OK = 0,
    CT_EXIT_FAILURE = 1,
    CT_EXIT_USAGE = 2
};

struct ct_command {
    const char *name;
    const char *summary; /* one line, for `commtrace --help`; NULL for a command that is not for users */
    const char *help;    /* "Usage: ...", a description, "Options:" and "Examples:"; main.c handles --help */
    void (*print_more_help)(FILE *out); /* or NULL */
    bool reads_archives;                /* it can do with an OTF2 archive that has no journals */
    bool takes_program;                 /* its flags end where another program's command line begins */
    int (*run)(int argc, char **argv);  /* argv[0] is the subcommand's name */
};

#define CT_COMMAND(name) extern const struct ct_command ct_command_##name;
#include "tools/commtrace/commands.def"
#undef CT_COMMAND

/* Who shares the work of a command. */
extern struct ct_command_team {
    unsigned thread_count;                 /* 0: one for each core */
    const struct ct_tasks *tasks;          /* NULL, unless this is one task of an MPI job */
    void (*attach)(OTF2_Archive *archive); /* see struct ct_otf2_options */
} ct_command_team;

#define CT_JOBS_HELP "use N threads (default: one per core; one per task as an MPI job)\n"

/* Takes the value of --jobs, and returns an exit status. */
int ct_command_read_jobs(const struct ct_command *command, const char *text);

/* Likewise for --patience. */
int ct_command_read_patience(const struct ct_command *command, const char *text, int64_t *patience);

/* Whether this is the task that prints. */
bool ct_command_leads(void);

/* Mends the arguments as they were typed. If they ask for help, it prints that and returns true. */
bool ct_command_prepare(const struct ct_command *command, int argc, char **argv);

bool ct_command_asks_for_help(const char *argument);
void ct_command_print_help(const struct ct_command *command, FILE *out);

/* Word processors and web pages turn the dashes of a flag into typographic ones. Returns the flag as it was typed, or
 * `word` if that is no such flag, or names a file. */
char *ct_command_retype_dashes(char *word);

/* These print the message, and return the status to exit with. */
int ct_command_fail(const struct ct_error *error);
int ct_command_misuse(const struct ct_command *command, const char *format, ...) CT_PRINTF(2);

/* For the '?' and ':' of getopt_long, whose short options must begin with ':'. */
int ct_command_bad_flag(const struct ct_command *command, int result, char **argv);

/* Replaces each argument after the flags with the folder of its run, and opens these as one trace, with progress.
 * Returns an exit status. */
int ct_command_open_trace(const struct ct_command *command, int argc, char **argv, FILE *notices,
                          struct ct_trace **trace);

/* The two halves of ct_command_open_trace, for a command that may have to open the trace again. */
int ct_command_choose_runs(const struct ct_command *command, int argc, char **argv, FILE *notices);
int ct_command_open_runs(const struct ct_command *command, int argc, char **argv, struct ct_skip skip,
                         struct ct_trace **trace);
