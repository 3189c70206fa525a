/* The regions and the rows of GPU work. */
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/resolve/gpu/state.h"

/* Numbers are dense, so one that is far ahead of those before it is damage. */
#define MAX_SKIPPED_NUMBERS 4096

struct ct_kernel {
    char *mangled;
    const struct ct_region *region;
};

static struct ct_lanes *stream_at(struct ct_gpu_stage *stage, size_t position)
{
    while (arrlenu(stage->streams) <= position)
        arrput(stage->streams, NULL);
    if (stage->streams[position] == NULL) {
        stage->streams[position] = ct_memory_allocate(1, sizeof(struct ct_lanes));
        struct ct_lanes *row = stage->streams[position];
        snprintf(row->name, sizeof row->name, "unknown stream");
    }
    return stage->streams[position];
}

/* The first position is for all whose definition is missing. */
struct ct_lanes *ct_gpu_stream(struct ct_gpu_stage *stage, uint64_t number)
{
    bool is_defined = number < UINT32_MAX && number + 1 < arrlenu(stage->streams) && stage->streams[number + 1] != NULL;
    return stream_at(stage, is_defined ? number + 1 : 0);
}

static void define_stream(struct ct_gpu_stage *stage, const uint64_t *word)
{
    if (word[0] >= CT_MAX_LOCATIONS)
        return;
    if (word[0] == 0)
        stage->first_device = (uint32_t)word[1];
    struct ct_lanes *row = stream_at(stage, word[0] + 1);
    row->device = (uint32_t)word[1];
    row->context = (uint32_t)word[2];
    row->stream = (uint32_t)word[3];
    if (row->stream == CT_GPU_STREAM_UNIFIED)
        snprintf(row->name, sizeof row->name, "unified memory");
    else
        snprintf(row->name, sizeof row->name, "stream %u", row->stream);
}

static void define_kernel(struct ct_gpu_stage *stage, const struct ct_record *definition)
{
    uint64_t number = definition->words[0];
    if (number > arrlenu(stage->kernels) + MAX_SKIPPED_NUMBERS || number >= CT_GPU_MAX_CAPTURED ||
        definition->text_length == 0)
        return;
    while (arrlenu(stage->kernels) <= number)
        arrput(stage->kernels, (struct ct_kernel){0});
    free(stage->kernels[number].mangled);
    stage->kernels[number].mangled = strndup(definition->text, definition->text_length);
}

void ct_gpu_define_name(struct ct_gpu_stage *stage, const struct ct_record *definition)
{
    if (definition->kind == CT_DEFINE_GPU_STREAM)
        define_stream(stage, definition->words);
    else if (definition->kind == CT_DEFINE_KERNEL)
        define_kernel(stage, definition);
}

/* Format 1 does not tell the device of a launch, nor does an NCCL that only the plugin sees. Most processes have one.
 */
uint32_t ct_gpu_device(struct ct_gpu_stage *stage, const struct ct_run *run)
{
    const struct ct_comm *comm = run != NULL ? run->operation.comm : NULL;
    int32_t device = comm != NULL ? ct_reading_device(stage->reading, comm, run->operation.self) : -1;
    return device >= 0 ? (uint32_t)device : stage->first_device;
}

static const struct ct_run *described_run(const struct ct_launch *launch)
{
    return arrlenu(launch->runs) > 0 && launch->runs[0]->is_described ? launch->runs[0] : NULL;
}

static uint32_t device_of(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    return launch->device != 0 ? launch->device - 1 : ct_gpu_device(stage, described_run(launch));
}

struct ct_queue *ct_gpu_queue(struct ct_gpu_stage *stage, const struct ct_launch *launch)
{
    const struct ct_run *run = described_run(launch);
    bool knows_stream = launch->role == CT_ROLE_LAUNCH && (launch->kind == CT_LAUNCH_KERNEL || launch->is_replay);
    struct ct_key key = {.low = run != NULL && !knows_stream ? run->operation.stream : launch->stream};
    if (key.low <= CT_GPU_PER_THREAD_STREAM) {
        const struct ct_location *thread = key.low == CT_GPU_PER_THREAD_STREAM ? launch->cause.location : NULL;
        key = (struct ct_key){ct_word_pair(device_of(stage, launch), thread != NULL ? thread->index + 1 : 0), 0};
    }
    return ct_map_obtain(&stage->queues, key, sizeof(struct ct_queue));
}

struct ct_lanes *ct_gpu_queue_row(struct ct_gpu_stage *stage, const struct ct_launch *launch, bool is_timed)
{
    struct ct_queue *queue = ct_gpu_queue(stage, launch);
    if (queue->timed.stream == 0) {
        uint32_t number = ++stage->named_queue_count;
        queue->timed = queue->untimed = (struct ct_lanes){.device = device_of(stage, launch), .stream = number};
        snprintf(queue->timed.name, sizeof queue->timed.name, "NCCL stream %u", number);
        snprintf(queue->untimed.name, sizeof queue->untimed.name, "untimed stream %u", number);
    }
    return is_timed ? &queue->timed : &queue->untimed;
}

