/* Joins each table's columns to its rows. */
#include "lib/table/table.h"

#include "lib/base/array.h"
#include "lib/base/parse.h"
#include "lib/table/columns.h"
#include "lib/table/wording.h"

#define ROWS(array) (array), sizeof *(array), arrlenu(array)

struct ct_table ct_table_get(const struct ct_report *report, enum ct_table_id id)
{
    static const struct ct_analysis no_analysis;
    static const struct ct_report no_report = {.analysis = &no_analysis};
    report = report ? report : &no_report;

    const struct ct_analysis *analysis = report->analysis;
    const struct ct_profile_rows *profile = analysis->profile.tables;
    struct ct_matrix_cell *const *cells = analysis->matrix.cells;
    const struct ct_table tables[CT_TABLE_COUNT] = {
        {"summary", "Summary", ct_columns_summary, &report->summary, sizeof report->summary, 1},
        {"findings", "Findings", ct_columns_findings, ROWS(report->findings)},
        {"doubts", "Doubts about the figures", ct_columns_doubts, ROWS(report->doubts)},
        {"time", "Where the time went", ct_columns_time, ROWS(report->time)},
        {"functions", "Functions", ct_columns_functions, ROWS(profile[CT_PROFILE_FUNCTIONS].rows)},
        {"communicators", "Communicators", ct_columns_communicators, ROWS(report->comms)},
        {"sizes", "Message sizes", ct_columns_sizes, ROWS(profile[CT_PROFILE_SIZES].rows)},
        {"ranges", "NVTX ranges", ct_columns_ranges, ROWS(profile[CT_PROFILE_RANGES].rows)},
        {"sites", "Call sites", ct_columns_sites, ROWS(profile[CT_PROFILE_SITES].rows)},
        {"paths", "Call paths", ct_columns_paths, ROWS(report->tree)},
        {"kernels", "Kernels and copies", ct_columns_kernels, ROWS(profile[CT_PROFILE_KERNELS].rows)},
        {"bandwidth", "Bandwidth", ct_columns_bandwidth, ROWS(analysis->bandwidth.rows)},
        {"ranks", "Ranks", ct_columns_ranks, ROWS(report->ranks)},
        {"waits", "Waiting and its causes", ct_columns_waits, ROWS(analysis->ranks.waits)},
        {"matrix", "Point-to-point traffic", ct_columns_matrix, ROWS(cells[CT_TRAFFIC_MESSAGES])},
        {"one_sided_matrix", "One-sided traffic", ct_columns_matrix, ROWS(cells[CT_TRAFFIC_ONE_SIDED])},
        {"collective_matrix", "Collective traffic", ct_columns_collective_matrix, ROWS(cells[CT_TRAFFIC_COLLECTIVE])},
        {"suspicious", "Suspicious use", ct_columns_suspicious, ROWS(analysis->suspicious.notes.rows)},
        {"steps", "Steps", ct_columns_steps, ROWS(analysis->steps.rows)},
        {"links", "Links", ct_columns_links, ROWS(analysis->links.rows)},
    };
    return tables[id];
}

struct ct_cell ct_table_cell(const struct ct_table *table, size_t row, const struct ct_column *column)
{
    const void *field = (const char *)table->rows + row * table->row_size + column->offset;
    struct ct_cell cell = {0};
    switch (column->type) {
    case CT_COLUMN_TEXT:
    case CT_COLUMN_CHARS:
        cell.text = column->type == CT_COLUMN_TEXT ? *(const char *const *)field : field;
        cell.is_known = cell.text != NULL;
        return cell;
    case CT_COLUMN_PATH:
        cell.path = *(const struct ct_site *const *)field;
        cell.is_known = cell.path != NULL && cell.path->frame_count > 0;
        cell.text = cell.is_known ? cell.path->outline : NULL;
        return cell;
    case CT_COLUMN_RANKS:
        cell.ranks = ((const struct ct_rank_list *)field)->ranks;
        cell.text = ((const struct ct_rank_list *)field)->text;
        cell.is_known = cell.text != NULL;
        return cell;
    case CT_COLUMN_NUMBER:
        cell.integer = *(const int32_t *)field;
        break;
    case CT_COLUMN_INDEX:
    case CT_COLUMN_COUNT:
    case CT_COLUMN_BYTES:
    case CT_COLUMN_TIME:
        cell.integer = *(const int64_t *)field;
        break;
    default:
        cell.real = *(const double *)field;
    }
    cell.is_known = cell.integer >= 0 && cell.real >= 0;
    return cell;
}

bool ct_table_shows(const struct ct_table *table, const struct ct_column *column, size_t rows)
{
    for (size_t row = 0; column->heading && row < rows; row++) {
        struct ct_cell cell = ct_table_cell(table, row, column);
        if (cell.is_known && (cell.text || cell.integer > 0 || cell.real > 0 || column->type == CT_COLUMN_NUMBER ||
                              column->type == CT_COLUMN_INDEX))
            return true;
    }
    return false;
}

static uint32_t tables_named(char *name)
{
    int unused;
    for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++)
        if (ct_parse_choice(name, ct_table_get(NULL, id).name, &unused))
            return 1U << id;
    return ct_parse_choice(name, "all", &unused) ? CT_TABLES_ALL : 0;
}

static bool refuse_name(const char *name, struct ct_error *error)
{
    char *known = NULL;
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++)
        ct_wording_append(&known, "%s, ", ct_table_get(NULL, id).name);
    ct_error_set(error, 0, "there is no table '%s'; choose from %sor all", name, known);
    arrfree(known);
    return false;
}

bool ct_table_parse_names(const char *names, uint32_t *tables, struct ct_error *error)
{
    char *copy = NULL;
    ct_wording_append(&copy, "%s", names);
    char *rest = NULL;
    char *name = strtok_r(copy, ", ", &rest);
    bool ok = name || refuse_name(names, error);
    for (; ok && name; name = strtok_r(NULL, ", ", &rest)) {
        uint32_t named = tables_named(name);
        *tables |= named;
        ok = named || refuse_name(name, error);
    }
    arrfree(copy);
    return ok;
}
