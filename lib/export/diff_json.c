/* A row has the columns that name it, its effect, and its measures before and after. */
#include "lib/base/array.h"
#include "lib/export/diff.h"
#include "lib/export/json.h"

#define FORMAT_VERSION 1

static json_t *make_known(double value)
{
    return value >= 0 ? json_real(value) : json_null();
}

static json_t *make_measures(const struct ct_column *columns, const struct ct_joined_row *row, enum ct_when when)
{
    if (row->rows[when] == CT_NO_ROW)
        return json_null();
    json_t *object = json_object();
    for (size_t i = 0; columns[i].key; i++)
        if (ct_column_is_measure(&columns[i]))
            json_object_set_new(object, columns[i].key,
                                json_real(row->sums[when][i] / (columns[i].type == CT_COLUMN_TIME ? 1e9 : 1)));
    return object;
}

static json_t *make_row(const struct ct_diff_table *table, const struct ct_diff_row *row)
{
    enum ct_when when = ct_diff_named_by(row);
    const struct ct_column *columns = table->tables->columns;
    json_t *object = json_object();
    for (const struct ct_column *column = columns; column->key; column++)
        if (column->use == CT_USE_KEY || column->use == CT_USE_LABEL)
            json_object_set_new(object, column->key,
                                ct_json_cell(&table->tables[when], row->joined->rows[when], column));
    json_object_set_new(object, "effect_seconds", json_real(row->effect_ns / 1e9));
    json_object_set_new(object, "before", make_measures(columns, row->joined, CT_BEFORE));
    json_object_set_new(object, "after", make_measures(columns, row->joined, CT_AFTER));
    return object;
}

static json_t *make_side(const struct ct_diff_side *side)
{
    struct ct_table summary = ct_table_get(side->report, CT_TABLE_SUMMARY);
    return ct_json_row(&summary, 0);
}

static json_t *make_summary(const struct ct_diff *diff)
{
    const struct ct_diff_side *before = &diff->sides[CT_BEFORE], *after = &diff->sides[CT_AFTER];
    return json_pack("{ss sf sf sf sf so so ss}", "compared", after->steps > 0 ? "steps" : "runs", "before_seconds",
                     (double)before->ns / 1e9, "after_seconds", (double)after->ns / 1e9, "change_seconds",
                     (double)(after->ns - before->ns) / 1e9, "change", diff->change, "scaling_efficiency",
                     make_known(diff->strong_scaling), "weak_scaling_efficiency", make_known(diff->weak_scaling),
                     "message", diff->verdict);
}

static void write_value(const char *lead, json_t *value, FILE *out)
{
    fputs(lead, out);
    json_dumpf(value, out, CT_JSON_DIGITS);
    json_decref(value);
}

void ct_diff_write_json(const struct ct_diff *diff, FILE *out)
{
    fprintf(out, "{\n  \"version\": %d", FORMAT_VERSION);
    write_value(",\n  \"summary\": ", make_summary(diff), out);
    write_value(",\n  \"before\": ", make_side(&diff->sides[CT_BEFORE]), out);
    write_value(",\n  \"after\": ", make_side(&diff->sides[CT_AFTER]), out);
    json_t *doubts = json_array();
    for (size_t i = 0; i < arrlenu(diff->doubts); i++)
        json_array_append_new(doubts, json_pack("{ss}", "message", diff->doubts[i]));
    write_value(",\n  \"doubts\": ", doubts, out);
    for (const struct ct_diff_table *table = diff->tables; table < diff->tables + CT_DIFF_TABLE_COUNT; table++) {
        fprintf(out, ",\n  \"%s\": [", table->tables->name);
        for (size_t i = 0; i < arrlenu(table->rows); i++)
            write_value(i > 0 ? ",\n    " : "\n    ", make_row(table, &table->rows[i]), out);
        fputs(arrlenu(table->rows) > 0 ? "\n  ]" : "]", out);
    }
    fputs("\n}\n", out);
}
