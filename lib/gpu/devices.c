#include "lib/gpu/devices.h"

#include <stdatomic.h>

#include "lib/gpu/driver.h"
#include "lib/record/hardware.h"
#include "lib/record/record.h"

#define MAX_DEVICES 64

static _Atomic uint64_t wanted, noted;

static void note(unsigned device)
{
    char address[CT_PCI_ADDRESS_SIZE];
    if (device < MAX_DEVICES && !(atomic_fetch_or(&noted, 1ULL << device) & 1ULL << device) &&
        ct_driver_locate_device((int)device, sizeof address, address))
        ct_record_gpu(device, address);
}

void ct_devices_note_current(void)
{
    note((unsigned)ct_driver_current_device());
}

static void note_wanted(void)
{
    for (uint64_t left = wanted & ~noted; left != 0; left &= left - 1)
        note((unsigned)__builtin_ctzll(left));
}

void ct_devices_note_later(unsigned device)
{
    static struct ct_record_source source = {.tick = note_wanted};
    if (device < MAX_DEVICES && atomic_fetch_or(&wanted, 1ULL << device) == 0)
        ct_record_add_source(&source);
}
