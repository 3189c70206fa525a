/* Defines the programs and libraries that calls come from, so that a call site can be named offline. */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "lib/record/session.h"
#include "lib/record/thread.h"

#define MAX_MODULES 512
#define MAX_BUILD_ID 64

/* Needs no lock: `end` is stored last, and a module that two threads both define does no harm. */
static struct range {
    _Atomic uint64_t begin, end;
} known[MAX_MODULES];
static _Atomic unsigned known_count;

struct search {
    uint64_t address;
    uint64_t begin, end, bias;
    char text[PATH_MAX + MAX_BUILD_ID];
    size_t length;
};

static void append_build_id(const char *notes, size_t size, size_t alignment, struct search *search)
{
    size_t mask = alignment == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        size_t value = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (note.n_type == NT_GNU_BUILD_ID && value + note.n_descsz <= size &&
            search->length + note.n_descsz <= sizeof search->text) {
            memcpy(search->text + search->length, notes + value, note.n_descsz);
            search->length += note.n_descsz;
            return;
        }
        at = (value + note.n_descsz + mask) & ~mask;
    }
}

static int inspect(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const ElfW(Phdr) *last = module->dlpi_phdr + module->dlpi_phnum;
    const ElfW(Phdr) *holder = module->dlpi_phdr;
    while (holder != last &&
           (holder->p_type != PT_LOAD || search->address - module->dlpi_addr - holder->p_vaddr >= holder->p_memsz))
        holder++;
    if (holder == last)
        return 0;

    search->bias = module->dlpi_addr;
    search->begin = module->dlpi_addr + holder->p_vaddr;
    search->end = search->begin + holder->p_memsz;
    if (realpath(module->dlpi_name[0] != '\0' ? module->dlpi_name : "/proc/self/exe", search->text) == NULL)
        strncpy(search->text, module->dlpi_name, PATH_MAX - 1);
    search->length = strlen(search->text) + 1;
    for (const ElfW(Phdr) *header = module->dlpi_phdr; header != last; header++) {
        if (header->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            append_build_id((const char *)(module->dlpi_addr + header->p_vaddr), header->p_memsz, header->p_align,
                            search);
    }
    return 1;
}

static __attribute__((noinline)) void find_and_define(uint64_t address)
{
    int saved = errno;
    /* Generated code lies in no module. Its megabyte counts as known, so that it is looked for only once. */
    struct search search = {.address = address, .begin = address >> 20 << 20, .end = ((address >> 20) + 1) << 20};
    if (dl_iterate_phdr(inspect, &search) != 0) {
        uint64_t words[] = {search.begin, search.end, search.bias};
        ct_session_define(CT_DEFINE_MODULE, words, CT_LENGTH(words), search.text, search.length);
    }
    unsigned index = known_count++;
    if (index < MAX_MODULES) {
        known[index].begin = search.begin;
        known[index].end = search.end;
    }
    errno = saved;
}

void ct_module_define(uint64_t address)
{
    unsigned count = known_count;
    if (count >= MAX_MODULES)
        return;
    for (unsigned i = 0; i < count; i++) {
        if (address < known[i].end && address >= known[i].begin)
            return;
    }
    find_and_define(address);
}

void ct_modules_forget(void)
{
    for (unsigned i = 0; i < known_count && i < MAX_MODULES; i++)
        known[i].end = 0;
    known_count = 0;
}
