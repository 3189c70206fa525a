#include "tools/commtrace/forward.h"

#include <fcntl.h>
#include <spawn.h>
#include <stb/stb_ds.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/parse.h"

/* Open MPI refuses -x when this list is in use. */
#define ENVIRONMENT_LIST "mca_base_env_list"

/* Every MPI calls its launcher mpirun, so it has to be asked. */
static bool is_open_mpi(char *program)
{
    int ends[2];
    if (!ct_parse_patterns_match("mpirun mpirun.* mpiexec mpiexec.* orterun oshrun", basename(program)) ||
        pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid = 0;
    bool started = posix_spawnp(&pid, program, &actions, NULL, (char *[]){program, "--version", NULL}, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char answer[512] = "";
    FILE *output = fdopen(ends[0], "r");
    if (output != NULL) {
        answer[fread(answer, 1, sizeof answer - 1, output)] = '\0';
        fclose(output);
    }
    if (started)
        waitpid(pid, NULL, 0);
    return strstr(answer, "Open MPI") != NULL || strstr(answer, "OpenRTE") != NULL ||
           strstr(answer, "Spectrum MPI") != NULL;
}

static char **names_to_forward(void)
{
    char **names = NULL;
    for (char **entry = environ; *entry != NULL; entry++) {
        if (strncmp(*entry, "COMMTRACE_", strlen("COMMTRACE_")) == 0 || strncmp(*entry, "LD_PRELOAD=", 11) == 0)
            arrput(names, strndup(*entry, strcspn(*entry, "=")));
    }
    return names;
}

static char *extend_list(const char *list, char **names)
{
    char *extended = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&extended, &size);
    fputs(list, text);
    for (ptrdiff_t i = 0; i < arrlen(names); i++)
        fprintf(text, ";%s", names[i]);
    fclose(text);
    return extended;
}

static bool extend_users_list(int argc, char **argv, char **names)
{
    for (int i = 1; i + 1 < argc; i++) {
        if (strcmp(argv[i], ENVIRONMENT_LIST) == 0) {
            argv[i + 1] = extend_list(argv[i + 1], names);
            return true;
        }
    }
    const char *list = getenv("OMPI_MCA_" ENVIRONMENT_LIST);
    if (list == NULL)
        return false;
    char *extended = extend_list(list, names);
    setenv("OMPI_MCA_" ENVIRONMENT_LIST, extended, 1);
    free(extended);
    return true;
}

/* The strings live until the command has run. */
char **ct_forward_environment(int argc, char **argv)
{
    char **names = is_open_mpi(argv[0]) ? names_to_forward() : NULL;
    bool by_flags = names != NULL && !extend_users_list(argc, argv, names);
    char **command = NULL;
    for (int i = 0; i < argc; i++) {
        arrput(command, argv[i]);
        /* A colon starts another program of the job, with flags of its own. */
        bool starts_program = i == 0 || strcmp(argv[i], ":") == 0;
        for (ptrdiff_t j = 0; by_flags && starts_program && j < arrlen(names); j++) {
            arrput(command, "-x");
            arrput(command, names[j]);
        }
    }
    arrput(command, NULL);
    arrfree(names);
    return command;
}
