#include "lib/export/html_values.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/json.h"

#define NAME_BYTES 240

json_t *ct_html_name(const char *name)
{
    size_t length = strnlen(name, NAME_BYTES);
    while (length > 0 && (name[length] & 0xc0) == 0x80)
        length--;
    json_t *string = json_sprintf("%.*s%s", (int)length, name, name[length] ? "..." : "");
    return string ? string : json_null();
}

/* The first 32 letters end a number, and the others say that more follow. */
void ct_html_pack(char **packed, int64_t number)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint64_t rest = (uint64_t)MAX(number, 0);
    for (; rest >= 32; rest /= 32)
        arrput(*packed, letters[32 + rest % 32]);
    arrput(*packed, letters[rest]);
}

json_t *ct_html_take_packed(char **packed)
{
    json_t *text = json_stringn_nocheck(*packed ? *packed : "", arrlenu(*packed));
    arrfree(*packed);
    return text;
}

static const char *const type_names[] = {
    [CT_COLUMN_TEXT] = "text",          [CT_COLUMN_CHARS] = "text",         [CT_COLUMN_NUMBER] = "number",
    [CT_COLUMN_COUNT] = "count",        [CT_COLUMN_BYTES] = "bytes",        [CT_COLUMN_TIME] = "seconds",
    [CT_COLUMN_BYTE_RATE] = "byteRate", [CT_COLUMN_FLOP_RATE] = "flopRate", [CT_COLUMN_REAL] = "real",
    [CT_COLUMN_PATH] = "text",          [CT_COLUMN_RANKS] = "text",         [CT_COLUMN_INDEX] = "number",
};

static json_t *make_cell(const struct ct_table *table, size_t row, const struct ct_column *column)
{
    const char *text = ct_table_cell(table, row, column).text;
    if (column->type == CT_COLUMN_PATH || column->type == CT_COLUMN_RANKS)
        return text ? json_string(text) : json_null();
    return text ? ct_html_name(text) : ct_json_cell(table, row, column);
}

/* A column that is not shown keeps its numbers for the drawings, but not its texts. */
json_t *ct_html_table(const struct ct_table *table, size_t limit)
{
    size_t count = MIN(table->row_count, limit);
    json_t *columns = json_array();
    for (const struct ct_column *column = table->columns; column->key; column++) {
        bool is_shown = ct_table_shows(table, column, count);
        if (!is_shown && column->type <= CT_COLUMN_CHARS)
            continue;
        json_t *cells = json_array();
        for (size_t row = 0; row < count; row++)
            json_array_append_new(cells, make_cell(table, row, column));
        json_array_append_new(columns, json_pack("{ss ss? ss so}", "key", column->key, "heading",
                                                 is_shown ? column->heading : NULL, "type", type_names[column->type],
                                                 "cells", cells));
    }
    return json_pack("{ss ss sI sI so}", "name", table->name, "title", table->title, "count", (json_int_t)count,
                     "total", (json_int_t)table->row_count, "columns", columns);
}
