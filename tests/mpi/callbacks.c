/* Callbacks that make MPI calls while the library is inside another one. Two ranks. */
#include <setjmp.h>

#include "tests/mpi/scenario.h"

static void pass_message(int tag, MPI_Comm comm)
{
    if (rank == 0)
        MPI_Send(out, tag, MPI_INT, 1, tag, comm);
    else
        MPI_Recv(in, tag, MPI_INT, 0, tag, comm, MPI_STATUS_IGNORE);
}

static void attach(MPI_Comm comm, MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete, void *value)
{
    int key;
    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_set_attr(comm, key, value);
}

/* Its last call is a jump, so that call's return address lies in the library. */
static int free_value(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Comm_free(value);
}

static int say_goodbye(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    pass_message(1, comm);
    return MPI_SUCCESS;
}

static int clean_up(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    MPI_Comm late;
    MPI_Comm_dup(WORLD, &late);
    MPI_Comm_set_name(late, "late");
    pass_message(2, late);
    for (int i = 0, found; i < 500; i++)
        MPI_Iprobe(0, 99, late, &found, MPI_STATUS_IGNORE);
    MPI_Comm_free(&late);
    for (int i = 0, found; i < 500; i++)
        MPI_Iprobe(0, 99, WORLD, &found, MPI_STATUS_IGNORE);
    return MPI_SUCCESS;
}

/* As libraries do it: MPI_Finalize frees a communicator whose own callback sends, and then runs another callback. */
static void finalize(void)
{
    static MPI_Comm inner;
    MPI_Comm_dup(WORLD, &inner);
    MPI_Comm_set_name(inner, "inner");
    attach(inner, MPI_COMM_NULL_COPY_FN, say_goodbye, NULL);
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, clean_up, NULL);
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, free_value, &inner);
}

static int copy_with_message(MPI_Comm comm, int key, void *state, void *value, void *copied, int *is_copied)
{
    (void)comm, (void)key, (void)state;
    pass_message(3, WORLD);
    *(void **)copied = value;
    *is_copied = 1;
    return MPI_SUCCESS;
}

static void copy(void)
{
    MPI_Comm first, second;
    MPI_Comm_dup(WORLD, &first);
    attach(first, copy_with_message, MPI_COMM_NULL_DELETE_FN, out);
    attach(first, MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, in);
    MPI_Comm_dup(first, &second);
    MPI_Comm_set_name(second, "second");
    pass_message(4, second);
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);
}

static jmp_buf escape;
static int escapes;

static void handle_error(MPI_Comm *comm, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    CHECK(*code != MPI_SUCCESS);
    pass_message(5 + escapes, *comm);
    if (escapes)
        longjmp(escape, 1);
}

static void errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(handle_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Send(out, 1, MPI_INT, 99, 0, WORLD) != MPI_SUCCESS);
    escapes = 1;
    if (setjmp(escape) == 0)
        MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
    pass_message(7, WORLD);
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    pass_message(8, WORLD);
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 0);
}

static int release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* The test that runs the callback comes at the end of a run of polls. */
static void generalized(void)
{
    MPI_Request request;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    for (int pass = 0, done = 0; !done; pass++) {
        if (pass == 10)
            MPI_Grequest_complete(request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
}

/* MPI-IO makes calls for itself, and leaves callbacks of its own behind. */
static void file(void)
{
    MPI_File handle;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &handle);
    MPI_File_write_at_all(handle, 4 * rank, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&handle);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"finalize", finalize},       {"copy", copy}, {"errors", errors},
        {"generalized", generalized}, {"file", file}, {NULL, NULL},
    };
    return run_scenario(argc, argv, scenarios);
}
