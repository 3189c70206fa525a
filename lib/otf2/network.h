/* NCCL's transfers over a network, for which OTF2 has no record. Each one that ended is a metric event with the members
 * below, and its attributes describe the operation. A process that has any gets one location for them. */
#pragma once

#include "lib/model/transfer.h"

/* The index of that location, beyond those of any process. */
#define CT_OTF2_NETWORK_INDEX CT_MAX_LOCATIONS

/* The field of struct ct_transfer, and the member's name and unit. The ends are global ranks in the archive. */
#define CT_OTF2_TRANSFER_MEMBERS(MEMBER)                                                                               \
    MEMBER(bytes, "transfer_bytes", "B")                                                                               \
    MEMBER(from, "transfer_from", "rank")                                                                              \
    MEMBER(to, "transfer_to", "rank")                                                                                  \
    MEMBER(is_sent, "transfer_told_by_sender", "")                                                                     \
    MEMBER(waited[CT_TRANSFER_GPU], "transfer_gpu_wait", "ns")                                                         \
    MEMBER(waited[CT_TRANSFER_PEER], "transfer_peer_wait", "ns")                                                       \
    MEMBER(waited[CT_TRANSFER_NETWORK], "transfer_network_wait", "ns")                                                 \
    MEMBER(fast_bytes, "transfer_fast_bytes", "B")                                                                     \
    MEMBER(fast_ns, "transfer_fast_time", "ns")                                                                        \
    MEMBER(first_bytes, "transfer_first_bytes", "B")                                                                   \
    MEMBER(channel_count, "transfer_channels", "")                                                                     \
    MEMBER(first_given, "transfer_first_given", "ns")                                                                  \
    MEMBER(last_given, "transfer_last_given", "ns")                                                                    \
    MEMBER(first_finished, "transfer_first_finished", "ns")                                                            \
    MEMBER(last_finished, "transfer_last_finished", "ns")

#define CT_OTF2_COUNT_MEMBER(...) +1 /* NOLINT(bugprone-macro-parentheses) */
enum {
    CT_OTF2_TRANSFER_MEMBER_COUNT = 0 CT_OTF2_TRANSFER_MEMBERS(CT_OTF2_COUNT_MEMBER)
};
