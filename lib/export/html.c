/* The page is fixed text, followed by the report as JSON. Its scripts put every name into text nodes, never markup. */
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/formats.h"
#include "lib/export/html_timeline.h"
#include "lib/export/json.h"

#define ROW_LIMIT 500
#define LONG_ROW_LIMIT 8192
#define MATRIX_SIDE 128

static const unsigned char page[] = {
#include "lib/export/page.inc"
};

static const char *const type_names[] = {
    [CT_COLUMN_TEXT] = "text",          [CT_COLUMN_CHARS] = "text",         [CT_COLUMN_NUMBER] = "number",
    [CT_COLUMN_COUNT] = "count",        [CT_COLUMN_BYTES] = "bytes",        [CT_COLUMN_TIME] = "seconds",
    [CT_COLUMN_BYTE_RATE] = "byteRate", [CT_COLUMN_FLOP_RATE] = "flopRate", [CT_COLUMN_REAL] = "number",
    [CT_COLUMN_PATH] = "text",          [CT_COLUMN_RANKS] = "text",         [CT_COLUMN_INDEX] = "number",
};

static json_t *make_cell(const struct ct_table *table, size_t row, const struct ct_column *column)
{
    const char *text = ct_table_cell(table, row, column).text;
    if (column->type == CT_COLUMN_PATH || column->type == CT_COLUMN_RANKS)
        return text ? json_string(text) : json_null();
    return text ? ct_html_name(text) : ct_json_cell(table, row, column);
}

static json_t *make_table(const struct ct_report *report, enum ct_table_id id)
{
    struct ct_table table = ct_table_get(report, id);
    size_t count = MIN(table.row_count, id == CT_TABLE_RANKS ? LONG_ROW_LIMIT : ROW_LIMIT);
    json_t *columns = json_array();
    for (const struct ct_column *column = table.columns; column->key; column++) {
        if (!ct_table_shows(&table, column, count))
            continue;
        json_t *cells = json_array();
        for (size_t row = 0; row < count; row++)
            json_array_append_new(cells, make_cell(&table, row, column));
        json_array_append_new(columns, json_pack("{ss ss ss so}", "key", column->key, "heading", column->heading,
                                                 "type", type_names[column->type], "cells", cells));
    }
    return json_pack("{ss ss sI sI so}", "name", table.name, "title", table.title, "count", (json_int_t)count, "total",
                     (json_int_t)table.row_count, "columns", columns);
}

static json_t *make_rows(const struct ct_report *report, enum ct_table_id id)
{
    struct ct_table table = ct_table_get(report, id);
    json_t *rows = json_array();
    for (size_t row = 0; row < MIN(table.row_count, LONG_ROW_LIMIT); row++)
        json_array_append_new(rows, ct_json_row(&table, row));
    return rows;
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
    json_t *tables = json_array();
    json_t *matrices = json_array();
    for (enum ct_table_id id = CT_TABLE_FUNCTIONS; id < CT_TABLE_COUNT; id++) {
        if (id >= CT_TABLE_MATRIX && id <= CT_TABLE_COLLECTIVE_MATRIX)
            json_array_append_new(matrices, make_matrix(report, id));
        else
            json_array_append_new(tables, make_table(report, id));
    }
    struct ct_table summary = ct_table_get(report, CT_TABLE_SUMMARY);
    return json_pack("{so so so so so so so}", "summary", ct_json_row(&summary, 0), "findings",
                     make_rows(report, CT_TABLE_FINDINGS), "doubts", make_rows(report, CT_TABLE_DOUBTS), "bandwidth",
                     make_rows(report, CT_TABLE_BANDWIDTH), "tables", tables, "matrices", matrices, "timeline",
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
