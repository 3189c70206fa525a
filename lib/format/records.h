/* What a journal holds besides the entry to a call and its return. Each kind lists its words; a reader takes missing
 * ones as zero and ignores further ones, and skips kinds that it does not know. Numbers are never changed or reused.
 * The kinds from 64 up are in gpu_records.h. */
#pragma once

#include <stdint.h>

/* Details belong to the call that is open on their thread. They have no time, and cost two bytes when they repeat. */
enum ct_detail {
    /* One more operation, such as the receive of MPI_Sendrecv: ct_args_pack, then enum ct_op in the last word. */
    CT_DETAIL_OPERATION = 1,
    /* The request that the call's operations got: handle. One handle may stand for several open requests, since
     * libraries hand out a shared one for whatever finished at once. */
    CT_DETAIL_REQUEST = 2,
    /* Further request handles of a CT_CLASS_REQUEST call, seven at a time, recorded before the real call. Null is 0. */
    CT_DETAIL_HANDLES = 3,
    /* What a blocking receive or probe found, or what blocking I/O moved: bytes, ct_word_pair(source, tag). */
    CT_DETAIL_STATUS = 4,
    /* A request finished: struct ct_complete_detail. */
    CT_DETAIL_COMPLETE = 5,
    /* The call failed, so its operations did not happen: the library's error code. */
    CT_DETAIL_FAILED = 6,
    /* The call stands for a run of polls that found nothing: struct ct_poll_tally, of the run's poll 0. */
    CT_DETAIL_POLLS = 7,
    /* The communicator, window, file or team that the call made: handle, enum ct_object_kind. */
    CT_DETAIL_CREATED = 8,
    /* The call never returned: an exception or longjmp passed over it, and the thread went on. */
    CT_DETAIL_ABANDONED = 9,
    /* The open call is a run of polls, and what follows belongs to one of them: its number. A poll is a function at a
     * call site. An entry that follows opens no call: it says what else that poll asks for. */
    CT_DETAIL_JOIN = 10,
    /* Comes before the end of a run of polls, for each but poll 0: struct ct_tally_detail. */
    CT_DETAIL_TALLY = 11,
    /* The call also names the requests in one of its thread's lists: struct ct_list_detail. A list lasts from call to
     * call, has no order, and may hold a handle several times. */
    CT_DETAIL_LIST = 12,
    CT_DETAIL_LIST_ADD = 13,    /* up to seven handles that the list just named gains */
    CT_DETAIL_LIST_REMOVE = 14, /* likewise those that it loses */
    /* The entry that follows comes from a callback of the program. The open call goes on when that call returns. */
    CT_DETAIL_INTERRUPT = 15,
    /* The datatypes of the operation before it, where its own type does not tell them: the signature of what it sends,
     * and of what it receives. See signature.h. */
    CT_DETAIL_SIGNATURE = 20,
    /* Of a v, w or neighbour collective: struct ct_balance. Of a call that lists neighbours: the same, with a byte for
     * each. */
    CT_DETAIL_BALANCE = 21,
    /* Something is wrong that only the process itself can see: enum ct_misuse_kind, then the words that it lists. */
    CT_DETAIL_MISUSE = 22,
};

enum ct_misuse_kind {
    CT_MISUSE_CHANGED_BUFFER = 1, /* a send buffer changed before this call: key of the function that was given it */
    CT_MISUSE_SHARED_BUFFER = 2,  /* this call's buffer overlaps that of an open operation: key of its function */
    CT_MISUSE_TRANSFER_SIZE = 3,  /* a one-sided transfer does not fit: its bytes, and the room for them */
    CT_MISUSE_TRANSFER_TYPE = 4,  /* its types differ: the signatures at the origin and at the target */
    CT_MISUSE_NULL_BUFFER = 5,    /* it has a predefined type, and NULL for its origin */
    CT_MISUSE_REFUSED = 6,        /* the library is ending the job over an argument; in MPI_Abort it means nothing */
    CT_MISUSE_OUTSIDE_WINDOW = 7, /* likewise, over a transfer that passes the bounds of its window */

    /* The resolver finds these, and no journal has them. */
    CT_MISUSE_UNFREED_REQUEST = 64, /* a persistent one, at the end of MPI */
    CT_MISUSE_NO_SUCH_OBJECT,
    CT_MISUSE_NO_SUCH_RANK, /* the rank, if it is not negative; and the number of ranks */
    CT_MISUSE_NO_SUCH_TYPE,
    CT_MISUSE_NEGATIVE_TAG,
    CT_MISUSE_NEGATIVE_COUNT,
};

