/* Reaches MPI_Barrier through every kind of native frame. It is optimized, and has no frame pointers.
 *
 *     native [PLUGIN...]     also loads each plugin in turn, calls its `work`, and unloads it */
#include <alloca.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <ucontext.h>

#define APART static __attribute__((noinline))

/* A store after each call keeps it from becoming a jump. Its value keeps equal functions from being merged. */
static volatile int sink;
static volatile int three = 3;

APART void wrapper(void)
{
    MPI_Barrier(MPI_COMM_SELF); /* at: wrapper */
    sink = 1;
}

APART void solve(void)
{
    wrapper(); /* at: solve */
    sink = 2;
}

APART void smooth(void)
{
    wrapper(); /* at: smooth */
    sink = 3;
}

static inline __attribute__((always_inline)) void inlined(void)
{
    wrapper(); /* at: inlined */
    sink = 4;
}

APART void with_growing_frame(int size)
{
    char *bytes = alloca((size_t)size);
    memset(bytes, size, (size_t)size);
    wrapper(); /* at: growing */
    sink = ((volatile unsigned char *)bytes)[size - 1];
}

APART void with_aligned_frame(int size)
{
    _Alignas(256) volatile char aligned[256];
    volatile char varying[size];
    aligned[0] = varying[0] = 1;
    wrapper(); /* at: aligned */
    sink = aligned[0] + varying[0];
}

APART void recurse(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth == 0)
        wrapper(); /* at: bottom */
    else
        recurse(depth - 1); /* at: recurse */
    sink = depth;
}

APART void probe(void)
{
    int found = 0;
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE); /* at: probe */
    sink = found;
}

static void *in_thread(void *unused)
{
    wrapper(); /* at: thread */
    sink = 5;
    return unused;
}

static void in_coroutine(void)
{
    wrapper(); /* at: coroutine */
    sink = 6;
}

APART void run_coroutine(void)
{
    static char stack[1 << 18];
    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&caller, &coroutine);
}

APART void run_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "work"))(); /* at: plugin */
    dlclose(plugin);
}

int main(int argc, char **argv)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    for (int i = 0; i < three; i++) {
        solve();                            /* at: main_solve */
        smooth();                           /* at: main_smooth */
        inlined();                          /* at: main_inlined */
        with_growing_frame(1000 * (i + 1)); /* at: main_growing */
        with_aligned_frame(1000 * (i + 1)); /* at: main_aligned */
    }
    for (int i = 0; i < three; i++) {
        probe(); /* at: first_probe */
        probe(); /* at: second_probe */
    }
    recurse(three); /* at: shallow */
    recurse(1000 * three);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    run_coroutine();
    for (int i = 1; i < argc; i++)
        run_plugin(argv[i]); /* at: main_plugin */
    MPI_Finalize();
    return 0;
}
