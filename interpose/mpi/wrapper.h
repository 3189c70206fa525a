/* Expands the table named by CT_MPI_TABLE into wrappers. Include it once, at the end of the file that has the functions
 * which the table names. A row has: name after MPI_, operation, flags, parameters, arguments, enter, leave.
 *
 *     CT_MPI            one function
 *     CT_MPI_LARGE      a function and its large-count form, in which CT_COUNT is 64 bits wide
 *     CT_MPI_HOT        as CT_MPI, but inlined into each of its two exports
 *     CT_MPI_HOT_LARGE  as CT_MPI_LARGE, likewise
 *     CT_MPI_EXTENSION  as CT_MPI, with a name after MPIX_
 *     CT_MPI_WATCHED    as CT_MPI, but enter and leave also run inside another wrapped call: see call->recorded
 *     CT_MPI_SILENT     not recorded, so it has no operation, flags or `call`; `known` tells whether the ABI is
 *
 * `enter` and `leave` see the parameters and `call`, and `leave` sees `result`. `enter` may replace a parameter.
 *
 * Every function is exported as MPI_x and as PMPI_x, since some Fortran bindings call only the latter. Each of the two
 * has its own real function, so another profiling tool may stand before or behind us. */
#include "interpose/mpi/call.h"

#ifndef CT_MPI_LOCALS
#define CT_MPI_LOCALS
#endif

#define CT_MPI_EXPORTS(symbol, parameters, arguments)                                                                  \
    CT_EXPORT int symbol parameters                                                                                    \
    {                                                                                                                  \
        return wrap_##symbol(&ct_symbol_##symbol, CT_CALL_SITE, CT_UNWRAP arguments);                                  \
    }                                                                                                                  \
    CT_EXPORT int P##symbol parameters                                                                                 \
    {                                                                                                                  \
        return wrap_##symbol(&ct_symbol_P##symbol, CT_CALL_SITE, CT_UNWRAP arguments);                                 \
    }

#define CT_MPI_FUNCTION(inlining, watched, symbol, op, flags, parameters, arguments, enter, leave)                     \
    CT_SYMBOL(symbol, CT_LIBRARY_MPI, op, flags);                                                                      \
    CT_SYMBOL(P##symbol, CT_LIBRARY_MPI, op, flags);                                                                   \
    inlining int wrap_##symbol(struct ct_symbol *called, uint64_t site, CT_UNWRAP parameters)                          \
    {                                                                                                                  \
        int(*real) parameters = ct_symbol_real(called, site);                                                          \
        if (real == NULL)                                                                                              \
            return CT_MPI_ABSENT;                                                                                      \
        struct ct_mpi_call call[1];                                                                                    \
        CT_MPI_LOCALS                                                                                                  \
        bool known = ct_mpi_knows(&ct_symbol_##symbol.function, real);                                                 \
        call->function = &ct_symbol_##symbol.function;                                                                 \
        call->site = site;                                                                                             \
        call->recorded = ct_call_begin(&ct_symbol_##symbol.function);                                                  \
        if (!call->recorded && !((watched) && known))                                                                  \
            return real arguments;                                                                                     \
        if (!known) {                                                                                                  \
            ct_mpi_enter_bare(&(struct ct_mpi_call){.function = call->function, .site = site});                        \
            return ct_mpi_leave_bare(real arguments);                                                                  \
        }                                                                                                              \
        enter;                                                                                                         \
        int result = real arguments;                                                                                   \
        leave;                                                                                                         \
        return result;                                                                                                 \
    }                                                                                                                  \
    CT_MPI_EXPORTS(symbol, parameters, arguments)

#define CT_MPI_UNRECORDED(symbol, parameters, arguments, enter, leave)                                                 \
    CT_SYMBOL(symbol, CT_LIBRARY_MPI, CT_OP_OTHER, 0);                                                                 \
    CT_SYMBOL(P##symbol, CT_LIBRARY_MPI, CT_OP_OTHER, 0);                                                              \
    static int wrap_##symbol(struct ct_symbol *called, uint64_t site, CT_UNWRAP parameters)                            \
    {                                                                                                                  \
        int(*real) parameters = ct_symbol_real(called, site);                                                          \
        if (real == NULL)                                                                                              \
            return CT_MPI_ABSENT;                                                                                      \
        bool known = ct_mpi_detect(real);                                                                              \
        enter;                                                                                                         \
        int result = real arguments;                                                                                   \
        leave;                                                                                                         \
        return result;                                                                                                 \
    }                                                                                                                  \
    CT_MPI_EXPORTS(symbol, parameters, arguments)

/* A row for a call that has only its times. */
#define CT_MPI_TIMED(ROW, name, parameters, arguments)                                                                 \
    ROW(name, CT_OP_OTHER, 0, parameters, arguments, ct_mpi_enter_bare(call), ct_mpi_leave(result))

/* Spares the macros an empty list. The register that it names is passed on and never read. */
#define CT_MPI_NO_PARAMETERS uintptr_t unused

#define CT_MPI_SHARED static __attribute__((noinline))

/* First every function as MPI 3 has it. */
#define CT_COUNT int
#define CT_MPI(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPI_##name, __VA_ARGS__)
#define CT_MPI_HOT(name, ...) CT_MPI_FUNCTION(CT_INLINE, false, MPI_##name, __VA_ARGS__)
#define CT_MPI_WATCHED(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, true, MPI_##name, __VA_ARGS__)
#define CT_MPI_EXTENSION(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPIX_##name, __VA_ARGS__)
#define CT_MPI_SILENT(name, ...) CT_MPI_UNRECORDED(MPI_##name, __VA_ARGS__)
#define CT_MPI_LARGE CT_MPI
#define CT_MPI_HOT_LARGE CT_MPI_HOT
#include CT_MPI_TABLE
#undef CT_COUNT
#undef CT_MPI
#undef CT_MPI_HOT
#undef CT_MPI_WATCHED
#undef CT_MPI_EXTENSION
#undef CT_MPI_SILENT
#undef CT_MPI_LARGE
#undef CT_MPI_HOT_LARGE

/* Then the large-count forms. */
#define CT_COUNT int64_t
#define CT_MPI(...)
#define CT_MPI_HOT(...)
#define CT_MPI_WATCHED(...)
#define CT_MPI_EXTENSION(...)
#define CT_MPI_SILENT(...)
#define CT_MPI_LARGE(name, ...) CT_MPI_FUNCTION(CT_MPI_SHARED, false, MPI_##name##_c, __VA_ARGS__)
#define CT_MPI_HOT_LARGE CT_MPI_LARGE
#include CT_MPI_TABLE
