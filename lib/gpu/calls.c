#include "lib/gpu/calls.h"

#include <string.h>
#include <unistd.h>

#include "lib/record/call.h"

static struct cuda_function {
    struct ct_function function;
    uint8_t size_position, stream_position;
} functions[] = {
#define CT_CUDA_CALL(symbol, operation, size, stream)                                                                  \
    {{.name = #symbol, .library = CT_LIBRARY_CUDA, .op = CT_OP_##operation}, size, stream},
#include "lib/gpu/calls.def"
#undef CT_CUDA_CALL
};

#define STOP_WAIT_MILLISECONDS 2000

/* How many of these functions the thread is in, counted from the recorded one: the runtime's call the driver's. */
static CT_THREAD_LOCAL unsigned depth;

/* A thread counts itself before it looks at the flag, so ct_calls_stop misses none. */
static atomic_uint open_count;
static atomic_bool is_stopped;

uint8_t ct_calls_find(const char *name)
{
    for (size_t i = 0; i < CT_LENGTH(functions); i++) {
        if (strcmp(functions[i].function.name, name) == 0)
            return (uint8_t)(i + 1);
    }
    return 0;
}

static uint64_t parameter(const struct ct_cupti_call *call, unsigned position)
{
    uint64_t value = 0;
    if (position != 0 && call->parameters != NULL)
        memcpy(&value, (const uint64_t *)call->parameters + position - 1, sizeof value);
    return value;
}

void ct_calls_enter(uint8_t number, const struct ct_cupti_call *call)
{
    struct cuda_function *called = &functions[number - 1];
    if (depth > 0) {
        depth++;
        return;
    }
    open_count++;
    if (is_stopped || !ct_call_begin_in_callback(&called->function)) {
        open_count--;
        return;
    }
    depth = 1;
    struct ct_args args = {.peer = CT_PEER_NONE, .stream = parameter(call, called->stream_position)};
    if (called->size_position != 0) {
        args.count = parameter(call, called->size_position);
        args.element_size = 1;
        args.type = CT_TYPE_BYTE;
    }
    ct_call_enter(&called->function, CT_CALL_PATH, ct_args_pack(args));
}

void ct_calls_leave(const struct ct_cupti_call *call)
{
    if (depth == 0 || --depth > 0)
        return;
    if (call->result != NULL && *call->result != 0)
        ct_call_leave_with(CT_DETAIL_FAILED, (struct ct_words){{(uint64_t)*call->result}});
    else
        ct_call_leave();
    open_count--;
}

bool ct_calls_stop(void)
{
    is_stopped = true;
    for (int waited = 0; open_count > 0 && waited < STOP_WAIT_MILLISECONDS; waited++)
        usleep(1000);
    return open_count == 0;
}
