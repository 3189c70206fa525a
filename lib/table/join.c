/* Between two runs a program may have been edited or built in another folder. So paths are compared without their
 * folders, and those that are left over are then compared without their lines. */
#include "lib/table/join.h"

#include "lib/base/array.h"
#include "lib/base/memory.h"

static struct ct_key add_text(struct ct_key key, const char *text)
{
    return ct_key_of(text, strlen(text), key.low + 1);
}

static struct ct_key add_path(struct ct_key key, const struct ct_site *path, bool with_lines)
{
    for (size_t i = 0; i < path->frame_count; i++) {
        const struct ct_frame *frame = &path->frames[i];
        const char *slash = strrchr(frame->file, '/');
        key = add_text(key, frame->function);
        if (frame->line > 0)
            key = add_text(key, slash != NULL ? slash + 1 : frame->file);
        if (with_lines)
            key = frame->line > 0 ? ct_key_of(&frame->line, sizeof frame->line, key.low) : add_text(key, frame->name);
    }
    return key;
}

static struct ct_key key_of_row(const struct ct_table *table, size_t row, bool with_lines)
{
    struct ct_key key = {0};
    for (const struct ct_column *column = table->columns; column->key; column++) {
        if (column->use != CT_USE_KEY)
            continue;
        struct ct_cell cell = ct_table_cell(table, row, column);
        if (cell.is_known && cell.path != NULL)
            key = add_path(key, cell.path, with_lines);
        else
            key = cell.text != NULL ? add_text(key, cell.text) : ct_key_of(&cell.integer, sizeof cell.integer, key.low);
    }
    return key;
}

static void add_row(const struct ct_table *table, size_t row, double *sums)
{
    for (const struct ct_column *column = table->columns; column->key; column++) {
        struct ct_cell cell = ct_column_is_measure(column) ? ct_table_cell(table, row, column) : (struct ct_cell){0};
        sums[column - table->columns] += cell.is_known ? (double)cell.integer + cell.real : 0;
    }
}

/* A row that has no partner yet. */
struct single {
    struct ct_key key;
    enum ct_when when;
    const struct ct_site *path;
    size_t joined;
};

static const struct ct_site *path_of(const struct ct_table *table, size_t row)
{
    for (const struct ct_column *column = table->columns; column->key; column++)
        if (column->use == CT_USE_KEY && column->type == CT_COLUMN_PATH)
            return ct_table_cell(table, row, column).path;
    return NULL;
}

static int compare_singles(const void *left, const void *right)
{
    const struct single *a = left, *b = right;
    int order = memcmp(&a->key, &b->key, sizeof a->key);
    order = order ? order : ct_array_order(a->when, b->when);
    for (size_t i = a->path->frame_count; order == 0 && i-- > 0;)
        order = ct_array_order(a->path->frames[i].line, b->path->frames[i].line);
    return order ? order : ct_array_order((int64_t)a->joined, (int64_t)b->joined);
}

/* If a function called MPI_Send at lines 20 and 31, and now does at 24 and 35, these are paired in order. If it has
 * gained or lost a call, there is no telling which, and none is paired. */
static void pair_moved_lines(const struct ct_table *tables, struct ct_joined_row *rows)
{
    struct single *singles = NULL;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        enum ct_when when = rows[i].rows[CT_BEFORE] != CT_NO_ROW ? CT_BEFORE : CT_AFTER;
        const struct ct_site *path = path_of(&tables[when], rows[i].rows[when]);
        if (path != NULL && rows[i].rows[!when] == CT_NO_ROW)
            arrput(singles, ((struct single){key_of_row(&tables[when], rows[i].rows[when], false), when, path, i}));
    }
    ct_array_sort(singles, sizeof *singles, compare_singles);
    for (size_t begin = 0, end; begin < arrlenu(singles); begin = end) {
        size_t before = 0;
        for (end = begin;
             end < arrlenu(singles) && memcmp(&singles[end].key, &singles[begin].key, sizeof(struct ct_key)) == 0;
             end++)
            before += singles[end].when == CT_BEFORE;
        for (size_t i = begin; 2 * before == end - begin && i < begin + before; i++) {
            struct ct_joined_row *kept = &rows[singles[i].joined], *moved = &rows[singles[i + before].joined];
            double *zeros = kept->sums[CT_AFTER];
            kept->rows[CT_AFTER] = moved->rows[CT_AFTER];
            kept->sums[CT_AFTER] = moved->sums[CT_AFTER];
            moved->rows[CT_AFTER] = CT_NO_ROW;
            moved->sums[CT_AFTER] = zeros;
        }
    }
    arrfree(singles);
}

static void free_row(struct ct_joined_row *row)
{
    free(row->sums[CT_BEFORE]);
    free(row->sums[CT_AFTER]);
}

struct ct_joined_row *ct_join_tables(const struct ct_table tables[CT_WHEN_COUNT])
{
    size_t width = 0, kept = 0;
    while (tables->columns[width].key)
        width++;
    struct ct_joined_row *rows = NULL;
    struct ct_map numbers = {0};
    for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
        for (size_t i = 0; i < tables[when].row_count; i++) {
            size_t number = ct_map_number(&numbers, key_of_row(&tables[when], i, true));
            if (number >= arrlenu(rows))
                arrput(rows, ((struct ct_joined_row){{CT_NO_ROW, CT_NO_ROW},
                                                     {ct_memory_allocate(width, sizeof(double)),
                                                      ct_memory_allocate(width, sizeof(double))}}));
            if (rows[number].rows[when] == CT_NO_ROW)
                rows[number].rows[when] = i;
            add_row(&tables[when], i, rows[number].sums[when]);
        }
    }
    ct_map_free(&numbers);
    pair_moved_lines(tables, rows);
    for (size_t i = 0; i < arrlenu(rows); i++) {
        if (rows[i].rows[CT_BEFORE] != CT_NO_ROW || rows[i].rows[CT_AFTER] != CT_NO_ROW)
            rows[kept++] = rows[i];
        else
            free_row(&rows[i]);
    }
    arrsetlen(rows, kept);
    return rows;
}

void ct_join_free(struct ct_joined_row *rows)
{
    for (size_t i = 0; i < arrlenu(rows); i++)
        free_row(&rows[i]);
    arrfree(rows);
}
