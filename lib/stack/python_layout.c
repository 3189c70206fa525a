#include "lib/stack/python_layout.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "lib/stack/host.h"
#include "lib/stack/peek.h"

#define TYPE_BASIC_SIZE 32

/* From the headers of each version. Python keeps these structs the same within a minor version. */
static const struct known {
    struct ct_python_layout layout;
    uint16_t main_interpreter; /* in _PyRuntime */
    /* From 3.13 on, _PyRuntime begins with _Py_DebugOffsets. This is where that tells the interpreter's fields. */
    uint16_t told_first_thread, told_collector, told_collecting;
} known[] = {
    /* minor, first thread, collecting, thread, C frame, frame, code, texts */
    {{9, 8, 816, {176, 24, 0}, {0, 0}, {24, 32, 104, 0}, {104, 112, 40, 120, 0, 176}, 48, 72}, 40, 0, 0, 0},
    {{10, 8, 816, {176, 24, 48}, {8, 0}, {24, 32, 96, 0}, {104, 112, 40, 120, 0, 176}, 48, 72}, 40, 0, 0, 0},
    {{11, 16, 848, {152, 0, 56}, {16, 8}, {48, 32, 56, 68}, {112, 120, 72, 136, 0, 184}, 48, 72}, 48, 0, 0, 0},
    {{12, 72, 312, {136, 0, 56}, {8, 0}, {8, 0, 56, 70}, {112, 120, 68, 136, 92, 192}, 40, 56}, 48, 0, 0, 0},
    {{13, 0, 0, {152, 72, 0}, {0, 0}, {8, 0, 56, 70}, {112, 120, 68, 136, 92, 200}, 40, 56}, 640, 72, 80, 576},
    {{14, 0, 0, {152, 72, 0}, {0, 0}, {8, 0, 56, 74}, {112, 120, 68, 136, 92, 208}, 40, 56}, 816, 72, 88, 656},
};

const struct ct_python *_Atomic ct_python;

/* A failed search leaves a message that the program's next dlerror would get. */
void *ct_python_symbol(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address == NULL)
        dlerror();
    return address;
}

/* The version begins "3.12.4 " or "3.14.0rc1 ". Alphas and betas still move their fields. */
static const struct known *layout_of(const char *version)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *end = NULL;
    long minor = strtol(version + 2, &end, 10);
    for (size_t i = 0; i < CT_LENGTH(known); i++) {
        if (known[i].layout.minor == minor && strcspn(end, " ") <= strcspn(end, "ab"))
            return &known[i];
    }
    return NULL;
}

static void find_evaluator(struct ct_python *python)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *evaluate = ct_python_symbol("_PyEval_EvalFrameDefault");
    if (evaluate != NULL && dladdr1(evaluate, &info, (void **)&symbol, RTLD_DL_SYMENT) != 0 && symbol != NULL) {
        python->evaluate_begin = (uintptr_t)evaluate;
        python->evaluate_end = (uintptr_t)evaluate + symbol->st_size;
    }
}

static bool describe(const struct known *version, struct ct_python *python)
{
    uintptr_t runtime = (uintptr_t)ct_python_symbol("_PyRuntime");
    struct ct_python_layout *layout = &python->layout;
    *layout = version->layout;
    python->own_thread = ct_python_symbol("PyGILState_GetThisThreadState");
    python->is_finalizing = ct_python_symbol(layout->minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    python->code_type = (uintptr_t)ct_python_symbol("PyCode_Type");
    python->main_interpreter_at = runtime + version->main_interpreter;
    /* A build without the GIL, or one that traces references, has larger objects. */
    if (runtime == 0 || python->own_thread == NULL || python->is_finalizing == NULL || python->code_type == 0 ||
        ct_peek_word(NULL, python->code_type + TYPE_BASIC_SIZE) != layout->code.fixed_bytes)
        return false;
    if (version->told_first_thread != 0) {
        layout->first_thread = (uint16_t)ct_peek_word(NULL, runtime + version->told_first_thread);
        layout->collecting = (uint16_t)(ct_peek_word(NULL, runtime + version->told_collector) +
                                        ct_peek_word(NULL, runtime + version->told_collecting));
    }
    find_evaluator(python);
    return true;
}

void ct_python_find(void)
{
    static struct ct_python found;
    static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
    const char *(*get_version)(void) = ct_python == NULL ? ct_python_symbol("Py_GetVersion") : NULL;
    if (get_version == NULL)
        return;
    const char *version = get_version();
    const struct known *layout = layout_of(version);
    struct ct_python python = {0};
    if (layout == NULL || !describe(layout, &python)) {
        ct_stack_host.limitation("call paths have no Python frames, because this build of Python %.*s is not known; "
                                 "CPython 3.9 to 3.14 with the GIL are",
                                 (int)strcspn(version, " "), version);
    } else if (!atomic_flag_test_and_set(&is_claimed)) {
        found = python;
        ct_python = &found;
    }
}
