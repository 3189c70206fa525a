/* The parts of NCCL's binary interface that we use, so that the build needs no nccl.h. Handles are `void *`, and
 * enumerations `int`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CT_NCCL_SUCCESS = 0,
    CT_NCCL_SYSTEM_ERROR = 2,
    CT_NCCL_IN_PROGRESS = 7,
    CT_NCCL_NO_COLOR = -1,
};

struct ct_nccl_id {
    char bytes[128];
};

/* The start of ncclConfig_t, which only ever grows. `size` is that of the caller's version. */
struct ct_nccl_config {
    size_t size;
    unsigned magic, version;
    int blocking, cluster_size, min_ctas, max_ctas;
    const char *network;
    int split_share, traffic_class;
    const char *name;
};
#define CT_NCCL_CONFIG_MAGIC 0xcafebeefU

struct ct_nccl_wait {
    int count, peer, signal, context;
};

/* The profiler plugin. Version 4 serves NCCL 2.27, and version 5 all later ones. */
enum ct_nccl_event_type {
    CT_NCCL_EVENT_PLAN = 1 << 0, /* NCCL calls it a group */
    CT_NCCL_EVENT_COLLECTIVE = 1 << 1,
    CT_NCCL_EVENT_MESSAGE = 1 << 2,
    CT_NCCL_EVENT_PROXY = 1 << 3, /* what one channel of a task sends to one peer over a network, or receives */
    CT_NCCL_EVENT_CHUNK = 1 << 4, /* NCCL calls it a step */
    CT_NCCL_EVENT_CONTROL = 1 << 5,
    CT_NCCL_EVENT_CHANNEL = 1 << 6,
    CT_NCCL_EVENT_TRANSPORT = 1 << 7,  /* of the network plugin, within a chunk */
    CT_NCCL_EVENT_GROUP_CALL = 1 << 8, /* this and those below came with version 5 */
    CT_NCCL_EVENT_COLLECTIVE_CALL = 1 << 9,
    CT_NCCL_EVENT_MESSAGE_CALL = 1 << 10,
    CT_NCCL_EVENT_LAUNCH = 1 << 11,
};

enum ct_nccl_state {
    CT_NCCL_STATE_SENDING = 9,      /* the network has taken a chunk, whose size comes with this */
    CT_NCCL_STATE_RECEIVING = 10,   /* it has taken a buffer */
    CT_NCCL_STATE_ARRIVED = 11,     /* it has filled one, with so many bytes */
    CT_NCCL_STATE_IN_PROGRESS = 19, /* of a CT_NCCL_EVENT_PROXY, once those ahead of it are done */
    CT_NCCL_STATE_OFFERED = 20,     /* the GPU has a chunk ready */
    CT_NCCL_STATE_CHANNEL_STOP = 22,
};

struct ct_nccl_event {
    uint64_t type; /* version 4 sets only the lowest byte */
    void *parent;
    int rank;
    union {
        struct {
            const char *function;
            size_t count;
            const char *type;
            int root;
            void *stream;
            bool is_captured;
        } collective_call;
        struct {
            const char *function;
            size_t count;
            const char *type;
            void *stream;
            bool is_captured;
        } message_call;
        struct {
            uint64_t sequence;
            const char *function;
            const void *send;
            void *recv;
            size_t count;
            int root;
            const char *type;
            uint8_t channels, warps;
            const char *algorithm, *protocol;
            void *plan; /* since version 5 */
        } collective;
        struct {
            const char *function;
            void *buffer;
            const char *type;
            size_t count;
            int peer;
            uint8_t channels;
            void *plan; /* since version 5 */
        } message;
        struct {
            int pid; /* of the process whose context and parent these are */
            uint8_t channel;
            int peer, chunk_count, chunk_size, is_send;
        } proxy;
        struct {
            uint8_t id;
            uint64_t start;
        } channel;
        struct {
            void *stream;
        } launch;
    };
};

struct ct_nccl_profiler {
    const char *name;
    union {
        int (*v4)(void **context, int *mask, const char *name, uint64_t id, int nodes, int size, int rank, void *log);
        int (*v5)(void **context, uint64_t id, int *mask, const char *name, int nodes, int size, int rank, void *log);
    } init;
    int (*start)(void *context, void **handle, struct ct_nccl_event *event);
    int (*stop)(void *handle);
    int (*change)(void *handle, int state, const uint64_t *value);
    int (*finalize)(void *context);
};
