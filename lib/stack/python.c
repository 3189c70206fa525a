#include "lib/stack/python.h"

#include <limits.h>
#include <unistd.h>

#include "lib/stack/intern.h"
#include "lib/stack/memo.h"
#include "lib/stack/python_lines.h"

#define MAX_THREADS 4096
#define MAX_NAME_BYTES 256
#define MAX_LINE_TABLE_BYTES (1 << 24)

/* A chain that was torn as it was read may run in a circle. */
#define MAX_LINKS (4 * CT_PATH_MAX_FRAMES)

/* From 3.12 on, a frame with such an owner marks where the interpreter was entered. It lies on the native stack. */
#define FIRST_ENTRY_OWNER 3

enum string_state {
    KIND_SHIFT = 2,
    IS_COMPACT = 1 << 5,
    IS_ASCII = 1 << 6,
};

static struct ct_memo places = CT_MEMO(sizeof(struct ct_python_place), 1 << 16);

CT_INLINE const struct ct_python_layout *layout_now(void)
{
    return &atomic_load_explicit(&ct_python, memory_order_acquire)->layout;
}

CT_INLINE bool is_entry_mark(const struct ct_python_layout *layout, struct ct_peek *peek, uintptr_t frame)
{
    return layout->minor >= 12 && ct_peek_number(peek, frame + layout->frame.entry, 1) >= FIRST_ENTRY_OWNER;
}

CT_INLINE struct ct_python_frame read_frame(const struct ct_python_layout *layout, struct ct_peek *peek,
                                            uintptr_t address)
{
    /* 3.14 keeps flags in the lowest bits of a reference. */
    struct ct_python_frame frame = {address, ct_peek_word(peek, address + layout->frame.code) & ~(uintptr_t)3, 0, 0};
    uintptr_t instruction = address + layout->frame.instruction;
    if (layout->minor >= 11)
        frame.offset = (int64_t)(ct_peek_word(peek, instruction) - frame.code - layout->code.fixed_bytes);
    else
        frame.offset = (int64_t)(int32_t)ct_peek_number(peek, instruction, 4) * (layout->minor == 10 ? 2 : 1);
    return frame;
}

/* Hashes all of up to 64 bytes, and four stretches of 16 in more. Fewer than 16 are filled up with the object's header.
 */
CT_INLINE uint64_t hash_some(struct ct_peek *peek, uintptr_t begin, uint64_t length)
{
    uint64_t hash = length, pair[2];
    uint64_t step = length > 64 ? (length - 16) / 3 : 16;
    for (uint64_t at = 0, i = 0; i < 3 && at + 16 < length; at += step, i++)
        hash += ct_peek(peek, begin + at, sizeof pair, pair) ? ct_memo_mix(pair[0] + i, pair[1]) : 0;
    return hash + (ct_peek(peek, begin + length - 16, sizeof pair, pair) ? ct_memo_mix(pair[0], ~pair[1]) : 0);
}

/* The address of a code object does not identify it, since it may be freed and another made in its place, as exec does
 * all the time. From 3.12 on each has a serial number. Before, its contents have to tell. */
CT_INLINE uint64_t identify_code(const struct ct_python_layout *layout, struct ct_peek *peek, uintptr_t code)
{
    uint64_t version = layout->code.version != 0 ? ct_peek_number(peek, code + layout->code.version, 4) : 0;
    if (version != 0)
        return ct_memo_mix(code, version);
    uintptr_t file = ct_peek_word(peek, code + layout->code.file);
    uintptr_t name = ct_peek_word(peek, code + layout->code.name);
    uintptr_t lines = ct_peek_word(peek, code + layout->code.line_table);
    uint64_t hash = ct_memo_mix(code, file) + ct_memo_mix(ct_peek_word(peek, name + CT_PYTHON_STRING_HASH),
                                                          ct_peek_number(peek, code + layout->code.first_line, 4));
    hash += hash_some(peek, lines + CT_PYTHON_BYTES, ct_peek_word(peek, lines + CT_PYTHON_LENGTH));
    uint64_t state = ct_peek_number(peek, file + CT_PYTHON_STRING_STATE, 1);
    if (!(state & IS_COMPACT))
        return hash;
    /* Files differ most towards the end of their paths. */
    uint64_t length = ct_peek_word(peek, file + CT_PYTHON_LENGTH) * (state >> KIND_SHIFT & 7);
    uint64_t skipped = length > 32 ? length - 32 : 0;
    uintptr_t text = file + (state & IS_ASCII ? layout->ascii_text : layout->other_text);
    return hash + 3 * hash_some(peek, text + skipped, length - skipped) + length;
}

