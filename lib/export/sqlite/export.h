/* Writes a trace and its report as an SQLite database. docs/sqlite.md has the schema. */
#pragma once

#include "lib/table/report.h"

/* Fills the empty file at `path` with what the report's analysis selected, which may not be a choice of ranges. The
 * file is of no use if this fails. */
bool ct_sqlite_export(const struct ct_report *report, const char *path, uint64_t *row_count, struct ct_error *error);

/* Before a new database takes the place of one at `path`: removes the logs that a client may have left beside that.
 * SQLite would apply them to the new one. */
void ct_sqlite_remove_logs(const char *path);
