#include "lib/symbols/debug_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/memory.h"

/* The addresses of a function, or some of those of a compilation unit. libdw would search for both one by one, which
 * takes milliseconds in a library as large as PyTorch's, and clang writes no index of units. */
struct span {
    uint64_t begin, end;
    const char *symbol;
    Dwarf_Die *unit;
};

struct ct_debug_file {
    const struct ct_module_file *binary;
    Dwfl *session;
    Dwfl_Module *module;
    Dwarf_Addr bias;
    struct span *symbols, *units; /* stb_ds arrays, sorted */
};

static int open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool has_same_build_id(int fd, const struct ct_module_file *binary)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *id = NULL;
    ssize_t length = elf != NULL ? dwelf_elf_gnu_build_id(elf, &id) : -1;
    bool is_same =
        length == (ssize_t)binary->build_id_length && (id == NULL || memcmp(id, binary->build_id, (size_t)length) == 0);
    elf_end(elf);
    return is_same;
}

static bool has_same_stamp(const struct stat *status, const struct ct_module_file *binary)
{
    uint64_t changed_ns = (uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec;
    return (uint64_t)status->st_size == binary->bytes && changed_ns == binary->changed_ns;
}

static int open_same_build(const char *path, const struct ct_module_file *binary)
{
    struct stat status;
    int fd = open_regular(path, &status);
    bool needs_stamp = binary->build_id_length == 0 && binary->has_stamp;
    if (fd < 0 || (has_same_build_id(fd, binary) && (!needs_stamp || has_same_stamp(&status, binary))))
        return fd;
    close(fd);
    return -1;
}

enum ct_file_state ct_debug_file_state(const struct ct_module_file *binary)
{
    int fd = open_same_build(binary->path, binary);
    if (fd < 0)
        return access(binary->path, R_OK) == 0 ? CT_FILE_CHANGED : CT_FILE_ABSENT;
    close(fd);
    return CT_FILE_SAME;
}

/* libdw's own search would ask a debuginfod server. */
static int find_separate_file(Dwfl_Module *module, void **user, const char *module_name, Dwarf_Addr base,
                              const char *file_name, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)module_name, (void)base, (void)file_name, (void)checksum, (void)found;
    const struct ct_module_file *binary = *user != NULL ? ((const struct ct_debug_file *)*user)->binary : NULL;
    if (binary == NULL || binary->build_id_length < 2)
        return -1;
    char id[2 * sizeof(binary->build_id) + 1], path[2 * PATH_MAX];
    for (size_t i = 0; i < binary->build_id_length; i++)
        snprintf(id + 2 * i, 3, "%02x", binary->build_id[i]);
    /* A link with a folder asks for a supplementary file, which is another build. */
    if (link != NULL && strchr(link, '/') != NULL)
        return -1;
    snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    int fd = open_same_build(path, binary);
    const char *slash = strrchr(binary->path, '/');
    if (fd >= 0 || link == NULL || slash == NULL)
        return fd;
    snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - binary->path), binary->path, link);
    return open_same_build(path, binary);
}

/* Of several names for one function, the last in this order is used: read, rather than __libc_read. */
static int compare_spans(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    if (left->begin != right->begin || left->symbol == NULL)
        return (left->begin > right->begin) - (left->begin < right->begin);
    int longer = (int)strlen(right->symbol) - (int)strlen(left->symbol);
    return longer != 0 ? longer : strcmp(right->symbol, left->symbol);
}

static void sort_spans(struct span *spans)
{
    if (spans != NULL)
        qsort(spans, arrlenu(spans), sizeof(*spans), compare_spans);
}

static const struct span *find_span(const struct span *spans, uint64_t address)
{
    size_t low = 0, high = arrlenu(spans);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < spans[low - 1].end ? &spans[low - 1] : NULL;
}

static void index_symbols(struct ct_debug_file *file)
{
    int count = dwfl_module_getsymtab(file->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        const char *name = dwfl_module_getsym_info(file->module, i, &symbol, &address, NULL, NULL, NULL);
        if (name != NULL && symbol.st_size > 0 && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            symbol.st_shndx != SHN_UNDEF)
            arrput(file->symbols, ((struct span){address, address + symbol.st_size, .symbol = name}));
    }
    sort_spans(file->symbols);
}

static void index_units(struct ct_debug_file *file)
{
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(file->module, unit, &file->bias)) != NULL;) {
        Dwarf_Addr base = 0, begin = 0, end = 0;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &begin, &end)) > 0;) {
            /* The linker moves the functions that it has discarded to address 0 or 1. */
            if (begin > 1 && end > begin)
                arrput(file->units, ((struct span){begin, end, .unit = unit}));
        }
    }
    sort_spans(file->units);
}

struct ct_debug_file *ct_debug_file_open(const struct ct_module_file *binary)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_separate_file};
    int fd = open_same_build(binary->path, binary);
    if (fd < 0)
        return NULL;
    struct ct_debug_file *file = ct_memory_allocate(1, sizeof(*file));
    file->binary = binary;
    file->session = dwfl_begin(&callbacks);
    if (file->session != NULL)
        file->module = dwfl_report_elf(file->session, binary->path, binary->path, fd, 0, true);
    if (file->module == NULL) {
        close(fd);
        ct_debug_file_close(file);
        return NULL;
    }
    dwfl_report_end(file->session, NULL, NULL);
    void **user = NULL;
    dwfl_module_info(file->module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
    *user = file;
    index_symbols(file);
    index_units(file);
    return file;
}

