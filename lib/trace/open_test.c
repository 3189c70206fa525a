/* Ranks, communicators, damage and call sites of a whole job. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <link.h>
#include <stb/stb_ds.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/model/state.h"
#include "lib/symbols/site.h"
#include "lib/trace/fixture.h"

static void members_without_a_journal_keep_their_ranks(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 1, 4);
    const uint64_t object[] = {CT_LIBRARY_MPI, CT_OBJECT_COMMUNICATOR, 5, 9, 2, 1, CT_FIXTURE_WORLD};
    ct_builder_define(builder, 1, CT_DEFINE_OBJECT, object, CT_LENGTH(object), NULL);
    ct_builder_define(builder, 1, CT_DEFINE_MEMBERS, (uint64_t[]){9, 0, 0, 3, 2, (uint64_t)-2}, 6, NULL);
    ct_builder_define(builder, 1, CT_DEFINE_TOPOLOGY, (uint64_t[]){9, 2, 1, 1}, 4, NULL);
    ct_builder_define(builder, 2, CT_DEFINE_NAME, (uint64_t[]){9}, 1, "odd\n");
    ct_builder_close(builder, 10, false);

    struct ct_trace *trace = ct_fixture_open();
    const struct ct_trace_info *info = ct_trace_info(trace);
    const struct ct_comm *comm = &info->comms[1];
    assert_int_equal(info->rank_count, 4);
    assert_int_equal(info->processes[0].state, CT_PROCESS_SILENT);
    assert_string_equal(comm->name, "odd\\x0a");
    assert_ptr_equal(comm->parent, &info->comms[0]);
    assert_true(comm->members[0].rank == 3 && comm->members[0].process == NULL);
    assert_ptr_equal(comm->members[1].process, &info->processes[0]);
    assert_true(comm->dimension_count == 2 && comm->dimensions[0].periodic && !comm->dimensions[1].periodic);
    assert_non_null(strstr(ct_fixture_warnings(trace), "0 2 3 Some ranks are absent"));
}

static void a_process_with_several_gpus_is_one_rank(void **state)
{
    (void)state;
    for (uint64_t process = 0; process < 2; process++) {
        struct ct_builder *builder = ct_builder_open(ct_fixture_folder(), process ? "a" : "b", -1, 0);
        for (uint64_t gpu = 0; gpu < 4; gpu++) {
            const uint64_t object[] = {CT_LIBRARY_NCCL, CT_OBJECT_COMMUNICATOR, 5 + gpu, 9, 8, 4 * process + gpu};
            ct_builder_define(builder, 1, CT_DEFINE_OBJECT, object, CT_LENGTH(object), NULL);
        }
        ct_builder_close(builder, 10, true);
    }
    struct ct_trace *trace = ct_fixture_open();
    const struct ct_trace_info *info = ct_trace_info(trace);
    assert_true(info->rank_count == 2 && info->comm_count == 1);
    assert_string_equal(info->processes[1].host->name, "a");
    assert_true(info->comms[0].members[3].rank == 0 && info->comms[0].members[4].rank == 1);
    assert_string_equal(ct_fixture_warnings(trace), "");
}

/* Two hosts have a task each, and each task has spawned four workers. Only those in `present` left a journal. */
static struct ct_trace *open_spawned_workers(unsigned present)
{
    for (uint64_t rank = 0; rank < 8; rank++) {
        char host[16];
        snprintf(host, sizeof(host), "h%u", 7 - (unsigned)rank);
        if (!(present >> rank & 1))
            continue;
        struct ct_builder *builder = ct_builder_open(ct_fixture_folder(), host, (int)rank / 4, 2);
        const uint64_t object[] = {CT_LIBRARY_NCCL, CT_OBJECT_COMMUNICATOR, 5, 9, 8, rank};
        ct_builder_define(builder, 1, CT_DEFINE_OBJECT, object, CT_LENGTH(object), NULL);
        ct_builder_close(builder, 10, true);
    }
    return ct_fixture_open();
}

static void spawned_workers_get_the_ranks_of_their_communicator(void **state)
{
    (void)state;
    const struct ct_trace_info *info = ct_trace_info(open_spawned_workers(1 << 2 | 1 << 5));
    assert_true(info->rank_count == 8 && info->processes[0].rank == 2 && info->processes[1].rank == 5);

    struct ct_trace *trace = open_spawned_workers(0xff);
    info = ct_trace_info(trace);
    assert_int_equal(info->rank_count, 8);
    for (int rank = 0; rank < 8; rank++)
        assert_int_equal(info->comms[0].members[rank].rank, rank);
    assert_string_equal(ct_fixture_warnings(trace), "");
}

