#include "lib/stack/path.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/large_stack.h"
#include "lib/base/options.h"
#include "lib/stack/backward.h"
#include "lib/stack/exception.h"
#include "lib/stack/host.h"
#include "lib/stack/intern.h"
#include "lib/stack/memo.h"
#include "lib/stack/merge.h"

#define ARENA_WORDS (1 << 18)

/* The main thread's stack may have no limit, and then seems to reach down to the heap. */
#define MAX_STACK_BYTES (UINT64_C(1) << 36)

/* A thread's memory of its paths. Only the pages that are used cost anything. */
struct memory {
    const struct ct_known_path *table[1 << CT_PATH_TABLE_BITS];
    struct ct_memo whole_paths; /* by a hash of the native frames, the Python frames and the root */
    struct ct_backward backward;
    uintptr_t stack_begin, stack_end;
    uint64_t unload_count;
    size_t used;
    uint64_t arena[ARENA_WORDS];
};

CT_THREAD_LOCAL const struct ct_known_path **ct_known_paths;

static _Atomic bool is_in_use;

/* Under the lock. They are too large for a small thread's stack. */
static struct ct_peek peek;
static struct ct_native_stack native;
static struct ct_python_stack python;

static struct memory *own_memory(void)
{
    return (struct memory *)ct_known_paths;
}

static void find_own_stack(void *argument)
{
    struct memory *memory = argument;
    pthread_attr_t attributes;
    void *begin = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
    memory->stack_end = (uintptr_t)begin + size;
    memory->stack_begin = memory->stack_end - (size < MAX_STACK_BYTES ? size : MAX_STACK_BYTES);
}

static bool begin_thread(void)
{
    struct memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, sizeof *memory, MADV_NOHUGEPAGE);
    is_in_use = true;
    memory->whole_paths = (struct ct_memo)CT_MEMO(sizeof(uint64_t), 1 << 16);
    ct_large_stack_call(find_own_stack, memory);
    ct_backward_begin(&memory->backward);
    ct_known_paths = memory->table;
    return true;
}

static void forget_known_paths(struct memory *memory)
{
    ct_stack_host.forget_paths();
    memset(memory->table, 0, sizeof memory->table);
    memory->used = 0;
    memory->unload_count = ct_code_unload_count;
}

static void walk_own_stack(const struct memory *memory, const void *frame, uintptr_t top)
{
    const uint64_t *link = frame;
    struct ct_registers registers = {link[1], top, link[0], (uintptr_t)frame, false};
    /* The extent of a coroutine's stack is not known, so the kernel reads that. */
    ct_peek_begin(&peek, getpid());
    if (top > memory->stack_begin && top <= memory->stack_end) {
        peek.window_begin = top;
        peek.window_end = memory->stack_end;
        peek.window = (const char *)top; /* NOLINT(performance-no-int-to-ptr) */
    }
    ct_native_walk(registers, &peek, NULL, ct_options()->paths ? CT_NATIVE_MAX_FRAMES : 1, &native);
}

/* Takes pairs of words as links for as long as they are a saved frame pointer and the return address that it leads to.
 * `known` has room for `count` + 2 entries of either list. */
static void list_words(struct ct_known_path *known, const struct ct_stack_word *words, size_t count)
{
    _Static_assert(sizeof(struct ct_frame_link) == sizeof(struct ct_stack_word), "they share their room");
    struct ct_frame_link *link = known->links;
    for (const uint64_t *frame = known->frame; count >= 2; words += 2, count -= 2) {
        if (words[0].at != frame || (uintptr_t)words[1].at != words[0].value + sizeof(uint64_t))
            break;
        frame = (const uint64_t *)words[1].at - 1;
        *link++ = (struct ct_frame_link){frame, words[1].value};
    }
    *link++ = (struct ct_frame_link){(const uint64_t *)known, ~known->return_address};
    if (count == 0)
        return;
    struct ct_stack_word *rest = memcpy(link, words, count * sizeof *words);
    rest[count] = (struct ct_stack_word){(const uint64_t *)known, ~(uintptr_t)known->frame};
    known->words = rest;
}

