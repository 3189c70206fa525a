/* The page has the report's style but no scripts, and its policy forbids them. All that comes from a trace goes through
 * write_element. */
#include <math.h>
#include <sys/param.h>

#include "lib/base/array.h"
#include "lib/export/diff.h"
#include "lib/export/diff_sheet.h"
#include "lib/table/units.h"

#define ROW_LIMIT 500
#define FINDING_LIMIT 4
#define POINT_LIMIT 500

/* A smaller change is shown without a colour. */
#define NOTABLE_CHANGE 0.02

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>commtrace diff</title>\n";

static const unsigned char style[] = {
#include "lib/export/style.inc"
};

static const char *const side_names[CT_WHEN_COUNT] = {"before", "after"};

/* The parts of a step, with the colours that page/steps.js gives them. */
enum {
    PART_COUNT = 5
};
static const struct {
    const char *name, *colour;
} parts[PART_COUNT] = {
    {"host work", "host"},      {"GPU work", "compute"}, {"file I/O", "copy"},
    {"transfer", "collective"}, {"waiting", "wait"},
};

static void write_element(const char *tag, const char *class, const char *text, FILE *out)
{
    fprintf(out, *class != '\0' ? "<%s class=\"%s\">" : "<%s>", tag, class);
    for (; text != NULL && *text != '\0'; text++) {
        if (strchr("<>&\"'", *text) != NULL)
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
    fprintf(out, "</%s>", tag);
}

static void open_section(const char *title, const char *note, FILE *out)
{
    fputs("<section><div class=\"bar\">", out);
    write_element("h2", "", title, out);
    write_element("span", "legend", note, out);
    fputs("</div>\n", out);
}

static void write_verdict(const struct ct_diff *diff, FILE *out)
{
    const char *program = diff->sides[CT_AFTER].report->summary.program;
    fputs("<header><div><span class=\"brand\">commtrace diff</span>", out);
    write_element("h1", "", program, out);
    fprintf(out, "</div></header>\n<div id=\"verdict\" class=\"finding %s\"><b>%+.1f%%<small>%s</small></b>",
            fabs(diff->change) < NOTABLE_CHANGE ? "even"
            : diff->change < 0                  ? "better"
                                                : "worse",
            100 * diff->change, diff->sides->steps > 0 ? "step time" : "run time");
    write_element("p", "", diff->verdict, out);
    fputs("</div>\n<ul id=\"doubts\">", out);
    for (size_t i = 0; i < arrlenu(diff->doubts); i++)
        write_element("li", "", diff->doubts[i], out);
    fputs("</ul>\n", out);
}

static int64_t step_ns(const struct ct_step_row *row)
{
    return row->ns / (int64_t)MAX(row->steps, 1);
}

/* Draws each step as a level stretch. Where there are too many, a stretch has the longest of several. */
static void write_curve(const struct ct_diff_side *side, const char *name, uint64_t across, int64_t top_ns, FILE *out)
{
    const struct ct_step_row *rows = side->report->analysis->steps.rows;
    size_t count = arrlenu(rows), stride = count / POINT_LIMIT + 1;
    fprintf(out, "<polyline class=\"%s\" points=\"", name);
    for (size_t first = 0; first < count; first += stride) {
        const struct ct_step_row *last = &rows[MIN(first + stride, count) - 1];
        int64_t longest = 0;
        for (const struct ct_step_row *row = &rows[first]; row <= last; row++)
            longest = MAX(longest, step_ns(row));
        double y = 100 - 100 * (double)longest / (double)top_ns;
        fprintf(out, "%.2f,%.2f %.2f,%.2f ", 100 * (double)(rows[first].step - side->first_step) / (double)across, y,
                100 * (double)(last->step + last->steps - side->first_step) / (double)across, y);
    }
    fputs("\"/>\n", out);
}

static void write_curves(const struct ct_diff *diff, FILE *out)
{
    uint64_t across = MAX(diff->sides[CT_BEFORE].steps, diff->sides[CT_AFTER].steps);
    int64_t top_ns = 1;
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        const struct ct_step_row *rows = diff->sides[when].report->analysis->steps.rows;
        for (size_t i = 0; i < arrlenu(rows); i++)
            top_ns = MAX(top_ns, step_ns(&rows[i]) + step_ns(&rows[i]) / 10);
    }
    fputs("<section><div class=\"bar\"><h2>Step time</h2><div class=\"legend\"><span><i class=\"before\"></i>before"
          "</span><span><i class=\"after\"></i>after</span></div></div>\n",
          out);
    fprintf(out, "<div class=\"curves\"><div><span>%s</span><span>%s</span><span>0 s</span></div>\n",
            ct_figure_time(top_ns).text, ct_figure_time(top_ns / 2).text);
    fputs("<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"Step time\">"
          "<path d=\"M0 0H100M0 50H100M0 100H100\"/>\n",
          out);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++)
        write_curve(&diff->sides[when], side_names[when], across, top_ns, out);
    fprintf(out,
            "</svg></div><p class=\"note\">The steps that are compared, from the first of each run: %s across.</p>"
            "</section>\n",
            ct_figure_count(across).text);
}

static void find_mean_parts(const struct ct_diff_side *side, int64_t means[PART_COUNT])
{
    const struct ct_step_row *rows = side->report->analysis->steps.rows;
    for (const struct ct_step_row *row = rows; row != rows + arrlen(rows); row++) {
        int64_t gpu_ns = MAX(row->gpu_ns, 0);
        const int64_t ns[PART_COUNT] = {row->work_ns - gpu_ns, gpu_ns, row->file_ns, row->transfer_ns, row->wait_ns};
        for (size_t part = 0; part < PART_COUNT; part++)
            means[part] += ns[part];
    }
    for (size_t part = 0; part < PART_COUNT; part++)
        means[part] /= (int64_t)side->steps;
}

