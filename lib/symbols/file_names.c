#include "lib/symbols/file_names.h"

#include <string.h>

static const char several[] = "";

/* Steps from one ending of a path to the next longer one. NULL comes before the first, and after the whole path. */
static const char *longer_ending(const char *path, const char *ending)
{
    if (ending == path)
        return NULL;
    const char *slash = memrchr(path, '/', ending != NULL ? (size_t)(ending - 1 - path) : strlen(path));
    return slash != NULL ? slash + 1 : path;
}

void ct_file_names_add(struct ct_file_names *names, const char *path, unsigned group)
{
    for (const char *ending = NULL; (ending = longer_ending(path, ending)) != NULL;) {
        void **holder = ct_map_place(&names->endings, ct_key_of(ending, strlen(ending), group));
        *holder = (void *)(*holder == NULL || *holder == path ? path : several);
    }
}

const char *ct_file_names_shorten(const struct ct_file_names *names, const char *path, unsigned group)
{
    for (const char *ending = NULL; (ending = longer_ending(path, ending)) != NULL;) {
        if (ct_map_get(&names->endings, ct_key_of(ending, strlen(ending), group)) != several)
            return ending;
    }
    return path;
}

void ct_file_names_free(struct ct_file_names *names)
{
    ct_map_free(&names->endings);
}
