/* Gets the preload past `srun --export=NONE`, or any other list that lacks ALL. A batch script inherits such a list
 * from `sbatch --export`, so its author may never have seen it.
 *
 * This runs inside srun, before its main, and so also reaches an srun in a script. It adds the library and its
 * variables to the list, and nothing else. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/parse.h"
#include "lib/run/job.h"
#include "lib/run/owner.h"

#define FLAG "--export"

/* srun's short options whose value may be the next word. */
#define TAKE_A_VALUE "ABCDGJLMNSTWbcdeimnopqrtwx"

static bool lists_all(const char *list)
{
    for (char item[8]; ct_parse_next_item(&list, sizeof item, item);) {
        if (ct_parse_patterns_match("all", item))
            return true;
    }
    return false;
}

/* Returns `prefix` and the longer list on the heap, or NULL if the list needs no change. */
static char *extend(const char *prefix, const char *list)
{
    static const char in_this_library = 0;
    Dl_info self;
    char library[PATH_MAX];
    char *extended = NULL;
    size_t size = 0;
    if (list[0] == '\0' || lists_all(list) || dladdr(&in_this_library, &self) == 0 ||
        realpath(self.dli_fname, library) == NULL)
        return NULL;
    FILE *text = open_memstream(&extended, &size);
    if (text == NULL)
        return NULL;
    fprintf(text, "%sLD_PRELOAD=%s," CT_OWNER_VARIABLE "," CT_JOB_VARIABLE, prefix, library);
    for (size_t i = 0; i < ct_option_count; i++) {
        if (getenv(ct_option_table[i].name) != NULL)
            fprintf(text, ",%s", ct_option_table[i].name);
    }
    if (!ct_parse_patterns_match("none nil", list))
        fprintf(text, ",%s", list);
    fclose(text);
    return extended;
}

static void extend_variable(const char *name)
{
    const char *list = getenv(name);
    char *extended = list != NULL ? extend("", list) : NULL;
    if (extended != NULL)
        setenv(name, extended, 1);
    free(extended);
}

static void extend_argument(char **argument, const char *prefix)
{
    char *extended = extend(prefix, *argument + strlen(prefix));
    if (extended != NULL)
        *argument = extended;
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_program(const char *word)
{
    bool found = is_executable(word);
    for (const char *folder = getenv("PATH"); !found && folder != NULL && *folder != '\0';) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        found = ct_file_path(path, "%.*s/%s", length, folder, word) && is_executable(path);
        folder += length + (folder[length] == ':');
    }
    return found;
}

/* srun has too many long options to list, so the word after one is its value unless it can be run. */
static bool is_value_of(const char *option, const char *word)
{
    if (option[1] != '-')
        return option[1] != '\0' && option[2] == '\0' && strchr(TAKE_A_VALUE, option[1]) != NULL;
    return option[2] != '\0' && strchr(option, '=') == NULL && word[0] != '-' && !is_program(word);
}

/* Stops at the program, whose own arguments must stay as they are. */
static void extend_arguments(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc && argv[i][0] == '-' && strcmp(argv[i], "--") != 0; i++) {
        if (strncmp(argv[i], FLAG "=", strlen(FLAG "=")) == 0)
            extend_argument(&argv[i], FLAG "=");
        else if (strcmp(argv[i], FLAG) == 0)
            extend_argument(&argv[++i], "");
        else
            i += is_value_of(argv[i], argv[i + 1]);
    }
}

/* The C library passes a constructor the very array that main will get. */
__attribute__((constructor)) static void begin(int argc, char **argv)
{
    if (argc < 1 || argv == NULL || argv[0] == NULL || strcmp(basename(argv[0]), "srun") != 0)
        return;
    extend_variable("SLURM_EXPORT_ENV");
    extend_variable("SRUN_EXPORT_ENV");
    extend_arguments(argc, argv);
}
