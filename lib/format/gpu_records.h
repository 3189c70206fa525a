/* The records of GPU work, under the rules of records.h. Times are ticks of ct_clock_now, and 0 where unknown. */
#pragma once

enum ct_gpu_note {
    /* The thread is about to launch GPU work, inside a wrapped call or outside any: correlation id,
     * enum ct_launch_kind, raw stream handle (for a graph or a kernel), id of the executable graph (0: unknown),
     * device + 1 (0: unknown), 1 for a graph whose work will get no records. */
    CT_NOTE_LAUNCH = 64,
    /* The thread has added a node to a graph, after its launch if it had one: node id, enum ct_launch_kind (a guess).
     */
    CT_NOTE_GRAPH_NODE = 65,
    CT_NOTE_GRAPH_CLONE = 66, /* node id, id of the node it copies */

    /* Finished work, written late, in any order and on any thread. All begin with the same words: start, duration + 1
     * (0: it had not finished), correlation id, graph node id (0: none), number of a CT_DEFINE_GPU_STREAM. A kernel
     * with a start and no duration was running, and gets a second record if it finishes. */
    CT_NOTE_KERNEL = 72,    /* ..., number of a CT_DEFINE_KERNEL, blocks, threads per block */
    CT_NOTE_COPY = 73,      /* ..., bytes, enum ct_copy_direction */
    CT_NOTE_MEMSET = 74,    /* ..., bytes */
    CT_NOTE_MIGRATION = 75, /* ..., bytes, enum ct_copy_direction; on a stream with CT_GPU_STREAM_UNIFIED */

    /* What NCCL's profiler plugin saw. A context is a communicator, and a plan is the work of one kernel. A task is a
     * collective, send or receive in one run of a plan. All are numbered from 1 within the process. */
    CT_NOTE_NCCL_TICKET = 80, /* names the operation of the open call: ticket, context (0: unknown) */
    CT_NOTE_NCCL_LAUNCH = 81, /* the thread's next kernel works for this context */
    /* ticket, plan, algorithm, protocol, channels, task (0: its times will not follow), and if it may have
     * transfers (see transfer_records.h) its task and context.
     * A plan's tasks come together, after its launch if the same thread made that. */
    CT_NOTE_NCCL_TASK = 82,
    /* Both are written as soon as the plugin sees it, with nanoseconds of the GPU's own clock. */
    CT_NOTE_NCCL_STARTED = 83,  /* task, context, start of its first channel */
    CT_NOTE_NCCL_FINISHED = 84, /* task, context, start, duration, how many more channels have finished */
};

enum ct_launch_kind {
    CT_LAUNCH_KERNEL,
    CT_LAUNCH_GRAPH,
    CT_LAUNCH_COPY,
    CT_LAUNCH_MEMSET,
};

/* Positions in these lists, from 1, are the numbers in journals. 0 is unknown. */
#define CT_NCCL_ALGORITHMS "TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"
#define CT_NCCL_PROTOCOLS "LL", "LL128", "SIMPLE"

enum ct_gpu_definition {
    CT_DEFINE_GPU_STREAM = 64, /* its number (dense, from 0), device, context id, stream id */
    CT_DEFINE_KERNEL = 65,     /* its number (dense, from 0); text: mangled name */
    /* 1 when CUPTI starts to time the work that this process launches; or 0 when it stops, and an enum ct_timing_end.
     */
    CT_DEFINE_GPU_TIMING = 66,
    CT_DEFINE_NCCL_TIMING = 67, /* 0 when the plugin starts to time NCCL's tasks, 1 when it stops */
    CT_DEFINE_GPU_DEVICE = 70,  /* a device that the process uses; text: its PCI address */
};

enum ct_timing_end {
    CT_TIMING_STOPPED, /* no further record comes for what was launched so far; it may follow one of the others */
    CT_TIMING_SAMPLED, /* a sample is over */
    CT_TIMING_LENT,    /* another tool needs CUPTI */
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
