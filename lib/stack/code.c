#include "lib/stack/code.h"

#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/large_stack.h"
#include "lib/stack/intern.h"
#include "lib/stack/maps.h"
#include "lib/stack/memo.h"

#define MAX_BUILD_ID 64

struct binary {
    uint64_t id;
    uint8_t role;
};

struct search {
    uintptr_t instruction;
    bool is_found;
    uintptr_t segment, bias;
    struct ct_frame_rule rule;
    /* Only for a binary that is new. */
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_length;
    bool is_tracer;
    struct binary binary;
};

_Atomic uint64_t ct_code_unload_count;

static struct ct_memo points = CT_MEMO(sizeof(struct ct_code_point), 1 << 16); /* by return address */
static struct ct_memo binaries = CT_MEMO(sizeof(struct binary), 1 << 12);      /* by the address of their segment */
static uint64_t known_loads, known_unloads;
static bool has_homeless_points;
static char loader_name[PATH_MAX];

static int read_counts(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = object->dlpi_adds;
    /* The loader's lock is held, so the count never goes back. It is not stored anew, since every call reads it. */
    if (ct_code_unload_count != object->dlpi_subs)
        ct_code_unload_count = object->dlpi_subs;
    return 1;
}

uint64_t ct_code_count_objects(void)
{
    uint64_t loads = 0;
    dl_iterate_phdr(read_counts, &loads);
    return loads;
}

void ct_code_forget(void)
{
    ct_memo_clear(&points);
    ct_memo_clear(&binaries);
    has_homeless_points = false;
}

void ct_code_refresh(void)
{
    uint64_t loads = ct_code_count_objects(), unloads = ct_code_unload_count;
    if (unloads != known_unloads || (loads != known_loads && has_homeless_points))
        ct_code_forget();
    known_loads = loads;
    known_unloads = unloads;
}

static void find_build_id(const char *notes, size_t size, size_t alignment, struct search *search)
{
    size_t mask = alignment == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        size_t value = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (note.n_type == NT_GNU_BUILD_ID && value + note.n_descsz <= size && note.n_descsz <= MAX_BUILD_ID) {
            search->build_id_length = note.n_descsz;
            memcpy(search->build_id, notes + value, note.n_descsz);
            return;
        }
        at = (value + note.n_descsz + mask) & ~mask;
    }
}

/* The loader cannot unmap an object while this runs, so its tables may be read even for an address from a stale stack.
 */
static int inspect(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const ElfW(Phdr) *last = object->dlpi_phdr + object->dlpi_phnum;
    const ElfW(Phdr) *holder = object->dlpi_phdr;
    while (holder != last && (holder->p_type != PT_LOAD || !(holder->p_flags & PF_X) ||
                              search->instruction - object->dlpi_addr - holder->p_vaddr >= holder->p_memsz))
        holder++;
    if (holder == last)
        return 0;

    search->is_found = true;
    search->bias = object->dlpi_addr;
    search->segment = object->dlpi_addr + holder->p_vaddr;
    search->rule = ct_frame_rule_at(search->instruction);
    if (ct_memo_find(&binaries, search->segment) != NULL)
        return 1;
    /* A test is linked into one file with this code, and its frames must stay. */
    search->is_tracer = (uintptr_t)inspect - search->segment < holder->p_memsz && object->dlpi_name[0] != '\0';
    *(char *)mempcpy(loader_name, object->dlpi_name, strnlen(object->dlpi_name, sizeof loader_name - 1)) = '\0';
    for (const ElfW(Phdr) *header = object->dlpi_phdr; header != last; header++) {
        if (header->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            find_build_id((const char *)(object->dlpi_addr + header->p_vaddr), header->p_memsz, header->p_align,
                          search);
    }
    return 1;
}

/* The loader's name for a file may be relative to a folder that the program has left, so the kernel's comes first. Code
 * that has been moved to huge pages has none. Returns whether the file at that path is still the one that was loaded.
 */
static bool find_path(uintptr_t instruction, char path[PATH_MAX])
{
    struct ct_maps maps;
    struct ct_mapping mapping;
    bool is_mapped = false;
    ct_maps_open(&maps, getpid());
    while (!is_mapped && ct_maps_next(&maps, &mapping))
        is_mapped = instruction >= mapping.begin && instruction < mapping.end;
    is_mapped = is_mapped && mapping.path[0] == '/' && strstr(mapping.path, "hugepage") == NULL;
    if (is_mapped)
        snprintf(path, PATH_MAX, "%s", mapping.path);
    else if (loader_name[0] != '\0' || readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        snprintf(path, PATH_MAX, "%s", loader_name);
    ct_maps_close(&maps);
    return !is_mapped || !mapping.is_deleted;
}

static enum ct_binary_role role_of(const char *name)
{
    static const struct {
        const char *pattern;
        enum ct_binary_role role;
    } roles[] = {
        {"libc.so*", CT_BINARY_C_LIBRARY},           {"libc-2*", CT_BINARY_C_LIBRARY},
        {"libpthread*", CT_BINARY_C_LIBRARY},        {"python", CT_BINARY_INTERPRETER},
        {"python[0-9]*", CT_BINARY_INTERPRETER},     {"libpython[0-9]*", CT_BINARY_INTERPRETER},
        {"platform-python*", CT_BINARY_INTERPRETER},
    };
    for (size_t i = 0; i < CT_LENGTH(roles); i++) {
        if (fnmatch(roles[i].pattern, name, 0) == 0)
            return roles[i].role;
    }
    return CT_BINARY_ORDINARY;
}

static void define_binary(void *context)
{
    struct search *search = context;
    char text[PATH_MAX + MAX_BUILD_ID] = "";
    struct ct_binary_words words = {0};
    struct stat status;
    if (find_path(search->instruction, text) && search->build_id_length == 0 && stat(text, &status) == 0) {
        words.bytes = (uint64_t)status.st_size;
        words.changed_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000U + (uint64_t)status.st_mtim.tv_nsec;
    }
    size_t length = strlen(text) + 1;
    memcpy(text + length, search->build_id, search->build_id_length);
    search->binary =
        (struct binary){ct_intern_binary(words, text, length + search->build_id_length), role_of(basename(text))};
}

static struct binary binary_of(struct search *search)
{
    const struct binary *known = ct_memo_find(&binaries, search->segment);
    if (known != NULL)
        return *known;
    if (search->is_tracer)
        search->binary = (struct binary){.id = 1, .role = CT_BINARY_TRACER};
    else
        ct_large_stack_call(define_binary, search);
    ct_memo_put(&binaries, search->segment, &search->binary, sizeof search->binary);
    return search->binary;
}

struct ct_code_point ct_code_at(uintptr_t return_address)
{
    const struct ct_code_point *known = ct_memo_find(&points, return_address);
    if (known != NULL)
        return *known;
    /* The call lies just before the address that it returns to, which may be past the end of its function. */
    struct search search = {.instruction = return_address - 1};
    struct ct_code_point point = {0};
    dl_iterate_phdr(inspect, &search);
    if (search.is_found) {
        struct binary binary = binary_of(&search);
        point = (struct ct_code_point){{binary.id, return_address - search.bias}, search.rule, binary.role};
    }
    has_homeless_points |= !search.is_found;
    ct_memo_put(&points, return_address, &point, sizeof point);
    return point;
}
