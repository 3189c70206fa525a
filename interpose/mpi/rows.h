/* Expands each row of the table named by CT_MPI_TABLE into a CT_MPI_FUNCTION or CT_MPI_UNRECORDED per function.
 * A row has: name after MPI_, operation, flags, parameters, arguments, enter, leave.
 *
 *     CT_MPI            one function
 *     CT_MPI_LARGE      a function and its large-count form, in which CT_COUNT is 64 bits wide
 *     CT_MPI_HOT        as CT_MPI, but inlined into each of its two exports
 *     CT_MPI_REPEATED   as CT_MPI_LARGE, with the short cut of lib/record/repeat.h, which leaves out `enter`. The
 *                       row begins with a step that comes before `enter` either way, and the table's file defines
 *                       CT_MPI_KEY from the parameters. In the short cut, `call` has only room for a status
 *     CT_MPI_EXTENSION  as CT_MPI, with a name after MPIX_
 *     CT_MPI_WATCHED    as CT_MPI, but enter and leave also run inside another wrapped call: see call->recorded
 *     CT_MPI_SILENT     not recorded, so it has no operation, flags or `call`; `known` tells whether the ABI is
 *
 * `enter` and `leave` see the parameters and `call`, and `leave` sees `result`. `enter` may replace a parameter. */

/* A row for a call that has only its times. */
#define CT_MPI_TIMED(ROW, name, parameters, arguments)                                                                 \
    ROW(name, CT_OP_OTHER, 0, parameters, arguments, ct_mpi_enter_bare(call), ct_mpi_leave(result))

/* A repeated row with nothing to prepare. */
#define CT_MPI_PLAIN_REPEATED(...) CT_MPI_REPEATED((void)0, __VA_ARGS__)

/* Spares the macros an empty list. The register that it names is passed on and never read. */
#define CT_MPI_NO_PARAMETERS uintptr_t unused

#ifndef CT_MPI_REPEATED_FUNCTION
#define CT_MPI_REPEATED_FUNCTION(prepare, ...) CT_MPI_FUNCTION(CT_INLINE, false, __VA_ARGS__)
#endif

/* First every function as MPI 3 has it. */
#define CT_COUNT int
#define CT_MPI(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPI_##name, __VA_ARGS__)
#define CT_MPI_HOT(name, ...) CT_MPI_FUNCTION(CT_INLINE, false, MPI_##name, __VA_ARGS__)
#define CT_MPI_WATCHED(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, true, MPI_##name, __VA_ARGS__)
#define CT_MPI_EXTENSION(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPIX_##name, __VA_ARGS__)
#define CT_MPI_SILENT(name, ...) CT_MPI_UNRECORDED(MPI_##name, __VA_ARGS__)
#define CT_MPI_LARGE CT_MPI
#define CT_MPI_REPEATED(prepare, name, ...) CT_MPI_REPEATED_FUNCTION(prepare, MPI_##name, __VA_ARGS__)
#include CT_MPI_TABLE
#undef CT_COUNT
#undef CT_MPI
#undef CT_MPI_HOT
#undef CT_MPI_WATCHED
#undef CT_MPI_EXTENSION
#undef CT_MPI_SILENT
#undef CT_MPI_LARGE
#undef CT_MPI_REPEATED

/* Then the large-count forms. */
#define CT_COUNT int64_t
#define CT_MPI(...)
#define CT_MPI_HOT(...)
#define CT_MPI_WATCHED(...)
#define CT_MPI_EXTENSION(...)
#define CT_MPI_SILENT(...)
#define CT_MPI_LARGE(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPI_##name##_c, __VA_ARGS__)
#define CT_MPI_REPEATED(prepare, name, op, flags, parameters, arguments, enter, leave)                                 \
    CT_MPI_LARGE(name, op, flags, parameters, arguments, (prepare, enter), leave)
#include CT_MPI_TABLE
