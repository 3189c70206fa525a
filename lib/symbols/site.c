/* Names call sites from the programs and libraries on this machine, if they are still the ones that ran. */
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/model/state.h"

#define MAX_OPEN_FILES 128

struct debug_file {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file is gone, or is another build */
};

static int open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_same_build(const char *path, const struct ct_module_file *binary)
{
    int fd = open_regular(path);
    if (fd < 0)
        return -1;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *id = NULL;
    ssize_t length = elf != NULL ? dwelf_elf_gnu_build_id(elf, &id) : -1;
    bool is_same =
        length == (ssize_t)binary->build_id_length && (id == NULL || memcmp(id, binary->build_id, (size_t)length) == 0);
    elf_end(elf);
    if (!is_same)
        close(fd);
    return is_same ? fd : -1;
}

/* libdw's own search would ask a debuginfod server. */
static int find_debug_file(Dwfl_Module *module, void **user, const char *module_name, Dwarf_Addr base,
                           const char *file_name, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)module_name, (void)base, (void)file_name, (void)checksum, (void)found;
    const struct ct_module_file *binary = *user;
    if (binary == NULL || binary->build_id_length < 2)
        return -1;
    char id[2 * sizeof(binary->build_id) + 1], path[2 * CT_MAX_NAME];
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

static void open_debug_file(struct ct_module_file *binary, struct debug_file *file)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    file->session = dwfl_begin(&callbacks);
    int fd = file->session != NULL ? open_same_build(binary->path, binary) : -1;
    if (fd < 0)
        return;
    file->module = dwfl_report_elf(file->session, binary->path, binary->path, fd, 0, true);
    dwfl_report_end(file->session, NULL, NULL);
    if (file->module == NULL) {
        close(fd);
        return;
    }
    void **user = NULL;
    dwfl_module_info(file->module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
    *user = binary;
}

static void close_debug_files(struct ct_trace *trace)
{
    for (size_t i = 0; i < trace->debug_files.capacity; i++) {
        const struct debug_file *file = trace->debug_files.entries[i].value;
        if (file != NULL)
            dwfl_end(file->session);
    }
    ct_map_free_all(&trace->debug_files);
}

static Dwfl_Module *debug_module(struct ct_trace *trace, struct ct_module_file *binary)
{
    struct ct_key key = {.low = (uintptr_t)binary};
    struct debug_file *file = ct_map_get(&trace->debug_files, key);
    if (file == NULL) {
        if (trace->debug_files.count >= MAX_OPEN_FILES)
            close_debug_files(trace);
        file = ct_map_obtain(&trace->debug_files, key, sizeof(*file));
        open_debug_file(binary, file);
    }
    return file->module;
}

/* Goes through the units, because clang writes no address index. */
static bool name_by_line(Dwfl_Module *module, uint64_t address, size_t capacity, char *name)
{
    Dwarf_Addr bias = 0;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias)) != NULL;) {
        Dwarf_Line *line = dwarf_haspc(unit, address - bias) > 0 ? dwarf_getsrc_die(unit, address - bias) : NULL;
        const char *file = line != NULL ? dwarf_linesrc(line, NULL, NULL) : NULL;
        int number = 0;
        if (file != NULL && dwarf_lineno(line, &number) == 0 && number > 0)
            return snprintf(name, capacity, "%s:%d", basename(file), number) > 0;
    }
    return false;
}

static bool name_by_symbol(Dwfl_Module *module, uint64_t address, size_t capacity, char *name)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *mangled = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (mangled == NULL || offset >= symbol.st_size)
        return false;
    char *readable = cplus_demangle(mangled, DMGL_AUTO);
    snprintf(name, capacity, "%.400s+0x%" PRIx64, readable != NULL ? readable : mangled, (uint64_t)offset + 1);
    free(readable);
    return true;
}

static void name_site(struct ct_trace *trace, struct ct_module_file *binary, uint64_t address, size_t capacity,
                      char *name)
{
    /* A site is a return address, and the call lies just before it. */
    Dwfl_Module *module = binary != NULL ? debug_module(trace, binary) : NULL;
    if (module != NULL &&
        (name_by_line(module, address - 1, capacity, name) || name_by_symbol(module, address - 1, capacity, name)))
        return;
    if (binary != NULL)
        snprintf(name, capacity, "%.400s+0x%" PRIx64, basename(binary->path), address);
    else if (address != 0)
        snprintf(name, capacity, "0x%" PRIx64, address);
    else
        snprintf(name, capacity, "(unknown)");
}

const char *ct_trace_site(struct ct_trace *trace, const struct ct_process *process, uint64_t site)
{
    const struct ct_module *modules = trace->recordings[process->index].modules, *module = NULL;
    for (size_t i = arrlenu(modules); module == NULL && i-- > 0;)
        module = site >= modules[i].begin && site < modules[i].end ? &modules[i] : NULL;
    struct ct_module_file *binary = module != NULL ? module->binary : NULL;
    struct ct_key key = {(uintptr_t)binary, module != NULL ? site - module->bias : site};

    pthread_mutex_lock(&trace->site_lock);
    const char *kept = ct_map_get(&trace->sites, key);
    if (kept == NULL) {
        char name[512];
        name_site(trace, binary, key.low, sizeof(name), name);
        pthread_mutex_lock(&trace->lock);
        kept = ct_trace_intern(trace, name, strlen(name));
        pthread_mutex_unlock(&trace->lock);
        *ct_map_place(&trace->sites, key) = (void *)kept;
    }
    pthread_mutex_unlock(&trace->site_lock);
    return kept;
}

void ct_trace_close_sites(struct ct_trace *trace)
{
    close_debug_files(trace);
    ct_map_free(&trace->sites);
}
