#include "lib/analysis/profile/rows.h"

#include <sys/param.h>

#include "lib/model/activity.h"

static void add_sums(struct ct_profile_sums *to, const struct ct_profile_sums *sums)
{
    to->calls += sums->calls;
    to->operations += sums->operations;
    to->bytes += sums->bytes;
    to->gpu_runs += sums->gpu_runs;
    to->flops += sums->flops;
    to->timed_flops += sums->timed_flops;
    to->host_ns += sums->host_ns;
    to->gpu_ns += sums->gpu_ns;
    to->work_ns += sums->work_ns;
    to->transfer_ns += sums->transfer_ns;
    to->wait_ns += sums->wait_ns;
    to->instances += sums->instances;
    to->range_ns += sums->range_ns;
    to->shared_ns += sums->shared_ns;
    to->min_bytes = MIN(to->min_bytes, sums->min_bytes);
    to->max_bytes = MAX(to->max_bytes, sums->max_bytes);
    ct_histogram_merge(&to->host_times, &sums->host_times);
    ct_histogram_merge(&to->gpu_times, &sums->gpu_times);
}

void ct_profile_sums_free(struct ct_profile_sums *sums)
{
    ct_histogram_free(&sums->host_times);
    ct_histogram_free(&sums->gpu_times);
}

void ct_profile_rows_add(struct ct_profile_rows *table, struct ct_profile_key key, const struct ct_profile_sums *sums)
{
    /* No table has both a communicator and a region, nor both a site and a size. */
    struct ct_key hashed = {(uintptr_t)key.region | (uintptr_t)key.comm, (uintptr_t)key.site.site | key.size_class};
    size_t number = ct_map_number(&table->numbers, hashed);
    if (number == arrlenu(table->rows))
        arrput(table->rows, ((struct ct_profile_row){key, .sums.min_bytes = UINT64_MAX}));
    add_sums(&table->rows[number].sums, sums);
}

static void wire_row(struct ct_wire *wire, struct ct_profile_key *key, struct ct_profile_sums *sums)
{
    CT_WIRE(wire, *key);
    ct_wire_region(wire, &key->region);
    ct_wire_comm(wire, &key->comm);
    ct_wire_site(wire, &key->site);
    CT_WIRE(wire, *sums);
    CT_WIRE_ARRAY(wire, sums->host_times.counts);
    CT_WIRE_ARRAY(wire, sums->gpu_times.counts);
}

void ct_profile_rows_save(struct ct_profile_rows *table, struct ct_wire *wire)
{
    ct_wire_count(wire, arrlenu(table->rows));
    for (size_t i = 0; i < arrlenu(table->rows); i++)
        wire_row(wire, &table->rows[i].key, &table->rows[i].sums);
}

void ct_profile_rows_merge(struct ct_profile_rows *table, struct ct_wire *wire)
{
    for (size_t count = ct_wire_count(wire, 0); count > 0; count--) {
        struct ct_profile_row row;
        wire_row(wire, &row.key, &row.sums);
        ct_profile_rows_add(table, row.key, &row.sums);
        ct_profile_sums_free(&row.sums);
    }
}

