#include "interpose/core/imports.h"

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

const Elf64_Dyn *ct_imports_dynamic(const struct dl_phdr_info *object)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return pointer(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    }
    return NULL;
}

struct ct_imports ct_imports_of(uintptr_t base, const Elf64_Dyn *dynamic, bool with_calls)
{
    struct ct_imports imports = {.base = base};
    for (const Elf64_Dyn *entry = dynamic; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the object's base to these, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_val;
        const void *table = pointer(value < base ? base + value : value);
        if (entry->d_tag == DT_RELA)
            imports.data.entries = table;
        else if (entry->d_tag == DT_RELASZ)
            imports.data.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT) /* those without a symbol, which come first */
            imports.data.next = value;
        else if (entry->d_tag == DT_JMPREL && with_calls)
            imports.calls.entries = table;
        else if (entry->d_tag == DT_PLTRELSZ)
            imports.calls.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_SYMTAB)
            imports.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            imports.names = table;
    }
    return imports.symbols != NULL && imports.names != NULL ? imports : (struct ct_imports){0};
}

static bool next_in(const struct ct_imports *imports, struct ct_relocations *table, struct ct_import *import)
{
    while (table->entries != NULL && table->next < table->count) {
        const Elf64_Rela *relocation = &table->entries[table->next++];
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if ((type != IN_TABLE && type != IN_VARIABLE && type != FOR_CALLS) || relocation->r_addend != 0)
            continue;
        const Elf64_Sym *symbol = &imports->symbols[ELF64_R_SYM(relocation->r_info)];
        struct ct_symbol *wrapped =
            symbol->st_shndx == SHN_UNDEF ? ct_symbol_named(imports->names + symbol->st_name) : NULL;
        if (wrapped == NULL)
            continue;
        *import = (struct ct_import){.symbol = wrapped,
                                     .offset = relocation->r_offset,
                                     .address = *(const uintptr_t *)pointer(imports->base + relocation->r_offset),
                                     .is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK};
        return true;
    }
    return false;
}

bool ct_imports_next(struct ct_imports *imports, struct ct_import *import)
{
    return next_in(imports, &imports->data, import) || next_in(imports, &imports->calls, import);
}