static struct ct_known_path *remember_walk(struct memory *memory, const void *frame)
{
    /* The first of the frames that start a thread implies the others. */
    size_t telling = ct_native_count_telling(&native);
    size_t count = telling < native.count ? native.frames[telling].word_count : native.word_count;
    size_t words = (sizeof(struct ct_known_path) + (count + 2) * sizeof(struct ct_stack_word)) / sizeof(uint64_t);
    if (memory->used + words > ARENA_WORDS || memory->unload_count != ct_code_unload_count)
        forget_known_paths(memory);
    struct ct_known_path *known = (struct ct_known_path *)&memory->arena[memory->used];
    memory->used += words;

    *known = (struct ct_known_path){
        .frame = frame, .return_address = ct_path_return_address(frame), .unload_count = memory->unload_count};
    list_words(known, native.words, count);
    for (size_t i = 0; i < native.count; i++)
        known->native_key =
            ct_memo_mix(known->native_key + native.frames[i].words.code, native.frames[i].words.position);
    return known;
}

static bool may_have_python(void)
{
    return ct_python != NULL && ct_options()->paths;
}

static void find_python(void *unused)
{
    (void)unused;
    ct_python_find();
}

/* A program may load Python at any time, but only by loading an object. */
static void look_for_python(void)
{
    static _Atomic uint64_t loads_searched;
    if (ct_python != NULL || !ct_stack_lock())
        return;
    uint64_t loads = ct_code_count_objects();
    ct_stack_unlock();
    if (loads != loads_searched)
        ct_large_stack_call(find_python, NULL);
    loads_searched = loads;
}

static const struct ct_known_path *learn(struct memory *memory, const void *frame, uintptr_t top)
{
    look_for_python();
    if (!ct_stack_lock())
        return NULL;
    walk_own_stack(memory, frame, top);
    struct ct_known_path *known = remember_walk(memory, frame);
    python.count = 0;
    if (!may_have_python())
        known->path = ct_merge_stacks(CT_PATH_OF_CALL, 0, &native, (struct ct_python_reader){0}, &python);
    ct_stack_unlock();

    const struct ct_known_path **place = NULL;
    ct_path_search(frame, &place);
    *place = known;
    return known;
}

static uint64_t learn_with_python(struct memory *memory, const void *frame, uintptr_t top, uint64_t root, uint64_t key)
{
    if (!ct_stack_lock())
        return 0;
    walk_own_stack(memory, frame, top);
    ct_python_read_own(&python);
    uint64_t path = ct_merge_stacks(CT_PATH_OF_CALL, root, &native, (struct ct_python_reader){0}, &python);
    bool has_python_frames = python.count > 0;
    ct_stack_unlock();
    ct_memo_put(&memory->whole_paths, key, &path, sizeof path);
    if (has_python_frames)
        ct_exception_watch();
    return path;
}

uint64_t ct_path_find(const void *frame, uintptr_t top)
{
    if (ct_known_paths == NULL && !begin_thread())
        return 0;
    struct memory *memory = own_memory();
    const struct ct_known_path **place = NULL;
    const struct ct_known_path *known = ct_path_search(frame, &place);
    if (known == NULL)
        known = learn(memory, frame, top);
    if (known == NULL || known->path != 0 || !may_have_python())
        return known != NULL ? known->path : 0;

    uint64_t root = ct_backward_root(&memory->backward);
    uint64_t key = ct_memo_mix(known->native_key + root, ct_python_own_fingerprint());
    const uint64_t *whole = ct_memo_find(&memory->whole_paths, key);
    return whole != NULL ? *whole : learn_with_python(memory, frame, top, root, key);
}

void ct_path_notice_unloading(void)
{
    if (is_in_use)
        ct_code_count_objects();
}

void ct_path_end_thread(void)
{
    struct memory *memory = own_memory();
    if (memory == NULL)
        return;
    ct_known_paths = NULL;
    ct_memo_clear(&memory->whole_paths);
    munmap(memory, sizeof *memory);
}

void ct_path_forget(void)
{
    ct_stack_lock_forget();
    ct_path_end_thread();
    ct_intern_forget();
    ct_code_forget();
    ct_python_forget();
    is_in_use = false;
}