#define CT_MAX_POLLS 16        /* in one run */
#define CT_MAX_LISTS 8         /* of one thread */
#define CT_MAX_INTERRUPTIONS 8 /* calls of one thread that wait for a callback at once */

/* Only receives and I/O give meaning to the first two words. */
struct ct_complete_detail {
    uint64_t bytes, source_and_tag;
    uint32_t position; /* among the call's handles */
    uint32_t is_cancelled;
    uint64_t handle; /* of a request from a list, which has no position; else 0 */
};

struct ct_poll_tally {
    uint64_t count;
    uint64_t ticks; /* spent inside them */
};

struct ct_tally_detail {
    uint64_t number;
    struct ct_poll_tally tally;
};

struct ct_list_detail {
    uint64_t number;
    uint64_t starts_empty;
};

/* Notes have a time, any number of words and a text. They lie among the calls of the thread that wrote them. */
enum ct_note {
    CT_NOTE_RANGE_PUSH = 1,  /* domain (0 is the default one); text: name */
    CT_NOTE_RANGE_POP = 2,   /* domain */
    CT_NOTE_RANGE_START = 3, /* domain, id; text: name */
    CT_NOTE_RANGE_END = 4,   /* domain, id; on any thread */
    CT_NOTE_MARK = 5,        /* domain; text: name */
    CT_NOTE_STALL = 6,       /* ticks that the thread has just waited for the journal to be written */
};

/* Definitions have the same form as notes, but lie in a stream of their own, which is never filtered or dropped. */
enum ct_definition {
    CT_DEFINE_PROCESS = 1,  /* struct ct_process_definition, in process.h */
    CT_DEFINE_THREAD = 2,   /* journal stream, system thread id; text: name */
    CT_DEFINE_FUNCTION = 3, /* key, enum ct_library, enum ct_op, flags; text: name */
    CT_DEFINE_MODULE = 4,   /* first address, end address, load bias; text: path, NUL, build id (raw bytes) */
    CT_DEFINE_WORLD = 5,    /* enum ct_library, this process's rank, number of ranks. MPI's outranks the launcher's */
    /* From now on a handle means this object: enum ct_library, enum ct_object_kind, handle, key (the same in all its
     * members, and in no other object), size, this member's rank, key of its parent (0: none), enum ct_object_flag,
     * size of the remote group, CUDA device + 1 (0: none); text: default name, or the path of a file.
     * Both sides of an inter-communicator share a key; CT_OBJECT_SECOND_GROUP tells them apart. */
    CT_DEFINE_OBJECT = 6,
    /* Members as world ranks, where the library tells them: key, 1 for the second group, position of the first one
     * here, then runs of three words: first rank, how many, step (both signed; -1 is a rank outside this job). */
    CT_DEFINE_MEMBERS = 7,
    CT_DEFINE_NAME = 8,     /* key; text: the name that the user gave the object */
    CT_DEFINE_TOPOLOGY = 9, /* key, then two words per Cartesian dimension: size, periodic */
    CT_DEFINE_DOMAIN = 10,  /* NVTX domain; text: name */
    /* how many records were lost (0: none, or unknown), 1 if the process left it to another to print it; text: what the
     * user should know */
    CT_DEFINE_WARNING = 11,
    CT_DEFINE_PAUSE = 12,       /* 1 when recording stops, 0 when it goes on */
    CT_DEFINE_FILTER = 13,      /* a function was called but left out: enum ct_library, enum ct_op, flags; text: name */
    CT_DEFINE_EXIT = 14,        /* the process reached exit(); calls from destructors may still follow */
    CT_DEFINE_UNSEEN = 15,      /* some calls to a library pass by the wrappers: enum ct_library. A warning tells why */
    CT_DEFINE_MPI_THREADS = 16, /* MPI lets several threads call it at once */
};

enum ct_object_kind {
    CT_OBJECT_COMMUNICATOR, /* or team */
    CT_OBJECT_WINDOW,
    CT_OBJECT_FILE,
};

enum ct_object_flag {
    CT_OBJECT_WORLD = 1 << 0, /* its ranks are the job's ranks */
    CT_OBJECT_SELF = 1 << 1,
    CT_OBJECT_INTER = 1 << 2,
    CT_OBJECT_SECOND_GROUP = 1 << 3,
};
