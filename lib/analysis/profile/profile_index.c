/* Every event goes to five rows, so they are found by array look-ups. Only a site that is not cached needs a hash. */
#include "lib/analysis/profile/profile_index.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/model/activity.h"
#include "lib/symbols/site.h"

#define SITE_CACHE_BITS 6

struct numbered {
    uint64_t key;
    uint32_t value;
};

struct named {
    char *key;
    uint32_t value;
};

/* Addresses differ from process to process, so sites are joined by their names. */
struct process_sites {
    struct numbered cache[1 << SITE_CACHE_BITS];
    struct numbered *by_address;
};

struct function_rows {
    uint32_t row;
    uint32_t *by_size_class;
    struct named *by_site;
};

struct ct_profile_index {
    uint32_t *by_region; /* the row of a range or kernel, or the position of a function in `functions`; from 1 */
    uint32_t *by_comm;
    struct function_rows *functions;
    struct process_sites *processes;
    uint32_t outside_ranges;
    uint32_t others[CT_PROFILE_TABLE_COUNT];
};

void ct_profile_index_open(struct ct_profile *profile)
{
    profile->index = ct_array_reach(NULL, sizeof *profile->index, 0);
}

void ct_profile_index_close(struct ct_profile *profile)
{
    struct ct_profile_index *index = profile->index;
    if (!index)
        return;
    for (size_t i = 0; i < arrlenu(index->functions); i++) {
        arrfree(index->functions[i].by_size_class);
        shfree(index->functions[i].by_site);
    }
    for (size_t i = 0; i < arrlenu(index->processes); i++)
        hmfree(index->processes[i].by_address);
    arrfree(index->by_region);
    arrfree(index->by_comm);
    arrfree(index->functions);
    arrfree(index->processes);
    arrfree(profile->index);
}

static uint32_t add_row(struct ct_profile *profile, enum ct_profile_table table, struct ct_profile_row row)
{
    if (profile->index->others[table])
        return profile->index->others[table];
    if (arrlenu(profile->rows[table]) == CT_PROFILE_ROW_LIMIT) {
        row = (struct ct_profile_row){.name = "(others)", .comm_size = -1, .min_bytes = UINT64_MAX};
        profile->index->others[table] = CT_PROFILE_ROW_LIMIT + 1;
    }
    arrput(profile->rows[table], row);
    return (uint32_t)arrlenu(profile->rows[table]);
}

static struct ct_profile_row function_row(const struct ct_region *function)
{
    return (struct ct_profile_row){.name = function->name,
                                   .library = ct_library_name(function->library),
                                   .moves_data = ct_activity_moves_data(function->op),
                                   .min_bytes = UINT64_MAX};
}

static struct function_rows *find_function(struct ct_profile *profile, const struct ct_region *function)
{
    struct ct_profile_index *index = profile->index;
    uint32_t *position = CT_ARRAY_AT(index->by_region, function->index);
    if (CT_UNLIKELY(*position == 0)) {
        struct function_rows rows = {.row = add_row(profile, CT_PROFILE_FUNCTIONS, function_row(function))};
        arrput(index->functions, rows);
        *position = (uint32_t)arrlenu(index->functions);
    }
    return &index->functions[*position - 1];
}

static uint32_t find_named(struct ct_profile *profile, enum ct_profile_table table, uint32_t *row, const char *name)
{
    if (CT_UNLIKELY(*row == 0))
        *row = add_row(profile, table, (struct ct_profile_row){.name = name});
    return *row;
}

static uint32_t find_range(struct ct_profile *profile, const struct ct_region *range)
{
    if (!range)
        return find_named(profile, CT_PROFILE_RANGES, &profile->index->outside_ranges, "(no range)");
    return find_named(profile, CT_PROFILE_RANGES, CT_ARRAY_AT(profile->index->by_region, range->index), range->name);
}

uint32_t ct_profile_index_kernel(struct ct_profile *profile, const struct ct_region *region)
{
    return find_named(profile, CT_PROFILE_KERNELS, CT_ARRAY_AT(profile->index->by_region, region->index), region->name);
}

static uint32_t find_comm(struct ct_profile *profile, const struct ct_comm *comm)
{
    uint32_t *row = CT_ARRAY_AT(profile->index->by_comm, comm->index);
    if (CT_UNLIKELY(*row == 0))
        *row = add_row(profile, CT_PROFILE_COMMS,
                       (struct ct_profile_row){.name = comm->name,
                                               .library = ct_library_name(comm->library),
                                               .comm_size = (int32_t)comm->size});
    return *row;
}

static uint32_t find_size(struct ct_profile *profile, struct function_rows *function, const struct ct_place *place)
{
    unsigned size_class = ct_activity_size_class(place->bytes);
    uint32_t *number = CT_ARRAY_AT(function->by_size_class, size_class);
    if (CT_UNLIKELY(*number == 0))
        *number = add_row(profile, CT_PROFILE_SIZES, function_row(place->function));

    struct ct_profile_row *row = &profile->rows[CT_PROFILE_SIZES][*number - 1];
    row->min_bytes = MIN(row->min_bytes, place->bytes);
    row->max_bytes = MAX(row->max_bytes, place->bytes);
    return *number;
}

static uint32_t name_site(struct ct_profile *profile, struct function_rows *function, const struct ct_place *place)
{
    struct ct_profile_row row = function_row(place->function);
    row.site = ct_site_find(profile->trace, place->process, place->site)->name;
    uint32_t number = shget(function->by_site, row.site);
    if (number == 0) {
        number = add_row(profile, CT_PROFILE_SITES, row);
        shput(function->by_site, row.site, number);
    }
    return number;
}

static uint32_t find_site(struct ct_profile *profile, struct function_rows *function, const struct ct_place *place)
{
    /* One site may call several functions through a pointer. Addresses leave their top 16 bits free. */
    uint64_t key = place->site ^ (uint64_t)function->row << 48;
    struct process_sites *sites = CT_ARRAY_AT(profile->index->processes, place->process->index);
    struct numbered *cached = &sites->cache[key * 0x9e3779b97f4a7c15 >> (64 - SITE_CACHE_BITS)];
    if (CT_LIKELY(cached->key == key && cached->value))
        return cached->value;

    uint32_t number = hmget(sites->by_address, key);
    if (number == 0) {
        number = name_site(profile, function, place);
        hmput(sites->by_address, key, number);
    }
    *cached = (struct numbered){key, number};
    return number;
}

struct ct_profile_rows ct_profile_index_find(struct ct_profile *profile, const struct ct_place *place)
{
    struct function_rows *function = find_function(profile, place->function);
    struct ct_profile_rows rows;
    rows.in[CT_PROFILE_FUNCTIONS] = function->row;
    rows.in[CT_PROFILE_COMMS] = place->comm ? find_comm(profile, place->comm) : 0;
    rows.in[CT_PROFILE_SIZES] = place->has_size ? find_size(profile, function, place) : 0;
    rows.in[CT_PROFILE_RANGES] = find_range(profile, place->range);
    rows.in[CT_PROFILE_SITES] = find_site(profile, function, place);
    return rows;
}
