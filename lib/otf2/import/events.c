/* Turns the regions of a location into calls, ranges and GPU work. Whatever is entered inside a call belongs to that
 * call. */
#include <sys/param.h>

#include "lib/model/blind.h"
#include "lib/otf2/import/reading.h"
#include "lib/otf2/import/regions.h"

#define MOST_DEPTH 65536

static void write_event(struct ct_import_reading *reading, struct ct_event event)
{
    struct ct_recording *recording = reading->recording;
    event.location = reading->location->imported;
    recording->first_ticks = MIN(recording->first_ticks, (uint64_t)event.begin);
    recording->last_ticks = MAX(recording->last_ticks, (uint64_t)event.end);
    ct_imported_write(reading->trace->imported, &reading->models, &event);
}

static uint32_t flags_of(const struct ct_import_attributes *given)
{
    static const struct {
        enum ct_attribute attribute;
        enum ct_event_flag flag;
    } flags[] = {
        {CT_ATTRIBUTE_CUT_SHORT, CT_EVENT_CUT_SHORT},     {CT_ATTRIBUTE_FAILED, CT_EVENT_FAILED},
        {CT_ATTRIBUTE_UNTIMED, CT_EVENT_UNTIMED},         {CT_ATTRIBUTE_REPLAYED, CT_EVENT_REPLAYED},
        {CT_ATTRIBUTE_NOT_STARTED, CT_EVENT_NOT_STARTED}, {CT_ATTRIBUTE_STILL_POLLING, CT_EVENT_STILL_POLLING},
        {CT_ATTRIBUTE_RESUMED, CT_EVENT_RESUMED},         {CT_ATTRIBUTE_POLLS, CT_EVENT_FOUND_NOTHING},
    };
    uint32_t all = 0;
    for (size_t i = 0; i < CT_LENGTH(flags); i++)
        all |= ct_import_has(given, flags[i].attribute) ? flags[i].flag : 0;
    return all;
}

static const struct ct_region *region_in(const struct ct_import_reading *reading, enum ct_attribute attribute)
{
    return ct_import_has(&reading->given, attribute)
               ? ct_import_region(reading->trace, reading->archive, (OTF2_RegionRef)reading->given.values[attribute],
                                  false)
               : NULL;
}

static void describe_gpu_work(struct ct_import_reading *reading)
{
    const struct ct_import_attributes *given = &reading->given;
    struct ct_event *event = &reading->event;
    const struct ct_archive_location *thread =
        ct_archive_find(reading->archive, CT_ARCHIVE_LOCATIONS, ct_import_value(given, CT_ATTRIBUTE_LAUNCHED_ON));
    bool has_thread = ct_import_has(given, CT_ATTRIBUTE_LAUNCHED_ON) && thread != NULL && thread->imported != NULL &&
                      thread->imported->process == reading->recording->process;
    event->cause = (struct ct_cause){
        .location = has_thread ? thread->imported : NULL,
        .launched = has_thread ? (int64_t)MIN(ct_import_value(given, CT_ATTRIBUTE_LAUNCHED_AT), (uint64_t)event->begin)
                               : event->begin,
        .call = ct_import_value(given, CT_ATTRIBUTE_CALL),
        .function = region_in(reading, CT_ATTRIBUTE_LAUNCHED_BY),
        .site = ct_import_site(given),
        .range = region_in(reading, CT_ATTRIBUTE_RANGE)};
    reading->function = reading->function != NULL ? reading->function : event->cause.function;
    event->bytes = ct_import_has(given, CT_ATTRIBUTE_OPERATION) ? 0 : ct_import_value(given, CT_ATTRIBUTE_BYTES);
    if (ct_import_has(given, CT_ATTRIBUTE_PATTERN)) {
        const char *pattern = ct_archive_string(reading->archive, (OTF2_StringRef)given->values[CT_ATTRIBUTE_PATTERN]);
        event->pattern = ct_trace_intern(reading->trace, pattern, strlen(pattern));
    }
    reading->recording->process->has_gpu_times |= !(event->flags & CT_EVENT_UNTIMED);
}

static void describe_call(struct ct_import_reading *reading)
{
    const struct ct_import_attributes *given = &reading->given;
    struct ct_event *event = &reading->event;
    bool is_run = ct_import_has(given, CT_ATTRIBUTE_POLLS);
    event->id = ct_import_value(given, CT_ATTRIBUTE_CALL);
    event->calls = is_run ? given->values[CT_ATTRIBUTE_POLLS] : !(event->flags & CT_EVENT_RESUMED);
    event->inside = is_run ? (int64_t)MIN(ct_import_value(given, CT_ATTRIBUTE_TIME_INSIDE), INT64_MAX) : -1;
    event->range = reading->range;
    event->site =
        ct_import_has(given, CT_OTF2_PATH_ATTRIBUTE) ? ct_import_site(given) : ct_otf2_expected_path(&reading->habits);
    ct_otf2_follow_path(&reading->habits, event->site);
    reading->has_paths |= event->site != 0;
}

