#include "lib/base/large_stack.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "lib/base/compiler.h"

struct detour {
    char stack[1 << 20];
    ucontext_t there, back;
    void (*run)(void *);
    void *argument;
    volatile bool has_run;
};

/* makecontext can pass no pointer. */
static CT_THREAD_LOCAL struct detour *beginning;

static void run_detour(void)
{
    struct detour *detour = beginning;
    detour->has_run = true;
    detour->run(detour->argument);
    /* The way back sets the signal mask, which must stay as `run` has left it. */
    pthread_sigmask(SIG_SETMASK, NULL, &detour->back.uc_sigmask);
}

/* swapcontext would be shorter, but AddressSanitizer prints a warning when a program calls it. */
static __attribute__((noinline)) void take(struct detour *detour)
{
    getcontext(&detour->there);
    detour->there.uc_stack = (stack_t){.ss_sp = detour->stack, .ss_size = sizeof detour->stack};
    detour->there.uc_link = &detour->back;
    makecontext(&detour->there, run_detour, 0);
    getcontext(&detour->back);
    if (!detour->has_run)
        setcontext(&detour->there);
}

void ct_large_stack_call(void (*run)(void *), void *argument)
{
    int saved = errno;
    struct detour *detour =
        mmap(NULL, sizeof *detour, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (detour == MAP_FAILED) {
        run(argument);
    } else {
        /* A signal handler may come here between another call's setting of `beginning` and its use. */
        struct detour *interrupted = beginning;
        detour->run = run;
        detour->argument = argument;
        beginning = detour;
        take(detour);
        beginning = interrupted;
        munmap(detour, sizeof *detour);
    }
    errno = saved;
}
