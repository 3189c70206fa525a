#include "interpose/mpi/call.h"

bool ct_mpi_knows_slowly(struct ct_function *function, const void *real)
{
    if (ct_mpi_detect(real))
        return true;
    __atomic_fetch_or(&function->flags, CT_FLAG_NO_ARGS, __ATOMIC_RELAXED);
    return false;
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

void ct_mpi_poll_begin(struct ct_mpi_call *call, struct ct_args args)
{
    call->repeats = ct_poll_repeats(call->function);
    if (!call->repeats)
        ct_mpi_enter(call, args);
}

bool ct_mpi_poll_found(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found)
{
    if (result == 0 && !*found) {
        ct_poll_missed(call->function);
        return false;
    }
    if (call->repeats)
        ct_mpi_enter(call, args);
    return true;
}

void ct_mpi_poll_leave(const struct ct_mpi_call *call, struct ct_args args, int result, const int *found)
{
    if (ct_mpi_poll_found(call, args, result, found))
        ct_mpi_leave(result);
}
