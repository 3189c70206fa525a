/* Turns the events of a process into regions on its locations. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/model/dropped.h"
#include "lib/otf2/metrics.h"
#include "lib/otf2/writer.h"

static void open_track(struct ct_otf2_writer *writer, uint32_t rank, uint32_t index)
{
    while (arrlenu(writer->tracks) <= index)
        arrput(writer->tracks, (struct ct_otf2_track){0});
    if (!writer->tracks[index].out)
        writer->tracks[index].out =
            OTF2_Archive_GetEvtWriter(writer->conversion->archive, ct_otf2_location_id(rank, index));
}

static void choose_track(struct ct_otf2_writer *writer, const struct ct_location *location)
{
    open_track(writer, (uint32_t)writer->process->rank, location->index);
    writer->track = &writer->tracks[location->index];
    writer->track->location = location;
}

static void close_track(struct ct_otf2_writer *writer, struct ct_otf2_track *track)
{
    static const struct ct_location idle = {.kind = CT_LOCATION_THREAD, .name = "Master thread"};
    const struct ct_location *location = track->location ? track->location : &idle;
    writer->track = track;
    ct_otf2_write_late_receives(writer, INT64_MAX);
    arrfree(track->late);
    ct_map_free_all(&track->habits.by_id);

    struct ct_otf2_location defined = {.last_time = (OTF2_TimeStamp)track->time,
                                       .name = ct_otf2_string(writer, location->name),
                                       .kind = location->kind,
                                       .device = location->device,
                                       .context = location->context};
    OTF2_EvtWriter_GetLocationID(track->out, &defined.id);
    OTF2_EvtWriter_GetNumberOfEvents(track->out, &defined.event_count);
    OTF2_Archive_CloseEvtWriter(writer->conversion->archive, track->out);
    pthread_mutex_lock(&writer->conversion->lock);
    arrput(writer->conversion->locations, defined);
    pthread_mutex_unlock(&writer->conversion->lock);
}

static void close_writer(struct ct_otf2_writer *writer)
{
    for (size_t i = 0; i < arrlenu(writer->tracks); i++)
        if (writer->tracks[i].out)
            close_track(writer, &writer->tracks[i]);
    pthread_mutex_lock(&writer->conversion->lock);
    for (size_t i = 0; i < arrlenu(writer->homes.list); i++)
        arrput(writer->conversion->homes, writer->homes.list[i]);
    pthread_mutex_unlock(&writer->conversion->lock);
    arrfree(writer->tracks);
    ct_otf2_forget_transfers(writer);
    arrfree(writer->regions);
    ct_otf2_homes_free(&writer->homes);
    ct_map_free_all(&writer->sites);
    ct_map_free(&writer->strings);
}

CT_INLINE void enter(struct ct_otf2_writer *writer, OTF2_AttributeList *attributes, OTF2_RegionRef region, int64_t time)
{
    OTF2_EvtWriter_Enter(writer->track->out, attributes, ct_otf2_advance(writer->track, time), region);
}

CT_INLINE void leave(struct ct_otf2_writer *writer, OTF2_RegionRef region, int64_t time)
{
    OTF2_EvtWriter_Leave(writer->track->out, NULL, ct_otf2_advance(writer->track, time), region);
}

/* An attribute costs libotf2 about as much as an event. MPI's messages and waits are most of a large trace, and their
 * records say all that matters, so they go without unless something is out of the ordinary. */
CT_INLINE bool needs_attributes(const struct ct_otf2_writer *writer, const struct ct_event *event)
{
    enum ct_op op = event->region->op;
    bool plain = event->region->library == CT_LIBRARY_MPI &&
                 (op == CT_OP_SEND || op == CT_OP_RECV || op == CT_OP_WAIT || op == CT_OP_TEST || op == CT_OP_START);
    return !plain || event->flags || ct_event_is_folded(event) || writer->process->has_gpu_times ||
           writer->conversion->pairing || writer->conversion->options->details;
}

static void write_call(struct ct_otf2_writer *writer, const struct ct_event *event, OTF2_RegionRef region)
{
    bool described = needs_attributes(writer, event);
    if (described)
        ct_otf2_describe_call(writer, event);
    described |= ct_otf2_describe_path(writer, event->site);
    enter(writer, described ? writer->attributes : NULL, region, event->begin);
    if (event->operation_count > 0)
        ct_otf2_write_records(writer, event);
    leave(writer, region, event->end);
}

