/* A call's arguments, and how they lie in the seven words of a record. Writer and reader share this one layout.
 * Fields that are often zero come last, because trailing zeros cost nothing. */
#pragma once

#include <stdint.h>

#include "lib/base/compiler.h"
#include "lib/format/vocabulary.h"

#define CT_WORD_COUNT 7

struct ct_words {
    uint64_t at[CT_WORD_COUNT];
};

/* The arguments of every operation but CT_OP_BLAS (ct_blas_args) and those of CT_CLASS_REQUEST (whose words are the
 * first request handles, as in CT_DETAIL_HANDLES).
 *
 * Collectives: `count` elements are the block that this rank contributes, and `extra` bytes are the block it takes.
 * A block is what goes to or comes from one rank: the whole buffer for broadcast, reduce, all-reduce and scan, one
 * rank's share for gather, scatter, all-gather, all-to-all and reduce-scatter. CT_FLAG_NO_SEND and CT_FLAG_NO_RECV
 * mark a side that does not apply; with NO_SEND, `count` and the element describe the receive side. With
 * CT_FLAG_VARYING, and for neighbour collectives, both sides are this rank's totals instead. */
struct ct_args {
    uint64_t object; /* raw handle of the communicator, window, file or team */
    uint64_t count;
    int32_t peer; /* peer or root, as a rank within `object`; or CT_PEER_* */
    int32_t tag;
    uint32_t element_size; /* an element of 4 GiB or more is recorded as that many of one byte */
    uint8_t type;          /* enum ct_datatype */
    uint8_t reduction;     /* enum ct_reduction */
    uint16_t flags;        /* enum ct_flag */
    uint64_t extra;
    uint64_t stream; /* raw handle */
};

struct ct_blas_args {
    uint64_t m; /* or the length of the vectors */
    uint32_t n, k;
    uint32_t batch;
    uint8_t type, result_type; /* enum ct_datatype */
    uint16_t flags;            /* enum ct_flag */
    uint64_t flops, bytes;
    uint64_t stream;
};

CT_INLINE uint64_t ct_word_pair(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

CT_INLINE struct ct_words ct_args_pack(struct ct_args args)
{
    uint32_t traits = args.type | (uint32_t)args.reduction << 8 | (uint32_t)args.flags << 16;
    return (struct ct_words){{args.object, args.count, ct_word_pair((uint32_t)args.peer, (uint32_t)args.tag),
                              ct_word_pair(args.element_size, traits), args.extra, args.stream}};
}

CT_INLINE struct ct_args ct_args_unpack(const uint64_t *word)
{
    return (struct ct_args){.object = word[0],
                            .count = word[1],
                            .peer = (int32_t)word[2],
                            .tag = (int32_t)(word[2] >> 32),
                            .element_size = (uint32_t)word[3],
                            .type = (uint8_t)(word[3] >> 32),
                            .reduction = (uint8_t)(word[3] >> 40),
                            .flags = (uint16_t)(word[3] >> 48),
                            .extra = word[4],
                            .stream = word[5]};
}

CT_INLINE struct ct_words ct_blas_args_pack(struct ct_blas_args args)
{
    uint32_t traits = args.type | (uint32_t)args.result_type << 8 | (uint32_t)args.flags << 16;
    return (struct ct_words){
        {args.m, ct_word_pair(args.n, args.k), args.flops, ct_word_pair(args.batch, traits), args.bytes, args.stream}};
}

CT_INLINE struct ct_blas_args ct_blas_args_unpack(const uint64_t *word)
{
    return (struct ct_blas_args){.m = word[0],
                                 .n = (uint32_t)word[1],
                                 .k = (uint32_t)(word[1] >> 32),
                                 .flops = word[2],
                                 .batch = (uint32_t)word[3],
                                 .type = (uint8_t)(word[3] >> 32),
                                 .result_type = (uint8_t)(word[3] >> 40),
                                 .flags = (uint16_t)(word[3] >> 48),
                                 .bytes = word[4],
                                 .stream = word[5]};
}
