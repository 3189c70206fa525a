#include "lib/export/diff_sheet.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/table/units.h"
#include "lib/table/wording.h"

/* Returns the cell of a row under a heading. Columns come in the order in which they are first asked for. */
static char **cell_at(struct ct_sheet *sheet, size_t row, const char *heading)
{
    size_t at = 0;
    while (at < sheet->width && strcmp(sheet->columns[at].heading, heading) != 0)
        at++;
    if (at == sheet->width && sheet->width < CT_SHEET_WIDTH) {
        sheet->keys[at][0] = (char)('a' + at);
        sheet->columns[sheet->width++] =
            (struct ct_column){sheet->keys[at], heading, CT_COLUMN_TEXT, .offset = at * sizeof(char *)};
    }
    char **cell = &CT_ARRAY_AT(sheet->rows, row)->cells[MIN(at, CT_SHEET_WIDTH - 1)];
    sheet->table = (struct ct_table){sheet->table.name, sheet->table.title,  sheet->columns,
                                     sheet->rows,       sizeof *sheet->rows, arrlenu(sheet->rows)};
    return cell;
}

static void put_time(char **cell, int64_t ns)
{
    if (ns > 0)
        ct_wording_append(cell, "%s", ct_figure_time(ns).text);
}

static void put_change(char **cell, double ns)
{
    if (fabs(ns) >= 1)
        ct_wording_append(cell, "%c%s", ns > 0 ? '+' : '-', ct_figure_time(llround(fabs(ns))).text);
}

void ct_sheet_of_sides(const struct ct_diff *diff, struct ct_sheet *sheet)
{
    *sheet = (struct ct_sheet){.table = {"runs", .title = "Compared"}};
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        const struct ct_diff_side *side = &diff->sides[when];
        const struct ct_report_summary *summary = &side->report->summary;
        ct_wording_append(cell_at(sheet, when, "run"), when == CT_BEFORE ? "before" : "after");
        ct_wording_append(cell_at(sheet, when, "ranks"), "%d", summary->ranks);
        put_time(cell_at(sheet, when, "length"), summary->duration_ns);
        if (side->steps > 0) {
            ct_wording_append(cell_at(sheet, when, "steps"), "%" PRIu64 "-%" PRIu64, side->first_step,
                              side->first_step + side->steps - 1);
            put_time(cell_at(sheet, when, "mean"), side->ns);
            put_time(cell_at(sheet, when, "median"), summary->median_step_ns);
            put_time(cell_at(sheet, when, "p10"), summary->p10_step_ns);
            put_time(cell_at(sheet, when, "p90"), summary->p90_step_ns);
        }
        char folder[1024];
        ct_text_clean(summary->folder, strlen(summary->folder), sizeof folder, folder);
        ct_wording_append(cell_at(sheet, when, "folder"), "%s", folder);
    }
}

/* Whether a part of the time changed enough to say something in any of the first rows. */
static bool tells(const struct ct_diff_table *table, size_t column, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        double *const *sums = table->rows[i].joined->sums;
        if (fabs(sums[CT_AFTER][column] - sums[CT_BEFORE][column]) > fabs(table->rows[i].effect_ns) / 20)
            return true;
    }
    return false;
}

static void add_names(const struct ct_diff_table *table, size_t index, bool paths, struct ct_sheet *sheet)
{
    const struct ct_diff_row *row = &table->rows[index];
    enum ct_when when = ct_diff_named_by(row);
    for (const struct ct_column *column = table->tables->columns; column->key; column++) {
        if ((column->use != CT_USE_KEY && column->use != CT_USE_LABEL) || column->heading == NULL ||
            paths != (column->type == CT_COLUMN_PATH))
            continue;
        struct ct_cell cell = ct_table_cell(&table->tables[when], row->joined->rows[when], column);
        char **text = cell_at(sheet, index, column->heading);
        if (cell.is_known && cell.text != NULL)
            ct_wording_append(text, "%s", cell.text);
        else if (cell.is_known)
            ct_wording_append(text, "%" PRId64, cell.integer);
    }
}

void ct_sheet_of_changes(const struct ct_diff *diff, const struct ct_diff_table *table, size_t limit, double least,
                         struct ct_sheet *sheet)
{
    *sheet = (struct ct_sheet){.table = {table->tables->name, .title = table->tables->title}};
    double least_ns = MAX(least * (double)MIN(diff->sides[CT_BEFORE].ns, diff->sides[CT_AFTER].ns), 1);
    size_t worthy = 0;
    while (worthy < arrlenu(table->rows) && fabs(table->rows[worthy].effect_ns) >= least_ns)
        worthy++;
    size_t count = MIN(worthy, limit);
    sheet->left_out = worthy - count;

    const struct ct_column *columns = table->tables->columns;
    for (size_t i = 0; i < count; i++) {
        put_change(cell_at(sheet, i, "effect"), table->rows[i].effect_ns);
        add_names(table, i, false, sheet);
        put_time(cell_at(sheet, i, "before"), llround(table->rows[i].ns[CT_BEFORE]));
        put_time(cell_at(sheet, i, "after"), llround(table->rows[i].ns[CT_AFTER]));
    }
    for (size_t column = 0; columns[column].key; column++) {
        if (!ct_column_is_measure(&columns[column]) || columns[column].type != CT_COLUMN_TIME ||
            columns[column].heading == NULL || !tells(table, column, count))
            continue;
        for (size_t i = 0; i < count; i++) {
            double *const *sums = table->rows[i].joined->sums;
            put_change(cell_at(sheet, i, columns[column].heading), sums[CT_AFTER][column] - sums[CT_BEFORE][column]);
        }
    }
    for (size_t i = 0; i < count; i++)
        add_names(table, i, true, sheet);
}

void ct_sheet_close(struct ct_sheet *sheet)
{
    for (size_t row = 0; row < arrlenu(sheet->rows); row++)
        for (size_t i = 0; i < sheet->width; i++)
            arrfree(sheet->rows[row].cells[i]);
    arrfree(sheet->rows);
}
