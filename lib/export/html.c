/* The page is fixed text, followed by the report as JSON. Its scripts put every name into text nodes, never markup. */
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/formats.h"
#include "lib/export/html_overview.h"
#include "lib/export/html_timeline.h"
#include "lib/export/html_values.h"
#include "lib/export/json.h"

#define ROW_LIMIT 500
#define LONG_ROW_LIMIT 8192
#define MATRIX_SIDE 128

static const unsigned char page[] = {
#include "lib/export/page.inc"
};

static size_t row_limit(enum ct_table_id id)
{
    switch (id) {
    case CT_TABLE_STEPS:
        return SIZE_MAX; /* They have a limit of their own. */
    case CT_TABLE_BANDWIDTH:
    case CT_TABLE_RANKS:
        return LONG_ROW_LIMIT;
    default:
        return ROW_LIMIT;
    }
}

/* Cells are lists of sender's block, receiver's block, messages and bytes. */
static json_t *make_matrix(const struct ct_report *report, enum ct_table_id id)
{
    struct ct_table table = ct_table_get(report, id);
    const struct ct_matrix *matrix = &report->analysis->matrix;
    int32_t block = matrix->block * ((MAX(report->summary.ranks, 1) - 1) / matrix->block / MATRIX_SIDE + 1);
    int32_t side = (MAX(report->summary.ranks, 1) - 1) / block + 1;
    struct ct_matrix_cell *sums = ct_array_reach(NULL, sizeof *sums, (size_t)side * side - 1);
    for (size_t i = 0; i < table.row_count; i++) {
        const struct ct_matrix_cell *cell = (const struct ct_matrix_cell *)table.rows + i;
        struct ct_matrix_cell *sum = &sums[cell->from / block * side + cell->to / block];
        sum->messages += cell->messages;
        sum->bytes += cell->bytes;
    }

    json_t *cells = json_array();
    for (int32_t i = 0; i < side * side; i++)
        if (sums[i].messages > 0 || sums[i].bytes > 0)
            json_array_append_new(cells, json_pack("[iiII]", i / side, i % side, (json_int_t)sums[i].messages,
                                                   (json_int_t)sums[i].bytes));
    arrfree(sums);
    return json_pack("{ss si si so}", "title", table.title, "block", block, "side", side, "cells", cells);
}

static json_t *make_data(const struct ct_report *report)
{
    json_t *tables = json_object();
    json_t *matrices = json_array();
    for (enum ct_table_id id = CT_TABLE_TIME; id < CT_TABLE_COUNT; id++) {
        struct ct_table table = ct_table_get(report, id);
        if (id >= CT_TABLE_MATRIX && id <= CT_TABLE_COLLECTIVE_MATRIX)
            json_array_append_new(matrices, make_matrix(report, id));
        else
            json_object_set_new(tables, table.name,
                                id == CT_TABLE_PATHS ? ct_html_tree(report) : ct_html_table(&table, row_limit(id)));
    }
    json_t *doubts = json_array();
    struct ct_table table = ct_table_get(report, CT_TABLE_DOUBTS);
    for (size_t row = 0; row < table.row_count; row++)
        json_array_append_new(doubts, ct_json_row(&table, row));
    table = ct_table_get(report, CT_TABLE_SUMMARY);
    return json_pack("{so so so so so so so so}", "summary", ct_json_row(&table, 0), "findings",
                     ct_html_findings(report), "doubts", doubts, "tables", tables, "matrices", matrices, "heat",
                     ct_html_heat(report->analysis), "gpus", ct_html_gpus(report->analysis), "timeline",
                     ct_html_timeline(report->analysis));
}

/* Without '<', which JSON has only inside strings, no name can end the script element or open a comment in it. */
static int write_escaped(const char *text, size_t length, void *out)
{
    for (const char *end = text + length; text < end;) {
        const char *bracket = memchr(text, '<', (size_t)(end - text));
        fwrite(text, 1, (size_t)((bracket ? bracket : end) - text), out);
        fputs(bracket ? "\\u003c" : "", out);
        text = bracket ? bracket + 1 : end;
    }
    return 0;
}

void ct_report_write_html(const struct ct_report *report, FILE *out)
{
    json_t *data = make_data(report);
    fwrite(page, 1, sizeof page, out);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    json_dump_callback(data, write_escaped, out, JSON_COMPACT | JSON_REAL_PRECISION(10));
    fputs("</script>\n", out);
    json_decref(data);
}
