/* Python keeps an uncaught exception in `sys` until it has run the functions of its atexit module, and frees it before
 * any hook of the C library runs. So one function is added to those. The interpreter is asked to do that itself, when
 * it next gets round to it, so the tracer never waits for the GIL. None of this runs any Python code. */
#include "lib/stack/exception.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/large_stack.h"
#include "lib/stack/host.h"
#include "lib/stack/merge.h"

#define MAX_TYPE_NAME 200

/* These are the same in all versions. */
enum {
    TYPE_NAME = 24,
    TAKES_NO_ARGUMENTS = 4,
};

struct traceback {
    uint64_t references, type;
    const struct traceback *next;
    void *frame;
    int offset;
};

struct method {
    const char *name;
    void *(*function)(void *self, void *arguments);
    int flags;
    const char *description;
};

static struct api {
    int (*add_pending_call)(int (*)(void *), void *);
    void *(*sys_object)(const char *);
    void *(*dict_item)(void *, const char *);
    void *(*new_module)(const char *);
    int (*add_text)(void *, const char *, const char *);
    void *(*new_function)(struct method *, void *, void *);
    void *(*call_method)(void *, const char *, const char *, ...);
    void *(*build_value)(const char *, ...);
    void *(*code_of)(void *);
    void *(*caller_of)(void *);
    void (*release)(void *);
    void (*clear_error)(void);
    void *traceback_type;
} api;

/* In the order of the struct. */
static const char *const api_names[sizeof api / sizeof(void *)] = {
    "Py_AddPendingCall", "PySys_GetObject",     "PyDict_GetItemString", "PyModule_New",    "PyModule_AddStringConstant",
    "PyCFunction_NewEx", "PyObject_CallMethod", "Py_BuildValue",        "PyFrame_GetCode", "PyFrame_GetBack",
    "Py_DecRef",         "PyErr_Clear",         "PyTraceBack_Type"};

static pid_t watched_pid;

/* A test runner or a console leaves exceptions there that it has caught. Their tracebacks begin below some caller. */
static bool is_uncaught(const struct traceback *traceback)
{
    if (traceback == NULL || traceback->type != (uintptr_t)api.traceback_type)
        return false;
    void *caller = api.caller_of(traceback->frame);
    api.release(caller);
    return caller == NULL;
}

/* A traceback lists the outermost frame first. Each frame keeps its code alive. */
static void read_traceback(const struct traceback *first, struct ct_python_stack *stack)
{
    size_t left = 0;
    for (const struct traceback *entry = first; entry != NULL; entry = entry->next)
        left++;
    stack->count = left < CT_PATH_MAX_FRAMES ? left : CT_PATH_MAX_FRAMES;
    for (const struct traceback *entry = first; entry != NULL; entry = entry->next) {
        if (--left >= stack->count)
            continue;
        void *code = api.code_of(entry->frame);
        stack->frames[left] = (struct ct_python_frame){.code = (uintptr_t)code, .offset = entry->offset};
        api.release(code);
    }
}

static void define_exception(const struct traceback *traceback, const void *exception)
{
    static struct ct_python_stack stack;
    static const struct ct_native_stack no_frames;
    read_traceback(traceback, &stack);
    if (!ct_stack_lock())
        return;
    uint64_t path = ct_merge_stacks(CT_PATH_OF_STACK, 0, &no_frames, (struct ct_python_reader){0}, &stack);
    ct_stack_unlock();
    const char *name = NULL;
    ct_peek(NULL, ct_peek_word(NULL, (uintptr_t)exception + CT_PYTHON_TYPE) + TYPE_NAME, sizeof name, &name);
    ct_stack_host.define(CT_DEFINE_EXCEPTION, &path, 1, name, strnlen(name, MAX_TYPE_NAME));
}

static void *look_at_exit(void *self, void *arguments)
{
    (void)self, (void)arguments;
    const struct traceback *traceback = api.sys_object("last_traceback");
    const void *exception = api.sys_object("last_value");
    if (getpid() == watched_pid && exception != NULL && is_uncaught(traceback))
        define_exception(traceback, exception);
    api.clear_error();
    return api.build_value("");
}

/* An import would run Python code, in the middle of whatever the program is doing, which may be another import. So if
 * the program has not loaded the module, one is made directly. It is never freed, since 3.9 keeps its functions in it.
 */
static void *find_atexit(void)
{
    void *modules = api.sys_object("modules");
    void *importer = modules != NULL ? api.dict_item(modules, "_imp") : NULL;
    if (importer == NULL)
        return NULL;
    void *module = api.dict_item(modules, "atexit");
    void *spec = module == NULL ? api.new_module("spec") : NULL;
    if (spec != NULL && api.add_text(spec, "name", "atexit") == 0)
        module = api.call_method(importer, "create_builtin", "O", spec);
    api.release(spec);
    void *result = module != NULL ? api.call_method(importer, "exec_builtin", "O", module) : NULL;
    api.release(result);
    return result != NULL ? module : NULL;
}

static int register_at_exit(void *unused)
{
    static struct method method = {"commtrace", look_at_exit, TAKES_NO_ARGUMENTS, NULL};
    (void)unused;
    int saved = errno;
    void *module = ct_python->is_finalizing() ? NULL : find_atexit();
    void *function = module != NULL ? api.new_function(&method, NULL, NULL) : NULL;
    if (function != NULL)
        api.release(api.call_method(module, "register", "O", function));
    api.release(function);
    api.clear_error();
    errno = saved;
    return 0;
}

static void ask_interpreter(void *unused)
{
    (void)unused;
    void *addresses[CT_LENGTH(api_names)];
    for (size_t i = 0; i < CT_LENGTH(api_names); i++) {
        if ((addresses[i] = ct_python_symbol(api_names[i])) == NULL)
            return;
    }
    memcpy(&api, addresses, sizeof api);
    watched_pid = getpid();
    if (!ct_python->is_finalizing())
        api.add_pending_call(register_at_exit, NULL);
}

void ct_exception_watch(void)
{
    static atomic_flag has_asked = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_asked))
        ct_large_stack_call(ask_interpreter, NULL);
}
