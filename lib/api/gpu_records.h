/* The records of GPU work, under the rules of records.h. Times are ticks of ct_clock_now, and 0 where unknown. */
#pragma once

enum ct_gpu_note {
    /* The thread is launching GPU work, inside a wrapped call or outside any: correlation id, 1 for a graph. */
    CT_NOTE_LAUNCH = 64,
    /* The thread has added a node to a graph under capture, inside a wrapped call: node id. */
    CT_NOTE_GRAPH_NODE = 65,
    CT_NOTE_GRAPH_CLONE = 66, /* node id, id of the node it copies */

    /* Finished work, written late, in any order and on any thread. All begin with the same words: start, duration + 1
     * (0: it had not finished), correlation id, graph node id (0: none), number of a CT_DEFINE_GPU_STREAM. */
    CT_NOTE_KERNEL = 72,    /* ..., number of a CT_DEFINE_KERNEL, blocks, threads per block */
    CT_NOTE_COPY = 73,      /* ..., bytes, enum ct_copy_direction */
    CT_NOTE_MEMSET = 74,    /* ..., bytes */
    CT_NOTE_MIGRATION = 75, /* ..., bytes, enum ct_copy_direction; on a stream with CT_GPU_STREAM_UNIFIED */
};

enum ct_gpu_definition {
    CT_DEFINE_GPU_STREAM = 64, /* its number (dense, from 0), device, context id, stream id */
    CT_DEFINE_KERNEL = 65,     /* its number (dense, from 0); text: mangled name */
    CT_DEFINE_GPU_TIMING = 66, /* 1 when CUPTI starts to time this process's work, 0 when it stops */
};

#define CT_GPU_STREAM_UNIFIED 0xffffffffU

enum ct_copy_direction {
    CT_COPY_UNKNOWN,
    CT_COPY_HOST_TO_DEVICE,
    CT_COPY_DEVICE_TO_HOST,
    CT_COPY_DEVICE_TO_DEVICE,
    CT_COPY_HOST_TO_HOST,
    CT_COPY_PEER,
};
