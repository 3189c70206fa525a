#include "interpose/core/weak.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interpose/core/objects.h"
#include "interpose/core/references.h"
#include "interpose/core/symbol.h"

static void *pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* The next weak reference to a wrapped function whose address the program can look at. */
static bool next_reference(struct ct_references *references, struct ct_reference *reference)
{
    while (ct_references_next(references, reference)) {
        if (reference->is_weak)
            return true;
    }
    return false;
}

static bool has_references(const struct dl_phdr_info *object)
{
    struct ct_references references = ct_references_of(object->dlpi_addr, ct_references_dynamic(object), false);
    return next_reference(&references, &(struct ct_reference){0});
}

static void clear(const struct dl_phdr_info *object, uintptr_t offset)
{
    size_t page_size = (size_t)getpagesize();
    bool is_data = false;
    bool is_protected = false;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (offset - segment->p_vaddr >= segment->p_memsz)
            continue;
        is_data |= segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0;
        /* The loader leaves a last page writable if the segment fills only part of it. */
        is_protected |=
            segment->p_type == PT_GNU_RELRO && offset / page_size < (segment->p_vaddr + segment->p_memsz) / page_size;
    }

    static pthread_mutex_t protection = PTHREAD_MUTEX_INITIALIZER;
    uintptr_t address = object->dlpi_addr + offset;
    void *page = pointer(address - address % page_size);
    pthread_mutex_lock(&protection);
    if (is_data && (!is_protected || mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0)) {
        *(uintptr_t *)pointer(address) = 0;
        if (is_protected)
            mprotect(page, page_size, PROT_READ);
    }
    pthread_mutex_unlock(&protection);
}

static void clear_absent(const struct dl_phdr_info *object)
{
    struct ct_references references = ct_references_of(object->dlpi_addr, ct_references_dynamic(object), false);
    for (struct ct_reference reference; next_reference(&references, &reference);) {
        const char *name = reference.symbol->function.name;
        if (ct_objects_is_ours(reference.address) && ct_objects_find_next(name) == NULL &&
            ct_objects_find_anywhere(name, NULL) == NULL)
            clear(object, reference.offset);
    }
}

__attribute__((constructor)) void ct_weak_restore(void)
{
    static _Atomic uint64_t restored;
    uint64_t generation = ct_objects_generation();
    uint64_t since = atomic_load(&restored);
    if (since >= generation)
        return;
    int saved_errno = errno;
    ct_objects_visit_new(since, has_references, clear_absent);
    atomic_store(&restored, generation);
    errno = saved_errno;
}
