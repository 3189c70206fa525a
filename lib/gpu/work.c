#include "lib/gpu/work.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

#include "lib/format/gpu_records.h"
#include "lib/gpu/devices.h"
#include "lib/gpu/migrations.h"
#include "lib/record/record.h"

/* A stream or a kernel's name, and its number in the journal. */
struct numbered {
    UT_hash_handle hh;
    uint32_t number;
    char key[];
};

static struct numbered *streams, *kernels;

/* A bit per correlation id. Ids count CUDA calls, so a record has long arrived when its bit is used again. */
#define UNWANTED_WORDS (1 << 16)
static _Atomic uint64_t unwanted[UNWANTED_WORDS];
static atomic_bool has_unwanted;

static _Atomic uint64_t *unwanted_word(uint32_t correlation)
{
    return &unwanted[correlation / 64 % UNWANTED_WORDS];
}

static bool is_unwanted(uint32_t correlation)
{
    return atomic_load(&has_unwanted) && (atomic_load(unwanted_word(correlation)) >> correlation % 64 & 1);
}

void ct_work_launched(uint32_t correlation, bool is_wanted)
{
    if (is_wanted != is_unwanted(correlation))
        return;
    if (!atomic_load(&has_unwanted))
        atomic_store(&has_unwanted, true);
    atomic_fetch_xor(unwanted_word(correlation), UINT64_C(1) << correlation % 64);
}

/* NULL if memory ran out. */
static const struct numbered *find_or_add(struct numbered **table, const void *key, size_t length, bool *is_new)
{
    struct numbered *entry = NULL;
    HASH_FIND(hh, *table, key, length, entry);
    *is_new = entry == NULL;
    if (entry != NULL || (entry = malloc(sizeof *entry + length)) == NULL)
        return entry;
    entry->number = HASH_COUNT(*table);
    memcpy(entry->key, key, length);
    HASH_ADD(hh, *table, key, length, entry);
    if (entry->hh.tbl != NULL)
        return entry;
    free(entry);
    return NULL;
}

static const struct numbered *number_stream(const struct ct_cupti_place *place)
{
    bool is_new = false;
    const struct numbered *stream = find_or_add(&streams, place, sizeof *place, &is_new);
    if (stream != NULL && is_new) {
        ct_record_define(CT_DEFINE_GPU_STREAM,
                         (uint64_t[]){stream->number, place->device, place->context, place->stream}, 4, NULL);
        ct_devices_note_later(place->device);
    }
    return stream;
}

static const struct numbered *number_kernel(const char *name)
{
    bool is_new = false;
    const struct numbered *kernel = find_or_add(&kernels, name, strlen(name), &is_new);
    if (kernel != NULL && is_new)
        ct_record_define(CT_DEFINE_KERNEL, (uint64_t[]){kernel->number}, 1, name);
    return kernel;
}

static void lose_record(void)
{
    ct_record_loss(1, "GPU", "memory ran out");
}

struct work {
    enum ct_gpu_note kind;
    struct ct_cupti_place place;
    uint32_t correlation;
    uint64_t node;
    uint64_t own[3]; /* the words that differ by kind */
};

static void write_work(const struct ct_cupti_record *record, struct work work)
{
    const struct numbered *stream = number_stream(&work.place);
    if (stream == NULL) {
        lose_record();
        return;
    }
    bool has_finished = record->start != 0 && record->end >= record->start;
    const uint64_t words[] = {record->start,    has_finished ? record->end - record->start + 1 : 0,
                              work.correlation, work.node,
                              stream->number,   work.own[0],
                              work.own[1],      work.own[2]};
    ct_record_note(work.kind, words, CT_LENGTH(words), NULL);
}

static uint64_t volume(const uint32_t size[3])
{
    return (uint64_t)size[0] * size[1] * size[2];
}

static void write_kernel(const struct ct_cupti_kernel *kernel)
{
    const struct numbered *name = number_kernel(kernel->name != NULL ? kernel->name : "unnamed kernel");
    if (name == NULL) {
        lose_record();
        return;
    }
    write_work(&kernel->record, (struct work){CT_NOTE_KERNEL, kernel->place, kernel->correlation, kernel->node,
                                              .own = {name->number, volume(kernel->grid), volume(kernel->block)}});
}