/* Writes one rank of two into a folder of its own, with a job id and, unless `key` is 0, an NCCL communicator. */
static char *write_part(const char *name, int rank, uint64_t job, uint64_t key)
{
    char *folder = NULL;
    assert_true(asprintf(&folder, "%s/%s", ct_fixture_folder(), name) > 0);
    struct ct_builder *builder = ct_builder_open(folder, name, rank, 2);
    const uint64_t process[] = {1, 0, (uint64_t)rank + 1, 2, job};
    const uint64_t object[] = {CT_LIBRARY_NCCL, CT_OBJECT_COMMUNICATOR, 5, key, 2, (uint64_t)rank};
    ct_builder_define(builder, 1, CT_DEFINE_PROCESS, process, CT_LENGTH(process), name);
    if (key != 0)
        ct_builder_define(builder, 1, CT_DEFINE_OBJECT, object, CT_LENGTH(object), NULL);
    ct_builder_close(builder, 10, true);
    return folder;
}

static bool are_joined(char *one, char *other)
{
    struct ct_trace *trace = NULL;
    struct ct_error error;
    bool opened = ct_trace_open((const char *[]){one, other}, 2, NULL, &trace, &error);
    assert_true(opened || strstr(error.message, "two different jobs") != NULL);
    ct_trace_close(trace);
    free(one);
    free(other);
    return opened;
}

static void only_the_folders_of_one_job_are_joined(void **state)
{
    (void)state;
    assert_true(are_joined(write_part("a", 0, 7, 0), write_part("b", 1, 7, 0)));
    assert_true(are_joined(write_part("c", 0, 7, 9), write_part("d", 1, 8, 9)));
    assert_false(are_joined(write_part("e", 0, 7, 0), write_part("f", 1, 8, 0)));
    assert_false(are_joined(write_part("g", 0, 7, 0), write_part("h", 0, 7, 0)));
    assert_false(are_joined(write_part("i", 0, 7, 9), write_part("j", 1, 7, 11)));
}

static void a_rank_that_comes_twice_is_renumbered(void **state)
{
    (void)state;
    ct_builder_close(ct_fixture_rank("a", 0, 2), 10, true);
    ct_builder_close(ct_fixture_rank("a", 1, 2), 10, true);
    ct_builder_close(ct_fixture_rank("b", 1, 2), 10, true);
    struct ct_trace *trace = ct_fixture_open();
    assert_int_equal(ct_trace_info(trace)->processes[2].rank, 2);
    assert_non_null(strstr(ct_fixture_warnings(trace), "2 Several processes claim the same rank"));
}

static void a_folder_may_be_named_twice_or_by_its_archive(void **state)
{
    (void)state;
    char archive[PATH_MAX];
    snprintf(archive, sizeof(archive), "%s/traces.otf2", ct_fixture_folder());
    const char *paths[] = {archive, ct_fixture_folder()};
    struct ct_trace *trace;
    struct ct_error error;
    assert_false(ct_trace_open(paths, 2, NULL, &trace, &error));
    assert_non_null(strstr(error.message, ct_fixture_folder()));

    ct_builder_close(ct_fixture_rank("a", 0, 1), 10, true);
    assert_true(ct_trace_open(paths, 2, NULL, &trace, &error));
    assert_int_equal(ct_trace_info(trace)->process_count, 1);
    assert_string_equal(ct_trace_info(trace)->folder, ct_fixture_folder());
    ct_trace_close(trace);
}

static void damage_leaves_a_gap_and_casts_doubt(void **state)
{
    (void)state;
    struct ct_builder *builder = ct_fixture_rank("a", 1, 2);
    for (uint64_t time = 0; time < 400000; time += 10)
        ct_fixture_send(time, 0, 0, 8);
    ct_builder_close(builder, 400000, true);
    builder = ct_fixture_rank("a", 0, 2);
    for (uint64_t time = 0; time < 400000; time += 10)
        ct_fixture_receive(time, time + 5, 1, 0, 8);
    ct_builder_close(builder, 400000, true);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/journal/a/0-built.ctj", ct_fixture_folder());
    FILE *file = fopen(path, "r+e");
    assert_true(file != NULL && fseek(file, 100000, SEEK_SET) == 0 && fputs("damage", file) >= 0 && fclose(file) == 0);

    struct ct_trace *trace = ct_fixture_open();
    assert_non_null(strstr(ct_fixture_events(trace, 0), "tracer missing records\n"));
    const char *matches = ct_fixture_matches(trace);
    assert_non_null(strstr(matches, "1@10-11 > 0@10-15\n"));
    assert_non_null(strstr(matches, "1@399990-399991 > 0@399990-399995?\n"));
    assert_non_null(strstr(ct_fixture_warnings(trace), "damaged"));
    assert_true(ct_trace_info(trace)->processes[0].incomplete & 1U << CT_LIBRARY_MPI);
}

