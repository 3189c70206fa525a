#include "lib/doctor/inventory.h"

#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/compiler.h"
#include "lib/base/parse.h"
#include "lib/doctor/binary.h"

static const struct {
    const char *names;
    const char *symbol;   /* every copy defines it */
    const char *texts[2]; /* every copy, even a stripped one, has one of these */
} vendors[CT_VENDOR_COUNT] = {
    [CT_VENDOR_MPI] = {"libmpi*.so*", "MPI_Init", {"MPIR_CVAR_BCAST_MIN_PROCS", "ompi_mpi_init: "}},
    [CT_VENDOR_NCCL] = {"libnccl.so* libnccl-*.so.2*", "ncclCommInitRank", {"%s:%d NCCL WARN "}},
    [CT_VENDOR_CUBLAS] = {"libcublas.so* libcublas-*.so*", "cublasCreate_v2", {"CUBLAS_LOGDEST_DBG"}},
    [CT_VENDOR_NVSHMEM] = {"libnvshmem_host.so*", "nvshmem_malloc", {NULL}},
    [CT_VENDOR_CUPTI] = {"libcupti.so* libcupti-*.so*", "cuptiSubscribe", {NULL}},
};

/* NVIDIA's other libraries come to gigabytes, and what they use inside themselves is none of the program's calls. */
#define NOT_SEARCHED "libcublasLt* libcudnn* libcufft* libcurand* libcusolver* libcusparse* libnv* libcuda.*"

bool ct_vendor_names(enum ct_vendor vendor, const char *path)
{
    return ct_parse_patterns_match(vendors[vendor].names, basename(path));
}

static bool is_same_file(const char *a, const char *b)
{
    char real_a[PATH_MAX];
    char real_b[PATH_MAX];
    return realpath(a, real_a) != NULL && realpath(b, real_b) != NULL && strcmp(real_a, real_b) == 0;
}

/* Run paths such as $ORIGIN/../../nvidia/nccl/lib make paths hard to read. A link keeps its name, which is the soname.
 */
static char *tidy_path(const char *path)
{
    char *folder = strndup(path, (size_t)(basename(path) - path));
    char real[PATH_MAX];
    char *tidy = NULL;
    if (strstr(folder, "/../") == NULL || realpath(folder, real) == NULL ||
        asprintf(&tidy, "%s/%s", real, basename(path)) < 0)
        tidy = strdup(path);
    free(folder);
    return tidy;
}

static void add(struct ct_inventory *inventory, enum ct_vendor vendor, enum ct_linkage linkage, const char *path,
                const char *user)
{
    for (ptrdiff_t i = 0; i < arrlen(inventory->copies); i++) {
        if (inventory->copies[i].vendor == vendor && is_same_file(inventory->copies[i].path, path))
            return;
    }
    struct ct_copy copy = {vendor, linkage, tidy_path(path), user != NULL ? strdup(user) : NULL};
    arrput(inventory->copies, copy);
}

static enum ct_symbol_use use_in(const char *path, enum ct_vendor vendor, bool search_texts)
{
    struct ct_binary binary;
    if (!ct_binary_open(path, &binary))
        return CT_SYMBOL_UNUSED;
    enum ct_symbol_use use = ct_binary_symbol(&binary, vendors[vendor].symbol);
    for (size_t i = 0; search_texts && use == CT_SYMBOL_UNUSED && i < CT_LENGTH(vendors[vendor].texts); i++) {
        if (vendors[vendor].texts[i] != NULL && ct_binary_has_text(&binary, vendors[vendor].texts[i]))
            use = CT_SYMBOL_PRIVATE;
    }
    ct_binary_close(&binary);
    return use;
}

static bool add_named(struct ct_inventory *inventory, enum ct_vendor vendor, enum ct_linkage linkage, const char *path,
                      const char *user)
{
    bool is_copy = ct_vendor_names(vendor, path) && use_in(path, vendor, false) == CT_SYMBOL_EXPORTED;
    if (is_copy)
        add(inventory, vendor, linkage, path, user);
    return is_copy;
}

static bool lacks_named(enum ct_vendor vendor, const struct ct_needs *needs)
{
    for (ptrdiff_t i = 0; i < arrlen(needs->missing); i++) {
        if (ct_vendor_names(vendor, needs->missing[i]))
            return true;
    }
    return false;
}

/* Other files are searched only if none has the vendor's name, since a profiling tool defines the same functions. */
static void add_vendor(struct ct_inventory *inventory, enum ct_vendor vendor, const char *path,
                       const struct ct_needs *needs, const char *user)
{
    bool is_named = add_named(inventory, vendor, CT_LINKAGE_SHARED, path, user) || lacks_named(vendor, needs);
    for (ptrdiff_t i = 0; i < arrlen(needs->paths); i++)
        is_named |= add_named(inventory, vendor, CT_LINKAGE_SHARED, needs->paths[i], user);
    if (is_named)
        return;
    if (use_in(path, vendor, true) >= CT_SYMBOL_PRIVATE)
        add(inventory, vendor, CT_LINKAGE_STATIC, path, user);
    for (ptrdiff_t i = 0; i < arrlen(needs->paths); i++) {
        const char *library = needs->paths[i];
        bool is_searched = !ct_parse_patterns_match(NOT_SEARCHED, basename(library));
        enum ct_symbol_use use = is_searched ? use_in(library, vendor, true) : CT_SYMBOL_UNUSED;
        if (use >= CT_SYMBOL_PRIVATE)
            add(inventory, vendor, use == CT_SYMBOL_EXPORTED ? CT_LINKAGE_SHARED : CT_LINKAGE_STATIC, library, user);
    }
}

void ct_inventory_add_binary(struct ct_inventory *inventory, const char *path, const struct ct_needs *needs,
                             const char *user)
{
    for (enum ct_vendor vendor = 0; vendor < CT_VENDOR_COUNT; vendor++)
        add_vendor(inventory, vendor, path, needs, user);
    for (ptrdiff_t i = 0; i < arrlen(needs->paths) && inventory->toolkit.major == 0; i++)
        ct_locate_toolkit(needs->paths[i], &inventory->toolkit);
}

void ct_inventory_add_installed(struct ct_inventory *inventory, const char *path)
{
    for (enum ct_vendor vendor = 0; vendor < CT_VENDOR_CUPTI; vendor++)
        add_named(inventory, vendor, CT_LINKAGE_INSTALLED, path, NULL);
    if (inventory->toolkit.major == 0)
        ct_locate_toolkit(path, &inventory->toolkit);
}

const struct ct_copy *ct_inventory_find(const struct ct_inventory *inventory, enum ct_vendor vendor)
{
    for (ptrdiff_t i = 0; i < arrlen(inventory->copies); i++) {
        if (inventory->copies[i].vendor == vendor)
            return &inventory->copies[i];
    }
    return NULL;
}

void ct_inventory_free(struct ct_inventory *inventory)
{
    for (ptrdiff_t i = 0; i < arrlen(inventory->copies); i++) {
        free(inventory->copies[i].path);
        free(inventory->copies[i].user);
    }
    arrfree(inventory->copies);
}
