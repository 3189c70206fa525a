/* Fills tables row by row. SQL is made only of the project's own constants; whatever comes from a trace is bound.
 *
 * After the first failure all of these do nothing, and ct_sqlite_close tells of it. */
#pragma once

#include <sqlite3.h>

#include "lib/attribute/attribute.h"
#include "lib/base/map.h"

struct ct_sqlite {
    sqlite3 *connection;
    bool has_failed;
    struct ct_error error;
    uint64_t row_count;
    struct ct_map paths; /* the call paths that rows have named, by their index */
};

struct ct_sqlite_table {
    struct ct_sqlite *database;
    sqlite3_stmt *insert;
    int filled; /* columns of the row in hand */
    uint64_t attributes;
};

void ct_sqlite_open(const char *path, struct ct_sqlite *database);
bool ct_sqlite_close(struct ct_sqlite *database, struct ct_error *error);

/* Makes a table, in the place of any of that name. `columns` is as in CREATE TABLE, and a column for each of the
 * `attributes` follows those. */
struct ct_sqlite_table ct_sqlite_create(struct ct_sqlite *database, const char *name, const char *columns,
                                        uint64_t attributes);
void ct_sqlite_finish(struct ct_sqlite_table *table);

/* Each fills the next column. A text may be NULL, and must last until the end of the row. */
void ct_sqlite_null(struct ct_sqlite_table *table);
void ct_sqlite_integer(struct ct_sqlite_table *table, int64_t number);
void ct_sqlite_integer_if(struct ct_sqlite_table *table, bool is_known, int64_t number);
void ct_sqlite_real(struct ct_sqlite_table *table, double number);
void ct_sqlite_text(struct ct_sqlite_table *table, const char *text);
/* The id of a call path, which may be NULL. */
void ct_sqlite_path(struct ct_sqlite_table *table, const struct ct_site *path);

/* `values` is NULL for a table without attributes. */
void ct_sqlite_end_row(struct ct_sqlite_table *table, const struct ct_attribute_values *values);
