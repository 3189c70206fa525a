/* The page has no scripts, and its policy forbids them. All that comes from a trace goes through write_element. */
#include "lib/base/array.h"
#include "lib/export/diff.h"
#include "lib/export/diff_sheet.h"

#define ROW_LIMIT 500

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<title>commtrace diff</title>\n<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }\n"
    "body { margin: 2em }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 0.2em 0.7em; border-bottom: 1px solid #8884; text-align: left; white-space: nowrap }\n"
    "</style>\n<h1>commtrace diff</h1>\n";

static void write_element(const char *tag, const char *text, FILE *out)
{
    fprintf(out, "<%s>", tag);
    for (; text != NULL && *text != '\0'; text++) {
        if (strchr("<>&\"'", *text) != NULL)
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
    fprintf(out, "</%s>\n", tag);
}

static void write_sheet(struct ct_sheet *sheet, FILE *out)
{
    if (sheet->rows != NULL) {
        write_element("h2", sheet->table.title, out);
        fprintf(out, "<table id=\"%s\">\n<tr>", sheet->table.name);
        for (size_t i = 0; i < sheet->width; i++)
            write_element("th", sheet->columns[i].heading, out);
        for (size_t row = 0; row < arrlenu(sheet->rows); row++) {
            fputs("</tr>\n<tr>", out);
            for (size_t i = 0; i < sheet->width; i++)
                write_element("td", sheet->rows[row].cells[i], out);
        }
        fputs("</tr>\n</table>\n", out);
    }
    if (sheet->left_out > 0)
        fprintf(out, "<p>--json has %zu more.</p>\n", sheet->left_out);
    ct_sheet_close(sheet);
}

void ct_diff_write_html(const struct ct_diff *diff, FILE *out)
{
    struct ct_sheet sheet;
    fputs(head, out);
    write_element("p", diff->verdict, out);
    ct_sheet_of_sides(diff, &sheet);
    write_sheet(&sheet, out);
    if (diff->doubts != NULL)
        write_element("h2", "Doubts about the figures", out);
    for (size_t i = 0; i < arrlenu(diff->doubts); i++)
        write_element("p", diff->doubts[i], out);
    write_element("p",
                  diff->sides->steps > 0 ? "The times below are for one step of one rank."
                                         : "The times below are for one rank.",
                  out);
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++) {
        ct_sheet_of_changes(diff, &diff->tables[i], ROW_LIMIT, 0, &sheet);
        write_sheet(&sheet, out);
    }
    fputs("</html>\n", out);
}
