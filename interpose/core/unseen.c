#include "interpose/core/unseen.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interpose/core/objects.h"
#include "interpose/core/references.h"
#include "lib/record/record.h"
#include "lib/stack/path.h"

#define MODULE_NAME_BYTES 128

/* What is loaded before the program starts is bound in the global scope, where the wrappers come first. */
static uint64_t first_generation;
static pid_t first_pid;

/* The first module that was found for each library. `function` is stored last. */
static struct finding {
    char module[MODULE_NAME_BYTES];
    const char *_Atomic function;
    _Atomic pid_t told_by; /* a forked child says it again, in its own journal */
} findings[CT_LIBRARY_COUNT];
static _Atomic uint32_t found; /* a bit for each enum ct_library */

/* The walk holds a lock of the loader, so what it finds is judged afterwards. */
struct search {
    uint64_t since;                /* only objects that were loaded after this generation */
    const struct link_map *only;   /* or only this one */
    size_t position, count;        /* in the loader's list */
    struct ct_reference reference; /* the first that is not bound to a wrapper; `symbol` is NULL if there is none */
    char module[MODULE_NAME_BYTES];
};

static bool is_of_interest(const struct ct_reference *reference)
{
    enum ct_library library = reference->symbol->function.library;
    return library != CT_LIBRARY_CUDA && !(found >> library & 1);
}

/* An address that has not been bound yet lies in the module itself, or nowhere. */
static bool leads_elsewhere(const struct ct_references *references, const struct ct_reference *reference)
{
    struct ct_object target;
    uintptr_t place = references->base + reference->offset;
    return ct_objects_at(reference->address, &target) && !(place >= target.begin && place < target.end) &&
           !ct_objects_is_ours(reference->address);
}

/* No wrapper is loaded in another namespace, so there every reference passes by. */
static bool search_in(struct search *search, const char *path, struct ct_references references,
                      bool is_in_other_namespace)
{
    for (struct ct_reference reference; ct_references_next(&references, &reference);) {
        if (!is_of_interest(&reference))
            continue;
        /* All calls of one module are bound in one scope. */
        if (!is_in_other_namespace && ct_objects_is_ours(reference.address))
            return false;
        if (is_in_other_namespace || leads_elsewhere(&references, &reference)) {
            search->reference = reference;
            snprintf(search->module, sizeof search->module, "%s", basename(path));
            return true;
        }
    }
    return false;
}

static bool search_other_namespaces(struct search *search)
{
#if __GLIBC_PREREQ(2, 35)
    const struct r_debug_extended *space = (const struct r_debug_extended *)ct_objects_debugger_view();
    while (space != NULL && space->base.r_version >= 2 && (space = space->r_next) != NULL) {
        for (const struct link_map *map = space->base.r_map; map != NULL; map = map->l_next) {
            if (search_in(search, map->l_name, ct_references_of(map->l_addr, map->l_ld, true), true))
                return true;
        }
    }
#endif
    return false;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(size_t *)count;
    return 0;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (search->count == 0) {
        dl_iterate_phdr(count_object, &search->count);
        if (search->only == NULL && search_other_namespaces(search))
            return 1;
    }
    /* The loader adds objects to the end of its list. */
    bool is_wanted = search->only != NULL ? search->only->l_addr == object->dlpi_addr
                                          : search->count - search->position <= object->dlpi_adds - search->since;
    search->position++;
    return is_wanted && search_in(search, object->dlpi_name,
                                  ct_references_of(object->dlpi_addr, ct_references_dynamic(object), true), false);
}

static void tell_of(enum ct_library library)
{
    struct finding *finding = &findings[library];
    if (finding->function == NULL || !ct_record_wants(library) ||
        atomic_exchange(&finding->told_by, getpid()) == getpid())
        return;
    /* Each library has a text of its own, since a text is said only once. */
    static const char texts[CT_LIBRARY_COUNT][160] = {
#define TEXT(library, rest)                                                                                            \
    [library] = "%s is loaded with RTLD_DEEPBIND or dlmopen, so its calls of %s and others " rest
        TEXT(CT_LIBRARY_MPI, "are missing. Load it plainly to trace them"),
        TEXT(CT_LIBRARY_NCCL, "are missing, but for the operations that NCCL's profiler plugin tells of"),
        TEXT(CT_LIBRARY_CUBLAS, "are missing. Load it plainly to trace them"),
        TEXT(CT_LIBRARY_NVSHMEM, "are missing. Load it plainly to trace them"),
#undef TEXT
    };
    ct_record_limitation(texts[library], finding->module, finding->function);
    if (library != CT_LIBRARY_NCCL)
        ct_record_define(CT_DEFINE_UNSEEN, &(uint64_t){library}, 1, NULL);
}

static void tell_all(void)
{
    for (unsigned library = 0; library < CT_LIBRARY_COUNT; library++)
        tell_of(library);
}

/* A process that only loads a module and then starts workers must not get a journal, and so a rank, for that. So the
 * warning waits for the first recorded call. That may never come in a rank of an MPI job, which is told of at once. */
static void keep(const struct search *search)
{
    enum ct_library library = search->reference.symbol->function.library;
    if (atomic_fetch_or(&found, 1U << library) >> library & 1)
        return;
    memcpy(findings[library].module, search->module, sizeof search->module);
    findings[library].function = search->reference.symbol->function.name;
    ct_call_on_new_function(tell_all);
    if (library == CT_LIBRARY_MPI || ct_record_has_started())
        tell_of(library);
}

static void check(uint64_t since, const struct link_map *only)
{
    int saved_errno = errno;
    for (struct search search = {.since = since, .only = only}; dl_iterate_phdr(search_object, &search) != 0;
         search = (struct search){.since = since, .only = only}) {
        /* A tool or program that stands before us has taken the call, and passes it on to us. */
        if (search.reference.address == (uintptr_t)ct_objects_find_global(search.reference.symbol->function.name))
            break;
        keep(&search);
    }
    errno = saved_errno;
}

void ct_unseen_check_new(void)
{
    static _Atomic uint64_t checked;
    uint64_t generation = ct_objects_generation();
    uint64_t since = atomic_exchange(&checked, generation);
    if (first_generation != 0 && generation > since && generation > first_generation)
        check(since > first_generation ? since : first_generation, NULL);
}

CT_EXPORT int dlclose(void *handle)
{
    if (first_generation != 0)
        check(0, handle);
    int result = ct_objects_close(handle);
    ct_path_notice_unloading();
    return result;
}

__attribute__((constructor)) static void note_start(void)
{
    first_generation = ct_objects_generation();
    first_pid = getpid();
}

/* In a forked child, a thread that no longer exists may hold the loader's lock. */
__attribute__((destructor)) static void check_at_exit(void)
{
    if (getpid() == first_pid && ct_objects_generation() > first_generation)
        check(first_generation, NULL);
}
