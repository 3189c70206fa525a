/* Random programs, run by a small model of MPI in which every call waits for its partners. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/analysis/hang/fixture.h"

#define SEEDS 150
#define MAX_RANKS 8
#define STEPS 24
#define NEVER UINT64_MAX

/* A message from one rank to another, or a collective of all. All ranks go through the steps in one order. */
struct step {
    enum function function;
    int from, to;
    bool is_wildcard;
    uint64_t comm;
    uint64_t entered[MAX_RANKS], ended;
};

static struct program {
    int size;
    struct step steps[STEPS];
    uint64_t length;
} program;

static unsigned short generator[3];

static uint64_t below(uint64_t limit)
{
    return (uint64_t)nrand48(generator) % limit;
}

static bool takes_part(const struct step *step, int rank)
{
    return step->function != SEND || rank == step->from || rank == step->to;
}

/* The last step is a barrier, so that every fault holds somebody up. */
static void make_program(unsigned seed)
{
    generator[0] = generator[1] = generator[2] = (unsigned short)(seed * 7919);
    program = (struct program){.size = 2 + (int)below(MAX_RANKS - 1)};
    for (struct step *step = program.steps; step < program.steps + STEPS; step++) {
        step->function =
            step == &program.steps[STEPS - 1] ? BARRIER : (enum function[]){SEND, SEND, ALLREDUCE, BCAST}[below(4)];
        step->from = (int)below((uint64_t)program.size);
        step->to = (step->from + 1 + (int)below((uint64_t)program.size - 1)) % program.size;
        step->is_wildcard = below(3) == 0;
        step->comm = step->function == BARRIER || below(2) == 0 ? WORLD : COPY;
    }
}

/* Ranks compute for up to `pause` between steps. The rank `stalled` never begins the step `at`. */
static void schedule(uint64_t pause, int stalled, int at)
{
    uint64_t free_at[MAX_RANKS] = {0};
    for (int i = 0; i < STEPS; i++) {
        struct step *step = &program.steps[i];
        step->ended = 0;
        for (int rank = 0; rank < program.size; rank++) {
            bool comes = takes_part(step, rank) && free_at[rank] != NEVER && (rank != stalled || i < at);
            step->entered[rank] = comes ? free_at[rank] + 1 + below(pause) : NEVER;
            if (takes_part(step, rank) && step->entered[rank] > step->ended)
                step->ended = step->entered[rank];
        }
        for (int rank = 0; rank < program.size; rank++)
            free_at[rank] = takes_part(step, rank) ? step->ended : free_at[rank];
        if (step->ended != NEVER && step->ended > program.length)
            program.length = step->ended;
    }
}

/* The tag is the step's number, so a wildcard has only one message to take. */
static void write_rank(int rank, uint64_t until, int wrong_step)
{
    for (int i = 0; i < STEPS; i++) {
        const struct step *step = &program.steps[i];
        if (!takes_part(step, rank))
            continue;
        if (step->entered[rank] >= until)
            return;
        idle_until(rank, step->entered[rank]);
        if (step->function != SEND)
            enter(rank, step->function, on(step->comm, i == wrong_step ? 9 : 8));
        else if (rank == step->from)
            enter(rank, SEND, with(step->to, i));
        else
            enter(rank, RECV, with(step->is_wildcard ? CT_PEER_ANY : step->from, i));
        if (step->ended >= until)
            return;
        if (step->function == SEND && rank == step->to)
            ct_builder_detail(builder_of(rank), CT_DETAIL_STATUS,
                              (struct ct_words){{4, ct_word_pair((uint32_t)step->from, (uint32_t)i)}});
        idle_until(rank, step->ended);
        leave(rank);
    }
}

/* Each journal is cut at a moment of its own, however far from the others. */
static void test_a_slow_job_is_never_at_fault_for_certain(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        make_program(seed);
        schedule(seed % 2 == 0 ? 20000 : 50, -1, 0);
        begin_job(program.size);
        uint64_t moment = below(program.length), spread = seed % 3 == 0 ? program.length : 1000;
        for (int rank = 0; rank < program.size; rank++) {
            uint64_t until = moment + below(spread);
            write_rank(rank, until, -1);
            end_rank(rank, until, CT_PROCESS_RUNNING);
        }
        const struct ct_hang *hang = analyze(0, CT_PROCESS_RUNNING);
        bool is_late = hang->verdict == CT_HANG_MISSING && !hang->findings->certain && seed % 2 == 0;
        if (hang->verdict != CT_HANG_RUNNING && hang->verdict != CT_HANG_UNKNOWN && !is_late)
            fail_msg("seed %u: %s", seed, answer_of(hang));
    }
}

