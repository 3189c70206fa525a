/* Each case records in a child process, and reads the journal in the parent. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/journal/reader.h"
#include "lib/record/call.h"
#include "lib/record/poll.h"
#include "lib/record/record.h"

#define CALLS 40000

static struct ct_function send_function = {.name = "send", .op = CT_OP_SEND};
static struct ct_function test_function = {.name = "test", .op = CT_OP_TEST};
static char folder[PATH_MAX];

static __attribute__((noinline)) void send_with(uint64_t number, void (*inside)(void))
{
    if (!ct_call_begin(&send_function))
        return;
    ct_call_enter(&send_function, CT_CALL_PATH, (struct ct_words){{number}});
    if (inside != NULL)
        inside();
    ct_call_leave();
}

static __attribute__((noinline)) void poll_once(bool finds)
{
    ct_call_begin(&test_function);
    bool repeat = ct_poll_defer();
    if (!repeat || finds)
        ct_call_enter(&test_function, CT_CALL_PATH, (struct ct_words){{0}});
    if (finds) {
        ct_call_leave();
        return;
    }
    if (ct_poll_count(&test_function, 0, 0))
        ct_call_enter(&test_function, CT_CALL_PATH, (struct ct_words){{0}});
    ct_call_leave_counted();
}

static void *send_many(void *count)
{
    for (uintptr_t i = 1; i <= (uintptr_t)count; i++)
        send_with(i, NULL);
    return NULL;
}

struct tally {
    size_t processes, streams;
    uint64_t entries, leaves, polls, poll_runs, abandoned, gaps, lost;
    uint64_t out_of_order; /* sends whose number is neither 1 nor one more than the last */
    enum ct_journal_spool spool;
};

static void tally_stream(const struct ct_journal *journal, uint32_t stream, struct tally *tally)
{
    struct ct_journal_cursor *cursor = ct_journal_cursor_open(journal, stream);
    uint64_t last = 0;
    for (struct ct_record record; ct_journal_cursor_next(cursor, &record);) {
        bool leave = record.type == CT_RECORD_LEAVE;
        tally->entries += record.type == CT_RECORD_ENTER;
        tally->leaves += leave;
        tally->gaps += record.type == CT_RECORD_GAP;
        tally->abandoned += leave && record.kind == CT_DETAIL_ABANDONED;
        tally->poll_runs += leave && record.kind == CT_DETAIL_POLLS;
        tally->polls += leave && record.kind == CT_DETAIL_POLLS ? record.words[0] : 0;
        if (record.type == CT_RECORD_ENTER && record.words[0] != 0) {
            tally->out_of_order += record.words[0] != 1 && record.words[0] != last + 1;
            last = record.words[0];
        }
    }
    ct_journal_cursor_close(cursor);
}

static struct tally read_journals(void)
{
    struct ct_journal_files *list = NULL;
    struct ct_error error;
    assert_true(ct_journal_list(folder, &list, &error));
    struct tally tally = {.processes = arrlenu(list)};
    for (ptrdiff_t i = 0; i < arrlen(list); i++) {
        struct ct_journal *journal = NULL;
        assert_true(ct_journal_open(&list[i], &journal, &error));
        const struct ct_journal_info *info = ct_journal_info(journal);
        assert_int_equal(info->damaged_bytes, 0);
        tally.streams += info->stream_count;
        tally.lost += info->loss.records;
        tally.spool = info->spool;
        for (size_t j = 0; j < info->stream_count; j++)
            tally_stream(journal, info->streams[j], &tally);
        ct_journal_close(journal);
    }
    ct_journal_list_free(list);
    assert_int_equal(tally.gaps, 0);
    assert_int_equal(tally.out_of_order, 0);
    return tally;
}

static pid_t start(void (*program)(void))
{
    static int runs;
    ct_file_path(folder, "%s/run-%d", getenv("TEST_TMPDIR"), runs++);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("COMMTRACE_DIR", folder, 1);
        program();
        exit(0);
    }
    return child;
}

static struct tally record(void (*program)(void), int expected_status)
{
    int status = -1;
    waitpid(start(program), &status, 0);
    assert_int_equal(status, expected_status);
    return read_journals();
}

static void run_threads(int count, uintptr_t calls)
{
    pthread_t threads[64];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, send_many, (void *)calls);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void more_threads_than_chunks(void)
{
    setenv("COMMTRACE_SPOOL", "512K", 1);
    run_threads(32, CALLS);
}

static void threads_lose_nothing_when_the_spool_is_small(void **state)
{
    (void)state;
    struct tally tally = record(more_threads_than_chunks, 0);
    assert_int_equal(tally.streams, 32);
    assert_int_equal(tally.entries, 32 * CALLS);
    assert_int_equal(tally.leaves, 32 * CALLS);
    assert_int_equal(tally.spool, CT_SPOOL_ABSENT);
}

static void a_thread_per_task(void)
{
    for (int i = 0; i < 150; i++)
        run_threads(4, 3);
}

