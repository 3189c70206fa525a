#include "lib/doctor/binary.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool lists_library(Elf *elf, const GElf_Phdr *segment)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != NULL && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_NEEDED)
            return true;
    }
    return false;
}

static const char *text_of(Elf *elf, const GElf_Phdr *segment)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data != NULL && data->d_size > 0 && memchr(data->d_buf, '\0', data->d_size) != NULL ? data->d_buf : NULL;
}

bool ct_binary_open(const char *path, struct ct_binary *binary)
{
    elf_version(EV_CURRENT);
    *binary = (struct ct_binary){.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (binary->fd < 0)
        return false;
    binary->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
    if (gelf_getehdr(binary->elf, &binary->header) == NULL) {
        ct_binary_close(binary);
        return false;
    }
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_INTERP)
            binary->loader = text_of(binary->elf, &segment);
        if (segment.p_type == PT_DYNAMIC)
            binary->needs_libraries = lists_library(binary->elf, &segment);
    }
    return true;
}

void ct_binary_close(struct ct_binary *binary)
{
    elf_end(binary->elf);
    close(binary->fd);
}

static enum ct_symbol_use use_in_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *table, const char *name)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
        const char *text = elf_strptr(elf, table->sh_link, symbol.st_name);
        if (text == NULL || strcmp(text, name) != 0)
            continue;
        if (symbol.st_shndx == SHN_UNDEF)
            return CT_SYMBOL_IMPORTED;
        return table->sh_type == SHT_DYNSYM ? CT_SYMBOL_EXPORTED : CT_SYMBOL_PRIVATE;
    }
    return CT_SYMBOL_UNUSED;
}

enum ct_symbol_use ct_binary_symbol(const struct ct_binary *binary, const char *name)
{
    enum ct_symbol_use most = CT_SYMBOL_UNUSED;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
            continue;
        enum ct_symbol_use use = use_in_table(binary->elf, section, &header, name);
        most = use > most ? use : most;
    }
    return most;
}

bool ct_binary_has_text(const struct ct_binary *binary, const char *text)
{
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(binary->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section)) != NULL;) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(binary->elf, names, header.sh_name) : NULL;
        Elf_Data *data = name != NULL && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data != NULL && data->d_buf != NULL && memmem(data->d_buf, data->d_size, text, strlen(text)) != NULL)
            return true;
    }
    return false;
}