static const struct ct_region *region_named(struct ct_gpu_stage *stage, enum ct_region_kind kind, const char *name)
{
    return ct_reading_region(stage->reading, kind, CT_LIBRARY_CUDA, name, strlen(name));
}

enum fixed_region {
    FIRST_COPY,
    FIRST_MIGRATION = FIRST_COPY + CT_COPY_PEER + 1,
    MEMSET = FIRST_MIGRATION + CT_COPY_PEER + 1,
    UNKNOWN_KERNEL,
    COPIES,
    PLAN,
};
_Static_assert(PLAN < CT_LENGTH((struct ct_gpu_stage){0}.fixed_regions), "room for each");

static const struct ct_region *fixed_region(struct ct_gpu_stage *stage, size_t position, enum ct_region_kind kind,
                                            const char *noun, uint64_t direction)
{
    static const char *const directions[] = {
        "", " host to device", " device to host", " device to device", " host to host", " peer to peer"};
    if (stage->fixed_regions[position] == NULL) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", noun, directions[direction]);
        stage->fixed_regions[position] = region_named(stage, kind, name);
    }
    return stage->fixed_regions[position];
}

/* With -rdc, nvcc puts "__nv_static_", a length, and a file's id of that length between underscores before the name of
 * a kernel that is local to its file. */
static const char *without_file_id(const char *name)
{
    static const char prefix[] = "__nv_static_";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        return name;
    char *rest;
    size_t length = strtoul(name + sizeof prefix - 1, &rest, 10);
    return length < strlen(rest) && strlen(rest) - length > 2 && rest[length + 1] == '_' ? rest + length + 2 : name;
}

static const struct ct_region *kernel_region(struct ct_gpu_stage *stage, uint64_t number)
{
    if (number >= arrlenu(stage->kernels) || stage->kernels[number].mangled == NULL)
        return fixed_region(stage, UNKNOWN_KERNEL, CT_REGION_KERNEL, "unknown kernel", CT_COPY_UNKNOWN);
    struct ct_kernel *kernel = &stage->kernels[number];
    if (kernel->region == NULL) {
        const char *mangled = without_file_id(kernel->mangled);
        char *plain = cplus_demangle_v3(mangled, DMGL_ANSI);
        kernel->region = region_named(stage, CT_REGION_KERNEL, plain != NULL ? plain : mangled);
        free(plain);
    }
    return kernel->region;
}

/* `detail` is the number of a kernel, or a valid enum ct_copy_direction. */
const struct ct_region *ct_gpu_work_region(struct ct_gpu_stage *stage, unsigned note_kind, uint64_t detail)
{
    switch (note_kind) {
    case CT_NOTE_KERNEL:
        return kernel_region(stage, detail);
    case CT_NOTE_COPY:
        return fixed_region(stage, FIRST_COPY + detail, CT_REGION_COPY, "copy", detail);
    case CT_NOTE_MIGRATION:
        return fixed_region(stage, FIRST_MIGRATION + detail, CT_REGION_MIGRATION, "migration", detail);
    default:
        return fixed_region(stage, MEMSET, CT_REGION_MEMSET, "memset", CT_COPY_UNKNOWN);
    }
}

const struct ct_region *ct_gpu_stage_region(struct ct_gpu_stage *stage, uint64_t note_kind, uint64_t detail)
{
    if (note_kind == CT_NOTE_NCCL_FINISHED)
        return ct_gpu_plan_region(stage);
    bool is_valid = note_kind == CT_NOTE_KERNEL || detail <= CT_COPY_PEER;
    return ct_gpu_work_region(stage, note_kind <= CT_NOTE_MIGRATION ? (unsigned)note_kind : 0,
                              is_valid ? detail : CT_COPY_UNKNOWN);
}

const struct ct_region *ct_gpu_plan_region(struct ct_gpu_stage *stage)
{
    return fixed_region(stage, PLAN, CT_REGION_KERNEL, "NCCL kernel", CT_COPY_UNKNOWN);
}

const struct ct_region *ct_gpu_copies_region(struct ct_gpu_stage *stage)
{
    return fixed_region(stage, COPIES, CT_REGION_COPY, "NCCL copies", CT_COPY_UNKNOWN);
}

void ct_gpu_free_names(struct ct_gpu_stage *stage)
{
    for (size_t i = 0; i < arrlenu(stage->streams); i++) {
        if (stage->streams[i] != NULL)
            arrfree(stage->streams[i]->lanes);
        free(stage->streams[i]);
    }
    for (size_t i = 0; i < arrlenu(stage->kernels); i++)
        free(stage->kernels[i].mangled);
    for (size_t i = 0; i < stage->queues.capacity; i++) {
        struct ct_queue *queue = stage->queues.entries[i].value;
        if (queue != NULL) {
            arrfree(queue->timed.lanes);
            arrfree(queue->untimed.lanes);
        }
    }
    arrfree(stage->streams);
    arrfree(stage->kernels);
    ct_map_free_all(&stage->queues);
}
