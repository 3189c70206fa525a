#include "lib/export/sqlite/database.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/table/wording.h"

/* It rises if a column is ever removed or changes its meaning. */
#define SCHEMA_VERSION 1

static void check(struct ct_sqlite *database, int result)
{
    int code = errno;
    if (result == SQLITE_OK || result == SQLITE_DONE || database->has_failed)
        return;
    database->has_failed = true;
    ct_error_set(&database->error, result == SQLITE_IOERR ? code : 0, "%s", sqlite3_errmsg(database->connection));
}

static CT_PRINTF(2) void run(struct ct_sqlite *database, const char *format, ...)
{
    if (database->has_failed)
        return;
    char *sql = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&sql, format, arguments);
    va_end(arguments);
    check(database, length < 0 ? SQLITE_NOMEM : sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
    if (length >= 0)
        free(sql);
}

/* Nobody else knows the file until it is whole. So it needs no log, and no locks, which some cluster file systems lack.
 */
void ct_sqlite_open(const char *path, struct ct_sqlite *database)
{
    *database = (struct ct_sqlite){0};
    check(database,
          sqlite3_open_v2(path, &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none"));
    run(database,
        "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
        "PRAGMA user_version = %d; BEGIN",
        SCHEMA_VERSION);
}

bool ct_sqlite_close(struct ct_sqlite *database, struct ct_error *error)
{
    run(database, "COMMIT");
    check(database, sqlite3_close(database->connection));
    ct_map_free(&database->paths);
    *error = database->error;
    return !database->has_failed;
}

/* Frees the text. */
static sqlite3_stmt *prepare(struct ct_sqlite *database, char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!database->has_failed)
        check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL));
    arrfree(sql);
    return statement;
}

static sqlite3_stmt *prepare_insert(struct ct_sqlite *database, const char *name)
{
    char *select = NULL, *insert = NULL;
    ct_wording_append(&select, "SELECT * FROM %s", name);
    sqlite3_stmt *all = prepare(database, select);
    ct_wording_append(&insert, "INSERT INTO %s VALUES (?", name);
    for (int i = 1; i < sqlite3_column_count(all); i++)
        ct_wording_append(&insert, ", ?");
    ct_wording_append(&insert, ")");
    sqlite3_finalize(all);
    return prepare(database, insert);
}

struct ct_sqlite_table ct_sqlite_create(struct ct_sqlite *database, const char *name, const char *columns,
                                        uint64_t attributes)
{
    char *all = NULL;
    ct_wording_append(&all, "%s", columns);
    for (uint64_t rest = attributes; rest != 0; rest &= rest - 1) {
        const struct ct_attribute_info *info = &ct_attributes[__builtin_ctzll(rest)];
        ct_wording_append(&all, ",\n  \"%s\" %s /* %s */", info->name, info->form == CT_FORM_TEXT ? "TEXT" : "INTEGER",
                          info->description);
    }
    run(database, "DROP TABLE IF EXISTS %s; CREATE TABLE %s (\n  %s\n)", name, name, all);
    arrfree(all);
    return (struct ct_sqlite_table){database, prepare_insert(database, name), .attributes = attributes};
}

void ct_sqlite_finish(struct ct_sqlite_table *table)
{
    sqlite3_finalize(table->insert);
    table->insert = NULL;
}

/* Every row begins with all its columns NULL. */
void ct_sqlite_null(struct ct_sqlite_table *table)
{
    table->filled++;
}

void ct_sqlite_integer(struct ct_sqlite_table *table, int64_t number)
{
    if (!table->database->has_failed)
        check(table->database, sqlite3_bind_int64(table->insert, ++table->filled, number));
}

void ct_sqlite_integer_if(struct ct_sqlite_table *table, bool is_known, int64_t number)
{
    if (is_known)
        ct_sqlite_integer(table, number);
    else
        ct_sqlite_null(table);
}

void ct_sqlite_real(struct ct_sqlite_table *table, double number)
{
    if (!table->database->has_failed)
        check(table->database, sqlite3_bind_double(table->insert, ++table->filled, number));
}

void ct_sqlite_text(struct ct_sqlite_table *table, const char *text)
{
    if (!table->database->has_failed)
        check(table->database, sqlite3_bind_text(table->insert, ++table->filled, text, -1, SQLITE_STATIC));
}

void ct_sqlite_path(struct ct_sqlite_table *table, const struct ct_site *path)
{
    if (path == NULL || path->frame_count == 0) {
        ct_sqlite_null(table);
        return;
    }
    *ct_map_place(&table->database->paths, (struct ct_key){.low = path->index}) = (void *)path;
    ct_sqlite_integer(table, path->index);
}

/* A flag that is not set is 0, since WHERE NOT would pass over a NULL. */
static void fill_attributes(struct ct_sqlite_table *table, const struct ct_attribute_values *values)
{
    for (uint64_t rest = table->attributes; rest != 0; rest &= rest - 1) {
        int attribute = __builtin_ctzll(rest);
        bool is_known = values->known & 1ULL << attribute;
        if (ct_attributes[attribute].form == CT_FORM_FLAG)
            ct_sqlite_integer(table, is_known);
        else if (!is_known)
            ct_sqlite_null(table);
        else if (ct_attributes[attribute].form == CT_FORM_TEXT)
            ct_sqlite_text(table, values->of[attribute].text);
        else
            ct_sqlite_integer(table, values->of[attribute].number);
    }
}

void ct_sqlite_end_row(struct ct_sqlite_table *table, const struct ct_attribute_values *values)
{
    if (values != NULL)
        fill_attributes(table, values);
    if (!table->database->has_failed) {
        assert(table->filled == sqlite3_bind_parameter_count(table->insert));
        check(table->database, sqlite3_step(table->insert));
        sqlite3_reset(table->insert);
        sqlite3_clear_bindings(table->insert);
        table->database->row_count++;
    }
    table->filled = 0;
}