static void write_parts(const struct ct_diff *diff, FILE *out)
{
    int64_t means[CT_WHEN_COUNT][PART_COUNT] = {0};
    int64_t longest = MAX(MAX(diff->sides[CT_BEFORE].ns, diff->sides[CT_AFTER].ns), 1);
    open_section("What a step is spent on", "of the mean rank", out);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        find_mean_parts(&diff->sides[when], means[when]);
        fprintf(out, "<h3>%s: %s</h3><div class=\"stack\">", side_names[when],
                ct_figure_time(diff->sides[when].ns).text);
        for (size_t part = 0; part < PART_COUNT; part++)
            fprintf(out, "<i style=\"width: %.2f%%; background: var(--%s)\"></i>",
                    100 * (double)means[when][part] / (double)longest, parts[part].colour);
        fputs("</div>\n", out);
    }
    fputs("<table id=\"parts\"><tr><th></th><th>before</th><th>after</th></tr>\n", out);
    for (size_t part = 0; part < PART_COUNT; part++)
        if (means[CT_BEFORE][part] + means[CT_AFTER][part] > 0)
            fprintf(out,
                    "<tr><td class=\"text\"><i class=\"swatch\" style=\"background: var(--%s)\"></i>%s</td>"
                    "<td>%s</td><td>%s</td></tr>\n",
                    parts[part].colour, parts[part].name, ct_figure_time(means[CT_BEFORE][part]).text,
                    ct_figure_time(means[CT_AFTER][part]).text);
    fputs("</table></section>\n", out);
}

static void write_findings(const struct ct_diff *diff, FILE *out)
{
    fputs("<div class=\"pair\" id=\"compared-findings\">", out);
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        const struct ct_finding_row *findings = diff->sides[when].report->findings;
        open_section(when == CT_BEFORE ? "Findings before" : "Findings after", "", out);
        for (size_t i = 0; i < MIN(arrlenu(findings), FINDING_LIMIT); i++)
            write_element("p", "quote", findings[i].message, out);
        if (findings == NULL)
            write_element("p", "advice", "None.", out);
        if (arrlenu(findings) > FINDING_LIMIT)
            fprintf(out, "<p class=\"note\">commtrace report has %zu more.</p>", arrlenu(findings) - FINDING_LIMIT);
        fputs("</section>\n", out);
    }
    fputs("</div>\n", out);
}

/* A bar that goes left from the middle for a gain, and right for a loss. */
static void write_effect(double share, FILE *out)
{
    double width = 50 * MIN(fabs(share), 1);
    fprintf(out, "<td class=\"effect\"><i class=\"%s\" style=\"margin-left: %.1f%%; width: %.1f%%\"></i></td>",
            share < 0 ? "better" : "worse", share < 0 ? 50 - width : 50, width);
}

/* `effects` has a row for each of the sheet's, or is NULL. A whole bar stands for `whole_ns`. */
static void write_sheet(struct ct_sheet *sheet, const char *note, const struct ct_diff_row *effects, double whole_ns,
                        FILE *out)
{
    if (sheet->rows != NULL) {
        open_section(sheet->table.title, note, out);
        fprintf(out, "<div class=\"rows short\"><table id=\"%s\" class=\"sheet\">\n<thead><tr>%s", sheet->table.name,
                effects != NULL ? "<th></th>" : "");
        for (size_t i = 0; i < sheet->width; i++)
            write_element("th", "text", sheet->columns[i].heading, out);
        fputs("</tr></thead>\n", out);
        for (size_t row = 0; row < arrlenu(sheet->rows); row++) {
            fputs("<tr>", out);
            if (effects != NULL)
                write_effect(effects[row].effect_ns / whole_ns, out);
            for (size_t i = 0; i < sheet->width; i++)
                write_element("td", "text", sheet->rows[row].cells[i], out);
            fputs("</tr>\n", out);
        }
        fputs("</table></div>\n", out);
        if (sheet->left_out > 0)
            fprintf(out, "<p class=\"note\">--json has %zu more.</p>\n", sheet->left_out);
        fputs("</section>\n", out);
    }
    ct_sheet_close(sheet);
}

/* All tables share one scale. It is at least a tenth of a step, so that noise looks slight. */
static double greatest_effect(const struct ct_diff *diff)
{
    double ns = (double)diff->sides[CT_BEFORE].ns / 10 + 1;
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++)
        if (diff->tables[i].rows != NULL)
            ns = MAX(ns, fabs(diff->tables[i].rows->effect_ns));
    return ns;
}

void ct_diff_write_html(const struct ct_diff *diff, FILE *out)
{
    bool has_steps = diff->sides->steps > 0;
    fprintf(out, "%s<style>\n%.*s</style>\n<main>\n", head, (int)sizeof style, (const char *)style);
    write_verdict(diff, out);
    if (has_steps) {
        fputs("<div class=\"pair\">", out);
        write_curves(diff, out);
        write_parts(diff, out);
        fputs("</div>\n", out);
    }
    write_findings(diff, out);

    struct ct_sheet sheet;
    for (size_t i = 0; i < CT_DIFF_TABLE_COUNT; i++) {
        ct_sheet_of_changes(diff, &diff->tables[i], ROW_LIMIT, 0, &sheet);
        write_sheet(&sheet, has_steps ? "for one step of one rank" : "for one rank", diff->tables[i].rows,
                    greatest_effect(diff), out);
    }
    ct_sheet_of_sides(diff, &sheet);
    write_sheet(&sheet, "", NULL, 0, out);
    fputs("</main>\n</html>\n", out);
}
