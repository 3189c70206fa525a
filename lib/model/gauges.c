#include "lib/model/gauges.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/model/state.h"

#define MAX_PAYLOAD 65536
#define MAX_DEVICES 64

bool ct_gauge_log_open(const struct ct_trace *trace, const struct ct_process *process, struct ct_gauge_log *log)
{
    const struct ct_journal *journal = trace->recordings[process->index].journal;
    char path[PATH_MAX];
    struct stat status;
    *log = (struct ct_gauge_log){.trace = trace, .process = process};
    int fd = journal != NULL && ct_file_path(path, "%s" CT_READINGS_SUFFIX, ct_journal_stem(journal))
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        log->file = fdopen(fd, "r");
    if (fd >= 0 && log->file == NULL)
        close(fd);
    return log->file != NULL;
}

#define CLEAN(from, to) ct_text_clean(from, strnlen(from, sizeof(from)), sizeof(to), to)

static void add_instrument(struct ct_gauge_log *log, const struct ct_block *block, const uint8_t *payload)
{
    struct ct_instrument given = {0};
    memcpy(&given, payload, MIN(sizeof given, block->length));
    struct ct_instrument clean = {.kind = given.kind};
    CLEAN(given.name, clean.name);
    CLEAN(given.address, clean.address);
    CLEAN(given.model, clean.model);
    CLEAN(given.uuid, clean.uuid);
    if (block->stream == arrlenu(log->instruments) && block->stream < CT_MAX_INSTRUMENTS)
        arrput(log->instruments, clean);
}

static void take_values(struct ct_gauge_log *log, const uint8_t *payload, size_t size)
{
    uint64_t ticks = 0;
    memcpy(&ticks, payload, sizeof ticks);
    const struct ct_host_clock *clock = &log->trace->clocks[log->trace->recordings[log->process->index].host];
    int64_t time = ct_host_clock_time(clock, ticks);
    log->time = MAX(log->time, time);
    ct_array_clear(log->values);
    for (size_t at = sizeof ticks; at + sizeof *log->values <= size; at += sizeof *log->values) {
        struct ct_gauge_value value;
        memcpy(&value, payload + at, sizeof value);
        if (value.instrument < arrlenu(log->instruments) && value.gauge < CT_GAUGE_COUNT)
            arrput(log->values, value);
    }
}

bool ct_gauge_log_next(struct ct_gauge_log *log)
{
    uint8_t payload[MAX_PAYLOAD];
    struct ct_block block;
    while (fread(&block, sizeof block, 1, log->file) == 1 && ct_block_header_is_intact(&block) &&
           block.length <= sizeof payload && fread(payload, 1, block.length, log->file) == block.length &&
           ct_block_payload_is_intact(&block, payload)) {
        if (block.type == CT_BLOCK_INSTRUMENT)
            add_instrument(log, &block, payload);
        if (block.type == CT_BLOCK_READINGS && block.length >= sizeof(uint64_t)) {
            take_values(log, payload, block.length);
            return true;
        }
    }
    return false;
}

void ct_gauge_log_close(struct ct_gauge_log *log)
{
    fclose(log->file);
    arrfree(log->instruments);
    arrfree(log->values);
}

struct ct_device *ct_process_devices(const struct ct_trace *trace, const struct ct_process *process)
{
    const struct ct_recording *recording = &trace->recordings[process->index];
    if (recording->journal == NULL || !recording->has_gpu_definitions)
        return NULL;
    struct ct_device *devices = NULL;
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(recording->journal, CT_STREAM_DEFINITIONS);
    for (struct ct_record record; arrlenu(devices) < MAX_DEVICES && ct_journal_cursor_next(cursor, &record);) {
        if (record.type != CT_RECORD_NOTE || record.kind != CT_DEFINE_GPU_DEVICE)
            continue;
        struct ct_device device = {.number = (uint32_t)record.words[0]};
        ct_text_clean(record.text, record.text_length, sizeof device.address, device.address);
        arrput(devices, device);
    }
    ct_journal_cursor_close(cursor);
    return devices;
}
