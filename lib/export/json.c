/* Writes a row at a time, and a row a line, so that a large matrix needs no memory and can be searched with grep. */
#include "lib/export/json.h"

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/export/formats.h"
#include "lib/export/json_path.h"

#define FORMAT_VERSION 1

/* Text from the trace is valid UTF-8 already, but what was typed on the command line may not be. */
static json_t *make_string(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;

    char clean[1024];
    ct_text_clean(text, strlen(text), sizeof clean, clean);
    return json_string(clean);
}

json_t *ct_json_cell(const struct ct_table *table, size_t row, const struct ct_column *column)
{
    struct ct_cell cell = ct_table_cell(table, row, column);
    if (column->type == CT_COLUMN_PATH)
        return ct_json_path(cell.path);
    if (column->type == CT_COLUMN_RANKS) {
        json_t *ranks = json_array();
        for (size_t i = 0; i < arrlenu(cell.ranks); i++)
            json_array_append_new(ranks, json_integer(cell.ranks[i]));
        return ranks;
    }
    if (!cell.is_known)
        return json_null();
    if (cell.text)
        return make_string(cell.text);
    if (column->type == CT_COLUMN_TIME)
        return json_real((double)cell.integer / 1e9);
    return column->type > CT_COLUMN_TIME ? json_real(cell.real) : json_integer(cell.integer);
}

json_t *ct_json_row(const struct ct_table *table, size_t row)
{
    json_t *object = json_object();
    for (const struct ct_column *column = table->columns; column->key; column++)
        json_object_set_new_nocheck(object, column->key, ct_json_cell(table, row, column));
    return object;
}

static void write_row(const struct ct_table *table, size_t row, FILE *out)
{
    json_t *object = ct_json_row(table, row);
    json_dumpf(object, out, CT_JSON_DIGITS);
    json_decref(object);
}

void ct_report_write_json(const struct ct_report *report, uint32_t tables, FILE *out)
{
    fprintf(out, "{\n  \"version\": %d", FORMAT_VERSION);
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++) {
        if (!(tables & 1U << id))
            continue;
        struct ct_table table = ct_table_get(report, id);
        fprintf(out, ",\n  \"%s\": ", table.name);
        if (id == CT_TABLE_SUMMARY) {
            write_row(&table, 0, out);
            continue;
        }
        fputc('[', out);
        for (size_t row = 0; row < table.row_count; row++) {
            fputs(row > 0 ? ",\n    " : "\n    ", out);
            write_row(&table, row, out);
        }
        fputs(table.row_count > 0 ? "\n  ]" : "]", out);
    }
    fputs("\n}\n", out);
}
