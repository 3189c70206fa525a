#include "lib/resolve/gpu/fixture.h"

#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t nccl_function(struct ct_builder *builder, const char *name, enum ct_op op)
{
    return ct_builder_function(builder, name, CT_LIBRARY_NCCL, op,
                               ct_op_class(op) == CT_CLASS_CONTROL ? 0 : CT_FLAG_ON_STREAM);
}

int fixture_open(void **state)
{
    struct fixture *f = calloc(1, sizeof *f);
    const char *scratch = getenv("TEST_TMPDIR");
    snprintf(f->folder, sizeof f->folder, "%s/XXXXXX", scratch != NULL ? scratch : "/tmp");
    assert_non_null(mkdtemp(f->folder));
    struct ct_builder *builder = f->builder = ct_builder_open(f->folder, "host", 0, 4);
    f->functions = (struct functions){
        nccl_function(builder, "ncclAllReduce", CT_OP_ALL_REDUCE),
        nccl_function(builder, "ncclSend", CT_OP_SEND),
        nccl_function(builder, "ncclRecv", CT_OP_RECV),
        nccl_function(builder, "ncclGroupStart", CT_OP_GROUP_START),
        nccl_function(builder, "ncclGroupEnd", CT_OP_GROUP_END),
        ct_builder_function(builder, "cublasSgemm", CT_LIBRARY_CUBLAS, CT_OP_BLAS, CT_FLAG_ON_STREAM),
        ct_builder_function(builder, "nvshmemx_putmem_on_stream", CT_LIBRARY_NVSHMEM, CT_OP_PUT, CT_FLAG_ON_STREAM),
    };
    ct_builder_world(builder, CT_LIBRARY_NCCL, COMM, "comm");
    ct_builder_world(builder, CT_LIBRARY_NCCL, OTHER_COMM, "other");
    f->now = SECOND;
    DEFINE(CT_DEFINE_GPU_STREAM, 0, 0, 1, 7);
    DEFINE(CT_DEFINE_GPU_STREAM, 1, 0, 1, 8);
    ct_builder_define(builder, f->now, CT_DEFINE_KERNEL, (uint64_t[]){0}, 1,
                      "__nv_static_23__3c00735b_4_s_cu__Z1fPi__ZN4math5scaleIfEEvPT_i");
    *state = f;
    return 0;
}

int fixture_close(void **state)
{
    struct fixture *f = *state;
    for (size_t i = 0; i < arrlenu(f->events); i++)
        free((void *)f->events[i].operations);
    arrfree(f->events);
    if (f->trace != NULL)
        ct_trace_close(f->trace);
    free(f);
    return 0;
}

void fixture_define(struct fixture *f, unsigned kind, struct ct_words words)
{
    ct_builder_define(f->builder, f->now += 1000, kind, words.at, CT_WORD_COUNT, NULL);
}

void fixture_note(struct fixture *f, unsigned kind, struct ct_words words)
{
    ct_builder_note(f->builder, f->now += 1000, kind, words.at, CT_WORD_COUNT, NULL);
}

void fixture_enter(struct fixture *f, uint32_t key, struct ct_args args)
{
    const struct ct_blas_args product = {
        .m = args.count, .flops = args.count, .flags = args.flags, .stream = args.stream};
    ct_builder_enter(f->builder, f->now += 1000, key,
                     key == f->functions.gemm ? ct_blas_args_pack(product) : ct_args_pack(args));
}

void fixture_leave(struct fixture *f)
{
    ct_builder_leave(f->builder, f->now += 1000);
}

void fixture_call(struct fixture *f, uint32_t key, struct ct_args args)
{
    fixture_enter(f, key, args);
    fixture_leave(f);
}

struct ct_args fixture_args(uint64_t count)
{
    return (struct ct_args){.object = COMM, .count = count, .element_size = 1, .extra = count, .stream = STREAM};
}

void fixture_kernel(struct fixture *f, uint64_t correlation, uint64_t node, uint64_t begin, uint64_t duration)
{
    NOTE(CT_NOTE_KERNEL, begin, duration + 1, correlation, node);
}

size_t fixture_read(struct fixture *f, bool exited)
{
    ct_builder_close(f->builder, f->now + 1000, exited);
    struct ct_error error;
    if (!ct_trace_open((const char *[]){f->folder}, 1, &(struct ct_trace_options){0}, &f->trace, &error))
        fail_msg("%s", error.message);
    struct ct_resolver *resolver = ct_resolver_open(f->trace, &ct_trace_info(f->trace)->processes[0]);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver)) != NULL;) {
        if (event->kind != CT_EVENT_GPU)
            continue;
        struct ct_operation *operations = calloc(event->operation_count + 1, sizeof *operations);
        for (uint32_t i = 0; i < event->operation_count; i++)
            operations[i] = event->operations[i];
        arrput(f->events, *event);
        arrlast(f->events).operations = operations;
    }
    ct_resolver_close(resolver);
    return arrlenu(f->events);
}

bool fixture_has_warning(struct fixture *f, const char *part)
{
    size_t count = 0;
    const struct ct_warning *warnings = ct_trace_warnings(f->trace, &count);
    for (size_t i = 0; i < count; i++) {
        if (strstr(warnings[i].message, part) != NULL)
            return true;
    }
    return false;
}
