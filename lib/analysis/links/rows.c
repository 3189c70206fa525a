#include "lib/analysis/links/rows.h"

struct figure {
    double value, weight;
};

static int compare_figures(const void *left, const void *right)
{
    const struct figure *a = left, *b = right;
    int order = (a->value > b->value) - (a->value < b->value);
    return order ? order : (a->weight > b->weight) - (a->weight < b->weight);
}

/* That of the middle byte, or -1. It frees the figures. */
static double take_median(struct figure *figures)
{
    double total = 0, passed = 0, median = -1;
    ct_array_sort(figures, sizeof *figures, compare_figures);
    for (size_t i = 0; i < arrlenu(figures); i++)
        total += figures[i].weight;
    for (size_t i = 0; i < arrlenu(figures) && 2 * passed <= total; i++) {
        passed += figures[i].weight;
        median = figures[i].value;
    }
    arrfree(figures);
    return median;
}

/* A timing that is too short would show a rate that the link does not have. It counts only where even that is low. */
static void rate_link(const struct ct_timing *timings, size_t count, struct ct_link_row *row)
{
    struct figure *rates = NULL, *factors = NULL;
    for (const struct ct_timing *timing = timings; timing != timings + count; timing++) {
        double weight = timing->weight * timing->load;
        if (timing->is_too_short && (timing->expected_ns <= 0 || timing->ns < timing->expected_ns))
            continue;
        arrput(rates, ((struct figure){1e9 * timing->bytes / timing->ns, weight}));
        if (timing->expected_ns > 0)
            arrput(factors, ((struct figure){timing->ns / timing->expected_ns, weight}));
    }
    row->rate = take_median(rates);
    row->slowness = take_median(factors);
}

static int compare_cells(const void *left, const void *right)
{
    const struct ct_matrix_cell *a = left, *b = right;
    return a->from != b->from ? ct_array_order(a->from, b->from) : ct_array_order(a->to, b->to);
}

static void add_link(const struct ct_links *links, const struct ct_matrix *matrix, const struct ct_timing *timings,
                     size_t count, struct ct_link_row **rows)
{
    const struct ct_process *processes = links->scope->info->processes;
    const struct ct_matrix_cell key = {processes[timings->from].rank, processes[timings->to].rank, .bytes = 0};
    struct ct_link_row *sum = ct_map_get(&links->sums, (struct ct_key){(uint64_t)key.from, (uint64_t)key.to});
    if (sum != NULL && timings->method == CT_BY_TRANSFERS)
        rate_link(timings, count, sum);

    const struct ct_matrix_cell *cells = matrix->cells[CT_TRAFFIC_MESSAGES];
    const struct ct_matrix_cell *cell = cells ? bsearch(&key, cells, arrlenu(cells), sizeof key, compare_cells) : NULL;
    if (sum != NULL || cell == NULL || timings->method != CT_BY_MESSAGES)
        return;
    struct ct_link_row row = {key.from,    key.to,     .source = "messages", cell->messages,
                              cell->bytes, UINT64_MAX, {-1, -1, -1}};
    rate_link(timings, count, &row);
    arrput(*rows, row);
}

static int compare_ranks(const void *rank, const void *process)
{
    return ct_array_order(*(const int32_t *)rank, ((const struct ct_process *)process)->rank);
}

static const char *host_of(const struct ct_trace_info *info, int32_t rank)
{
    const struct ct_process *process =
        bsearch(&rank, info->processes, info->process_count, sizeof *process, compare_ranks);
    return process != NULL ? process->host->name : NULL;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ct_link_row *a = left, *b = right;
    int order = (a->slowness < b->slowness) - (a->slowness > b->slowness);
    order = order ? order : ct_array_order(a->from, b->from);
    return order ? order : ct_array_order(a->to, b->to);
}

static bool is_same_link(const struct ct_timing *a, const struct ct_timing *b)
{
    return a->method == b->method && a->from == b->from && a->to == b->to && a->is_at_sender == b->is_at_sender;
}

struct ct_link_row *ct_link_rows_list(const struct ct_links *links, const struct ct_matrix *matrix)
{
    struct ct_link_row *rows = NULL;
    for (size_t i = 0; i < links->sums.capacity; i++) {
        struct ct_link_row *sum = links->sums.entries[i].value;
        if (sum != NULL)
            sum->source = "transfers", sum->rate = sum->slowness = -1;
    }
    const struct ct_timing *timings = links->timings;
    for (size_t first = 0, end = 0; first < arrlenu(timings); first = end) {
        while (end < arrlenu(timings) && is_same_link(&timings[end], &timings[first]))
            end++;
        if (timings[first].method != CT_BY_COLLECTIVES && !timings[first].is_at_sender)
            add_link(links, matrix, timings + first, end - first, &rows);
    }
    for (size_t i = 0; i < links->sums.capacity; i++) {
        if (links->sums.entries[i].value != NULL)
            arrput(rows, *(struct ct_link_row *)links->sums.entries[i].value);
    }
    for (size_t i = 0; i < arrlenu(rows); i++) {
        rows[i].from_host = host_of(links->scope->info, rows[i].from);
        rows[i].to_host = host_of(links->scope->info, rows[i].to);
    }
    ct_array_sort(rows, sizeof *rows, compare_rows);
    return rows;
}
