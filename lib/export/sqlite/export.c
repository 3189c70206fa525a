/* The tables that describe the job, and those of the report. events.c has the rest. */
#include "lib/export/sqlite/export.h"

#include <limits.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/export/sqlite/events.h"
#include "lib/table/table.h"
#include "lib/table/wording.h"

static void write_processes(struct ct_sqlite *database, const struct ct_trace_info *info)
{
    struct ct_sqlite_table table = ct_sqlite_create(database, "processes",
                                                    "rank INTEGER PRIMARY KEY, host TEXT, pid INTEGER, program TEXT, "
                                                    "begin_ns INTEGER, end_ns INTEGER, exited INTEGER,\n"
                                                    "  kept_from_ns INTEGER",
                                                    0);
    for (size_t i = 0; i < info->process_count; i++) {
        const struct ct_process *process = &info->processes[i];
        ct_sqlite_integer(&table, process->rank);
        ct_sqlite_text(&table, process->host->name);
        ct_sqlite_integer(&table, process->pid);
        ct_sqlite_text(&table, process->program);
        ct_sqlite_integer(&table, process->begin);
        ct_sqlite_integer(&table, process->end);
        ct_sqlite_integer(&table, process->state == CT_PROCESS_EXITED);
        ct_sqlite_integer_if(&table, process->kept_from != 0, process->kept_from);
        ct_sqlite_end_row(&table, NULL);
    }
    ct_sqlite_finish(&table);
}

static void write_comms(struct ct_sqlite *database, const struct ct_trace_info *info)
{
    struct ct_sqlite_table comms =
        ct_sqlite_create(database, "communicators", "id INTEGER PRIMARY KEY, name TEXT, library TEXT, size INTEGER", 0);
    struct ct_sqlite_table members =
        ct_sqlite_create(database, "members", "communicator_id INTEGER, position INTEGER, rank INTEGER", 0);
    for (size_t i = 0; i < info->comm_count; i++) {
        const struct ct_comm *comm = &info->comms[i];
        ct_sqlite_integer(&comms, comm->index);
        ct_sqlite_text(&comms, comm->name);
        ct_sqlite_text(&comms, ct_library_name(comm->library));
        ct_sqlite_integer(&comms, comm->size);
        ct_sqlite_end_row(&comms, NULL);
        for (uint32_t position = 0; position < comm->size; position++) {
            ct_sqlite_integer(&members, comm->index);
            ct_sqlite_integer(&members, position);
            ct_sqlite_integer_if(&members, comm->members[position].rank >= 0, comm->members[position].rank);
            ct_sqlite_end_row(&members, NULL);
        }
    }
    ct_sqlite_finish(&comms);
    ct_sqlite_finish(&members);
}

static void write_steps(struct ct_sqlite *database, const struct ct_steps *steps)
{
    struct ct_sqlite_table table = ct_sqlite_create(
        database, "steps", "step INTEGER PRIMARY KEY, steps INTEGER, begin_ns INTEGER, end_ns INTEGER, phase TEXT", 0);
    for (size_t i = 0; i < arrlenu(steps->rows); i++) {
        const struct ct_step_row *row = &steps->rows[i];
        ct_sqlite_integer(&table, (int64_t)row->step);
        ct_sqlite_integer(&table, (int64_t)row->steps);
        ct_sqlite_integer(&table, row->begin);
        ct_sqlite_integer(&table, row->begin + row->ns);
        ct_sqlite_text(&table, row->phase);
        ct_sqlite_end_row(&table, NULL);
    }
    ct_sqlite_finish(&table);
}

static void write_frames(struct ct_sqlite_table *table, const struct ct_site *path)
{
    for (size_t depth = 0; depth < path->frame_count; depth++) {
        const struct ct_frame *frame = &path->frames[depth];
        ct_sqlite_integer(table, path->index);
        ct_sqlite_integer(table, (int64_t)depth);
        ct_sqlite_text(table, frame->function[0] != '\0' ? frame->function : frame->name);
        ct_sqlite_text(table, frame->file);
        ct_sqlite_integer_if(table, frame->line != 0, frame->line);
        ct_sqlite_integer(table, frame->kind == CT_CODE_OWN);
        ct_sqlite_end_row(table, NULL);
    }
}

