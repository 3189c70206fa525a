#include "lib/run/runs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"

#define PREFIX "run-"

/* Both are 0 if there is no run. */
struct numbers {
    int oldest, newest;
};

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool holds_run(const char *parent, const char *name)
{
    char path[PATH_MAX];
    return ct_file_path(path, "%s/%s/journal", parent, name) && is_folder(path);
}

/* 0 unless the name is that of a later run. */
static int number_in(const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 || name[strlen(PREFIX)] < '1' || name[strlen(PREFIX)] > '9')
        return 0;
    char *end = NULL;
    long number = strtol(name + strlen(PREFIX), &end, 10);
    return *end == '\0' && number >= 2 && number < INT_MAX / 2 ? (int)number : 0;
}

static struct numbers find_numbers(const char *output)
{
    struct numbers numbers = holds_run(output, ".") ? (struct numbers){1, 1} : (struct numbers){0, 0};
    DIR *entries = opendir(output);
    if (entries == NULL)
        return numbers;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        int number = number_in(entry->d_name);
        bool is_between = number > numbers.oldest && number < numbers.newest;
        if (number == 0 || is_between || !holds_run(output, entry->d_name))
            continue;
        numbers.newest = number > numbers.newest ? number : numbers.newest;
        numbers.oldest = number < numbers.oldest || numbers.oldest == 0 ? number : numbers.oldest;
    }
    closedir(entries);
    return numbers;
}

int ct_runs_newest(const char *output)
{
    int newest = find_numbers(output).newest;
    return newest > 1 ? newest : 1;
}

bool ct_runs_folder(const char *output, int number, char *folder)
{
    return number == 1 ? ct_file_path(folder, "%s", output) : ct_file_path(folder, "%s/" PREFIX "%d", output, number);
}

void ct_runs_name(const char *folder, char *name)
{
    snprintf(name, PATH_MAX, "%s%s", folder, ct_runs_newest(folder) > 1 ? "/" PREFIX "1" : "");
}

static void choose_newest(const char *output, struct ct_run_choice *choice)
{
    struct numbers numbers = find_numbers(output);
    if (numbers.newest <= 1 || !ct_runs_folder(output, numbers.newest, choice->folder))
        return;
    size_t size = sizeof choice->notice;
    if (numbers.oldest == numbers.newest)
        snprintf(choice->notice, size, "This is %s, the only run in its folder.", choice->folder);
    else if (numbers.oldest + 1 == numbers.newest)
        snprintf(choice->notice, size, "This is the newest run, %s. For the earlier one, name %s/" PREFIX "%d.",
                 choice->folder, output, numbers.oldest);
    else
        snprintf(choice->notice, size,
                 "This is the newest run, %s. For an earlier one, name %s/" PREFIX "%d to " PREFIX "%d.",
                 choice->folder, output, numbers.oldest, numbers.newest - 1);
}

static void choose_by_archive(const char *output, struct ct_run_choice *choice)
{
    snprintf(choice->folder, sizeof choice->folder, "%s", output);
    int newest = ct_runs_newest(output);
    if (newest > 1)
        snprintf(choice->notice, sizeof choice->notice,
                 "This is the first run, %s/" PREFIX "1. The newest is %s/" PREFIX "%d.", output, output, newest);
}

void ct_runs_choose(const char *given, struct ct_run_choice *choice)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", given);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    snprintf(choice->folder, sizeof choice->folder, "%s", path);
    choice->notice[0] = '\0';
    if (is_folder(path)) {
        choose_newest(path, choice);
        return;
    }

    /* An archive stands for its run even if it has not been written yet. */
    bool is_archive = fnmatch("*.otf2", path, 0) == 0;
    bool is_first = strcmp(path, PREFIX "1") == 0 || fnmatch("*/" PREFIX "1", path, 0) == 0;
    const char *output = dirname(path);
    if (is_archive && holds_run(output, "."))
        choose_by_archive(output, choice);
    else if (is_first && holds_run(output, "."))
        snprintf(choice->folder, sizeof choice->folder, "%s", output);
}
