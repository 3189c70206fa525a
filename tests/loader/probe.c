/* A program without MPI that looks for it in every way. */
#include <dlfcn.h>
#include <stdio.h>

int MPI_Initialized(int *flag) __attribute__((weak));
int MPI_Finalize(void) __attribute__((weak));

static void probe(const char *how, void *handle, const char *name)
{
    const char *found = dlsym(handle, name) != NULL ? "found" : "absent";
    printf("%s %s: %s, %s\n", how, name, found, dlerror() != NULL ? "an error" : "no error");
}

int main(void)
{
    const char *const names[] = {"MPI_Send", "PMPI_Send", "ncclAllReduce", "cublasDaxpy_v2", "puts", "nothing"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        probe("default", RTLD_DEFAULT, names[i]);
        probe("next", RTLD_NEXT, names[i]);
        probe("program", dlopen(NULL, RTLD_NOW), names[i]);
    }
    printf("MPI_Initialized: %s\n", MPI_Initialized != NULL ? "found" : "absent");
    printf("MPI_Finalize: %s\n", MPI_Finalize != NULL ? "found" : "absent");
    return 0;
}