CT_INLINE uintptr_t first_frame(const struct ct_python_layout *layout, struct ct_peek *peek, uintptr_t state,
                                uintptr_t c_frame)
{
    return ct_peek_word(peek,
                        layout->thread.frame != 0 ? state + layout->thread.frame : c_frame + layout->c_frame.frame);
}

/* When Python shuts down, it frees the state of each daemon thread, even of one that is in a wrapper just then. It
 * leaves their frames alone. It announces the shutdown first, so a word from the state is good if no shutdown has been
 * announced after reading it. */
CT_INLINE uintptr_t own_first_frame(const struct ct_python *python, uintptr_t *c_frame)
{
    const struct ct_python_layout *layout = &python->layout;
    uintptr_t state = (uintptr_t)python->own_thread();
    if (state == 0 || python->is_finalizing())
        return 0;
    *c_frame = layout->thread.c_frame != 0 ? ct_peek_word(NULL, state + layout->thread.c_frame) : 0;
    if (layout->thread.frame == 0 && (*c_frame == 0 || python->is_finalizing()))
        return 0;
    uintptr_t frame = first_frame(layout, NULL, state, *c_frame);
    atomic_thread_fence(memory_order_acquire);
    return python->is_finalizing() ? 0 : frame;
}

uint64_t ct_python_own_fingerprint(void)
{
    const struct ct_python *python = ct_python;
    const struct ct_python_layout *layout = &python->layout;
    uint64_t hash = 0;
    uintptr_t c_frame = 0, address = own_first_frame(python, &c_frame);
    for (size_t count = 0; address != 0 && count < CT_PATH_MAX_FRAMES;
         address = ct_peek_word(NULL, address + layout->frame.previous)) {
        if (is_entry_mark(layout, NULL, address))
            continue;
        struct ct_python_frame frame = read_frame(layout, NULL, address);
        if (frame.code == 0 || ct_peek_word(NULL, frame.code + CT_PYTHON_TYPE) != python->code_type)
            continue;
        hash = ct_memo_mix(hash + (uint64_t)frame.offset, identify_code(layout, NULL, frame.code)) | 1;
        count++;
    }
    return hash;
}

static void read_chain(struct ct_peek *peek, uintptr_t address, uintptr_t c_frame, struct ct_python_stack *stack)
{
    const struct ct_python_layout *layout = layout_now();
    size_t anchored = 0;
    stack->count = 0;
    for (size_t links = 0; address != 0 && links < MAX_LINKS && stack->count < CT_PATH_MAX_FRAMES; links++) {
        uintptr_t anchor = 0;
        if (is_entry_mark(layout, peek, address)) {
            anchor = address;
        } else {
            stack->frames[stack->count++] = read_frame(layout, peek, address);
            /* In 3.10 every frame has a run of the interpreter to itself. */
            if (c_frame != 0 && (layout->minor == 10 ||
                                 (layout->minor == 11 && ct_peek_number(peek, address + layout->frame.entry, 1)))) {
                anchor = c_frame;
                c_frame = ct_peek_word(peek, c_frame + layout->c_frame.previous);
            }
        }
        while (anchor != 0 && anchored < stack->count)
            stack->frames[anchored++].anchor = anchor;
        address = ct_peek_word(peek, address + layout->frame.previous);
    }
}

