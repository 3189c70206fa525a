/* Finds a Python environment's packages from its layout. Asking the interpreter would run it, and its .pth files. */
#include <glob.h>
#include <libgen.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/parse.h"
#include "lib/doctor/checks.h"

/* The modules through which packages call the vendors' libraries. */
static const struct {
    const char *package, *pattern;
} modules[] = {
    {"torch", "torch/lib/libtorch_{cuda,cpu}.so"},
    {"mpi4py", "mpi4py/MPI.*so"},
    {"cupy", "cupy_backends/cuda/libs/{nccl,cublas}.*so"},
    {"horovod", "horovod/*/mpi_lib*.so"},
};

/* What pip installs for those who load it by name, as JAX does. */
#define WHEEL_LIBRARIES "nvidia/*/lib/lib{nccl,cublas,nvshmem_host}.so.*"

/* Characters such as [ in `folder` stand for themselves. */
static void find_under(const char *folder, const char *pattern, glob_t *found)
{
    char *text = NULL;
    for (; *folder != '\0'; folder++) {
        if (strchr("\\*?[]{},", *folder) != NULL)
            arrput(text, '\\');
        arrput(text, *folder);
    }
    arrput(text, '/');
    memcpy(arraddnptr(text, strlen(pattern) + 1), pattern, strlen(pattern) + 1);
    glob(text, GLOB_BRACE | (found->gl_pathc > 0 ? GLOB_APPEND : 0), NULL, found);
    arrfree(text);
}

static void add_prefix(const char *prefix, const char *release, glob_t *sites)
{
    char pattern[PATH_MAX];
    if (ct_file_path(pattern, "{{local/lib,local/lib64,lib,lib64}/%s,lib/python3}/{site,dist}-packages", release))
        find_under(prefix, pattern, sites);
}

static void prefix_of(const char *interpreter, char prefix[PATH_MAX])
{
    char copy[PATH_MAX];
    char folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", interpreter);
    if (realpath(dirname(copy), folder) == NULL)
        strcpy(folder, "/");
    snprintf(prefix, PATH_MAX, "%s", dirname(folder));
}

/* Returns the environment's prefix, and its folders of packages in the order in which Python searches them. */
static void find_sites(const char *interpreter, char prefix[PATH_MAX], glob_t *sites)
{
    char *folders = strdup(getenv("PYTHONPATH") != NULL ? getenv("PYTHONPATH") : "");
    for (char *rest = folders, *folder; (folder = strtok_r(rest, ":", &rest)) != NULL;)
        find_under(folder, "", sites);
    free(folders);

    char real[PATH_MAX];
    char path[PATH_MAX];
    char config[4096];
    if (realpath(interpreter, real) == NULL)
        snprintf(real, sizeof real, "%s", interpreter);
    const char *name = strrchr(real, '/') != NULL ? strrchr(real, '/') + 1 : real;
    const char *release = ct_parse_patterns_match("python3.[0-9]*", name) ? name : "python3.*";
    prefix_of(interpreter, prefix);
    bool is_virtual = ct_file_path(path, "%s/pyvenv.cfg", prefix) && ct_file_read(path, sizeof config, config) >= 0;
    if (is_virtual)
        add_prefix(prefix, release, sites);
    if (is_virtual && strcasestr(config, "include-system-site-packages = true") == NULL)
        return;
    if (getenv("HOME") != NULL && getenv("PYTHONNOUSERSITE") == NULL && ct_file_path(path, "%s/.local", getenv("HOME")))
        add_prefix(path, release, sites);
    prefix_of(real, path);
    add_prefix(path, release, sites);
    if (!is_virtual)
        strcpy(prefix, path);
}

/* Python takes a package from the first folder that has it. */
static void find_first(const glob_t *sites, const char *pattern, glob_t *found)
{
    for (size_t i = 0; i < sites->gl_pathc && found->gl_pathc == 0; i++)
        find_under(sites->gl_pathv[i], pattern, found);
}

static void add_package(const char *package, const glob_t *files, struct ct_inventory *inventory)
{
    for (size_t i = 0; i < files->gl_pathc; i++) {
        /* What the loader does not find is no fault here: packages load such libraries themselves beforehand. */
        struct ct_needs needs;
        ct_needs_list(files->gl_pathv[i], &needs);
        ct_inventory_add_binary(inventory, files->gl_pathv[i], &needs, package);
        ct_needs_free(&needs);
    }
}

void ct_doctor_check_python(const char *interpreter, struct ct_inventory *inventory)
{
    char prefix[PATH_MAX];
    char packages[128] = "";
    glob_t sites = {0};
    find_sites(interpreter, prefix, &sites);
    for (size_t i = 0; i < CT_LENGTH(modules); i++) {
        glob_t files = {0};
        find_first(&sites, modules[i].pattern, &files);
        add_package(modules[i].package, &files, inventory);
        if (files.gl_pathc > 0)
            strcat(strcat(packages, packages[0] == '\0' ? ", with " : ", "), modules[i].package);
        globfree(&files);
    }
    glob_t files = {0};
    find_first(&sites, WHEEL_LIBRARIES, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        ct_inventory_add_installed(inventory, files.gl_pathv[i]);
    ct_doctor_say(CT_GRADE_OK, "Python", "the environment is %s%s%s", prefix, packages,
                  files.gl_pathc > 0 ? "; it has NVIDIA's libraries from pip" : "");
    globfree(&files);
    globfree(&sites);
}
