#include "interpose/core/weak.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interpose/core/objects.h"
#include "interpose/core/symbol.h"

/* The relocations that store a function's address: in the global offset table, and in a variable. */
#if defined(__x86_64__)
enum {
    IN_TABLE = R_X86_64_GLOB_DAT,
    IN_VARIABLE = R_X86_64_64
};
#else
enum {
    IN_TABLE = R_AARCH64_GLOB_DAT,
    IN_VARIABLE = R_AARCH64_ABS64
};
#endif

/* A cursor over an object's weak references to wrapped functions. */
struct references {
    const Elf64_Rela *relocations;
    size_t next, count;
    const Elf64_Sym *symbols;
    const char *names;
};

static void *pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static struct references references_of(const struct dl_phdr_info *object)
{
    const Elf64_Dyn *entry = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = pointer(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    }
    struct references references = {0};
    for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the object's base to these, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_val;
        const void *table = pointer(value < object->dlpi_addr ? object->dlpi_addr + value : value);
        if (entry->d_tag == DT_RELA)
            references.relocations = table;
        else if (entry->d_tag == DT_RELASZ)
            references.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT) /* those without a symbol, which come first */
            references.next = value;
        else if (entry->d_tag == DT_SYMTAB)
            references.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            references.names = table;
    }
    bool is_whole = references.relocations != NULL && references.symbols != NULL && references.names != NULL;
    return is_whole ? references : (struct references){0};
}

/* The function's name, and where in the object its address is stored. NULL at the end. */
static const char *next_reference(struct references *references, uintptr_t *offset)
{
    while (references->next < references->count) {
        const Elf64_Rela *relocation = &references->relocations[references->next++];
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if ((type != IN_TABLE && type != IN_VARIABLE) || relocation->r_addend != 0)
            continue;
        const Elf64_Sym *symbol = &references->symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = references->names + symbol->st_name;
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            ct_symbol_named(name) != NULL) {
            *offset = relocation->r_offset;
            return name;
        }
    }
    return NULL;
}

static bool has_references(const struct dl_phdr_info *object)
{
    struct references references = references_of(object);
    uintptr_t offset;
    return next_reference(&references, &offset) != NULL;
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
    struct references references = references_of(object);
    uintptr_t offset;
    for (const char *name; (name = next_reference(&references, &offset)) != NULL;) {
        if (ct_objects_is_ours(*(const uintptr_t *)pointer(object->dlpi_addr + offset)) &&
            ct_objects_find_next(name) == NULL && ct_objects_find_anywhere(name, NULL) == NULL)
            clear(object, offset);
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