void ct_python_read_own(struct ct_python_stack *stack)
{
    uintptr_t c_frame = 0, address = own_first_frame(ct_python, &c_frame);
    read_chain(NULL, address, c_frame, stack);
}

void ct_python_read(struct ct_python_reader reader, uintptr_t state, struct ct_python_stack *stack)
{
    const struct ct_python_layout *layout = layout_now();
    uintptr_t c_frame = layout->thread.c_frame != 0 ? ct_peek_word(reader.peek, state + layout->thread.c_frame) : 0;
    read_chain(reader.peek, first_frame(layout, reader.peek, state, c_frame), c_frame, stack);
}

/* Say that main:7 > step:20 > load:3 is read first, and main:7 > step:21 > save:9 then. The thread has moved on in
 * step, and what was read further in may be a mixture. So main:7 > step:20 is kept. */
bool ct_python_confirm(struct ct_python_stack *stack, const struct ct_python_stack *later)
{
    size_t kept = 0;
    bool has_moved = false;
    while (!has_moved && kept < stack->count && kept < later->count) {
        const struct ct_python_frame *first = &stack->frames[stack->count - 1 - kept];
        const struct ct_python_frame *second = &later->frames[later->count - 1 - kept];
        if (first->address != second->address || first->code != second->code)
            break;
        has_moved = first->offset != second->offset;
        kept++;
    }
    bool is_same = !has_moved && kept == stack->count && kept == later->count;
    memmove(stack->frames, stack->frames + stack->count - kept, kept * sizeof *stack->frames);
    stack->count = kept;
    return is_same;
}

static uintptr_t interpreter_of(struct ct_python_reader reader)
{
    return ct_peek_word(reader.peek, ct_python->main_interpreter_at + (uintptr_t)reader.shift);
}

/* Python knows a thread by its pthread_t, which points to a struct of the C library that holds the system's id. The
 * calling thread's own struct shows where. */
static size_t place_of_thread_id(void)
{
    static size_t found;
    const pid_t *own = (const pid_t *)pthread_self(); /* NOLINT(performance-no-int-to-ptr) */
    pid_t id = found == 0 ? gettid() : 0;
    /* The first bytes hold pointers and a random number, and the whole is over 1,024 long. */
    for (size_t i = 64 / sizeof *own; found == 0 && i < 1024 / sizeof *own; i++)
        found = own[i] == id ? i * sizeof *own : 0;
    return found;
}

bool ct_python_is_thread(struct ct_python_reader reader, uintptr_t state, pid_t thread)
{
    uintptr_t handle = state != 0 ? ct_peek_word(reader.peek, state + layout_now()->thread.id) : 0;
    return handle != 0 && ct_peek_number(reader.peek, handle + place_of_thread_id(), sizeof thread) == (uint64_t)thread;
}

/* The list has the newest first. The state of a thread that is being started bears the id of its parent, so the last
 * match is the true one. */
uintptr_t ct_python_find_thread(struct ct_python_reader reader, pid_t thread)
{
    uintptr_t interpreter = interpreter_of(reader), found = 0;
    uintptr_t state = interpreter != 0 ? ct_peek_word(reader.peek, interpreter + layout_now()->first_thread) : 0;
    for (size_t count = 0; state != 0 && count < MAX_THREADS; count++) {
        found = ct_python_is_thread(reader, state, thread) ? state : found;
        state = ct_peek_word(reader.peek, state + CT_PYTHON_NEXT_THREAD);
    }
    return found;
}

bool ct_python_is_collecting(struct ct_python_reader reader)
{
    uintptr_t interpreter = interpreter_of(reader);
    return interpreter != 0 && ct_peek_number(reader.peek, interpreter + layout_now()->collecting, 4) == 1;
}

