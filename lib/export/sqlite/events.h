/* The tables with a row for each thing that happened. They take one more pass over the trace. */
#pragma once

#include "lib/analysis/analysis.h"
#include "lib/export/sqlite/database.h"

void ct_sqlite_write_events(struct ct_sqlite *database, const struct ct_analysis *analysis);