static void note_homes(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    for (uint32_t i = 0; i < event->operation_count; i++) {
        const struct ct_operation *operation = &event->operations[i];
        if (!operation->comm || operation->comm->library != CT_LIBRARY_NCCL)
            continue;
        struct ct_otf2_home *home = ct_otf2_homes_obtain(
            &writer->homes, operation, ct_otf2_location_id((uint32_t)writer->process->rank, event->location->index));
        if (!ct_otf2_is_unpaired(writer, event, operation))
            home->balance += ct_balance_of(writer->conversion->trace, operation);
    }
}

/* The function that names the communication in a kernel, whose own name says little. NULL if there is none. */
static const struct ct_region *carried_function(const struct ct_event *event)
{
    if (event->operation_count == 0 || event->operations[0].op == CT_OP_BLAS || event->flags & CT_EVENT_UNTIMED)
        return NULL;
    const struct ct_region *function = event->operations[0].function;
    for (uint32_t i = 1; i < event->operation_count; i++)
        if (event->operations[i].function != function && event->cause.function)
            return event->cause.function;
    return function;
}

static void write_gpu_work(struct ct_otf2_writer *writer, const struct ct_event *event, OTF2_RegionRef region)
{
    const struct ct_region *function = carried_function(event);
    note_homes(writer, event);
    ct_otf2_write_late_receives(writer, event->begin);
    ct_otf2_describe_gpu_work(writer, event);
    if (function)
        enter(writer, writer->attributes, region, event->begin);

    OTF2_RegionRef innermost = function ? ct_otf2_region(writer, function) : region;
    if (event->operation_count == 1)
        ct_otf2_describe_operation(writer, event->operations, false);
    for (uint32_t i = 0; i < event->operation_count; i++) {
        if (ct_otf2_is_unpaired(writer, event, &event->operations[i])) {
            OTF2_AttributeList_AddUint8(writer->attributes, CT_ATTRIBUTE_UNPAIRED, 1);
            break;
        }
    }
    enter(writer, writer->attributes, innermost, event->begin);
    ct_otf2_write_records(writer, event);
    leave(writer, innermost, event->end);
    if (function)
        leave(writer, region, event->end);
}

static void write_event(struct ct_otf2_writer *writer, const struct ct_event *event)
{
    OTF2_RegionRef region = ct_otf2_region(writer, event->region);
    if (CT_LIKELY(event->kind == CT_EVENT_CALL)) {
        write_call(writer, event, region);
    } else if (event->kind == CT_EVENT_GPU) {
        write_gpu_work(writer, event, region);
    } else if (event->kind == CT_EVENT_RANGE_END) {
        if (event->flags & CT_EVENT_CUT_SHORT)
            OTF2_AttributeList_AddUint8(writer->attributes, CT_ATTRIBUTE_CUT_SHORT, 1);
        OTF2_EvtWriter_Leave(writer->track->out, writer->attributes, ct_otf2_advance(writer->track, event->end),
                             region);
    } else {
        enter(writer, NULL, region, event->begin);
        if (event->kind != CT_EVENT_RANGE_BEGIN)
            leave(writer, region, event->end);
    }
}

void ct_otf2_write_process(struct ct_otf2_conversion *conversion, const struct ct_process *process)
{
    struct ct_otf2_writer writer = {.conversion = conversion, .process = process};
    writer.attributes = OTF2_AttributeList_New();
    open_track(&writer, (uint32_t)process->rank, 0);
    writer.track = writer.tracks;

    struct ct_resolver *resolver = ct_resolver_open(conversion->trace, process);
    ct_resolver_listen(resolver, ct_otf2_write_transfer, &writer);
    for (const struct ct_event *event; (event = ct_resolver_next(resolver));) {
        /* A thread that only launches kernels has no events, but they refer to it. */
        if (event->kind == CT_EVENT_GPU && event->cause.location)
            choose_track(&writer, event->cause.location);
        if (event->location != writer.track->location)
            choose_track(&writer, event->location);
        write_event(&writer, event);
    }
    ct_resolver_close(resolver);
    ct_otf2_write_metrics(&writer);
    close_writer(&writer);
    OTF2_AttributeList_Delete(writer.attributes);
}

void ct_otf2_write_absent(struct ct_otf2_conversion *conversion, uint32_t rank)
{
    struct ct_otf2_writer writer = {.conversion = conversion};
    open_track(&writer, rank, 0);
    close_writer(&writer);
}
