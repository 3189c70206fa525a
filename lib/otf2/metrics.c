#include "lib/otf2/metrics.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/gauges.h"

/* The transfers' class and members are numbered after those of the gauges. */
#define TRANSFER_METRIC CT_GAUGE_COUNT

static struct ct_otf2_instrument open_instrument(struct ct_otf2_writer *writer, const char *title, uint32_t index)
{
    char name[256];
    snprintf(name, sizeof name, "%s on %s", title, writer->process->host->name);
    OTF2_LocationRef id = ct_otf2_location_id((uint32_t)writer->process->rank, index);
    return (struct ct_otf2_instrument){OTF2_Archive_GetEvtWriter(writer->conversion->archive, id),
                                       {.id = id, .name = ct_otf2_string(writer, name), .kind = CT_LOCATION_LANE}};
}

static void close_instrument(struct ct_otf2_conversion *conversion, const struct ct_otf2_instrument *instrument)
{
    OTF2_Archive_CloseEvtWriter(conversion->archive, instrument->out);
    pthread_mutex_lock(&conversion->lock);
    arrput(conversion->locations, instrument->location);
    pthread_mutex_unlock(&conversion->lock);
}

/* Counts one more event, and returns its timestamp. */
static OTF2_TimeStamp advance(struct ct_otf2_instrument *instrument, int64_t time)
{
    instrument->location.event_count++;
    return instrument->location.last_time = (OTF2_TimeStamp)MAX(time, (int64_t)instrument->location.last_time);
}

void ct_otf2_write_transfer(void *context, const struct ct_transfer *transfer)
{
    struct ct_otf2_writer *writer = context;
    struct ct_transfer global = *transfer;
    global.from = ct_transfer_sender(transfer);
    global.to = ct_transfer_receiver(transfer);
    if (transfer->is_open || global.from < 0 || global.to < 0)
        return;
    if (writer->network.out == NULL)
        writer->network = open_instrument(writer, "NCCL's network", CT_OTF2_NETWORK_INDEX);

    OTF2_Type types[CT_OTF2_TRANSFER_MEMBER_COUNT];
    memset(types, OTF2_TYPE_INT64, sizeof types);
#define VALUE(field, ...) {.signed_int = (int64_t)global.field},
    const OTF2_MetricValue values[] = {CT_OTF2_TRANSFER_MEMBERS(VALUE)};
#undef VALUE
    ct_otf2_describe_transfer(writer, transfer);
    OTF2_EvtWriter_Metric(writer->network.out, writer->attributes, advance(&writer->network, transfer->time),
                          TRANSFER_METRIC, CT_LENGTH(values), types, values);
}

void ct_otf2_write_metrics(struct ct_otf2_writer *writer)
{
    if (writer->network.out != NULL)
        close_instrument(writer->conversion, &writer->network);
    struct ct_gauge_log log;
    if (!ct_gauge_log_open(writer->conversion->trace, writer->process, &log))
        return;
    struct ct_otf2_instrument *instruments = NULL;
    while (ct_gauge_log_next(&log)) {
        for (uint32_t i = (uint32_t)arrlenu(instruments); i < arrlenu(log.instruments); i++)
            arrput(instruments, open_instrument(writer, log.instruments[i].name, CT_OTF2_NETWORK_INDEX + 1 + i));
        for (size_t i = 0; instruments != NULL && i < arrlenu(log.values); i++) {
            struct ct_otf2_instrument *instrument = &instruments[log.values[i].instrument];
            OTF2_EvtWriter_Metric(instrument->out, NULL, advance(instrument, log.time), log.values[i].gauge, 1,
                                  &(OTF2_Type){OTF2_TYPE_UINT64},
                                  &(OTF2_MetricValue){.unsigned_int = log.values[i].value});
        }
    }
    for (size_t i = 0; i < arrlenu(instruments); i++)
        close_instrument(writer->conversion, &instruments[i]);
    arrfree(instruments);
    ct_gauge_log_close(&log);
}

static void define_transfers(struct ct_otf2_definer *definer)
{
    static const struct {
        const char *name, *unit;
    } members[] = {
#define LABELS(field, name, unit) {name, unit},
        CT_OTF2_TRANSFER_MEMBERS(LABELS)
#undef LABELS
    };
    OTF2_MetricMemberRef refs[CT_LENGTH(members)];
    OTF2_StringRef description = ct_otf2_define_string(definer, "Of one transfer of NCCL over a network");
    for (uint32_t i = 0; i < CT_LENGTH(members); i++) {
        refs[i] = TRANSFER_METRIC + i;
        OTF2_StringRef name = ct_otf2_define_string(definer, members[i].name);
        OTF2_StringRef unit = ct_otf2_define_string(definer, members[i].unit);
        OTF2_GlobalDefWriter_WriteMetricMember(definer->out, refs[i], name, description, OTF2_METRIC_TYPE_OTHER,
                                               OTF2_METRIC_ABSOLUTE_POINT, OTF2_TYPE_INT64, OTF2_BASE_DECIMAL, 0, unit);
    }
    OTF2_GlobalDefWriter_WriteMetricClass(definer->out, TRANSFER_METRIC, CT_LENGTH(refs), refs,
                                          OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_UNKNOWN);
}

/* Each gauge is a class of one member, so that a reading holds only what has changed. */
void ct_otf2_define_metrics(struct ct_otf2_definer *definer)
{
    bool has_instruments = false;
    for (size_t i = 0; i < arrlenu(definer->conversion->locations); i++)
        has_instruments |= ct_otf2_is_instrument(&definer->conversion->locations[i]);
    for (OTF2_MetricMemberRef gauge = 0; has_instruments && gauge < CT_GAUGE_COUNT; gauge++) {
        const struct ct_gauge_info *info = &ct_gauges[gauge];
        OTF2_StringRef name = ct_otf2_define_string(definer, info->name);
        OTF2_StringRef description = ct_otf2_define_string(definer, info->description);
        OTF2_StringRef unit = ct_otf2_define_string(definer, info->unit);
        OTF2_GlobalDefWriter_WriteMetricMember(definer->out, gauge, name, description, OTF2_METRIC_TYPE_OTHER,
                                               info->is_total ? OTF2_METRIC_ACCUMULATED_START
                                                              : OTF2_METRIC_ABSOLUTE_NEXT,
                                               OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0, unit);
        OTF2_GlobalDefWriter_WriteMetricClass(definer->out, gauge, 1, &gauge, OTF2_METRIC_ASYNCHRONOUS,
                                              OTF2_RECORDER_KIND_UNKNOWN);
    }
    if (has_instruments)
        define_transfers(definer);
}
