/* What a journal holds besides the entry to a call and its return. Each kind lists its words; a reader takes missing
 * ones as zero and ignores further ones, and skips kinds that it does not know. Numbers are never changed or reused.
 * The kinds from 64 up are in gpu_records.h. */
#pragma once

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
    /* A request finished: bytes, ct_word_pair(source, tag), ct_word_pair(position among the handles, cancelled).
     * Only receives and I/O give meaning to the first two. */
    CT_DETAIL_COMPLETE = 5,
    /* The call failed, so its operations did not happen: the library's error code. */
    CT_DETAIL_FAILED = 6,
    /* The call stands for a run of polls that found nothing: how many, ticks spent inside them. */
    CT_DETAIL_POLLS = 7,
    /* The communicator, window, file or team that the call made: handle, enum ct_object_kind. */
    CT_DETAIL_CREATED = 8,
    /* The call never returned: an exception or longjmp passed over it, and the thread went on. */
    CT_DETAIL_ABANDONED = 9,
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
    /* pid, 1 if ticks count cycles, the launcher's rank + 1 (0: none), its number of ranks (0: unknown), job id,
     * id of the host's boot; text: host name, NUL, program, NUL, command line */
    CT_DEFINE_PROCESS = 1,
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
    CT_DEFINE_PAUSE = 12,  /* 1 when recording stops, 0 when it goes on */
    CT_DEFINE_FILTER = 13, /* a function was called but left out: enum ct_library, enum ct_op, flags; text: name */
    CT_DEFINE_EXIT = 14,   /* the process reached exit(); calls from destructors may still follow */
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
