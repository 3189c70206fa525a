#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/table/join.h"

struct row {
    const struct ct_site *path;
    uint64_t calls;
};

static const struct ct_column columns[] = {
    {"path", "path", CT_COLUMN_PATH, offsetof(struct row, path), CT_USE_KEY},
    {"calls", "calls", CT_COLUMN_COUNT, offsetof(struct row, calls), CT_USE_MEASURE},
    {0},
};

#define AT(name_, file_, line_)                                                                                        \
    &(struct ct_site)                                                                                                  \
    {                                                                                                                  \
        .frames = &(struct ct_frame){name_, file_, line_, .name = ""}, .outline = "", .frame_count = 1                 \
    }
#define TABLE(rows)                                                                                                    \
    {                                                                                                                  \
        "sites", "", columns, rows, sizeof *(rows), CT_LENGTH(rows)                                                    \
    }

static void paths_are_joined_although_lines_and_folders_moved(void **state)
{
    (void)state;
    const struct row before[] = {{AT("main", "/a/x.c", 5), 1},
                                 {AT("halo", "/a/x.c", 31), 2},
                                 {AT("halo", "/a/x.c", 20), 3},
                                 {AT("solve", "/a/x.c", 50), 4}};
    const struct row after[] = {{AT("halo", "/b/x.c", 24), 30},  {AT("halo", "/b/x.c", 35), 20},
                                {AT("main", "/b/x.c", 5), 6},    {AT("main", "/c/x.c", 5), 4},
                                {AT("solve", "/b/x.c", 54), 50}, {AT("solve", "/b/x.c", 56), 60}};
    struct ct_joined_row *rows = ct_join_tables((struct ct_table[]){TABLE(before), TABLE(after)});
    const int calls[][CT_WHEN_COUNT] = {{1, 10}, {2, 20}, {3, 30}, {4, 0}, {0, 50}, {0, 60}};
    assert_int_equal(arrlenu(rows), CT_LENGTH(calls));
    for (size_t i = 0; i < arrlenu(rows); i++) {
        for (enum ct_when when = CT_BEFORE; when < CT_WHEN_COUNT; when++) {
            assert_int_equal((int)rows[i].sums[when][1], calls[i][when]);
            assert_int_equal(rows[i].rows[when] == CT_NO_ROW, calls[i][when] == 0);
        }
    }
    ct_join_free(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(paths_are_joined_although_lines_and_folders_moved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