static void describe_tracer(struct ct_import_reading *reading)
{
    struct ct_event *event = &reading->event;
    if (strcmp(event->region->name, CT_STALL_NAME) == 0)
        event->flags |= CT_EVENT_STALL;
    if (strcmp(event->region->name, CT_BLIND_NAME) != 0)
        return;
    event->flags |= CT_EVENT_BLIND;
    struct ct_blind_stretch last = arrlenu(reading->blind) > 0 ? arrlast(reading->blind) : (struct ct_blind_stretch){0};
    if (event->begin >= last.end)
        arrput(reading->blind,
               ((struct ct_blind_stretch){event->begin, event->end, last.earlier_ns + last.end - last.begin}));
}

static void end_event(struct ct_import_reading *reading, uint32_t flags)
{
    struct ct_event *event = &reading->event;
    event->end = reading->now;
    event->flags = flags | flags_of(&reading->given);
    if (event->kind == CT_EVENT_GPU)
        describe_gpu_work(reading);
    else if (event->kind == CT_EVENT_CALL)
        describe_call(reading);
    else
        describe_tracer(reading);
    reading->unpaired += ct_import_has(&reading->given, CT_ATTRIBUTE_UNPAIRED);
    if (!reading->has_records && reading->function != NULL)
        ct_import_add_unrecorded(reading);
    event->operations = reading->operations;
    event->operation_count = (uint32_t)arrlenu(reading->operations);
    write_event(reading, *event);
    reading->depth = 0;
}

static void begin_event(struct ct_import_reading *reading, const struct ct_region *region)
{
    enum ct_event_kind kind = region->kind == CT_REGION_TRACER ? CT_EVENT_TRACER : CT_EVENT_CALL;
    reading->event =
        (struct ct_event){reading->location->is_stream ? CT_EVENT_GPU : kind, .region = region, .begin = reading->now};
    reading->depth = arrlenu(reading->open);
    reading->function = NULL;
    reading->given.present = 0;
    reading->has_records = false;
    ct_array_clear(reading->operations);
}

static void leave(struct ct_import_reading *reading, uint32_t flags)
{
    if (reading->depth == arrlenu(reading->open))
        end_event(reading, flags);
    struct ct_import_open_region left = arrpop(reading->open);
    if (left.region == NULL)
        return;
    write_event(reading, (struct ct_event){CT_EVENT_RANGE_END, flags, .region = left.region, left.begin, reading->now});
    reading->range = NULL;
    for (size_t i = arrlenu(reading->open); i-- > 0 && reading->range == NULL;)
        reading->range = reading->open[i].region;
}

static void pass_time(struct ct_import_reading *reading, OTF2_TimeStamp ticks)
{
    reading->now = MAX(reading->now, ct_archive_time(reading->archive, ticks));
}

static OTF2_CallbackCode take_enter(OTF2_LocationRef location, OTF2_TimeStamp ticks, uint64_t position, void *context,
                                    OTF2_AttributeList *list, OTF2_RegionRef ref)
{
    (void)location, (void)position;
    struct ct_import_reading *reading = context;
    const struct ct_region *region =
        ct_import_region(reading->trace, reading->archive, ref, reading->location->is_stream);
    if (arrlenu(reading->open) == MOST_DEPTH)
        return OTF2_CALLBACK_INTERRUPT;
    pass_time(reading, ticks);
    arrput(reading->open, ((struct ct_import_open_region){.begin = reading->now}));
    if (region == NULL)
        return OTF2_CALLBACK_SUCCESS;
    if (reading->depth == 0 && region->kind == CT_REGION_RANGE) {
        reading->range = arrlast(reading->open).region = region;
        write_event(reading, (struct ct_event){CT_EVENT_RANGE_BEGIN, .region = region, reading->now, reading->now});
        return OTF2_CALLBACK_SUCCESS;
    }
    if (reading->depth == 0)
        begin_event(reading, region);
    if (reading->function == NULL && region->kind == CT_REGION_FUNCTION)
        reading->function = region;
    ct_import_add_attributes(reading, list, &reading->given);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_leave(OTF2_LocationRef location, OTF2_TimeStamp ticks, uint64_t position, void *context,
                                    OTF2_AttributeList *list, OTF2_RegionRef ref)
{
    (void)location, (void)position, (void)list, (void)ref;
    struct ct_import_reading *reading = context;
    pass_time(reading, ticks);
    if (arrlenu(reading->open) > 0)
        leave(reading, 0);
    return OTF2_CALLBACK_SUCCESS;
}

void ct_import_listen_to_regions(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, take_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, take_leave);
}

void ct_import_end_location(struct ct_import_reading *reading)
{
    while (arrlenu(reading->open) > 0)
        leave(reading, CT_EVENT_CUT_SHORT);
    ct_map_free_all(&reading->habits.by_id);
    reading->habits = (struct ct_otf2_habits){0};
}
