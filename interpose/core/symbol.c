#include "interpose/core/symbol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "interpose/core/objects.h"
#include "lib/locate/soname.h"
#include "lib/record/record.h"

/* Calls from these addresses go to `real`. Never changed or freed, so readers need no lock. */
struct ct_route {
    uintptr_t begin, end;
    void *real;
    struct ct_route *next;
};

extern struct ct_symbol symbols_begin[] __asm__("__start_ct_symbols") __attribute__((weak, visibility("hidden")));
extern struct ct_symbol symbols_end[] __asm__("__stop_ct_symbols") __attribute__((weak, visibility("hidden")));

/* Spares nearly all lookups the search of our table. */
static bool may_be_wrapped(const char *name)
{
    static const char *const prefixes[] = {"MPI", "PMPI", "nccl", "pnccl", "cublas", "cupti", "nvshmem"};
    for (size_t i = 0; i < CT_LENGTH(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

struct ct_symbol *ct_symbol_named(const char *name)
{
    if (!may_be_wrapped(name))
        return NULL;
    for (struct ct_symbol *symbol = symbols_begin; symbol != symbols_end; symbol++) {
        if (strcmp(symbol->function.name, name) == 0)
            return symbol;
    }
    return NULL;
}

/* Each major release of cuBLAS has symbol versions of its own, so the loader passes over a global copy of another. */
static bool is_versioned(const void *function)
{
    struct ct_object object;
    return ct_objects_at((uintptr_t)function, &object) && strstr(object.path, "libcublas") != NULL;
}

static void *find_for_caller(const struct ct_symbol *symbol, uintptr_t site, void *next)
{
    const char *name = symbol->function.name;
    void *real = next == NULL || is_versioned(next) ? ct_objects_find_beside(site, name) : next;
    if (real == NULL)
        real = atomic_load(&symbol->looked_up);
    if (real == NULL)
        real = next;
    if (real == NULL)
        real = ct_objects_find_anywhere(name, NULL);
    /* The last resort, for a program that found our export and so never loaded the library. MPI's name would be a
     * guess. */
    enum ct_library library = symbol->function.library;
    for (size_t i = 0; real == NULL && library != CT_LIBRARY_MPI && ct_locate_soname(library, i) != NULL; i++)
        real = ct_objects_find_by_loading(ct_locate_soname(library, i), name);
    return real;
}

static void bind_caller(struct ct_symbol *symbol, uintptr_t site, void *real)
{
    struct ct_object caller = {.begin = site, .end = site + 1};
    ct_objects_at(site, &caller);
    struct ct_route *route = malloc(sizeof *route);
    if (route == NULL)
        return;
    *route = (struct ct_route){caller.begin, caller.end, real, atomic_load(&symbol->routes)};
    while (!atomic_compare_exchange_weak(&symbol->routes, &route->next, route)) {
    }
}

/* A process has one MPI. Of the others it may load several copies, but a global one hides the rest. */
static bool serves_every_caller(const struct ct_symbol *symbol, const void *real, const void *next)
{
    return symbol->function.library == CT_LIBRARY_MPI ||
           (real == next && !is_versioned(real) && atomic_load(&symbol->routes) == NULL &&
            atomic_load(&symbol->looked_up) == NULL);
}

static __attribute__((noinline)) void *resolve_first_call(struct ct_symbol *symbol, uintptr_t site)
{
    int saved_errno = errno;
    void *next = ct_objects_find_next(symbol->function.name);
    void *real = find_for_caller(symbol, site, next);
    if (real == NULL) {
        ct_record_warning("the program called %s, but no loaded library has it, so the call fails. If the program "
                          "only calls it when it exists, link or preload a %s library that has it",
                          symbol->function.name, ct_library_name(symbol->function.library));
    } else {
        ct_objects_pin((uintptr_t)real);
        if (serves_every_caller(symbol, real, next))
            atomic_store(&symbol->real, real);
        else
            bind_caller(symbol, site, real);
    }
    errno = saved_errno;
    return real;
}

void *ct_symbol_resolve(struct ct_symbol *symbol, uintptr_t site)
{
    for (const struct ct_route *route = atomic_load(&symbol->routes); route != NULL; route = route->next) {
        if (site >= route->begin && site < route->end)
            return route->real;
    }
    return resolve_first_call(symbol, site);
}

bool ct_symbol_adopt(struct ct_symbol *symbol, void *real)
{
    void *current = atomic_load(&symbol->real);
    if (current == NULL)
        current = ct_objects_find_next(symbol->function.name);
    if (current != NULL && current != real)
        return false;

    void *earlier = NULL;
    if (!atomic_compare_exchange_strong(&symbol->looked_up, &earlier, real))
        return earlier == real;
    ct_objects_pin((uintptr_t)real);
    return true;
}

void *ct_symbol_beside(const void *real, const char *name)
{
    int saved_errno = errno;
    /* In this order, because `real` may belong to another tool that stands between us and the library. */
    void *found = ct_objects_find_beside((uintptr_t)real, name);
    if (found == NULL)
        found = ct_objects_find_next(name);
    errno = saved_errno;
    return found;
}
