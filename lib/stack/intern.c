#include "lib/stack/intern.h"

#include <string.h>

#include "lib/stack/host.h"
#include "lib/stack/memo.h"

/* A recursive program can have a new path for every call. So that its journal stays small, new paths are cut short
 * once this many frames have been defined, and to one frame at twice as many. */
#define MANY_FRAMES 200000
#define SHORT_PATH_FRAMES 8

static struct ct_memo defined = CT_MEMO(0, 1 << 20);
static size_t frame_counts[CT_PATH_USE_COUNT];

static bool is_new(uint64_t id)
{
    if (ct_memo_find(&defined, id) != NULL)
        return false;
    ct_memo_put(&defined, id, NULL, 0);
    return true;
}

uint64_t ct_intern_binary(struct ct_binary_words binary, const char *text, size_t length)
{
    binary.id = ct_code_id(text, length, ct_memo_mix(binary.bytes, binary.changed_ns));
    uint64_t words[CT_WORDS_IN(binary)];
    memcpy(words, &binary, sizeof binary);
    if (is_new(binary.id))
        ct_stack_host.define(CT_DEFINE_BINARY, words, CT_LENGTH(words), text, length);
    return binary.id;
}

uint64_t ct_intern_python_code(const char *text, size_t length)
{
    uint64_t id = ct_code_id(text, length, 0);
    if (is_new(id))
        ct_stack_host.define(CT_DEFINE_PYTHON_CODE, &id, 1, text, length);
    return id;
}

static uint64_t id_of(uint64_t root, const struct ct_frame_words *frames, size_t count)
{
    while (count > 0)
        root = ct_path_extend(root, frames[--count]);
    return root;
}

/* Paths share their outer frames, so only those past the longest known beginning are written. */
static uint64_t define_path(enum ct_path_use use, uint64_t root, const struct ct_frame_words *frames, size_t count)
{
    static uint64_t words[CT_WORDS_IN(struct ct_path_words) + CT_PATH_MAX_FRAMES * CT_WORDS_IN(*frames)];
    struct ct_path_words path = {root, root};
    size_t used = CT_WORDS_IN(path);
    while (count-- > 0) {
        path.id = ct_path_extend(path.id, frames[count]);
        if (!is_new(path.id) && used == CT_WORDS_IN(path)) {
            path.parent = path.id;
            continue;
        }
        memcpy(&words[used], &frames[count], sizeof *frames);
        used += CT_WORDS_IN(*frames);
        frame_counts[use]++;
    }
    memcpy(words, &path, sizeof path);
    if (used > CT_WORDS_IN(path))
        ct_stack_host.define(CT_DEFINE_PATH, words, used, NULL, 0);
    return path.id;
}

/* A sample is useful without its innermost frames. So it keeps its known beginning and one frame more, and the paths
 * that come up again and again soon grow to their whole length. */
static uint64_t intern_beginning(uint64_t root, const struct ct_frame_words *frames, size_t count)
{
    while (count > 1 && ct_memo_find(&defined, ct_path_extend(root, frames[count - 1])) != NULL)
        root = ct_path_extend(root, frames[--count]);
    bool may_grow = frame_counts[CT_PATH_OF_SAMPLE] < (size_t)2 * MANY_FRAMES;
    return may_grow ? define_path(CT_PATH_OF_SAMPLE, root, &frames[count - 1], 1) : root;
}

uint64_t ct_intern_path(enum ct_path_use use, uint64_t root, const struct ct_frame_words *frames, size_t count)
{
    if (count > CT_PATH_MAX_FRAMES)
        count = CT_PATH_MAX_FRAMES;
    uint64_t id = id_of(root, frames, count);
    if (count == 0 || ct_memo_find(&defined, id) != NULL)
        return id;
    size_t frame_count = frame_counts[use];
    if (use == CT_PATH_OF_SAMPLE && frame_count >= MANY_FRAMES)
        return intern_beginning(root, frames, count);
    size_t most = frame_count < MANY_FRAMES ? count : frame_count < (size_t)2 * MANY_FRAMES ? SHORT_PATH_FRAMES : 1;
    if (count <= most)
        return define_path(use, root, frames, count);
    ct_stack_host.limitation("the program has very many different call paths, so later ones keep only their innermost "
                             "frames");
    return define_path(use, 0, frames, most);
}

void ct_intern_forget(void)
{
    ct_memo_clear(&defined);
    memset(frame_counts, 0, sizeof frame_counts);
}
