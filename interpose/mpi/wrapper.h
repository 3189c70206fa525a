/* Expands the table named by CT_MPI_TABLE into wrappers. Include it once, at the end of the file that has the functions
 * which the table names.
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
        call->recorded = ct_mpi_begin(&ct_symbol_##symbol.function, site);                                             \
        if (!call->recorded && !((watched) && known))                                                                  \
            return real arguments;                                                                                     \
        call->site = call->recorded ? CT_CALL_PATH : 0;                                                                \
        if (!known) {                                                                                                  \
            ct_mpi_enter_bare(&(struct ct_mpi_call){.function = call->function, .site = call->site});                  \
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

#define CT_MPI_SHARED static __attribute__((noinline))

#include "interpose/mpi/rows.h"
