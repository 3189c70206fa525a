/* The tables of a report. Each column is described once, for text, JSON, CSV and HTML alike. */
#pragma once

#include "lib/table/report.h"

/* A NULL text and a negative number are unknown, or do not apply. */
enum ct_column_type {
    CT_COLUMN_TEXT,      /* const char * */
    CT_COLUMN_PATH,      /* const struct ct_site *; its outline, but in JSON */
    CT_COLUMN_RANKS,     /* struct ct_rank_list; its text, but in JSON */
    CT_COLUMN_CHARS,     /* char[] */
    CT_COLUMN_NUMBER,    /* int32_t */
    CT_COLUMN_INDEX,     /* int64_t, of which 0 is as much a value as any */
    CT_COLUMN_COUNT,     /* uint64_t */
    CT_COLUMN_BYTES,     /* uint64_t */
    CT_COLUMN_TIME,      /* int64_t nanoseconds, given out as seconds */
    CT_COLUMN_BYTE_RATE, /* double */
    CT_COLUMN_FLOP_RATE, /* double */
    CT_COLUMN_REAL,      /* double */
};

/* What a column is to `diff`, which joins rows by their keys. */
enum ct_column_use {
    CT_USE_NONE,
    CT_USE_KEY,
    CT_USE_LABEL,   /* it helps to name a row, and may differ between runs */
    CT_USE_MEASURE, /* an amount that adds up, as do those below */
    /* The times that make a step longer. Within a row, those of one side do not overlap. */
    CT_USE_HOST_COST,
    CT_USE_GPU_COST,
};

struct ct_column {
    const char *key;     /* in JSON and CSV */
    const char *heading; /* in text and HTML; NULL leaves it out of those */
    enum ct_column_type type;
    size_t offset;
    enum ct_column_use use;
};

/* In the order of the output. The first table has one row, and is an object in JSON. */
enum ct_table_id {
    CT_TABLE_SUMMARY,
    CT_TABLE_FINDINGS,
    CT_TABLE_DOUBTS,
    CT_TABLE_TIME,
    CT_TABLE_FUNCTIONS,
    CT_TABLE_COMMUNICATORS,
    CT_TABLE_SIZES,
    CT_TABLE_RANGES,
    CT_TABLE_SITES,
    CT_TABLE_PATHS,
    CT_TABLE_KERNELS,
    CT_TABLE_BANDWIDTH,
    CT_TABLE_RANKS,
    CT_TABLE_WAITS,
    CT_TABLE_MATRIX,
    CT_TABLE_ONE_SIDED_MATRIX,
    CT_TABLE_COLLECTIVE_MATRIX,
    CT_TABLE_SUSPICIOUS,
    CT_TABLE_STEPS,
    CT_TABLE_LINKS,
    CT_TABLE_COUNT,
};

/* Sets of tables have a bit for each. */
#define CT_TABLES_ALL ((1U << CT_TABLE_COUNT) - 1)

struct ct_table {
    const char *name, *title;
    const struct ct_column *columns; /* ends with a NULL key */
    const void *rows;
    size_t row_size, row_count;
};

struct ct_cell {
    bool is_known;
    const char *text;           /* of a text column; else NULL */
    const struct ct_site *path; /* of a path column, which has a text too */
    const int32_t *ranks;       /* of a column of ranks, which has a text too: an stb_ds array */
    int64_t integer;            /* of a number, count, size or time */
    double real;                /* of a rate or real */
};

/* `report` may be NULL, for a table with no rows. */
struct ct_table ct_table_get(const struct ct_report *report, enum ct_table_id id);
struct ct_cell ct_table_cell(const struct ct_table *table, size_t row, const struct ct_column *column);

/* Whether a column has a heading, and something other than zeros and unknowns in its first `rows` rows. */
bool ct_table_shows(const struct ct_table *table, const struct ct_column *column, size_t rows);

/* Adds the tables of a list such as "functions,waits", or "all", to a set. */
bool ct_table_parse_names(const char *names, uint32_t *tables, struct ct_error *error);
