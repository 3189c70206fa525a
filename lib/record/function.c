#include "lib/record/function.h"

#include <errno.h>
#include <pthread.h>

#include "lib/base/parse.h"
#include "lib/record/record.h"
#include "lib/record/session.h"

/* The key of a function that is never recorded. */
#define KEY_FILTERED 1

/* Only the hot path reads `ready`. Clearing it sends every call to ct_function_admit. */
static struct functions {
    pthread_mutex_t lock;
    struct ct_function *list;
    uint32_t count;
} functions = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Atomic bool paused;
static const struct ct_call_observer *_Atomic observer;
static void (*_Atomic on_new_function)(void);

static bool library_is_wanted(enum ct_library library)
{
    return library == CT_LIBRARY_TRACER || (ct_options()->libraries >> library & 1) != 0;
}

static bool passes_filters(const struct ct_function *function)
{
    const struct ct_options *options = ct_options();
    return library_is_wanted(function->library) && !ct_parse_patterns_match(options->exclude, function->name) &&
           (options->include[0] == '\0' || ct_parse_patterns_match(options->include, function->name));
}

static void update_readiness(struct ct_function *function)
{
    bool ready = function->key != KEY_FILTERED && !paused && observer == NULL;
    atomic_store_explicit(&function->ready, ready ? function->key : 0, memory_order_release);
}

static uint32_t define(const struct ct_function *function)
{
    uint32_t key = CT_KEY_FIRST_FUNCTION + functions.count;
    uint64_t words[] = {key, function->library, function->op, function->flags};
    if (ct_session_writer(function->library) == NULL)
        return KEY_FILTERED;
    if (!passes_filters(function) || key == CT_KEY_LIMIT) {
        ct_record_define(CT_DEFINE_FILTER, words + 1, CT_LENGTH(words) - 1, function->name);
        return KEY_FILTERED;
    }
    ct_record_define(CT_DEFINE_FUNCTION, words, CT_LENGTH(words), function->name);
    functions.count++;
    return key;
}

bool ct_function_admit(struct ct_function *function)
{
    if (atomic_load_explicit(&function->key, memory_order_acquire) == 0) {
        int saved = errno;
        pthread_mutex_lock(&functions.lock);
        if (function->key == 0) {
            function->next = functions.list;
            functions.list = function;
            function->key = define(function);
            update_readiness(function);
        }
        pthread_mutex_unlock(&functions.lock);
        if (on_new_function != NULL && ct_record_has_started())
            on_new_function();
        errno = saved;
    }
    return function->key != KEY_FILTERED && !paused;
}

static void update_all(void)
{
    pthread_mutex_lock(&functions.lock);
    for (struct ct_function *function = functions.list; function != NULL; function = function->next)
        update_readiness(function);
    pthread_mutex_unlock(&functions.lock);
}

void ct_record_pause(bool pause)
{
    if (atomic_exchange(&paused, pause) == pause)
        return;
    if (ct_record_has_started())
        ct_record_define(CT_DEFINE_PAUSE, &(uint64_t){pause}, 1, NULL);
    update_all();
}

bool ct_function_is_paused(void)
{
    return paused;
}

bool ct_record_wants(enum ct_library library)
{
    return library_is_wanted(library) && !paused && !ct_session_is_off();
}

void ct_call_observe(const struct ct_call_observer *new_observer)
{
    observer = new_observer;
    update_all();
}

void ct_call_on_new_function(void (*hook)(void))
{
    on_new_function = hook;
}

const struct ct_call_observer *ct_function_observer(void)
{
    return observer;
}

void ct_functions_forget(void)
{
    for (struct ct_function *function = functions.list; function != NULL; function = function->next) {
        function->ready = 0;
        function->key = 0;
    }
    functions = (struct functions){.lock = PTHREAD_MUTEX_INITIALIZER};
}