static void short_lived_threads_share_streams(void **state)
{
    (void)state;
    struct tally tally = record(a_thread_per_task, 0);
    assert_int_equal(tally.entries, 150 * 4 * 3);
    assert_in_range(tally.streams, 256, 260);
}

static void die(void)
{
    raise(SIGKILL);
}

static void die_in_a_call(void)
{
    send_many((void *)CALLS);
    send_with(CALLS + 1, die);
}

static void a_killed_process_keeps_the_call_it_was_in(void **state)
{
    (void)state;
    struct tally tally = record(die_in_a_call, SIGKILL);
    assert_int_equal(tally.entries, CALLS + 1);
    assert_int_equal(tally.leaves, CALLS);
    assert_int_equal(tally.spool, CT_SPOOL_SALVAGED);
    assert_int_equal(read_journals().entries, CALLS + 1); /* now from the saved tail */
}

static void poll_and_die(void)
{
    for (int i = 0; i < 1000; i++)
        poll_once(false);
    poll_once(true);
    poll_once(false);
    send_with(1, NULL);
    for (int i = 0; i < 77; i++)
        poll_once(false);
    die();
}

static void polls_fold_and_their_count_survives_a_kill(void **state)
{
    (void)state;
    struct tally tally = record(poll_and_die, SIGKILL);
    assert_int_equal(tally.poll_runs, 3);
    assert_int_equal(tally.polls, 1000 + 1 + 77);
    assert_int_equal(tally.entries, 5);
    assert_int_equal(tally.leaves, 5);
}

static void stop_self(void)
{
    raise(SIGSTOP);
}

static void stop_in_a_call(void)
{
    send_many((void *)CALLS);
    send_with(CALLS + 1, stop_self);
}

static void a_running_process_can_be_read_up_to_now(void **state)
{
    (void)state;
    pid_t child = start(stop_in_a_call);
    waitpid(child, NULL, WUNTRACED);
    struct tally tally = read_journals();
    kill(child, SIGCONT);
    waitpid(child, NULL, 0);
    assert_int_equal(tally.spool, CT_SPOOL_LIVE);
    assert_int_equal(tally.entries, CALLS + 1);
    assert_int_equal(tally.leaves, CALLS);
    assert_int_equal(read_journals().leaves, CALLS + 1);
}

static jmp_buf escape;

static void call_self(void)
{
    send_with(99, NULL);
}

static void jump_out(void)
{
    longjmp(escape, 1);
}

static void nest_pause_and_escape(void)
{
    send_with(1, call_self);
    ct_record_pause(true);
    send_with(99, call_self);
    ct_record_pause(false);
    if (setjmp(escape) == 0)
        send_with(2, jump_out);
    errno = EDOM;
    send_with(3, NULL);
    exit(errno == EDOM ? 0 : 1);
}

static void only_the_programs_own_unpaused_calls_are_recorded(void **state)
{
    (void)state;
    struct tally tally = record(nest_pause_and_escape, 0);
    assert_int_equal(tally.entries, 3);
    assert_int_equal(tally.leaves, 3);
    assert_int_equal(tally.abandoned, 1);
}

static void exceed_the_file_size_limit(void)
{
    send_with(1, NULL);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
    send_many((void *)(10 * CALLS));
}

static void what_cannot_be_written_is_counted(void **state)
{
    (void)state;
    struct tally tally = record(exceed_the_file_size_limit, 0);
    assert_true(tally.lost > 0 && tally.entries > 0);
    /* Stalls are notes, which count as lost records too. */
    assert_in_range(tally.entries + tally.lost, 10 * CALLS + 1, 10 * CALLS + 100);
}

static void take_over_every_descriptor(void)
{
    send_with(1, NULL);
    char path[PATH_MAX];
    ct_file_path(path, "%s/mine", folder);
    int mine = open(path, O_RDWR | O_CREAT, 0600);
    for (int fd = 3; fd < 64; fd++)
        dup2(mine, fd);
    send_many((void *)(10 * CALLS));
}

/* Not under ThreadSanitizer, which rightly calls closing another thread's descriptor a race. */
static void a_program_that_reuses_our_descriptor_keeps_its_file(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip();
#endif
    assert_int_equal(record(take_over_every_descriptor, 0).entries, 10 * CALLS + 1);
    char path[PATH_MAX];
    struct stat status = {0};
    assert_true(ct_file_path(path, "%s/mine", folder) && stat(path, &status) == 0);
    assert_int_equal(status.st_size, 0);
}

int main(void)
{
    setenv("COMMTRACE_CONVERT", "off", 1);
    setenv("COMMTRACE_QUIET", "on", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_lose_nothing_when_the_spool_is_small),
        cmocka_unit_test(short_lived_threads_share_streams),
        cmocka_unit_test(a_killed_process_keeps_the_call_it_was_in),
        cmocka_unit_test(polls_fold_and_their_count_survives_a_kill),
        cmocka_unit_test(a_running_process_can_be_read_up_to_now),
        cmocka_unit_test(only_the_programs_own_unpaused_calls_are_recorded),
        cmocka_unit_test(what_cannot_be_written_is_counted),
        cmocka_unit_test(a_program_that_reuses_our_descriptor_keeps_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
