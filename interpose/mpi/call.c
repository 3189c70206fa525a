#include "interpose/mpi/call.h"

#include "interpose/core/objects.h"

bool ct_mpi_knows_slowly(struct ct_function *function, const void *real)
{
    if (ct_mpi_detect(real))
        return true;
    __atomic_fetch_or(&function->flags, CT_FLAG_NO_ARGS, __ATOMIC_RELAXED);
    return false;
}

/* Open MPI's Fortran bindings register callbacks without the C functions, so callback.c never sees them. But the
 * library does not use these bindings itself, and so a call through them is the program's. */
static bool is_unannounced_callback(uint64_t site)
{
    static CT_THREAD_LOCAL struct ct_object caller;
    static CT_THREAD_LOCAL bool is_binding;
    if (ct_mpi_family() != CT_MPI_OPEN_MPI || ct_call_is_in_program())
        return false;
    if (site < caller.begin || site >= caller.end) {
        if (!ct_objects_at(site, &caller))
            return false;
        const char *name = basename(caller.path);
        is_binding = strstr(name, "_mpifh.so") != NULL || strstr(name, "_usempif08.so") != NULL;
    }
    return is_binding;
}

bool ct_mpi_begin_slowly(struct ct_function *function, uintptr_t frame, uint64_t return_address, uint64_t site)
{
    return is_unannounced_callback(site) ? ct_call_begin_for_program(function, frame, return_address)
                                         : ct_call_begin_slowly(function, frame, return_address);
}

void ct_mpi_enter(const struct ct_mpi_call *call, struct ct_args args)
{
    args.stream = 0;
    ct_call_enter(call->function, call->site, ct_args_pack(args));
}

void ct_mpi_enter_bare(const struct ct_mpi_call *call)
{
    ct_call_enter(call->function, call->site, (struct ct_words){{0}});
}

int ct_mpi_leave_bare(int result)
{
    ct_mpi_leave(result);
    return result;
}

void ct_mpi_leave_failed(int result)
{
    ct_call_leave_with(CT_DETAIL_FAILED, (struct ct_words){{(uint32_t)result}});
}

bool ct_mpi_delivered_anyway(int result)
{
    int class = 0;
    return ct_mpi.ask.Error_class(result, &class) == 0 &&
           (class == ct_mpi.layout.error_truncate || class == ct_mpi.layout.error_in_status);
}

void ct_mpi_leave(int result)
{
    ct_mpi_leave_inline(result);
}

void ct_mpi_leave_request(int result, const void *request)
{
    ct_mpi_leave_request_inline(result, request);
}

static uint64_t subject_of(struct ct_args args)
{
    return ct_poll_mix(ct_poll_mix(0, args.object), ct_word_pair((uint32_t)args.peer, (uint32_t)args.tag));
}

void ct_mpi_poll_begin(struct ct_mpi_call *call, struct ct_args args)
{
    call->is_deferred = ct_poll_defer();
    if (!call->is_deferred)
        ct_mpi_enter(call, args);
}

bool ct_mpi_poll_found(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found)
{
    if (result == 0 && !*found) {
        if (ct_poll_count(call->function, call->site, subject_of(args)))
            ct_mpi_enter(call, args);
        ct_call_leave_counted();
        return false;
    }
    if (call->is_deferred)
        ct_mpi_enter(call, args);
    return true;
}

void ct_mpi_poll_leave(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found)
{
    if (ct_mpi_poll_found(call, args, result, found))
        ct_mpi_leave(result);
}

void ct_mpi_sync_begin(struct ct_mpi_call *call, struct ct_args args)
{
    call->is_futile = ct_poll_is_futile(call->function, subject_of(args));
    if (call->is_futile)
        ct_mpi_poll_begin(call, args);
    else
        ct_mpi_enter(call, args);
}

void ct_mpi_sync_leave(const struct ct_mpi_call *call, struct ct_args args, int result)
{
    if (call->is_futile) {
        ct_mpi_poll_leave(call, args, result, &(int){false});
    } else {
        ct_mpi_leave(result);
        ct_poll_pass();
    }
}
