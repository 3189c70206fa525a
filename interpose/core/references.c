#include "interpose/core/references.h"

/* The relocations that store a function's address: in the global offset table, in a variable, and for calls. */
#if defined(__x86_64__)
enum {
    IN_TABLE = R_X86_64_GLOB_DAT,
    IN_VARIABLE = R_X86_64_64,
    FOR_CALLS = R_X86_64_JUMP_SLOT
};
#else
enum {
    IN_TABLE = R_AARCH64_GLOB_DAT,
    IN_VARIABLE = R_AARCH64_ABS64,
    FOR_CALLS = R_AARCH64_JUMP_SLOT
};
#endif

static const void *pointer(uintptr_t address)
{
    return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

const Elf64_Dyn *ct_references_dynamic(const struct dl_phdr_info *object)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return pointer(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    }
    return NULL;
}

struct ct_references ct_references_of(uintptr_t base, const Elf64_Dyn *dynamic, bool with_calls)
{
    struct ct_references references = {.base = base};
    for (const Elf64_Dyn *entry = dynamic; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the object's base to these, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_val;
        const void *table = pointer(value < base ? base + value : value);
        if (entry->d_tag == DT_RELA)
            references.data.entries = table;
        else if (entry->d_tag == DT_RELASZ)
            references.data.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT) /* those without a symbol, which come first */
            references.data.next = value;
        else if (entry->d_tag == DT_JMPREL && with_calls)
            references.calls.entries = table;
        else if (entry->d_tag == DT_PLTRELSZ)
            references.calls.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_SYMTAB)
            references.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            references.names = table;
    }
    return references.symbols != NULL && references.names != NULL ? references : (struct ct_references){0};
}

static bool next_in(const struct ct_references *references, struct ct_relocations *table,
                    struct ct_reference *reference)
{
    while (table->entries != NULL && table->next < table->count) {
        const Elf64_Rela *relocation = &table->entries[table->next++];
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if ((type != IN_TABLE && type != IN_VARIABLE && type != FOR_CALLS) || relocation->r_addend != 0)
            continue;
        const Elf64_Sym *symbol = &references->symbols[ELF64_R_SYM(relocation->r_info)];
        struct ct_symbol *wrapped =
            symbol->st_shndx == SHN_UNDEF ? ct_symbol_named(references->names + symbol->st_name) : NULL;
        if (wrapped == NULL)
            continue;
        *reference =
            (struct ct_reference){.symbol = wrapped,
                                  .offset = relocation->r_offset,
                                  .address = *(const uintptr_t *)pointer(references->base + relocation->r_offset),
                                  .is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK};
        return true;
    }
    return false;
}

bool ct_references_next(struct ct_references *references, struct ct_reference *reference)
{
    return next_in(references, &references->data, reference) || next_in(references, &references->calls, reference);
}
