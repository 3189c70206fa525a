/* How a stand-in for the driver tells the stand-in for CUPTI of calls and work. */
#pragma once

#include <stdbool.h>

#include "lib/gpu/cupti_abi.h"

/* A context's handle and its id are its device plus 1. */
#define STANDIN_DEVICES 8

/* Streams are small numbers. */
#define STANDIN_STREAMS 8

struct standin_times {
    _Atomic uint64_t start, end;
};

struct standin_work {
    enum ct_cupti_kind kind;
    uintptr_t stream;
    uint32_t correlation;
    uint64_t node;
    const char *name; /* of a kernel */
    uint64_t bytes;
    uint8_t direction; /* CUPTI's kind of copy or of counter */
    uint32_t device;
    const struct standin_times *times; /* filled in as it runs; NULL if it finishes at once unless its stream is held */
};

struct standin_tool {
    void (*callback)(uint32_t domain, uint32_t id, const void *details);
    void (*work)(const struct standin_work *work);
    uint64_t (*now)(void);
};
extern struct standin_tool standin_tool;

/* The names of the functions with callbacks, by domain and id; NULL past the last. */
const char *standin_function_name(uint32_t domain, uint32_t id);

/* While a stream is held, its work stays unfinished. */
extern _Atomic bool standin_held[STANDIN_STREAMS];

/* How many launches of kernels CUPTI has told its client of. */
extern _Atomic unsigned standin_reported_launches;

int cuptiSubscribe(void **subscriber, ct_cupti_callback_fn *callback, void *data);
int cuptiUnsubscribe(void *subscriber);
int cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
int cuptiEnableDomain(uint32_t enable, void *subscriber, uint32_t domain);
int cuptiFinalize(void);
int cuptiActivityRegisterCallbacks(ct_cupti_request_fn *request, ct_cupti_complete_fn *complete);
int cuptiActivityConfigureUnifiedMemoryCounter(const struct ct_cupti_counter *counters, uint32_t count);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityDisable(uint32_t kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct ct_cupti_record **record);
