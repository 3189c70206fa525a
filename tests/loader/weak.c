/* A module that calls functions only if its library, a copy of library.c, has them. */
#include <stdio.h>
#include <stdlib.h>

int ncclGroupStart(void) __attribute__((weak));
int ncclGroupEnd(void) __attribute__((weak));
int MPI_Finalize(void) __attribute__((weak));

int (*variable)(void) = ncclGroupEnd;

int call_present(void)
{
    return ncclGroupStart != NULL ? ncclGroupStart() : -1;
}

int call_absent(void)
{
    return ncclGroupEnd != NULL ? ncclGroupEnd() : -1;
}

int call_absent_from_variable(void)
{
    return variable != NULL ? variable() : -1;
}

__attribute__((constructor)) static void call_early(void)
{
    if (getenv("CT_CALL_EARLY") != NULL && MPI_Finalize != NULL)
        printf("MPI_Finalize %s\n", MPI_Finalize() != 0 ? "failed" : "succeeded");
}
