/* Expands the table named by CT_MPI_TABLE into wrappers. Include it once, at the end of the file that has the functions
 * which the table names.
 *
 * Every function is exported as MPI_x and as PMPI_x, since some Fortran bindings call only the latter. Each of the two
 * has its own real function, so another profiling tool may stand before or behind us. */
#include "interpose/mpi/buffers.h"
#include "lib/record/repeat.h"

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

#define CT_MPI_BODY(inlining, watched, symbol, op, flags, parameters, arguments, enter, leave)                         \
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
    }

#define CT_MPI_FUNCTION(inlining, watched, symbol, op, flags, parameters, arguments, enter, leave)                     \
    CT_MPI_BODY(inlining, watched, symbol, op, flags, parameters, arguments, enter, leave)                             \
    CT_MPI_EXPORTS(symbol, parameters, arguments)

/* An export that first tries lib/record/repeat.h, and else jumps to the general way. Only a jump leaves that the
 * program's return address, so without optimization it is inlined instead. */
#define CT_MPI_REPEATED_EXPORT(name, symbol, parameters, arguments, prepare, leave)                                    \
    CT_MPI_JUMPED_TO int general_##name parameters                                                                     \
    {                                                                                                                  \
        return wrap_##symbol(&ct_symbol_##name, CT_CALL_SITE, CT_UNWRAP arguments);                                    \
    }                                                                                                                  \
    CT_MPI_SHORT_CUT int repeat_##name parameters                                                                      \
    {                                                                                                                  \
        __attribute__((unused)) struct ct_mpi_call call[1];                                                            \
        prepare;                                                                                                       \
        int result =                                                                                                   \
            ((__typeof__(&repeat_##name))atomic_load_explicit(&ct_symbol_##name.real, memory_order_relaxed))arguments; \
        leave;                                                                                                         \
        return result;                                                                                                 \
    }                                                                                                                  \
    CT_EXPORT int name parameters                                                                                      \
    {                                                                                                                  \
        if (CT_UNLIKELY(atomic_load_explicit(&ct_symbol_##name.real, memory_order_acquire) == NULL ||                  \
                        !ct_repeat_try(&ct_symbol_##symbol.function, CT_MPI_KEY)))                                     \
            return general_##name arguments;                                                                           \
        return repeat_##name arguments;                                                                                \
    }

/* While buffers are followed, each non-blocking call has to name its own. */
#define CT_MPI_ENTER_AND_NOTE(flags, enter)                                                                            \
    const uint8_t *before = ct_caller.encoder.next;                                                                    \
    enter;                                                                                                             \
    if (!((flags)&CT_FLAG_NONBLOCKING) || !ct_mpi_buffers_are_followed()) {                                            \
        ct_repeat_note(before, CT_MPI_KEY);                                                                            \
    }

#define CT_MPI_REPEATED_FUNCTION(prepare, symbol, op, flags, parameters, arguments, enter, leave)                      \
    CT_MPI_BODY(CT_INLINE, false, symbol, op, flags, parameters, arguments,                                            \
                CT_MPI_ENTER_AND_NOTE(flags, (prepare, enter)), leave)                                                 \
    CT_MPI_REPEATED_EXPORT(symbol, symbol, parameters, arguments, prepare, leave)                                      \
    CT_MPI_REPEATED_EXPORT(P##symbol, symbol, parameters, arguments, prepare, leave)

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
#ifdef __OPTIMIZE__
#define CT_MPI_JUMPED_TO CT_MPI_SHARED
#else
#define CT_MPI_JUMPED_TO CT_INLINE
#endif

/* An older GCC does not jump out of a function that has a variable whose address is passed on. */
#if defined(__clang__) || __GNUC__ >= 10
#define CT_MPI_SHORT_CUT CT_INLINE
#else
#define CT_MPI_SHORT_CUT CT_MPI_SHARED
#endif

#include "interpose/mpi/rows.h"
