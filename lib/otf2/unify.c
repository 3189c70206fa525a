/* Brings together what the tasks of a team have numbered each by itself. The events stay as they were written: a
 * mapping table beside each location translates them as they are read. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/base/array.h"
#include "lib/otf2/conversion.h"
#include "lib/otf2/library.h"

/* Adds the names of all tasks to those of the leader, and returns the numbers that this task's names have there. */
static uint32_t *merge_names(const struct ct_team *team, struct ct_otf2_names *names)
{
    uint32_t own_count = ct_otf2_names_count(names);
    char *packed = ct_otf2_names_pack(names);
    struct ct_parcel *parcels = ct_team_gather(team, packed, arrlenu(packed));
    for (unsigned task = 0; task < team->task_count; task++)
        ct_otf2_names_unpack(names, (const char *)parcels[task].bytes, parcels[task].size);
    ct_team_free_parcels(team, parcels);
    arrfree(packed);

    packed = team->task == 0 ? ct_otf2_names_pack(names) : NULL;
    parcels = ct_team_share(team, packed, arrlenu(packed));
    struct ct_otf2_names merged = {0};
    ct_otf2_names_unpack(&merged, (const char *)parcels[0].bytes, parcels[0].size);
    ct_team_free_parcels(team, parcels);
    arrfree(packed);

    uint32_t *numbers = NULL;
    for (uint32_t i = 0; i < own_count; i++)
        arrput(numbers, ct_otf2_names_add(&merged, ct_otf2_names_text(names, i)));
    ct_otf2_names_free(&merged);
    return numbers;
}

/* Returns the stb_ds array with the elements of all tasks. Unless it is for all, only task 0 gets any. */
static void *gather_list(const struct ct_team *team, void *list, size_t element_size, bool is_for_all)
{
    struct ct_parcel *parcels = (is_for_all ? ct_team_share : ct_team_gather)(team, list, arrlenu(list) * element_size);
    ct_array_clear(list);
    for (size_t task = 0, count = 0; task < team->task_count; count += parcels[task++].size / element_size) {
        if (parcels[task].size == 0)
            continue;
        list = ct_array_reach(list, element_size, count + parcels[task].size / element_size - 1);
        memcpy((char *)list + count * element_size, parcels[task].bytes, parcels[task].size);
    }
    ct_team_free_parcels(team, parcels);
    return list;
}

/* NULL where no number changes. */
static OTF2_IdMap *make_map(const uint32_t *numbers)
{
    return numbers ? OTF2_IdMap_CreateFromUint32Array(arrlenu(numbers), numbers, true) : NULL;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t longest_list(const struct ct_otf2_conversion *conversion)
{
    size_t longest = conversion->rank_count + arrlenu(conversion->homes);
    for (size_t i = 0; i < conversion->info->comm_count; i++)
        longest = larger(longest, conversion->info->comms[i].size);
    size_t mapped = conversion->options->attach ? ct_otf2_names_count(&conversion->strings) : 0;
    return larger(longest, larger(mapped, ct_otf2_names_count(&conversion->regions)));
}

/* From a location to the OTF2_IdMap that makes twins of its communicators. */
static struct ct_map map_twins(struct ct_otf2_conversion *conversion)
{
    struct ct_map maps = {0};
    if (!conversion->options->nccl_as_mpi)
        ct_otf2_find_twins(conversion->homes);
    for (size_t i = 0; i < arrlenu(conversion->homes); i++) {
        const struct ct_otf2_home *home = &conversion->homes[i];
        if (home->twin == 0)
            continue;
        void **map = ct_map_place(&maps, (struct ct_key){.low = home->location});
        *map = *map != NULL ? *map : OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, 1);
        OTF2_IdMap_AddIdPair(*map, conversion->refs[home->comm].comm, ct_otf2_twin_ref(conversion, home));
    }
    return maps;
}

/* Readers want this file for every location, even an empty one. */
static void write_local_definitions(struct ct_otf2_conversion *conversion, const uint32_t *strings,
                                    const uint32_t *regions)
{
    OTF2_IdMap *string_map = make_map(strings);
    OTF2_IdMap *region_map = make_map(regions);
    struct ct_map twins = map_twins(conversion);
    ct_otf2_size_definitions(conversion->archive, longest_list(conversion));
    OTF2_Archive_OpenDefFiles(conversion->archive);
    for (size_t i = 0; i < arrlenu(conversion->locations); i++) {
        OTF2_DefWriter *out = OTF2_Archive_GetDefWriter(conversion->archive, conversion->locations[i].id);
        if (string_map)
            OTF2_DefWriter_WriteMappingTable(out, OTF2_MAPPING_STRING, string_map);
        if (region_map)
            OTF2_DefWriter_WriteMappingTable(out, OTF2_MAPPING_REGION, region_map);
        const OTF2_IdMap *comm_map = ct_map_get(&twins, (struct ct_key){.low = conversion->locations[i].id});
        if (comm_map)
            OTF2_DefWriter_WriteMappingTable(out, OTF2_MAPPING_COMM, comm_map);
        OTF2_Archive_CloseDefWriter(conversion->archive, out);
    }
    OTF2_Archive_CloseDefFiles(conversion->archive);
    OTF2_IdMap_Free(string_map);
    OTF2_IdMap_Free(region_map);
    for (size_t i = 0; i < twins.capacity; i++)
        OTF2_IdMap_Free(twins.entries[i].value);
    ct_map_free(&twins);
}

void ct_otf2_unify(struct ct_otf2_conversion *conversion)
{
    const struct ct_team *team = ct_trace_team(conversion->trace);
    if (team->tasks == NULL) {
        write_local_definitions(conversion, NULL, NULL);
        return;
    }
    uint32_t *strings = merge_names(team, &conversion->strings);
    uint32_t *regions = merge_names(team, &conversion->regions);
    conversion->homes = gather_list(team, conversion->homes, sizeof *conversion->homes, true);
    write_local_definitions(conversion, strings, regions);

    for (size_t i = 0; strings && i < arrlenu(conversion->locations); i++)
        conversion->locations[i].name = strings[conversion->locations[i].name];
    conversion->locations = gather_list(team, conversion->locations, sizeof *conversion->locations, false);
    arrfree(strings);
    arrfree(regions);
}
