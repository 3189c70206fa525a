/* CSV as in RFC 4180, but with plain line feeds. */
#include <inttypes.h>

#include "lib/base/array.h"
#include "lib/export/formats.h"

static void write_text(const char *text, FILE *out)
{
    /* A spreadsheet would run such a name as a formula. Semicolons are quoted too, since some locales split there. */
    const char *start = text + strspn(text, " ");
    bool is_formula = *start != '\0' && strchr("=+-@\t\r", *start);
    bool needs_quotes = strpbrk(text, ",;\"\t\r\n");
    fputs(needs_quotes ? "\"" : "", out);
    fputs(is_formula ? "'" : "", out);
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            fputc('"', out);
        fputc(*at, out);
    }
    fputs(needs_quotes ? "\"" : "", out);
}

static void write_cell(const struct ct_table *table, size_t row, const struct ct_column *column, FILE *out)
{
    struct ct_cell cell = ct_table_cell(table, row, column);
    if (!cell.is_known)
        return;
    if (cell.text)
        write_text(cell.text, out);
    else if (column->type == CT_COLUMN_TIME)
        fprintf(out, "%" PRId64 ".%09" PRId64, cell.integer / 1000000000, cell.integer % 1000000000);
    else if (column->type > CT_COLUMN_TIME)
        fprintf(out, "%.15g", cell.real);
    else
        fprintf(out, "%" PRId64, cell.integer);
}

static size_t position_of(const char ***keys, const char *key)
{
    for (size_t i = 0; i < arrlenu(*keys); i++)
        if (strcmp((*keys)[i], key) == 0)
            return i;
    arrput(*keys, key);
    return arrlenu(*keys) - 1;
}

static void write_rows(const struct ct_table *table, const char **keys, bool with_name, FILE *out)
{
    const struct ct_column **columns = ct_array_reach(NULL, sizeof(const struct ct_column *), arrlenu(keys));
    for (const struct ct_column *column = table->columns; column->key; column++)
        columns[position_of(&keys, column->key)] = column;

    for (size_t row = 0; row < table->row_count; row++) {
        fputs(with_name ? table->name : "", out);
        for (size_t i = 0; i < arrlenu(keys); i++) {
            fputs(i > 0 ? "," : "", out);
            if (columns[i])
                write_cell(table, row, columns[i], out);
        }
        fputc('\n', out);
    }
    arrfree(columns);
}

void ct_report_write_csv(const struct ct_report *report, uint32_t tables, FILE *out)
{
    bool with_name = __builtin_popcount(tables) > 1;
    const char **keys = NULL;
    if (with_name)
        arrput(keys, "table");
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++)
        for (const struct ct_column *column = ct_table_get(report, id).columns; tables & 1U << id && column->key;
             column++)
            position_of(&keys, column->key);
    for (size_t i = 0; i < arrlenu(keys); i++)
        fprintf(out, "%s%c", keys[i], i + 1 < arrlenu(keys) ? ',' : '\n');

    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++) {
        struct ct_table table = ct_table_get(report, id);
        if (tables & 1U << id)
            write_rows(&table, keys, with_name, out);
    }
    arrfree(keys);
}
