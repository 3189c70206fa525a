/* Which copies of the vendors' libraries a program would use. */
#pragma once

#include "lib/doctor/needs.h"
#include "lib/format/vocabulary.h"
#include "lib/locate/cupti.h"

/* The first four are those of enum ct_library. */
enum ct_vendor {
    CT_VENDOR_MPI = CT_LIBRARY_MPI,
    CT_VENDOR_NCCL = CT_LIBRARY_NCCL,
    CT_VENDOR_CUBLAS = CT_LIBRARY_CUBLAS,
    CT_VENDOR_NVSHMEM = CT_LIBRARY_NVSHMEM,
    CT_VENDOR_CUPTI,
    CT_VENDOR_COUNT,
};

enum ct_linkage {
    CT_LINKAGE_SHARED,    /* `user` needs the library at `path` */
    CT_LINKAGE_STATIC,    /* it is a part of the file at `path` */
    CT_LINKAGE_INSTALLED, /* it is in the Python environment, for whoever loads it */
};

struct ct_copy {
    enum ct_vendor vendor;
    enum ct_linkage linkage;
    char *path;
    char *user; /* a Python package, or NULL for the program */
};

struct ct_inventory {
    struct ct_copy *copies; /* stb_ds array */
    struct ct_toolkit toolkit;
    bool is_linked; /* the program is a binary, so its libraries are known unless it loads more */
};

/* Adds what the program or module at `path` and the libraries that it needs hold. */
void ct_inventory_add_binary(struct ct_inventory *inventory, const char *path, const struct ct_needs *needs,
                             const char *user);

/* Adds the file if it is a vendor's library that the inventory lacks. */
void ct_inventory_add_installed(struct ct_inventory *inventory, const char *path);

/* The first copy, or NULL. */
const struct ct_copy *ct_inventory_find(const struct ct_inventory *inventory, enum ct_vendor vendor);

/* Whether the file has the name that the vendor gives it. Any other is the user's code, and is never loaded. */
bool ct_vendor_names(enum ct_vendor vendor, const char *path);

void ct_inventory_free(struct ct_inventory *inventory);