struct count {
    struct ct_trace *trace;
    atomic_size_t events;
};

static void count_events(void *context, size_t process)
{
    struct count *count = context;
    struct ct_resolver *resolver = ct_resolver_open(count->trace, &ct_trace_info(count->trace)->processes[process]);
    while (ct_resolver_next(resolver) != NULL)
        count->events++;
    ct_resolver_close(resolver);
}

static void many_processes_need_few_open_files(void **state)
{
    (void)state;
    enum {
        SIZE = 200
    };
    for (int rank = 0; rank < SIZE; rank++) {
        struct ct_builder *builder = ct_fixture_rank("a", rank, SIZE);
        ct_builder_note(builder, 1, CT_NOTE_MARK, NULL, 0, "mark");
        ct_fixture_send(10, (rank + 1) % SIZE, 0, 8);
        ct_fixture_receive(20, 30, (rank + SIZE - 1) % SIZE, 0, 8);
        ct_builder_close(builder, 40, true);
    }
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &old), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, old.rlim_max}), 0);
    struct count count = {.trace = ct_fixture_open()};
    ct_team_each(ct_trace_team(count.trace), SIZE, count_events, &count);
    assert_int_equal(count.events, 3 * SIZE);
    assert_null(strstr(ct_fixture_matches(count.trace), "none"));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &old), 0);
}

static __attribute__((noinline)) uint64_t return_address(void)
{
    __asm__ volatile("");
    return (uintptr_t)__builtin_return_address(0);
}

static int describe_this_program(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    struct ct_module *module = context;
    module->bias = program->dlpi_addr;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        const char *bytes =
            (const char *)(program->dlpi_addr + segment->p_vaddr); /* NOLINT(performance-no-int-to-ptr) */
        const char *note = segment->p_type == PT_NOTE ? memmem(bytes, segment->p_memsz, "\3\0\0\0GNU", 8) : NULL;
        if (note != NULL) {
            module->binary->build_id_length = (size_t)note[-4];
            memcpy(module->binary->build_id, note + 8, module->binary->build_id_length);
        }
    }
    return 1;
}

static void sites_are_named_only_from_the_build_that_ran(void **state)
{
    (void)state;
    uint64_t site = return_address(), line = __LINE__;
    for (uint8_t other_build = 0; other_build < 2; other_build++) {
        ct_builder_close(ct_fixture_rank("a", 0, 1), 10, true);
        struct ct_trace *trace = ct_fixture_open();
        struct ct_module_file binary = {.path = "/proc/self/exe"};
        struct ct_module module = {site - 1, site + 1, 0, &binary};
        dl_iterate_phdr(describe_this_program, &module);
        binary.build_id[0] ^= other_build;
        arrput(trace->recordings[0].modules, module);

        char expected[64];
        snprintf(expected, sizeof(expected), other_build ? "exe+0x%lx" : "open_test.c:%lu",
                 other_build ? site - module.bias : line);
        assert_string_equal(ct_site_find(trace, trace->info.processes, site)->name, expected);
        assert_string_equal(ct_site_find(trace, trace->info.processes, 16)->name, "0x10");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CT_FIXTURE_TEST(members_without_a_journal_keep_their_ranks),
        CT_FIXTURE_TEST(a_process_with_several_gpus_is_one_rank),
        CT_FIXTURE_TEST(spawned_workers_get_the_ranks_of_their_communicator),
        CT_FIXTURE_TEST(only_the_folders_of_one_job_are_joined),
        CT_FIXTURE_TEST(a_rank_that_comes_twice_is_renumbered),
        CT_FIXTURE_TEST(a_folder_may_be_named_twice_or_by_its_archive),
        CT_FIXTURE_TEST(damage_leaves_a_gap_and_casts_doubt),
        CT_FIXTURE_TEST(many_processes_need_few_open_files),
        CT_FIXTURE_TEST(sites_are_named_only_from_the_build_that_ran),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
