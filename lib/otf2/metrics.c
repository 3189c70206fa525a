#include "lib/otf2/metrics.h"

#include "lib/base/array.h"
#include "lib/model/gauges.h"

struct instrument {
    OTF2_EvtWriter *out;
    struct ct_otf2_location location;
};

static struct instrument open_instrument(struct ct_otf2_writer *writer, const struct ct_gauge_log *log, uint32_t number)
{
    char name[256];
    snprintf(name, sizeof name, "%s on %s", log->instruments[number].name, writer->process->host->name);
    OTF2_LocationRef id = ct_otf2_location_id((uint32_t)writer->process->rank, CT_OTF2_FIRST_INSTRUMENT + number);
    return (struct instrument){OTF2_Archive_GetEvtWriter(writer->conversion->archive, id),
                               {.id = id, .name = ct_otf2_string(writer, name), .kind = CT_LOCATION_LANE}};
}

void ct_otf2_write_metrics(struct ct_otf2_writer *writer)
{
    struct ct_otf2_conversion *conversion = writer->conversion;
    struct ct_gauge_log log;
    if (!ct_gauge_log_open(conversion->trace, writer->process, &log))
        return;
    struct instrument *instruments = NULL;
    while (ct_gauge_log_next(&log)) {
        for (uint32_t i = (uint32_t)arrlenu(instruments); i < arrlenu(log.instruments); i++)
            arrput(instruments, open_instrument(writer, &log, i));
        for (size_t i = 0; instruments != NULL && i < arrlenu(log.values); i++) {
            struct instrument *instrument = &instruments[log.values[i].instrument];
            instrument->location.last_time = (OTF2_TimeStamp)log.time;
            instrument->location.event_count++;
            OTF2_EvtWriter_Metric(instrument->out, NULL, (OTF2_TimeStamp)log.time, log.values[i].gauge, 1,
                                  &(OTF2_Type){OTF2_TYPE_UINT64},
                                  &(OTF2_MetricValue){.unsigned_int = log.values[i].value});
        }
    }
    for (size_t i = 0; i < arrlenu(instruments); i++) {
        OTF2_Archive_CloseEvtWriter(conversion->archive, instruments[i].out);
        pthread_mutex_lock(&conversion->lock);
        arrput(conversion->locations, instruments[i].location);
        pthread_mutex_unlock(&conversion->lock);
    }
    arrfree(instruments);
    ct_gauge_log_close(&log);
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
}