static void name_row(struct ct_profile_row *row)
{
    const struct ct_profile_key *key = &row->key;
    row->name = key->comm ? key->comm->name : key->region ? key->region->name : "(no range)";
    row->site = key->site.site ? key->site.site->name : NULL;
    if (key->comm) {
        row->library = ct_library_name(key->comm->library);
        row->comm_size = (int32_t)key->comm->size;
    } else if (key->region && key->region->kind == CT_REGION_FUNCTION) {
        row->library = ct_library_name(key->region->library);
        row->moves_data = ct_activity_moves_data(key->region->op);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_profile_row *a = left, *b = right;
    int order = ct_array_order(b->sums.host_ns + b->sums.gpu_ns, a->sums.host_ns + a->sums.gpu_ns);
    order = order ? order : ct_array_order(b->sums.range_ns, a->sums.range_ns);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : ct_site_compare(a->key.site.site, b->key.site.site);
    order = order ? order : ct_array_order(a->key.size_class, b->key.size_class);
    if (order == 0 && a->key.region && b->key.region)
        return ct_array_order(a->key.region->kind, b->key.region->kind);
    return order == 0 && a->key.comm && b->key.comm ? ct_array_order(a->key.comm->index, b->key.comm->index) : order;
}

static void fold_the_least(struct ct_profile_row **rows)
{
    if (arrlenu(*rows) <= CT_PROFILE_ROW_LIMIT + 1)
        return;
    struct ct_profile_row others = {.name = "(others)", .comm_size = -1, .sums.min_bytes = UINT64_MAX};
    for (size_t i = CT_PROFILE_ROW_LIMIT; i < arrlenu(*rows); i++) {
        add_sums(&others.sums, &(*rows)[i].sums);
        ct_profile_sums_free(&(*rows)[i].sums);
    }
    arrsetlen(*rows, CT_PROFILE_ROW_LIMIT);
    arrput(*rows, others);
    ct_array_sort(*rows, sizeof **rows, compare_rows);
}

/* Of a row's parts of shared kernels, how much still counts as transfer; negative if it has more waiting than time. */
static int64_t spare_time(const struct ct_profile_sums *sums)
{
    return sums->shared_ns > 0 ? MIN(sums->transfer_ns - sums->wait_ns, sums->shared_ns) : 0;
}

/* A kernel's waiting goes to one of its operations, which has only a part of its time. What does not fit there moves to
 * the other rows that shared kernels, or a send would seem to transfer while the receive beside it waits. */
static void spread_waiting(struct ct_profile_row *rows)
{
    int64_t excess = 0, room = 0;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        excess += MAX(-spare_time(&rows[i].sums), 0);
        room += MAX(spare_time(&rows[i].sums), 0);
    }
    double moved = (double)MIN(excess, room);
    for (size_t i = 0; moved > 0 && i < arrlenu(rows); i++) {
        int64_t spare = spare_time(&rows[i].sums);
        rows[i].sums.wait_ns +=
            (int64_t)((double)spare * (moved / (double)(spare > 0 ? room : excess)) + (spare > 0 ? 0.5 : -0.5));
    }
}

static void finish_row(struct ct_profile_row *row)
{
    struct ct_profile_sums *sums = &row->sums;
    sums->transfer_ns = MAX(sums->transfer_ns - sums->wait_ns, 0);
    row->host_median_ns = ct_histogram_percentile(&sums->host_times, 50);
    row->host_p99_ns = ct_histogram_percentile(&sums->host_times, 99);
    row->gpu_median_ns = ct_histogram_percentile(&sums->gpu_times, 50);
    row->gpu_p99_ns = ct_histogram_percentile(&sums->gpu_times, 99);
    row->flop_rate =
        sums->timed_flops && sums->gpu_ns > 0 ? (double)sums->timed_flops * 1e9 / (double)sums->gpu_ns : -1;
    row->byte_rate = sums->bytes && sums->gpu_ns > 0 ? (double)sums->bytes * 1e9 / (double)sums->gpu_ns : -1;
    ct_profile_sums_free(sums);
}

void ct_profile_rows_finish(struct ct_profile_rows *table)
{
    ct_map_free(&table->numbers);
    for (size_t i = arrlenu(table->rows); i-- > 0;) {
        struct ct_profile_sums *sums = &table->rows[i].sums;
        name_row(&table->rows[i]);
        if (!sums->calls && !sums->instances && !sums->operations && !sums->gpu_runs && !sums->host_ns &&
            !sums->gpu_ns && !sums->wait_ns) {
            ct_profile_sums_free(sums);
            arrdelswap(table->rows, i);
        }
    }
    ct_array_sort(table->rows, sizeof *table->rows, compare_rows);
    fold_the_least(&table->rows);
    spread_waiting(table->rows);
    for (size_t i = 0; i < arrlenu(table->rows); i++)
        finish_row(&table->rows[i]);
}

void ct_profile_rows_free(struct ct_profile_rows *table)
{
    for (size_t i = 0; i < arrlenu(table->rows); i++)
        ct_profile_sums_free(&table->rows[i].sums);
    arrfree(table->rows);
    ct_map_free(&table->numbers);
}
