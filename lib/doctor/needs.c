#include "lib/doctor/needs.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/parse.h"

extern const ElfW(Ehdr) __ehdr_start; /* from the linker */

struct ct_system ct_needs_system(void)
{
    const ElfW(Phdr) *segments = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    struct ct_system system = {"", __ehdr_start.e_machine};
    for (size_t i = 0; i < __ehdr_start.e_phnum; i++) {
        if (segments[i].p_type == PT_INTERP)
            system.loader = (const char *)&__ehdr_start + segments[i].p_offset;
    }
    return system;
}

/* Only what steers the search: the loader's other variables, such as LD_WARN and LD_AUDIT, make it run code. */
static char **listing_environment(void)
{
    char **environment = NULL;
    arrput(environment, "LD_TRACE_LOADED_OBJECTS=1");
    for (char **entry = environ; *entry != NULL; entry++) {
        if (ct_parse_patterns_match("LD_LIBRARY_PATH=*", *entry))
            arrput(environment, *entry);
    }
    arrput(environment, NULL);
    return environment;
}

/* A line is "\tNAME => PATH (ADDRESS)", "\tNAME => not found", "\tPATH (ADDRESS)" or a complaint. */
static void read_line(char *line, struct ct_needs *needs)
{
    line[strcspn(line, "\n")] = '\0';
    char *arrow = strstr(line, " => ");
    char *address = strrchr(line, '(');
    if (line[0] != '\t') {
        if (needs->refusal == NULL && strstr(line, "no version information") == NULL)
            needs->refusal = strdup(line);
    } else if (arrow != NULL && strcmp(arrow, " => not found") == 0) {
        arrput(needs->missing, strndup(line + 1, (size_t)(arrow - line - 1)));
    } else {
        char *path = arrow != NULL ? arrow + strlen(" => ") : line + 1;
        if (address != NULL && address > path && strchr(path, '/') != NULL)
            arrput(needs->paths, strndup(path, (size_t)(address - path - 1)));
    }
}

/* It is our own loader that lists them, since the one that a program names could be any program. */
void ct_needs_list(const char *path, struct ct_needs *needs)
{
    *needs = (struct ct_needs){0};
    char real[PATH_MAX]; /* $ORIGIN is the folder of the file, and not of a link to it */
    int ends[2];
    if (realpath(path, real) == NULL || pipe2(ends, O_CLOEXEC) != 0) {
        needs->refusal = strdup("it cannot be examined");
        return;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    char *arguments[] = {(char *)ct_needs_system().loader, real, NULL};
    char **environment = listing_environment();
    pid_t pid = 0;
    int code = posix_spawn(&pid, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    arrfree(environment);
    close(ends[1]);

    FILE *listing = fdopen(ends[0], "r");
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, listing) != NULL;)
        read_line(line, needs);
    fclose(listing);
    int status = 0;
    if ((code != 0 || waitpid(pid, &status, 0) != pid || status != 0) && needs->refusal == NULL)
        needs->refusal = strdup(code != 0 ? strerror(code) : "the file is damaged");
}

static void free_list(char **list)
{
    for (ptrdiff_t i = 0; i < arrlen(list); i++)
        free(list[i]);
    arrfree(list);
}

void ct_needs_free(struct ct_needs *needs)
{
    free_list(needs->paths);
    free_list(needs->missing);
    free(needs->refusal);
}
