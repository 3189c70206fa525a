/* Reads NCCL's transfers from one of our own archives. */
#include "lib/otf2/network.h"

#include "lib/otf2/import/reading.h"
#include "lib/otf2/import/regions.h"

/* No count of bytes or nanoseconds in a journal is greater, and sums of many must not overflow. */
#define MOST_VALUE (INT64_C(1) << 52)

static int64_t bounded(int64_t value)
{
    return value < 0 ? 0 : value > MOST_VALUE ? MOST_VALUE : value;
}

static OTF2_CallbackCode take_metric(OTF2_LocationRef location, OTF2_TimeStamp ticks, uint64_t position, void *context,
                                     OTF2_AttributeList *list, OTF2_MetricRef metric, uint8_t count,
                                     const OTF2_Type *types, const OTF2_MetricValue *values)
{
    (void)location, (void)position, (void)metric, (void)types;
    struct ct_import_reading *reading = context;
    struct ct_import_attributes given = {0};
    ct_import_add_attributes(reading, list, &given);
    const struct ct_region *function = ct_import_region(
        reading->trace, reading->archive, (OTF2_RegionRef)ct_import_value(&given, CT_ATTRIBUTE_LAUNCHED_BY), false);
    if (count < CT_OTF2_TRANSFER_MEMBER_COUNT || function == NULL)
        return OTF2_CALLBACK_INTERRUPT;

    struct ct_transfer transfer = {.process = reading->recording->process,
                                   .operation = ct_import_transferring(reading, function, &given),
                                   .time = ct_archive_time(reading->archive, ticks)};
#define TAKE_MEMBER(field, ...) transfer.field = (__typeof__(transfer.field))bounded((values++)->signed_int);
    CT_OTF2_TRANSFER_MEMBERS(TAKE_MEMBER)
#undef TAKE_MEMBER
    transfer.from = ct_import_position(transfer.operation.comm, (uint64_t)transfer.from);
    transfer.to = ct_import_position(transfer.operation.comm, (uint64_t)transfer.to);
    if (transfer.from >= 0 && transfer.to >= 0)
        fwrite_unlocked(&transfer, sizeof transfer, 1, reading->trace->imported);
    else
        reading->stray_records++;
    return OTF2_CALLBACK_SUCCESS;
}

void ct_import_listen_to_network(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks, take_metric);
}
