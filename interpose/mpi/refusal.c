/* Notes that Open MPI is ending the job over an argument of the open call. It asks the launcher to do that, which may
 * kill this rank together with all the others, so that nothing else would tell which call it was. */
#include "interpose/mpi/call.h"
#include "lib/record/record.h"

/* Open MPI's error classes. Those up to MPI_ERR_ARG each name an argument. Others may be the fault of another rank. */
enum {
    ERROR_ARGUMENT = 13,
    ERROR_ASSERTION = 22,
    ERROR_DISPLACEMENT = 26,
    ERROR_LOCK_TYPE = 37,
    ERROR_SIZE = 49,
    ERROR_WINDOW = 53,
    ERROR_RANGE = 68,
};

static bool is_of_argument(int code)
{
    return (code > 0 && code <= ERROR_ARGUMENT) || code == ERROR_ASSERTION || code == ERROR_DISPLACEMENT ||
           code == ERROR_LOCK_TYPE || code == ERROR_SIZE || code == ERROR_WINDOW;
}

CT_SYMBOL(ompi_mpi_abort, CT_LIBRARY_MPI, CT_OP_OTHER, 0);

/* Old releases have a third parameter. */
CT_EXPORT int ompi_mpi_abort(void *comm, int code, uintptr_t further);
CT_EXPORT int ompi_mpi_abort(void *comm, int code, uintptr_t further)
{
    int (*real)(void *, int, uintptr_t) = CT_REAL(ompi_mpi_abort);
    if (ct_call_is_open() && !ct_call_is_in_program() && (is_of_argument(code) || code == ERROR_RANGE)) {
        ct_call_detail(CT_DETAIL_MISUSE,
                       (struct ct_words){{code == ERROR_RANGE ? CT_MISUSE_OUTSIDE_WINDOW : CT_MISUSE_REFUSED}});
        ct_record_sync();
    }
    return real != NULL ? real(comm, code, further) : CT_MPI_ABSENT;
}
