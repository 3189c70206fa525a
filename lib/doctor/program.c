/* Says whether the preload would reach a program. It reads the program, and never runs it. */
#include <errno.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/parse.h"
#include "lib/doctor/binary.h"
#include "lib/doctor/checks.h"

#define TOPIC "program"
#define MOST_INTERPRETERS 4 /* Linux follows no longer chain of scripts */
#define SHELLS "sh bash dash zsh ksh csh tcsh fish"

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool find_on_path(const char *name, char *path)
{
    if (strchr(name, '/') != NULL)
        return ct_file_path(path, "%s", name) && is_file(path);
    for (const char *folder = getenv("PATH"); folder != NULL;) {
        int length = (int)strcspn(folder, ":");
        if (ct_file_path(path, "%.*s%s/%s", length, folder, length == 0 ? "." : "", name) && is_file(path) &&
            access(path, X_OK) == 0)
            return true;
        folder = folder[length] == ':' ? folder + length + 1 : NULL;
    }
    return false;
}

bool ct_doctor_find_program(const char *name, char *path)
{
    return find_on_path(name, path) || (strchr(name, '/') == NULL && ct_file_path(path, "./%s", name) && is_file(path));
}

static void check_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return;
    bool sets_user = status.st_mode & S_ISUID;
    bool sets_group = (status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP);
    bool has_capabilities = getxattr(path, "security.capability", NULL, 0) > 0;
    if (!sets_user && !sets_group && !has_capabilities)
        return;
    bool is_gain = (sets_user && status.st_uid != getuid()) || (sets_group && status.st_gid != getgid()) ||
                   (has_capabilities && getuid() != 0);
    const char *kind = sets_user ? "is set-user-ID" : sets_group ? "is set-group-ID" : "has file capabilities";
    ct_doctor_say(is_gain ? CT_GRADE_PROBLEM : CT_GRADE_WARNING, TOPIC, "%s %s, so the loader ignores the preload%s",
                  path, kind, is_gain ? "" : " when others run it");
    ct_doctor_advise("Trace a plain copy, made with cp.");
}

static void check_needs(const char *path, const struct ct_needs *needs)
{
    if (needs->refusal != NULL) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "the loader refuses %s: %s", path, needs->refusal);
        ct_doctor_advise("Run the doctor in the environment that it was built for, or build it again.");
    } else if (arrlen(needs->missing) == 0) {
        ct_doctor_say(CT_GRADE_OK, TOPIC, "%s is linked dynamically", path);
    }
    for (ptrdiff_t i = 0; i < arrlen(needs->missing); i++)
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s needs %s, which the loader does not find", path, needs->missing[i]);
    if (arrlen(needs->missing) > 0)
        ct_doctor_advise("Load the modules that the job loads or extend LD_LIBRARY_PATH, on a node like the job's.");
}

static bool is_own_loader(const char *loader)
{
    struct stat ours;
    struct stat theirs;
    return stat(ct_needs_system().loader, &ours) == 0 && stat(loader, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

/* Returns whether the preload could be loaded into it. */
static bool check_format(const char *path, const struct ct_binary *binary)
{
    if (binary->header.e_type != ET_EXEC && binary->header.e_type != ET_DYN) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s is an object file or a core dump", path);
        ct_doctor_advise("Name the linked program.");
    } else if (binary->header.e_machine != ct_needs_system().machine ||
               binary->header.e_ident[EI_CLASS] != ELFCLASS64) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s is built for another processor than this commtrace", path);
        ct_doctor_advise("Use a commtrace that was built where the program runs.");
    } else if (binary->loader == NULL && !binary->needs_libraries) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s is linked statically, so no preload reaches it", path);
        ct_doctor_advise("Link it without -static.");
    } else {
        if (binary->loader != NULL && !is_own_loader(binary->loader)) {
            ct_doctor_say(CT_GRADE_WARNING, TOPIC, "%s uses the loader %s, which may find other libraries", path,
                          binary->loader);
            ct_doctor_advise(
                "The preload needs glibc. If it does not load, build commtrace with the program's compiler.");
        }
        return true;
    }
    return false;
}

