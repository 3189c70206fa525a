#include "lib/otf2/import/archive.h"

#include "lib/model/state.h"
#include "lib/otf2/homes.h"
#include "lib/otf2/network.h"

/* libotf2 fixes the parameters of the callbacks. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* A second definition of one reference replaces the first. */
static void *add(void *archive, enum ct_archive_table table, uint64_t ref, size_t size)
{
    struct ct_map *map = &((struct ct_archive *)archive)->tables[table];
    free(ct_map_take(map, (struct ct_key){.low = ref}));
    return ct_map_obtain(map, (struct ct_key){.low = ref}, size);
}

#define DEFINE(archive, table, ref, type, ...)                                                                         \
    (*(type *)add(archive, table, ref, sizeof(type)) = (type){__VA_ARGS__}, OTF2_CALLBACK_SUCCESS)

static OTF2_CallbackCode take_clock(void *context, uint64_t resolution, uint64_t offset, uint64_t length, uint64_t date)
{
    struct ct_archive *archive = context;
    archive->ticks_per_second = resolution;
    archive->first_tick = offset;
    archive->realtime_ns = date != OTF2_UNDEFINED_TIMESTAMP ? date : 0;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_string(void *archive, OTF2_StringRef self, const char *text)
{
    memcpy(add(archive, CT_ARCHIVE_STRINGS, self, strlen(text) + 1), text, strlen(text));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_attribute(void *archive, OTF2_AttributeRef self, OTF2_StringRef name,
                                        OTF2_StringRef description, OTF2_Type type)
{
    return DEFINE(archive, CT_ARCHIVE_ATTRIBUTES, self, OTF2_StringRef, name);
}

static OTF2_CallbackCode take_node(void *archive, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                   OTF2_StringRef class, OTF2_SystemTreeNodeRef parent)
{
    return DEFINE(archive, CT_ARCHIVE_NODES, self, OTF2_StringRef, name);
}

static OTF2_CallbackCode take_node_property(void *context, OTF2_SystemTreeNodeRef node, OTF2_StringRef name,
                                            OTF2_Type type, OTF2_AttributeValue value)
{
    struct ct_archive *archive = context;
    const char *text = ct_archive_string(archive, name);
    if (type == OTF2_TYPE_STRING && strstr(text, "commtrace::problem_") == text)
        arrput(archive->problems, value.stringRef);
    if (type == OTF2_TYPE_INT64 && node == 0 && strcmp(text, "commtrace::clock_error_ns") == 0)
        archive->clock_error_ns = value.int64;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_process(void *archive, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                      OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                      OTF2_LocationGroupRef creator)
{
    return DEFINE(archive, CT_ARCHIVE_PROCESSES, self, struct ct_archive_process, node,
                  type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR ? creator : self, OTF2_UNDEFINED_STRING,
                  OTF2_UNDEFINED_STRING, OTF2_UNDEFINED_STRING, .rank = -1);
}

static OTF2_CallbackCode take_process_property(void *archive, OTF2_LocationGroupRef group, OTF2_StringRef name,
                                               OTF2_Type type, OTF2_AttributeValue value)
{
    struct ct_archive_process *process = ct_archive_find(archive, CT_ARCHIVE_PROCESSES, group);
    const char *key = process != NULL ? ct_archive_string(archive, name) : "";
    if (strcmp(key, "commtrace::state") == 0)
        process->state = value.stringRef;
    else if (strcmp(key, "commtrace::command") == 0)
        process->command = value.stringRef;
    else if (strcmp(key, "commtrace::program") == 0)
        process->program = value.stringRef;
    else if (strcmp(key, "commtrace::begin") == 0)
        process->begin = value.uint64;
    else if (strcmp(key, "commtrace::end") == 0)
        process->end = value.uint64;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                       OTF2_LocationType type, uint64_t event_count, OTF2_LocationGroupRef group)
{
    struct ct_archive *archive = context;
    bool is_network = archive->is_ours && self >> 32 == CT_OTF2_NETWORK_INDEX;
    if ((type == OTF2_LOCATION_TYPE_METRIC && !is_network) ||
        ct_archive_find(archive, CT_ARCHIVE_LOCATIONS, self) != NULL)
        return OTF2_CALLBACK_SUCCESS;
    arrput(archive->locations, add(archive, CT_ARCHIVE_LOCATIONS, self, sizeof(struct ct_archive_location)));
    *arrlast(archive->locations) = (struct ct_archive_location){
        self, name, group, event_count, .is_stream = type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM, is_network};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_region(void *archive, OTF2_RegionRef self, OTF2_StringRef name, OTF2_StringRef canonical,
                                     OTF2_StringRef description, OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                     OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first_line,
                                     uint32_t last_line)
{
    return DEFINE(archive, CT_ARCHIVE_REGIONS, self, struct ct_archive_region, name, description, paradigm,
                  .role = role);
}

static OTF2_CallbackCode take_group(void *archive, OTF2_GroupRef self, OTF2_StringRef name, OTF2_GroupType type,
                                    OTF2_Paradigm paradigm, OTF2_GroupFlag flags, uint32_t size,
                                    const uint64_t *members)
{
    bool lists_all = type == OTF2_GROUP_TYPE_COMM_LOCATIONS;
    if (size > CT_MAX_RANKS || (!lists_all && type != OTF2_GROUP_TYPE_COMM_GROUP && type != OTF2_GROUP_TYPE_COMM_SELF))
        return OTF2_CALLBACK_SUCCESS;
    struct ct_archive_group *group = add(archive, lists_all ? CT_ARCHIVE_PARADIGMS : CT_ARCHIVE_GROUPS,
                                         lists_all ? paradigm : self, sizeof *group + size * sizeof *members);
    *group = (struct ct_archive_group){type, paradigm, (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0, size,
                                       strcmp(ct_archive_string(archive, name), CT_OTF2_TWIN_GROUP) == 0};
    for (uint32_t i = 0; i < size; i++)
        group->members[i] = members[i];
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode add_comm(struct ct_archive *archive, enum ct_archive_table table, uint32_t self,
                                  struct ct_archive_comm comm)
{
    if (ct_archive_find(archive, table, self) == NULL)
        arrput(archive->handles, ct_archive_handle(table, self));
    *(struct ct_archive_comm *)add(archive, table, self, sizeof comm) = comm;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode take_comm(void *archive, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef group,
                                   OTF2_CommRef parent, OTF2_CommFlag flags)
{
    return add_comm(archive, CT_ARCHIVE_COMMS, self, (struct ct_archive_comm){name, group, parent});
}

static OTF2_CallbackCode take_window(void *archive, OTF2_RmaWinRef self, OTF2_StringRef name, OTF2_CommRef comm,
                                     OTF2_RmaWinFlag flags)
{
    return add_comm(archive, CT_ARCHIVE_WINDOWS, self, (struct ct_archive_comm){name, OTF2_UNDEFINED_GROUP, comm});
}

static OTF2_CallbackCode take_file(void *archive, OTF2_IoHandleRef self, OTF2_StringRef name, OTF2_IoFileRef file,
                                   OTF2_IoParadigmRef paradigm, OTF2_IoHandleFlag flags, OTF2_CommRef comm,
                                   OTF2_IoHandleRef parent)
{
    return add_comm(archive, CT_ARCHIVE_FILES, self, (struct ct_archive_comm){name, OTF2_UNDEFINED_GROUP, comm});
}

/* NOLINTEND(misc-unused-parameters) */

static bool read_definitions(struct ct_archive *archive)
{
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(archive->reader);
    if (reader == NULL)
        return false;
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, take_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, take_string);
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, take_attribute);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, take_node);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodePropertyCallback(callbacks, take_node_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, take_process);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks, take_process_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, take_location);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, take_region);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, take_group);
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(callbacks, take_comm);
    OTF2_GlobalDefReaderCallbacks_SetRmaWinCallback(callbacks, take_window);
    OTF2_GlobalDefReaderCallbacks_SetIoHandleCallback(callbacks, take_file);
    OTF2_Reader_RegisterGlobalDefCallbacks(archive->reader, reader, callbacks, archive);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    uint64_t count;
    return OTF2_Reader_ReadAllGlobalDefinitions(archive->reader, reader, &count) == OTF2_SUCCESS;
}

static void give_rank(struct ct_archive *archive, OTF2_LocationRef location)
{
    struct ct_archive_process *process = ct_archive_process_of(archive, location);
    if (process != NULL && process->rank < 0 && archive->rank_count < CT_MAX_RANKS &&
        strcmp(ct_archive_string(archive, process->state), "unknown") != 0)
        process->rank = archive->rank_count++;
}

bool ct_archive_open(const char *anchor, struct ct_archive *archive)
{
    *archive = (struct ct_archive){.is_ours = ct_otf2_is_ours(anchor), .clock_error_ns = -1};
    archive->reader = ct_otf2_open_reader(anchor);
    if (!read_definitions(archive))
        return false;
    const struct ct_archive_group *world = ct_archive_find(archive, CT_ARCHIVE_PARADIGMS, OTF2_PARADIGM_MPI);
    for (uint32_t i = 0; world != NULL && i < world->size; i++)
        give_rank(archive, world->members[i]);
    for (size_t i = 0; i < arrlenu(archive->locations); i++)
        give_rank(archive, archive->locations[i]->id);
    return archive->ticks_per_second != 0;
}

void ct_archive_close(struct ct_archive *archive)
{
    if (archive->reader != NULL)
        OTF2_Reader_Close(archive->reader);
    for (unsigned table = 0; table < CT_ARCHIVE_TABLE_COUNT; table++)
        ct_map_free_all(&archive->tables[table]);
    arrfree(archive->locations);
    arrfree(archive->handles);
    arrfree(archive->problems);
}

const char *ct_archive_string(const struct ct_archive *archive, OTF2_StringRef string)
{
    const char *text = ct_archive_find(archive, CT_ARCHIVE_STRINGS, string);
    return text != NULL ? text : "";
}

struct ct_archive_process *ct_archive_process_of(const struct ct_archive *archive, OTF2_LocationRef id)
{
    const struct ct_archive_location *location = ct_archive_find(archive, CT_ARCHIVE_LOCATIONS, id);
    const struct ct_archive_process *group =
        location != NULL ? ct_archive_find(archive, CT_ARCHIVE_PROCESSES, location->group) : NULL;
    return group != NULL ? ct_archive_find(archive, CT_ARCHIVE_PROCESSES, group->creator) : NULL;
}

const struct ct_archive_group *ct_archive_members(const struct ct_archive *archive, uint64_t handle)
{
    const struct ct_archive_comm *comm = ct_archive_find(archive, handle >> 32, (uint32_t)handle);
    if (comm != NULL && handle >> 32 != CT_ARCHIVE_COMMS)
        comm = ct_archive_find(archive, CT_ARCHIVE_COMMS, comm->parent);
    return comm != NULL ? ct_archive_find(archive, CT_ARCHIVE_GROUPS, comm->group) : NULL;
}

uint64_t ct_archive_original(const struct ct_archive *archive, uint64_t handle)
{
    const struct ct_archive_group *group = ct_archive_members(archive, handle);
    if (group == NULL || !group->is_of_twin || handle >> 32 != CT_ARCHIVE_COMMS)
        return handle;
    const struct ct_archive_comm *twin = ct_archive_find(archive, CT_ARCHIVE_COMMS, (uint32_t)handle);
    return ct_archive_handle(CT_ARCHIVE_COMMS, twin->parent);
}

OTF2_LocationRef ct_archive_member(const struct ct_archive *archive, const struct ct_archive_group *group,
                                   uint32_t position)
{
    const struct ct_archive_group *all = ct_archive_find(archive, CT_ARCHIVE_PARADIGMS, group->paradigm);
    return all != NULL && group->members[position] < all->size ? all->members[group->members[position]]
                                                               : OTF2_UNDEFINED_LOCATION;
}

int64_t ct_archive_time(const struct ct_archive *archive, OTF2_TimeStamp ticks)
{
    return ticks < archive->first_tick
               ? 0
               : ct_time_limit((__int128)(ticks - archive->first_tick) * 1000000000 / archive->ticks_per_second);
}
