/* Lays tables out in columns: text to the left, and figures to the right. */
#include "lib/export/text.h"

#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/base/parse.h"
#include "lib/export/formats.h"
#include "lib/table/units.h"

#define SCREEN_NAME_WIDTH 28
#define NAME_WIDTH 120

struct shown {
    const struct ct_column *column;
    int width;
};

static bool begins_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int count_characters(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += begins_character(text[i]);
    return count;
}

static int bytes_of(const char *text, int characters)
{
    int length = 0;
    while (text[length] && (!begins_character(text[length]) || characters-- > 0))
        length++;
    return length;
}

static struct ct_figure format_figure(enum ct_column_type type, struct ct_cell cell)
{
    struct ct_figure figure;
    switch (type) {
    case CT_COLUMN_COUNT:
        return ct_figure_count((uint64_t)cell.integer);
    case CT_COLUMN_BYTES:
        return ct_figure_bytes((uint64_t)cell.integer);
    case CT_COLUMN_TIME:
        return ct_figure_time(cell.integer);
    case CT_COLUMN_BYTE_RATE:
        return ct_figure_rate(cell.real, "B/s");
    case CT_COLUMN_FLOP_RATE:
        return ct_figure_rate(cell.real, "FLOP/s");
    case CT_COLUMN_REAL:
        snprintf(figure.text, sizeof figure.text, "%.3g", cell.real);
        return figure;
    default:
        snprintf(figure.text, sizeof figure.text, "%lld", (long long)cell.integer);
        return figure;
    }
}

/* `figure` is room for the text of a number. */
static const char *cell_text(const struct ct_table *table, size_t row, const struct ct_column *column,
                             struct ct_figure *figure)
{
    struct ct_cell cell = ct_table_cell(table, row, column);
    bool is_amount = column->type >= CT_COLUMN_COUNT && column->type <= CT_COLUMN_TIME;
    if (!cell.is_known || (is_amount && cell.integer == 0))
        return "-";
    if (cell.text)
        return cell.text;
    *figure = format_figure(column->type, cell);
    return figure->text;
}

static struct shown *choose_columns(const struct ct_table *table, size_t rows, const char *keys)
{
    struct shown *columns = NULL;
    int unused;
    for (const struct ct_column *column = table->columns; column->key; column++) {
        if ((keys && !ct_parse_choice(column->key, keys, &unused)) || !ct_table_shows(table, column, rows))
            continue;
        int width = (int)strlen(column->heading);
        for (size_t row = 0; row < rows; row++) {
            struct ct_figure figure;
            const char *text = cell_text(table, row, column, &figure);
            width = MAX(width, count_characters(text, strlen(text)));
        }
        arrput(columns, ((struct shown){column, MIN(width, keys ? SCREEN_NAME_WIDTH : NAME_WIDTH)}));
    }
    return columns;
}

static void write_cell(const struct shown *shown, const char *text, bool is_last, FILE *out)
{
    int padding = shown->width - count_characters(text, strlen(text));
    if (padding < 0 && !is_last)
        fprintf(out, "  %.*s...", bytes_of(text, shown->width - 3), text);
    else if (shown->column->type <= CT_COLUMN_CHARS)
        fprintf(out, "  %s%*s", text, is_last ? 0 : padding, "");
    else
        fprintf(out, "  %*s%s", padding, "", text);
    fputs(is_last ? "\n" : "", out);
}

void ct_text_write_table(const struct ct_table *table, size_t rows, const char *keys, FILE *out)
{
    rows = MIN(rows, table->row_count);
    struct shown *columns = choose_columns(table, rows, keys);
    size_t count = arrlenu(columns);
    for (size_t i = 0; i < count; i++)
        write_cell(&columns[i], columns[i].column->heading, i + 1 == count, out);
    for (size_t row = 0; row < rows; row++) {
        struct ct_figure figure;
        for (size_t i = 0; i < count; i++)
            write_cell(&columns[i], cell_text(table, row, columns[i].column, &figure), i + 1 == count, out);
    }
    arrfree(columns);
}

void ct_text_write_paragraph(const char *lead, const char *text, FILE *out)
{
    int indent = fprintf(out, "%s", lead);
    int column = indent;
    for (const char *word = text; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        int width = count_characters(word, length);
        if (column > indent && column + 1 + width > CT_TEXT_WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
        }
        fprintf(out, "%s%.*s", column > indent ? " " : "", (int)length, word);
        column += width + (column > indent);
        word += length;
    }
    fputc('\n', out);
}

static void write_rest(size_t count, size_t limit, const char *table, FILE *out)
{
    if (count > limit)
        fprintf(out, "  and %zu more: --table %s\n", count - limit, table);
}

void ct_text_write_findings(const struct ct_report *report, size_t limit, FILE *out)
{
    for (size_t i = 0; i < MIN(limit, arrlenu(report->findings)); i++) {
        const struct ct_finding_row *finding = &report->findings[i];
        char lead[48];
        snprintf(lead, sizeof lead, "  %8s  ",
                 finding->gain_ns > 0 ? ct_figure_time(finding->gain_ns).text : finding->severity);
        ct_text_write_paragraph(lead, finding->message, out);
        ct_text_write_paragraph("        ->  ", finding->advice, out);
    }
    write_rest(arrlenu(report->findings), limit, "findings", out);
}

void ct_text_write_doubts(const struct ct_report *report, size_t limit, FILE *out)
{
    for (size_t i = 0; i < MIN(limit, arrlenu(report->doubts)); i++)
        ct_text_write_paragraph("  - ", report->doubts[i].message, out);
    write_rest(arrlenu(report->doubts), limit, "doubts", out);
}

static void write_summary(const struct ct_table *table, FILE *out)
{
    for (const struct ct_column *column = table->columns; column->key; column++) {
        struct ct_figure figure;
        if (ct_table_shows(table, column, 1))
            fprintf(out, "  %-28s %s\n", column->heading, cell_text(table, 0, column, &figure));
    }
}

static void write_whole(const struct ct_report *report, enum ct_table_id id, FILE *out)
{
    struct ct_table table = ct_table_get(report, id);
    fputs(table.title, out);
    if (id >= CT_TABLE_FUNCTIONS && id <= CT_TABLE_BANDWIDTH && table.row_count > 0)
        fprintf(out, " (summed over ranks; percentiles are within %.1f%%)", 100 * CT_HISTOGRAM_PRECISION);
    if (id == CT_TABLE_COLLECTIVE_MATRIX && report->summary.collective_block_ranks > 1)
        fprintf(out, " (between blocks of %d ranks, named by their first)", report->summary.collective_block_ranks);
    if (id == CT_TABLE_STEPS && table.row_count > 0)
        fputs(" (and what the mean rank spent them on)", out);
    fputs(table.row_count > 0 ? "\n" : ": none\n", out);

    if (id == CT_TABLE_SUMMARY)
        write_summary(&table, out);
    else if (id == CT_TABLE_FINDINGS)
        ct_text_write_findings(report, SIZE_MAX, out);
    else if (id == CT_TABLE_DOUBTS)
        ct_text_write_doubts(report, SIZE_MAX, out);
    else
        ct_text_write_table(&table, SIZE_MAX, NULL, out);
}

void ct_report_write_text(const struct ct_report *report, uint32_t tables, FILE *out)
{
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++) {
        if (!(tables & 1U << id))
            continue;
        write_whole(report, id, out);
        fputs(tables >> (id + 1) ? "\n" : "", out);
    }
}
