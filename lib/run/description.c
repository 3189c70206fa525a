#include "lib/run/description.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/command_line.h"
#include "lib/base/process.h"

/* An interpreter's script says more than its own name does. */
static const char *program_name(const char *arguments, size_t length)
{
    const char *program = length != 0 ? basename(arguments) : program_invocation_short_name;
    for (const char *word = arguments; strncmp(program, "python", 6) == 0 && word < arguments + length;
         word += strlen(word) + 1) {
        const char *ending = strrchr(word, '.');
        if (ending != NULL && strcmp(ending, ".py") == 0)
            return basename(word);
    }
    return program;
}

void ct_description_make(const struct ct_job *job, struct ct_description *description)
{
    char arguments[1024];
    size_t length = ct_process_arguments(getpid(), sizeof arguments, arguments);
    *description = (struct ct_description){0};
    gethostname(description->host, sizeof description->host);
    snprintf(description->program, sizeof description->program, "%.255s", program_name(arguments, length));

    /* The journal lies beside the archive and travels with it, so it must not hold the values either. */
    bool shows_values = ct_options()->arguments;
    char *command = stpcpy(stpcpy(description->text, description->host) + 1, description->program) + 1;
    size_t used = (size_t)(command - description->text);
    description->text_length =
        used + ct_command_line_join(arguments, length, '\0', shows_values, sizeof description->text - used, command);

    struct ct_process_definition definition = {.pid = (uint64_t)getpid(),
                                               .counts_cycles = ct_clock_counts_cycles,
                                               .launcher_rank = (uint64_t)job->rank + 1,
                                               .launcher_size = (uint64_t)job->size,
                                               .job = job->id,
                                               .boot = ct_process_boot_id(),
                                               .shows_values = shows_values,
                                               .slurm = job->slurm};
    memcpy(description->words, &definition, sizeof definition);
}