static bool check_binary(const char *path, const struct ct_binary *binary, struct ct_inventory *inventory)
{
    if (!check_format(path, binary))
        return false;
    struct ct_needs needs;
    ct_needs_list(path, &needs);
    check_needs(path, &needs);
    check_privileges(path);
    ct_inventory_add_binary(inventory, path, &needs, NULL);
    bool is_whole = needs.refusal == NULL && arrlen(needs.missing) == 0;
    ct_needs_free(&needs);

    if (ct_parse_patterns_match("python python[0-9]*", basename(path))) {
        ct_doctor_check_python(path, inventory);
    } else if (ct_parse_patterns_match(SHELLS, basename(path))) {
        ct_doctor_say(CT_GRADE_NOTE, TOPIC,
                      "a shell passes the preload on; name a program that it starts to check that");
    } else if (is_whole && arrlen(inventory->copies) == 0 && inventory->toolkit.major == 0) {
        ct_doctor_say(CT_GRADE_NOTE, TOPIC, "it links no traced library; any that it loads or starts later is traced");
    } else {
        inventory->is_linked = true;
    }
    return is_whole;
}

/* Reads "#!/usr/bin/python3 -u", "#!/usr/bin/env -S python3 -u", and the two lines that pip writes for a long path. */
static const char *read_interpreter(char *start)
{
    char *pips = strstr(start, "\n'''exec' ");
    char *rest = pips != NULL ? pips + strlen("\n'''exec' ") : start + strlen("#!");
    rest[strcspn(rest, "\n")] = '\0';
    char *word = strtok_r(rest, pips == NULL ? " \t" : rest[0] == '"' ? "\"" : rest[0] == '\'' ? "'" : " ", &rest);
    if (word == NULL || strcmp(basename(word), "env") != 0)
        return word != NULL ? word : "";
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word != NULL && (word[0] == '-' || strchr(word, '=') != NULL));
    return word != NULL ? word : "";
}

/* Replaces `path` by its interpreter's. */
static bool follow_script(char *path)
{
    char start[PATH_MAX];
    char interpreter[PATH_MAX];
    if (ct_file_read(path, sizeof start, start) < 0) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "cannot read %s: %s", path, strerror(errno));
        ct_doctor_advise("The doctor needs to read it, though tracing does not. Ask its owner.");
        return false;
    }
    bool has_line = strncmp(start, "#!", 2) == 0;
    bool is_python = ct_parse_patterns_match("*.py", basename(path));
    if (!has_line && !is_python && !ct_parse_patterns_match("*.sh", basename(path))) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s is neither a Linux program nor a script that begins with #!", path);
        ct_doctor_advise("Name the program or the interpreter that the job runs.");
        return false;
    }
    /* One that cannot be executed is run as `python3 train.py`, whatever its first line says. */
    const char *name = is_python ? "python3" : "sh";
    if (has_line && !(is_python && access(path, X_OK) != 0))
        name = read_interpreter(start);
    if (!find_on_path(name, interpreter)) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s is a script for \"%s\", which is not found", path, name);
        ct_doctor_advise(strchr(name, '\r') != NULL ? "It has Windows line ends; save it with Unix ones."
                                                    : "Activate its environment, or name its interpreter.");
        return false;
    }
    ct_doctor_say(CT_GRADE_OK, TOPIC, "%s is a script for %s", path, interpreter);
    strcpy(path, interpreter);
    return true;
}

/* Returns whether its libraries are worth a look. */
static bool check_file(const char *name, struct ct_inventory *inventory)
{
    char path[PATH_MAX];
    if (!ct_doctor_find_program(name, path)) {
        ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "\"%s\" is %s", name,
                      access(name, F_OK) == 0 ? "not a file"
                      : strchr(name, '/')     ? "not there"
                                              : "not on PATH");
        ct_doctor_advise("Give the path of the program or script that the job runs.");
        return false;
    }
    struct ct_binary binary;
    for (int depth = 0; !ct_binary_open(path, &binary); depth++) {
        if (depth > MOST_INTERPRETERS) {
            ct_doctor_say(CT_GRADE_PROBLEM, TOPIC, "%s leads from script to script, and to no program", name);
            ct_doctor_advise("Correct its first line.");
        }
        if (depth > MOST_INTERPRETERS || !follow_script(path))
            return false;
    }
    bool can_start = check_binary(path, &binary, inventory);
    ct_binary_close(&binary);
    return can_start;
}

void ct_doctor_check_program(const char *name)
{
    struct ct_inventory inventory = {0};
    if (name == NULL || check_file(name, &inventory)) {
        bool has_gpu_libraries = ct_doctor_check_libraries(&inventory);
        ct_doctor_check_gpu(&inventory, has_gpu_libraries);
        ct_doctor_check_hardware();
    }
    ct_inventory_free(&inventory);
}
