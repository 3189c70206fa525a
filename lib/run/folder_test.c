#include "lib/run/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/run/claims.h"

static char claims[PATH_MAX];
static int looks_left;

/* Just before one of this rank's looks, another rank makes the run's folders, and is then held up before it claims the
 * run. */
int lstat(const char *file, struct stat *buf)
{
    if (looks_left-- == 0)
        assert_true(ct_file_make_folders(claims, 0700));
    return fstatat(AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}

static void ranks_that_start_together_get_one_run(void **state)
{
    (void)state;
    setenv("COMMTRACE_DIR", "trace", 1);
    int look = 0;
    for (; looks_left <= 0; look++) {
        char base[PATH_MAX], output[PATH_MAX];
        ct_file_path(base, "%s/%d", getenv("TEST_TMPDIR"), look);
        ct_file_path(output, "%s/trace", base);
        ct_file_path(claims, "%s/" CT_CLAIMS, output);
        looks_left = look;
        struct ct_folder folder;
        struct ct_error error;
        assert_true(
            ct_folder_claim(&(struct ct_job){.id = 1, .size = 2, .agent_restarts = -1}, "app", base, &folder, &error));
        assert_string_equal(folder.path, output);
    }
    assert_true(look > 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranks_that_start_together_get_one_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
