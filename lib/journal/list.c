/* Finds the journals in an output folder. */
#include "lib/journal/reader.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_journal(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return is_visible(entry) && suffix != NULL && strcmp(suffix, CT_JOURNAL_SUFFIX) == 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void free_entries(struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
}

/* Sorted names keep the files of one process together, since they differ only after the first dot. */
static void add_file(const char *path, struct ct_journal_files **list)
{
    char *stem = strndup(path, (size_t)(strchr(basename(path), '.') - path));
    if (arrlen(*list) > 0 && strcmp(arrlast(*list).stem, stem) == 0)
        free(stem);
    else
        arrput(*list, ((struct ct_journal_files){.stem = stem}));
    arrput(arrlast(*list).paths, strdup(path));
}

static bool list_host(const char *host, struct ct_journal_files **list, struct ct_error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(host, &entries, is_journal, compare_names);
    if (count < 0)
        return errno == ENOTDIR || ct_error_set(error, errno, "cannot read %s", host);
    char path[PATH_MAX];
    bool listed = true;
    for (int i = 0; i < count && listed; i++) {
        listed =
            ct_file_path(path, "%s/%s", host, entries[i]->d_name) || ct_error_set(error, errno, "cannot read %s", host);
        if (listed)
            add_file(path, list);
    }
    free_entries(entries, count);
    return listed;
}

bool ct_journal_list(const char *folder, struct ct_journal_files **list, struct ct_error *error)
{
    char path[PATH_MAX];
    struct dirent **hosts = NULL;
    int count = ct_file_path(path, "%s/journal", folder) ? scandir(path, &hosts, is_visible, compare_names) : -1;
    if (count < 0 && (errno == ENOENT || errno == ENOTDIR)) {
        ct_error_set(error, 0, "%s holds no journals; name the output folder of a traced run", folder);
        error->code = ENOENT;
        return false;
    }
    if (count < 0)
        return ct_error_set(error, errno, "cannot read %s", path);

    bool listed = true;
    for (int i = 0; i < count && listed; i++) {
        listed = ct_file_path(path, "%s/journal/%s", folder, hosts[i]->d_name)
                     ? list_host(path, list, error)
                     : ct_error_set(error, errno, "cannot read %s", folder);
    }
    free_entries(hosts, count);
    return listed;
}

void ct_journal_list_free(struct ct_journal_files *list)
{
    for (ptrdiff_t i = 0; i < arrlen(list); i++) {
        for (ptrdiff_t j = 0; j < arrlen(list[i].paths); j++)
            free(list[i].paths[j]);
        arrfree(list[i].paths);
        free(list[i].stem);
    }
    arrfree(list);
}