void ct_debug_file_close(struct ct_debug_file *file)
{
    if (file == NULL)
        return;
    dwfl_end(file->session);
    arrfree(file->symbols);
    arrfree(file->units);
    free(file);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? (uint32_t)number : 0;
}

/* A header is "a/../common.h" in one unit and "b/../common.h" in another, and must come out as one file. */
static void drop_dots(char *path)
{
    for (char *at; (at = strstr(path, "/./")) != NULL;)
        memmove(at, at + 2, strlen(at + 2) + 1);
    for (char *from = path, *at; (at = strstr(from, "/../")) != NULL;) {
        char *part = memrchr(path, '/', (size_t)(at - path));
        if (part == NULL || strncmp(part, "/../", 4) == 0) {
            from = at + 1;
            continue;
        }
        memmove(part, at + 3, strlen(at + 3) + 1);
        from = part;
    }
}

static char *whole_path(Dwarf_Die *unit, const char *file)
{
    const char *folder = file[0] != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    /* libdw has put a relative folder in front already. */
    if (folder == NULL || folder[0] != '/')
        folder = NULL;
    size_t size = (folder != NULL ? strlen(folder) : 0) + strlen(file) + 2;
    char *path = ct_memory_allocate(size, 1);
    snprintf(path, size, "%s%s%s", folder != NULL ? folder : "", folder != NULL ? "/" : "", file);
    drop_dots(path);
    return path;
}

static struct ct_source_frame frame_at(Dwarf_Die *unit, const char *file, uint32_t line)
{
    bool is_known = file != NULL && line > 0;
    return (struct ct_source_frame){.file = is_known ? whole_path(unit, file) : NULL, .line = is_known ? line : 0};
}

static struct ct_source_frame caller_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files = NULL;
    const char *file = dwarf_getsrcfiles(unit, &files, NULL) == 0
                           ? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL)
                           : NULL;
    return frame_at(unit, file, number_of(inlined, DW_AT_call_line));
}

/* Adds the function that holds the address to `chain`, and then the inlined calls within it, outermost first. A
 * function may be described inside a namespace, a module or another function, whose own addresses do not include it. */
static bool find_chain(Dwarf_Die *parent, Dwarf_Addr address, int depth, Dwarf_Die **chain)
{
    Dwarf_Die entry;
    for (int ended = depth < CT_PATH_MAX_FRAMES ? dwarf_child(parent, &entry) : 1; ended == 0;
         ended = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dwarf_haspc(&entry, address) > 0) {
            arrput(*chain, entry);
            find_chain(&entry, address, depth + 1, chain);
            return true;
        }
        bool may_hold = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
                        tag == DW_TAG_module || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
        if (may_hold && find_chain(&entry, address, depth + 1, chain))
            return true;
    }
    return false;
}

/* Only the mangled name of a C++ function has its class and namespace. */
static void name_function(Dwarf_Die *entry, const char *symbol, struct ct_source_frame *frame)
{
    const char *mangled = text_of(entry, DW_AT_linkage_name);
    if (mangled == NULL)
        mangled = symbol;
    const char *name = mangled != NULL && strncmp(mangled, "_Z", 2) == 0 ? mangled : text_of(entry, DW_AT_name);
    if (name != NULL || mangled != NULL)
        ct_short_name(name != NULL ? name : mangled, frame->function);
}

struct ct_source_frame *ct_debug_file_frames(struct ct_debug_file *file, uint64_t return_address)
{
    /* The call lies just before the address that it returns to. */
    uint64_t address = return_address - 1;
    const struct span *symbol = find_span(file->symbols, address);
    const struct span *span = find_span(file->units, address - file->bias);
    struct ct_source_frame *frames = NULL, frame = {0};
    Dwarf_Die *chain = NULL;
    if (span != NULL) {
        Dwarf_Line *line = dwarf_getsrc_die(span->unit, address - file->bias);
        int number = 0;
        if (line != NULL && dwarf_lineno(line, &number) == 0 && number > 0)
            frame = frame_at(span->unit, dwarf_linesrc(line, NULL, NULL), (uint32_t)number);
        find_chain(span->unit, address - file->bias, 0, &chain);
    }
    for (ptrdiff_t i = arrlen(chain) - 1; i > 0; i--) {
        name_function(&chain[i], NULL, &frame);
        arrput(frames, frame);
        frame = caller_of(span->unit, &chain[i]);
    }
    if (chain != NULL)
        name_function(&chain[0], symbol != NULL ? symbol->symbol : NULL, &frame);
    else if (symbol != NULL)
        ct_short_name(symbol->symbol, frame.function);
    frame.offset = symbol != NULL && frame.line == 0 ? return_address - symbol->begin : 0;
    if (frame.line != 0 || frame.function[0] != '\0')
        arrput(frames, frame);
    arrfree(chain);
    return frames;
}

void ct_source_frames_free(struct ct_source_frame *frames)
{
    for (ptrdiff_t i = 0; i < arrlen(frames); i++)
        free(frames[i].file);
    arrfree(frames);
}

char **ct_debug_file_units(struct ct_debug_file *file)
{
    char **paths = NULL;
    Dwarf_Addr bias = 0;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(file->module, unit, &bias)) != NULL;) {
        if (dwarf_diename(unit) != NULL)
            arrput(paths, whole_path(unit, dwarf_diename(unit)));
    }
    return paths;
}
