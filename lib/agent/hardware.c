#include "lib/agent/hardware.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/thread.h"
#include "lib/hardware/nvml.h"
#include "lib/hardware/ports.h"

/* Each time that the file has grown by so much, the readings come half as often. So it stays small in a run of months.
 */
#define BYTES_PER_HALVING (8 << 20)
#define MAX_XIDS_PER_READING 64
#define LEAST_PAUSE_NS 50000000U

struct instrument {
    struct ct_nvml_gpu gpu; /* with a NULL handle for a port */
    struct ct_port port;
    bool is_defined;
    unsigned ward_count; /* that use the GPU, or did at the reading before */
    unsigned newest_ward_count;
    uint64_t xid_count;
    struct ct_values raw, written;
};

static struct {
    pthread_mutex_t lock;
    uint64_t turn, size, read_at_ns;
    bool has_tried_nvml, has_nvml, has_listed_ports;
    char (*addresses)[CT_PCI_ADDRESS_SIZE]; /* of the GPUs that have been looked for */
    struct instrument *instruments;
    char path[PATH_MAX];
    mode_t mode;
} host = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool has_nvml(void)
{
    if (!host.has_tried_nvml) {
        void *library = dlopen(CT_NVML_SONAME, RTLD_NOW | RTLD_LOCAL);
        host.has_nvml = library != NULL && ct_nvml_start(library) == NULL;
        host.has_tried_nvml = true;
    }
    return host.has_nvml;
}

static void look_for_gpu(const char *address)
{
    for (ptrdiff_t i = 0; i < arrlen(host.addresses); i++) {
        if (strcmp(host.addresses[i], address) == 0)
            return;
    }
    memcpy(arraddnptr(host.addresses, 1), address, CT_PCI_ADDRESS_SIZE);
    struct instrument instrument = {0};
    if (arrlen(host.instruments) < CT_MAX_INSTRUMENTS && has_nvml() && ct_nvml_open(address, &instrument.gpu))
        arrput(host.instruments, instrument);
}

static void note_gpus_of(const struct ct_ward *ward)
{
    const struct ct_spool_header *header = ward->spool.header;
    for (uint32_t i = 0; i < header->gpu_count && i < CT_SPOOL_MAX_GPUS; i++) {
        char address[CT_PCI_ADDRESS_SIZE] = "";
        memcpy(address, header->gpus[i], sizeof address - 1);
        look_for_gpu(address);
        for (ptrdiff_t j = 0; j < arrlen(host.instruments); j++)
            host.instruments[j].newest_ward_count += strcmp(host.instruments[j].gpu.instrument.address, address) == 0;
    }
}

/* Each host of a run has a folder of journals. */
static bool has_other_hosts(const char *stem)
{
    char folder[PATH_MAX];
    struct dirent *entry = NULL;
    const char *name = strrchr(stem, '/');
    DIR *hosts = name != NULL && ct_file_path(folder, "%.*s/..", (int)(name - stem), stem) ? opendir(folder) : NULL;
    unsigned count = 0;
    while (hosts != NULL && count < 2 && (entry = readdir(hosts)) != NULL)
        count += entry->d_name[0] != '.';
    if (hosts != NULL)
        closedir(hosts);
    return count == 2;
}

/* Ports tell nothing about a job on one host. Such a job asks the file system less and less often. */
static void look_for_ports(const struct ct_ward *ward)
{
    if (host.has_listed_ports || (host.turn & (host.turn - 1)) != 0 || !has_other_hosts(ward->stem))
        return;
    struct ct_port *ports = ct_ports_list(CT_PORTS_ROOT);
    for (ptrdiff_t i = 0; i < arrlen(ports) && arrlen(host.instruments) < CT_MAX_INSTRUMENTS; i++)
        arrput(host.instruments, ((struct instrument){.port = ports[i]}));
    arrfree(ports);
    host.has_listed_ports = true;
}

static void put_value(uint8_t **payload, const struct instrument *instrument, enum ct_gauge gauge, uint64_t value)
{
    const struct ct_gauge_value entry = {(uint8_t)(instrument - host.instruments), (uint8_t)gauge, value};
    memcpy(arraddnptr(*payload, sizeof entry), &entry, sizeof entry);
}

static void put_xid(uint8_t **payload, struct instrument *instrument, uint64_t code)
{
    instrument->xid_count++;
    put_value(payload, instrument, CT_GAUGE_XID, code);
}

static void put_xids(uint8_t **payload)
{
    void *handle = NULL;
    uint64_t code = 0;
    for (int taken = 0; host.has_nvml && taken < MAX_XIDS_PER_READING && ct_nvml_take_xid(&handle, &code); taken++) {
        for (ptrdiff_t i = 0; i < arrlen(host.instruments); i++) {
            if (handle != NULL && host.instruments[i].gpu.handle == handle)
                put_xid(payload, &host.instruments[i], code);
        }
    }
}

static void read_gpu(uint8_t **payload, struct instrument *instrument, struct ct_values *values)
{
    bool was_lost = instrument->gpu.is_lost;
    ct_nvml_read(&instrument->gpu, values);
    if (instrument->gpu.is_lost && !was_lost && !instrument->gpu.tells_xids)
        put_xid(payload, instrument, CT_XID_LOST);
    /* NVML's process ids are the host's, which a container does not share. So the wards are only counted. */
    uint64_t *others = &values->at[CT_GAUGE_OTHER_PROCESSES];
    *others -= *others < instrument->ward_count ? *others : instrument->ward_count;
    if (instrument->gpu.tells_xids || instrument->xid_count > 0) {
        ct_values_add(values, CT_GAUGE_XID_ERRORS, instrument->xid_count);
        ct_values_add(&instrument->raw, CT_GAUGE_XID_ERRORS, 0);
    }
}

