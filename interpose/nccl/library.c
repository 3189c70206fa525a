#include "interpose/nccl/library.h"

#include <errno.h>
#include <stdlib.h>

#include "interpose/core/objects.h"
#include "interpose/core/symbol.h"

/* Only ever grows, so readers need no lock. Threads that race may each add the same copy. */
static struct ct_nccl_library *_Atomic libraries;

static struct ct_nccl_library *add(const void *real)
{
    static struct ct_nccl_library unknown;
    struct ct_object object;
    struct ct_nccl_library *library = ct_objects_at((uintptr_t)real, &object) ? malloc(sizeof *library) : NULL;
    if (library == NULL)
        return &unknown;
    *library = (struct ct_nccl_library){.begin = object.begin,
                                        .end = object.end,
                                        .state = ct_symbol_beside(real, "ncclCommGetAsyncError"),
                                        .size = ct_symbol_beside(real, "ncclCommCount"),
                                        .rank = ct_symbol_beside(real, "ncclCommUserRank"),
                                        .device = ct_symbol_beside(real, "ncclCommCuDevice"),
                                        .next = atomic_load(&libraries)};
    while (!atomic_compare_exchange_weak(&libraries, &library->next, library)) {
    }
    return library;
}

struct ct_nccl_library *ct_nccl_library(const void *real)
{
    for (struct ct_nccl_library *library = atomic_load(&libraries); library != NULL; library = library->next) {
        if (ct_nccl_library_holds(library, (uintptr_t)real))
            return library;
    }
    int saved_errno = errno;
    struct ct_nccl_library *library = add(real);
    errno = saved_errno;
    return library;
}

/* Another tool may stand between a wrapper and NCCL, and is then the library that the wrapper knows. */
static bool leads_to(const struct ct_nccl_library *library, const void *address)
{
    struct ct_object object;
    return ct_nccl_library_holds(library, (uintptr_t)address) ||
           (ct_objects_at((uintptr_t)library->size, &object) && (uintptr_t)address >= object.begin &&
            (uintptr_t)address < object.end);
}

bool ct_nccl_library_is_wrapped(const void *address)
{
    for (struct ct_nccl_library *library = atomic_load(&libraries); library != NULL; library = library->next) {
        if (atomic_load(&library->is_wrapped) && leads_to(library, address))
            return true;
    }
    return false;
}
