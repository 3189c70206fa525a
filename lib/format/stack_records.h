/* Call paths, samples and stacks in a journal. As in records.h, numbers are never changed or reused.
 *
 * A path is a chain of frames, and a frame is a position in some code: an offset in a program or library, or a line of
 * a Python function. The ids of code and of paths are hashes of what they stand for. So one path has the same id in
 * every process, wherever its libraries were loaded, and a reader keeps one table for a whole job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ct_stack_definition {
    CT_DEFINE_BINARY = 48,      /* struct ct_binary_words; text: path, NUL, build id (raw bytes) */
    CT_DEFINE_PYTHON_CODE = 49, /* id; text: file, NUL, name of the function */
    /* struct ct_path_words, then a struct ct_frame_words for each frame that follows the parent, outermost first. Every
     * path on the way is defined with it. */
    CT_DEFINE_PATH = 50,
    CT_DEFINE_SITE_RULE = 51, /* text: COMMTRACE_OWN_CODE, NUL, COMMTRACE_LIBRARY_CODE */
    CT_DEFINE_EXCEPTION = 52, /* one that Python did not catch: the path that raised it; text: its type */
};

/* The notes below have a stream to themselves, which is no thread's. */
#define CT_STREAM_SAMPLES 65535

enum ct_stack_note {
    CT_NOTE_SAMPLE = 48, /* struct ct_sample_words */
    CT_NOTE_STACK = 49,  /* struct ct_stack_words; text: the thread's name */
};

/* A path that has more frames keeps its innermost ones. */
#define CT_PATH_MAX_FRAMES 256

/* A file that has no build id is known by its size and the time of its last change. Both are 0 if it has one, or if
 * the file that the process had loaded was gone already. */
struct ct_binary_words {
    uint64_t id, bytes, changed_ns;
};

struct ct_path_words {
    uint64_t id, parent; /* a parent of 0 is the empty path */
};

struct ct_frame_words {
    uint64_t code;     /* the id of a binary or of Python code; 0 for native code that lies in no file */
    uint64_t position; /* a return address, less the binary's load bias; or a line */
};

enum ct_thread_state {
    CT_THREAD_UNKNOWN,
    CT_THREAD_RUNNING, /* on a core, or waiting for one */
    CT_THREAD_FILE_IO, /* in a call on a file, or waiting for a page of one */
    CT_THREAD_LOCK,    /* on a futex or a lock on a file: a mutex, a condition, a queue, a join or the GIL */
    CT_THREAD_PIPE,    /* reading or writing a pipe or a terminal */
    CT_THREAD_SOCKET,
    CT_THREAD_POLL, /* waiting for one of several descriptors */
    CT_THREAD_SLEEP,
    CT_THREAD_CHILD,  /* waiting for a child process */
    CT_THREAD_DEVICE, /* in a driver */
    CT_THREAD_OTHER_CALL,
    CT_THREAD_STATE_COUNT,
};

enum ct_thread_flag {
    CT_THREAD_IN_CALL = 1 << 0,    /* inside a wrapped call */
    CT_THREAD_COLLECTING = 1 << 1, /* Python's garbage collector was running, on this thread or another */
    CT_THREAD_MAKES_CALLS = 1 << 2,
    CT_THREAD_WRITING = 1 << 3, /* it has written much since its last sample. Only told in a long silence */
};

/* What one thread did since its last sample. The three times are exact sums over that stretch. The path, state and
 * flags are those at its end, which falls at a random moment. */
struct ct_sample_words {
    uint64_t thread; /* the system's id */
    uint64_t path;   /* 0 inside a wrapped call, and where native code was running with no Python above it */
    uint64_t state;  /* enum ct_thread_state */
    uint64_t flags;  /* enum ct_thread_flag */
    uint64_t wall_us, cpu_us, waiting_for_core_us;
};

/* Why a stack has no native frames. */
enum ct_stack_lack {
    CT_LACKS_NOTHING,
    CT_LACKS_PERF_EVENTS, /* the thread was running, and the system forbids perf events */
    CT_LACKS_ACCESS,      /* the system forbids reading the thread's registers or memory */
    CT_LACKS_STILLNESS,   /* the stack changed each time that it was read */
};

/* One thread of a silent process, or of one of its descendants. A dump is all of them at one moment. */
struct ct_stack_words {
    uint64_t dump;  /* counts from 1 */
    uint64_t count; /* of the stacks in the dump */
    uint64_t pid, thread, path;
    uint64_t state; /* enum ct_thread_state */
    uint64_t flags; /* enum ct_thread_flag */
    uint64_t lack;  /* enum ct_stack_lack */
};

#define CT_WORDS_IN(type) (sizeof(type) / sizeof(uint64_t))

/* The site of a call is a path's id or a return address. An id has both of these bits set. No return address has, since
 * those of x86-64 lie below 2^47 and those of aarch64 are even. */
#define CT_PATH_TAG (UINT64_C(1) << 47 | 1)

static inline bool ct_site_is_path(uint64_t site)
{
    return (site & CT_PATH_TAG) == CT_PATH_TAG;
}

/* The id of the path that goes on from `parent` with one more frame. */
uint64_t ct_path_extend(uint64_t parent, struct ct_frame_words frame);

/* An id for the code that this text describes. It is never 0. */
uint64_t ct_code_id(const void *text, size_t length, uint64_t seed);