/* A total grows by what the device's own count has grown, so a count that someone resets does no harm. */
static void put_changes(uint8_t **payload, struct instrument *instrument, const struct ct_values *values)
{
    struct ct_values *raw = &instrument->raw, *written = &instrument->written;
    for (enum ct_gauge gauge = 0; gauge < CT_GAUGE_COUNT; gauge++) {
        if (!ct_values_have(values, gauge))
            continue;
        uint64_t value = values->at[gauge];
        bool has_grown = ct_values_have(raw, gauge) && value > raw->at[gauge];
        if (ct_gauges[gauge].is_total)
            value = written->at[gauge] + (has_grown ? value - raw->at[gauge] : 0);
        if (!ct_values_have(written, gauge) || value != written->at[gauge])
            put_value(payload, instrument, gauge, value);
        raw->at[gauge] = values->at[gauge];
        written->at[gauge] = value;
    }
    raw->present = written->present |= values->present;
}

static void put_block(uint8_t **bytes, enum ct_readings_block type, ptrdiff_t stream, const void *payload, size_t size)
{
    struct ct_block block = {.type = type, .stream = (uint32_t)stream, .length = (uint32_t)size};
    ct_block_seal(payload, &block);
    memcpy(arraddnptr(*bytes, sizeof block), &block, sizeof block);
    memcpy(arraddnptr(*bytes, size), payload, size);
}

/* The file is closed each time, so that other hosts see it grow. After a failure the same place is tried again, with
 * every value. */
static void append(const uint8_t *bytes)
{
    int fd = open(host.path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, host.mode);
    bool is_written = fd >= 0 && ct_file_write_at(fd, (off_t)host.size, bytes, arrlenu(bytes));
    is_written &= fd >= 0 && close(fd) == 0;
    host.size += is_written ? arrlenu(bytes) : 0;
    for (ptrdiff_t i = 0; i < arrlen(host.instruments); i++) {
        host.instruments[i].is_defined |= is_written;
        host.instruments[i].written.present = is_written ? host.instruments[i].written.present : 0;
    }
}

static void read_all(void)
{
    uint8_t *bytes = NULL, *payload = NULL;
    uint64_t ticks = ct_clock_now();
    memcpy(arraddnptr(payload, sizeof ticks), &ticks, sizeof ticks);
    put_xids(&payload);
    for (ptrdiff_t i = 0; i < arrlen(host.instruments); i++) {
        struct instrument *instrument = &host.instruments[i];
        struct ct_values values;
        bool is_gpu = instrument->gpu.handle != NULL;
        if (!instrument->is_defined)
            put_block(&bytes, CT_BLOCK_INSTRUMENT, i,
                      is_gpu ? &instrument->gpu.instrument : &instrument->port.instrument,
                      sizeof(struct ct_instrument));
        if (is_gpu)
            read_gpu(&payload, instrument, &values);
        else
            ct_port_read(&instrument->port, &values);
        put_changes(&payload, instrument, &values);
    }
    put_block(&bytes, CT_BLOCK_READINGS, 0, payload, arrlenu(payload));
    append(bytes);
    arrfree(bytes);
    arrfree(payload);
    host.read_at_ns = ct_clock_monotonic_ns();
}

/* Finding the devices can outlast a short job, whose folder must then stay as it is. */
static bool any_records(struct ct_ward **wards)
{
    for (ptrdiff_t i = 0; i < arrlen(wards); i++)
        if (!wards[i]->spool.header->is_closed)
            return true;
    return false;
}

static void take_turn(struct ct_ward **wards)
{
    const uint64_t halvings = host.size / BYTES_PER_HALVING;
    if (++host.turn % (1ULL << (halvings < 16 ? halvings : 16)) != 0)
        return;
    for (ptrdiff_t i = 0; i < arrlen(host.instruments); i++) {
        host.instruments[i].ward_count = host.instruments[i].newest_ward_count;
        host.instruments[i].newest_ward_count = 0;
    }
    for (ptrdiff_t i = 0; i < arrlen(wards); i++)
        note_gpus_of(wards[i]);
    for (ptrdiff_t i = 0; i < arrlen(host.instruments); i++)
        host.instruments[i].ward_count = MAX(host.instruments[i].ward_count, host.instruments[i].newest_ward_count);
    look_for_ports(wards[0]);
    if (host.size == 0 && !ct_file_path(host.path, "%s" CT_READINGS_SUFFIX, wards[0]->stem))
        return;
    host.mode = wards[0]->spool.header->file_mode;
    if (arrlen(host.instruments) > 0 && any_records(wards))
        read_all();
}

void ct_hardware_read(struct ct_ward **wards)
{
    if (!ct_options()->hardware || arrlen(wards) == 0 || wards[0]->stem[0] == '\0')
        return;
    pthread_mutex_lock(&host.lock);
    take_turn(wards);
    pthread_mutex_unlock(&host.lock);
}

void ct_hardware_read_after_end(const struct ct_ward *ward)
{
    if (ward->death.ticks == 0 || !ct_thread_lock_within(&host.lock, 1))
        return;
    if (host.size > 0 && ct_clock_monotonic_ns() - host.read_at_ns >= LEAST_PAUSE_NS)
        read_all();
    pthread_mutex_unlock(&host.lock);
}