static void test_a_stalled_rank_is_the_only_one_blamed(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        make_program(seed);
        int stalled = (int)below((uint64_t)program.size);
        schedule(50, stalled, (int)below(STEPS));
        begin_job(program.size);
        for (int rank = 0; rank < program.size; rank++)
            write_rank(rank, NEVER, -1);
        const struct ct_hang *hang = analyze(60000, seed % 2 == 0 ? CT_PROCESS_RUNNING : CT_PROCESS_DEAD);
        const int32_t *culprits = hang->findings->culprits;
        if (hang->verdict != CT_HANG_MISSING || arrlen(culprits) != 1 || culprits[0] != stalled)
            fail_msg("seed %u, rank %d: %s", seed, stalled, answer_of(hang));
    }
}

static void test_a_wrong_count_is_found_anywhere(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS / 3; seed++) {
        make_program(seed);
        int wrong = (int)below((uint64_t)program.size), at = (int)below(STEPS - 1);
        program.steps[at].function = ALLREDUCE;
        schedule(50, -1, 0);
        begin_job(program.size);
        for (int rank = 0; rank < program.size; rank++)
            write_rank(rank, NEVER, rank == wrong ? at : -1);
        const struct ct_hang *hang = analyze(program.length, CT_PROCESS_EXITED);
        assert_int_equal(hang->verdict, CT_HANG_MISMATCH);
        assert_true(ct_hang_ranks_have(hang->findings->culprits, wrong));
        assert_int_equal(arrlen(hang->findings->culprits), program.size == 2 ? 2 : 1);
    }
}

static void do_anything(int rank, unsigned *thread)
{
    enum function function = (enum function)below(SHMEM_WAIT + 1);
    bool is_nccl = function >= NCCL_ALLREDUCE && function <= NCCL_ABORT;
    struct ct_args args =
        on(function >= SHMEM_BARRIER ? TEAM : (is_nccl ? DP : WORLD) + below(2), below(8) == 0 ? 0 : 8);
    args.object = below(20) == 0 ? 99 : args.object;
    args.peer = below(4) == 0 ? -(int32_t)below(4) : (int32_t)below((uint64_t)program.size + 1);
    idle_until(rank, now_of(rank) + below(2) * below(3000));
    if (function == ISEND || function == IRECV || function == IALLREDUCE) {
        post(rank, function, args, 11 + below(2));
    } else if (function == TEST) {
        poll_until(rank, 11, now_of(rank) + below(2) * 30000, 1000, below(100));
    } else if (is_nccl && function != NCCL_ABORT) {
        launch(rank, function, args, below(4), below(3) == 0);
    } else {
        if (function == WAITALL || function == WAITANY)
            await(rank, function, 11, 12);
        else
            enter(rank, function, args);
        if (below(2) == 0)
            leave(rank);
        else
            ct_builder_thread(builder_of(rank), ++*thread);
    }
}

static void test_whatever_the_ranks_do_only_those_with_journals_are_blamed(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 4 * SEEDS; seed++) {
        make_program(seed);
        program.size = 1 + program.size / 2;
        begin_job(program.size);
        int untraced = (int)below(16) + 1;
        for (int rank = 0; rank < program.size; rank++) {
            unsigned thread = 0;
            for (uint64_t left = below(4); left > 0; left--)
                do_anything(rank, &thread);
            if (rank == untraced)
                drop_journal(rank);
            else if (below(4) == 0)
                end_rank(rank, below(30000), (enum ct_process_state)below(4));
        }
        const struct ct_hang *hang = analyze(30000, (enum ct_process_state)below(4));
        for (size_t i = 0; i < arrlenu(hang->findings); i++)
            assert_false(ct_hang_ranks_have(hang->findings[i].culprits, untraced));
        if (hang->verdict == CT_HANG_RUNNING || hang->verdict == CT_HANG_UNKNOWN || hang->verdict == CT_HANG_FINISHED)
            assert_true(hang->findings == NULL || arrlen(hang->findings->culprits) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(test_a_slow_job_is_never_at_fault_for_certain),
        JOB_TEST(test_a_stalled_rank_is_the_only_one_blamed),
        JOB_TEST(test_a_wrong_count_is_found_anywhere),
        JOB_TEST(test_whatever_the_ranks_do_only_those_with_journals_are_blamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
