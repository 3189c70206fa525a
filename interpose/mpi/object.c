/* Records the start and end of MPI, and the calls that make, name and free communicators and windows. */
#include "interpose/mpi/call.h"
#include "interpose/mpi/define.h"
#include "interpose/mpi/tell.h"
#include "lib/record/record.h"

static void enter_on(const struct ct_mpi_call *call, ct_mpi_handle object)
{
    if (call->recorded)
        ct_mpi_enter(call, (struct ct_args){.object = ct_mpi_handle_value(object), .peer = CT_PEER_NONE});
}

static void enter_abort(const struct ct_mpi_call *call, ct_mpi_handle comm)
{
    enter_on(call, comm);
    ct_record_sync();
}

static void leave(const struct ct_mpi_call *call, int result)
{
    if (call->recorded)
        ct_mpi_leave(result);
}

/* Another wrapped library, such as NVSHMEM, may start MPI for the program. */
static void leave_init(const struct ct_mpi_call *call, int result)
{
    if (result == 0)
        ct_mpi_define_world();
    leave(call, result);
}

static void leave_init_thread(const struct ct_mpi_call *call, int result, const int *provided)
{
    if (result == 0 && provided != NULL && *provided == ct_mpi.layout.thread_multiple)
        ct_record_define(CT_DEFINE_MPI_THREADS, NULL, 0, NULL);
    leave_init(call, result);
}

/* The world is closed only afterwards, since the callbacks that MPI_Finalize runs may still make communicators. */
static void leave_finalize(const struct ct_mpi_call *call, int result)
{
    ct_mpi_world_closing();
    leave(call, result);
}

static void leave_session_init(int result, const void *session)
{
    if (result == 0)
        ct_mpi_session_opened(ct_mpi_handle_at(session, 0));
    ct_mpi_leave(result);
}

static void enter_session_finalize(const struct ct_mpi_call *call, const void *session)
{
    enter_on(call, 0);
    if (session != NULL)
        ct_mpi_session_closing(ct_mpi_handle_at(session, 0));
}

static void note_created(uint64_t handle, enum ct_object_kind kind)
{
    if (!ct_mpi_is(handle, CT_MPI_COMM_NULL))
        ct_call_detail(CT_DETAIL_CREATED, (struct ct_words){{handle, kind}});
}

static void leave_child(int result, const void *made, ct_mpi_handle parent)
{
    if (result == 0) {
        ct_mpi_define_child(ct_mpi_handle_at(made, 0), ct_mpi_handle_value(parent));
        note_created(ct_mpi_handle_at(made, 0), CT_OBJECT_COMMUNICATOR);
    }
    ct_mpi_leave(result);
}

static void leave_agreed(int result, const void *made, ct_mpi_handle parent, int tag, const char *text)
{
    if (result == 0) {
        ct_mpi_define_agreed(ct_mpi_handle_at(made, 0), ct_mpi_handle_value(parent), tag, text);
        note_created(ct_mpi_handle_at(made, 0), CT_OBJECT_COMMUNICATOR);
    }
    ct_mpi_leave(result);
}

/* `request` is NULL if the call blocks. */
static void leave_copy(int result, enum ct_object_kind kind, const void *made, ct_mpi_handle parent,
                       const void *request)
{
    if (result == 0) {
        ct_mpi_define_copy(kind, ct_mpi_handle_at(made, 0), ct_mpi_handle_value(parent), NULL);
        note_created(ct_mpi_handle_at(made, 0), kind);
    }
    if (request != NULL)
        ct_mpi_leave_request(result, request);
    else
        ct_mpi_leave(result);
}

/* Forgets the object before the real call, since another thread may get its handle before that returns. */
static void enter_free(const struct ct_mpi_call *call, const void *freed)
{
    uint64_t handle = freed != NULL ? ct_mpi_handle_at(freed, 0) : 0;
    enter_on(call, handle);
    if (!ct_mpi_is(handle, CT_MPI_COMM_WORLD) && !ct_mpi_is(handle, CT_MPI_COMM_SELF))
        ct_mpi_registry_remove(handle);
}

static void name_object(bool known, int result, ct_mpi_handle object, const char *name)
{
    if (known && result == 0)
        ct_mpi_define_name(ct_mpi_handle_value(object), name);
}

/* Each rank lists its own edges, and the library does not check that the other end lists them too. */
static void tell_neighbours(int result, ct_mpi_handle comm, int source_count, const int *sources, int target_count,
                            const int *targets)
{
    const struct ct_mpi_object *object = ct_mpi_registry_find(ct_mpi_handle_value(comm));
    if (result != 0 || object == NULL)
        return;
    struct ct_balance balance = {0};
    for (int i = 0; i < target_count; i++)
        ct_balance_add(&balance, (uint32_t)object->rank, (uint32_t)targets[i], targets[i] >= 0, CT_SIGNATURE_ANY);
    for (int i = 0; i < source_count; i++)
        ct_balance_add(&balance, (uint32_t)sources[i], (uint32_t)object->rank, -(sources[i] >= 0), CT_SIGNATURE_ANY);
    ct_mpi_tell_balance(balance);
}

/* The standard gives a meaning to 0 and 1. Other levels belong to other tools. */
static void control(int level)
{
    if (level == 0 || level == 1)
        ct_record_pause(level == 0);
}

#define CT_MPI_TABLE "interpose/mpi/object.def"
#include "interpose/mpi/wrapper.h"