static size_t put_utf8(uint32_t letter, char *out)
{
    /* Python keeps a byte of a file's name that is not UTF-8 as a lone surrogate. */
    if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
        out[0] = (char)(letter != 0 ? letter & 0xff : '?');
        return 1;
    }
    size_t length = letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, letter >>= 6)
        out[i] = (char)(0x80 | (letter & 0x3f));
    out[0] = (char)((0xf00U >> length) | letter);
    return length;
}

/* Copies a string as UTF-8, as far as it fits, and ends it with NUL. Returns false if it cannot be read. */
static bool read_string(struct ct_peek *peek, uintptr_t string, size_t capacity, char *out)
{
    uint64_t state = ct_peek_number(peek, string + CT_PYTHON_STRING_STATE, 1);
    uint64_t length = ct_peek_word(peek, string + CT_PYTHON_LENGTH), width = state >> KIND_SHIFT & 7;
    uintptr_t text = string + (state & IS_ASCII ? layout_now()->ascii_text : layout_now()->other_text);
    if (!(state & IS_COMPACT) || (width != 1 && width != 2 && width != 4))
        return false;
    size_t used = 0;
    for (uint64_t i = 0; i < length && used + 4 < capacity; i++) {
        uint32_t letter = 0;
        if (!ct_peek(peek, text + i * width, width, &letter))
            return false;
        used += put_utf8(letter, out + used);
    }
    out[used] = '\0';
    return true;
}

static int line_of(struct ct_peek *peek, const struct ct_python_frame *frame)
{
    const struct ct_python_layout *layout = layout_now();
    uintptr_t lines = ct_peek_word(peek, frame->code + layout->code.line_table);
    uint64_t length = ct_peek_word(peek, lines + CT_PYTHON_LENGTH);
    struct ct_python_line_table table = {layout->minor, lines + CT_PYTHON_BYTES, lines + CT_PYTHON_BYTES + length,
                                         (int)ct_peek_number(peek, frame->code + layout->code.first_line, 4)};
    return length <= MAX_LINE_TABLE_BYTES ? ct_python_line(peek, table, frame->offset) : 0;
}

static struct ct_python_place describe(struct ct_peek *peek, const struct ct_python_frame *frame)
{
    static char text[PATH_MAX + MAX_NAME_BYTES];
    const struct ct_python_layout *layout = layout_now();
    int line = line_of(peek, frame);
    if (line == 0 || !read_string(peek, ct_peek_word(peek, frame->code + layout->code.file), PATH_MAX, text))
        return (struct ct_python_place){0};
    char *name = text + strlen(text) + 1;
    if (!read_string(peek, ct_peek_word(peek, frame->code + layout->code.name), MAX_NAME_BYTES, name))
        return (struct ct_python_place){0};
    uint64_t id = ct_intern_python_code(text, (size_t)(name - text) + strlen(name));
    return (struct ct_python_place){{id, (uint64_t)line}, strstr(text, "/torch/autograd/") != NULL};
}

struct ct_python_place ct_python_place_of(struct ct_python_reader reader, const struct ct_python_frame *frame)
{
    /* An object that has been freed keeps its type, but has no references. */
    struct {
        uint64_t references, type;
    } head = {0};
    if (frame->code == 0 || !ct_peek(reader.peek, frame->code, sizeof head, &head) || head.references == 0 ||
        head.type != ct_python->code_type + (uintptr_t)reader.shift)
        return (struct ct_python_place){0};

    /* Another process numbers its code objects for itself. */
    uint64_t process = reader.peek != NULL ? (uint64_t)reader.peek->pid : 0;
    uint64_t key =
        ct_memo_mix(identify_code(layout_now(), reader.peek, frame->code), process << 32 ^ (uint64_t)frame->offset);
    const struct ct_python_place *known = ct_memo_find(&places, key);
    if (known != NULL)
        return *known;
    struct ct_python_place place = describe(reader.peek, frame);
    if (place.words.code != 0)
        ct_memo_put(&places, key, &place, sizeof place);
    return place;
}

void ct_python_forget(void)
{
    ct_memo_clear(&places);
}