static enum ct_copy_direction copy_direction(uint8_t kind)
{
    static const uint8_t directions[] = {
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = CT_COPY_HOST_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = CT_COPY_HOST_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = CT_COPY_DEVICE_TO_HOST,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = CT_COPY_DEVICE_TO_HOST,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = CT_COPY_DEVICE_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = CT_COPY_DEVICE_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = CT_COPY_DEVICE_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = CT_COPY_DEVICE_TO_DEVICE,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = CT_COPY_HOST_TO_HOST,
        [CT_CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = CT_COPY_PEER,
    };
    return kind < CT_LENGTH(directions) ? directions[kind] : CT_COPY_UNKNOWN;
}

static void write_copy(const struct ct_cupti_copy *copy, enum ct_gpu_note kind)
{
    uint64_t direction = kind == CT_NOTE_COPY ? copy_direction(copy->record.copy_kind) : 0;
    write_work(&copy->record,
               (struct work){kind, copy->place, copy->correlation, copy->node, {copy->record.bytes, direction}});
}

static void write_peer_copy(const struct ct_cupti_peer_copy *copy)
{
    write_copy(&(struct ct_cupti_copy){copy->record, copy->place, copy->correlation, .node = copy->node}, CT_NOTE_COPY);
}

static void write_migration(const struct ct_cupti_migration *migration)
{
    uint32_t counter = migration->record.counter_kind;
    struct work work = {CT_NOTE_MIGRATION, .place = {migration->target_device, 0, CT_GPU_STREAM_UNIFIED},
                        .own = {migration->record.bytes, CT_COPY_PEER}};
    if (counter == CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD) {
        work.own[1] = CT_COPY_HOST_TO_DEVICE;
    } else if (counter == CT_CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH) {
        work.own[1] = CT_COPY_DEVICE_TO_HOST;
        work.place.device = migration->source_device;
    }
    write_work(&migration->record, work);
}

size_t ct_work_record_bytes(uint32_t kind)
{
    static const size_t sizes[] = {
        [CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = sizeof(struct ct_cupti_kernel),
        [CT_CUPTI_ACTIVITY_KIND_MEMCPY] = sizeof(struct ct_cupti_copy),
        [CT_CUPTI_ACTIVITY_KIND_MEMSET] = sizeof(struct ct_cupti_copy),
        [CT_CUPTI_ACTIVITY_KIND_MEMCPY2] = sizeof(struct ct_cupti_peer_copy),
        [CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = sizeof(struct ct_cupti_migration),
    };
    return kind < CT_LENGTH(sizes) ? sizes[kind] : 0;
}

bool ct_work_is_wanted(const struct ct_cupti_record *record)
{
    switch (record->kind) {
    case CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return !is_unwanted(((const struct ct_cupti_kernel *)record)->correlation);
    case CT_CUPTI_ACTIVITY_KIND_MEMCPY:
    case CT_CUPTI_ACTIVITY_KIND_MEMSET:
        return !is_unwanted(((const struct ct_cupti_copy *)record)->correlation);
    case CT_CUPTI_ACTIVITY_KIND_MEMCPY2:
        return !is_unwanted(((const struct ct_cupti_peer_copy *)record)->correlation);
    case CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return ct_migrations_are_wanted_at(record->start) && ct_record_wants(CT_LIBRARY_TRACER);
    default:
        return false;
    }
}

void ct_work_write(const struct ct_cupti_record *record)
{
    switch (record->kind) {
    case CT_CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        write_kernel((const struct ct_cupti_kernel *)record);
        break;
    case CT_CUPTI_ACTIVITY_KIND_MEMCPY:
        write_copy((const struct ct_cupti_copy *)record, CT_NOTE_COPY);
        break;
    case CT_CUPTI_ACTIVITY_KIND_MEMSET:
        write_copy((const struct ct_cupti_copy *)record, CT_NOTE_MEMSET);
        break;
    case CT_CUPTI_ACTIVITY_KIND_MEMCPY2:
        write_peer_copy((const struct ct_cupti_peer_copy *)record);
        break;
    case CT_CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        write_migration((const struct ct_cupti_migration *)record);
        break;
    default:
        break;
    }
}
