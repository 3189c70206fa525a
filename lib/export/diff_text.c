/* One screen: the verdict, what was compared, and the greatest changes in each table. */
#include "lib/base/array.h"
#include "lib/export/diff.h"
#include "lib/export/diff_sheet.h"
#include "lib/export/text.h"
#include "lib/table/wording.h"

#define ROW_LIMIT 5
#define LEAST_EFFECT 0.005 /* of a step */

static void write_sheet(struct ct_sheet *sheet, const char *note, FILE *out)
{
    if (sheet->table.row_count > 0) {
        /* A table that is given a list of its columns cuts long names. */
        char *keys = NULL;
        for (size_t i = 0; i < sheet->width; i++)
            ct_wording_append(&keys, "%s%s", i > 0 ? "|" : "", sheet->columns[i].key);
        fprintf(out, "\n%s%s\n", sheet->table.title, note);
        ct_text_write_table(&sheet->table, SIZE_MAX, keys, out);
        arrfree(keys);
    }
    if (sheet->left_out > 0)
        fprintf(out, "  and %zu more: --json or --html\n", sheet->left_out);
    ct_sheet_close(sheet);
}

void ct_diff_write_text(const struct ct_diff *diff, FILE *out)
{
    struct ct_sheet sheet;
    ct_text_write_paragraph("", diff->verdict, out);
    ct_sheet_of_sides(diff, &sheet);
    write_sheet(&sheet, "", out);
    if (diff->doubts != NULL)
        fputs("\nDoubts about the figures\n", out);
    for (size_t i = 0; i < arrlenu(diff->doubts); i++)
        ct_text_write_paragraph("  - ", diff->doubts[i], out);
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++) {
        ct_sheet_of_changes(diff, &diff->tables[i], ROW_LIMIT, LEAST_EFFECT, &sheet);
        write_sheet(&sheet, diff->sides->steps > 0 ? " (for one step of one rank)" : " (for one rank)", out);
    }
}
