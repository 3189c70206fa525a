/* Records MPI-IO. File handles are pointers in every ABI. */
#include "interpose/mpi/call.h"
#include "interpose/mpi/define.h"

/* For an access through a file pointer. */
#define NO_OFFSET (-1)

static void enter_on(const struct ct_mpi_call *call, uint64_t object)
{
    ct_mpi_enter(call, (struct ct_args){.object = object, .peer = CT_PEER_NONE});
}

static void leave_open(int result, const ct_mpi_handle *file, ct_mpi_handle comm, const char *path)
{
    if (result == 0) {
        ct_mpi_define_copy(CT_OBJECT_FILE, *file, ct_mpi_handle_value(comm), path);
        ct_call_detail(CT_DETAIL_CREATED, (struct ct_words){{*file, CT_OBJECT_FILE}});
    }
    ct_mpi_leave(result);
}

static void enter_close(const struct ct_mpi_call *call, const ct_mpi_handle *file)
{
    uint64_t handle = file != NULL ? *file : 0;
    enter_on(call, handle);
    ct_mpi_registry_remove(handle);
}

/* Only a native view of one predefined type maps offsets to bytes without knowing how its types are built. */
static void leave_view(int result, ct_mpi_handle file, int64_t start, ct_mpi_handle unit, ct_mpi_handle pattern,
                       const char *representation)
{
    struct ct_mpi_object *object = result == 0 ? ct_mpi_registry_find(file) : NULL;
    if (object != NULL) {
        struct ct_args element = ct_mpi_elements(1, unit);
        bool dense = ct_mpi_handle_value(unit) == ct_mpi_handle_value(pattern) && element.type != CT_TYPE_DERIVED &&
                     start >= 0 && representation != NULL && strcmp(representation, "native") == 0;
        object->view = (struct ct_mpi_view){start, dense ? element.element_size : 0};
    }
    ct_mpi_leave(result);
}

static void enter_access(const struct ct_mpi_call *call, ct_mpi_handle file, int64_t offset, int64_t count,
                         ct_mpi_handle type)
{
    struct ct_args args = ct_mpi_elements(count, type);
    args.object = file;
    args.peer = CT_PEER_NONE;
    const struct ct_mpi_object *object = offset >= 0 ? ct_mpi_registry_find(file) : NULL;
    if (object != NULL && object->view.unit != 0) {
        args.flags = CT_FLAG_OFFSET;
        args.extra = (uint64_t)object->view.start + (uint64_t)offset * object->view.unit;
    }
    ct_mpi_enter(call, args);
}

/* The bytes that a call moved go into a detail of this kind. */
static void leave_moved(int result, enum ct_detail kind, const void *status)
{
    if (result == 0 && status != NULL)
        ct_call_leave_with(kind, (struct ct_words){{ct_mpi_status_bytes(status)}});
    else
        ct_mpi_leave(result);
}

/* A file has at most one split access under way, so its handle serves as that access's request. */
static void leave_split_begin(int result, ct_mpi_handle file)
{
    if (result == 0)
        ct_call_leave_with(CT_DETAIL_REQUEST, (struct ct_words){{file}});
    else
        ct_mpi_leave_failed(result);
}

static void enter_split_end(const struct ct_mpi_call *call, ct_mpi_handle file)
{
    ct_call_enter(call->function, call->site, (struct ct_words){{file}});
}

#define CT_MPI_TABLE "interpose/mpi/io.def"
#include "interpose/mpi/wrapper.h"
