/* A ticket is the number by which the plugin's events name the wrapped call that they belong to. 0 is none. */
#pragma once

#include "interpose/nccl/transfer.h"

/* For wrappers: the thread's open call queues this operation; it has returned. */
void ct_nccl_ticket_open(enum ct_op op, const struct ct_nccl_transfer *transfer, const struct ct_args *args, int rank);
void ct_nccl_ticket_close(void);

/* Notes a new ticket for the thread's open call. */
uint64_t ct_nccl_ticket_issue(uint64_t context);

/* The ticket of the wrapped operation that the thread is in. Version 5 of the plugin tells of calls as they happen. */
uint64_t ct_nccl_ticket_of_open_call(uint64_t context);

/* Version 4 does not, so from the first of these on, operations are remembered and then found by their arguments. */
void ct_nccl_tickets_remember(void);
uint64_t ct_nccl_ticket_find(enum ct_op op, const struct ct_nccl_transfer *transfer, const struct ct_args *args,
                             int rank);