/* Those that the other tables have named. */
static void write_paths(struct ct_sqlite *database)
{
    struct ct_sqlite_table paths =
        ct_sqlite_create(database, "paths", "id INTEGER PRIMARY KEY, call_site TEXT, call_path TEXT", 0);
    struct ct_sqlite_table frames = ct_sqlite_create(
        database, "frames", "path_id INTEGER, depth INTEGER, function TEXT, file TEXT, line INTEGER, own INTEGER", 0);
    for (size_t i = 0; i < database->paths.capacity; i++) {
        const struct ct_site *path = database->paths.entries[i].value;
        if (path == NULL)
            continue;
        ct_sqlite_integer(&paths, path->index);
        ct_sqlite_text(&paths, path->name);
        ct_sqlite_text(&paths, path->outline);
        ct_sqlite_end_row(&paths, NULL);
        write_frames(&frames, path);
    }
    ct_sqlite_finish(&paths);
    ct_sqlite_finish(&frames);
}

static const char *type_of(const struct ct_column *column)
{
    if (column->type <= CT_COLUMN_CHARS)
        return "TEXT";
    return column->type < CT_COLUMN_TIME ? "INTEGER" : "REAL";
}

/* A list of ranks is a JSON array, for json_each. A text such as the name of the folder may hold any bytes, and clients
 * fail on what is not UTF-8. The result is an stb_ds array. */
static char *text_of(const struct ct_column *column, const struct ct_cell *cell)
{
    char *text = NULL;
    if (column->type == CT_COLUMN_RANKS) {
        ct_wording_append(&text, "[");
        for (size_t i = 0; i < arrlenu(cell->ranks); i++)
            ct_wording_append(&text, "%s%d", i > 0 ? "," : "", cell->ranks[i]);
        ct_wording_append(&text, "]");
    } else {
        size_t length = strlen(cell->text);
        arrsetlen(text, 4 * length + 1);
        ct_text_clean(cell->text, length, arrlenu(text), text);
    }
    return text;
}

static void write_report_row(struct ct_sqlite_table *out, const struct ct_table *table, size_t row)
{
    char **texts = NULL;
    for (const struct ct_column *column = table->columns; column->key; column++) {
        struct ct_cell cell = ct_table_cell(table, row, column);
        if (!cell.is_known) {
            ct_sqlite_null(out);
        } else if (cell.text != NULL) {
            arrput(texts, text_of(column, &cell));
            ct_sqlite_text(out, arrlast(texts));
        } else if (column->type < CT_COLUMN_TIME) {
            ct_sqlite_integer(out, cell.integer);
        } else {
            ct_sqlite_real(out, column->type == CT_COLUMN_TIME ? (double)cell.integer / 1e9 : cell.real);
        }
        if (column->type == CT_COLUMN_PATH)
            ct_sqlite_path(out, cell.path);
    }
    ct_sqlite_end_row(out, NULL);
    for (size_t i = 0; i < arrlenu(texts); i++)
        arrfree(texts[i]);
    arrfree(texts);
}

static void write_report_table(struct ct_sqlite *database, const struct ct_table *table)
{
    char *name = NULL, *columns = NULL;
    ct_wording_append(&name, "report_%s", table->name);
    for (const struct ct_column *column = table->columns; column->key; column++) {
        ct_wording_append(&columns, "%s\"%s\" %s", columns != NULL ? ",\n  " : "", column->key, type_of(column));
        if (column->type == CT_COLUMN_PATH)
            ct_wording_append(&columns, ", \"%s_id\" INTEGER", column->key);
    }
    struct ct_sqlite_table out = ct_sqlite_create(database, name, columns, 0);
    for (size_t row = 0; row < table->row_count; row++)
        write_report_row(&out, table, row);
    ct_sqlite_finish(&out);
    arrfree(name);
    arrfree(columns);
}

bool ct_sqlite_export(const struct ct_report *report, const char *path, uint64_t *row_count, struct ct_error *error)
{
    const struct ct_analysis *analysis = report->analysis;
    struct ct_sqlite database;
    ct_sqlite_open(path, &database);
    ct_sqlite_write_events(&database, analysis);
    *row_count = database.row_count;
    write_processes(&database, ct_trace_info(analysis->trace));
    write_comms(&database, ct_trace_info(analysis->trace));
    write_steps(&database, &analysis->steps);
    for (enum ct_table_id id = 0; id < CT_TABLE_COUNT; id++) {
        struct ct_table table = ct_table_get(report, id);
        write_report_table(&database, &table);
    }
    write_paths(&database);
    return ct_sqlite_close(&database, error);
}

void ct_sqlite_remove_logs(const char *path)
{
    static const char *const endings[] = {"-journal", "-wal", "-shm"};
    char log[PATH_MAX];
    for (size_t i = 0; i < CT_LENGTH(endings); i++)
        if (ct_file_path(log, "%s%s", path, endings[i]))
            unlink(log);
}
