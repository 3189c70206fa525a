#include "lib/run/ending.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/base/compiler.h"

/* Another thread may get the SIGCHLD, so the wait for it is cut into pieces. */
#define LOOK_NANOSECONDS 20000000
#define MOST_IDLE_LOOKS 100

static struct {
    bool has_flushed, has_signals, is_stopped;
    sigset_t stop_signals;
    sigset_t mask_before_flush;
    void (*work)(void);
    _Atomic int idle_looks;
} ending;

static void restore_mask(int status, void *argument)
{
    (void)status;
    (void)argument;
    pthread_sigmask(SIG_SETMASK, &ending.mask_before_flush, NULL);
}

void ct_ending_flush(void)
{
    if (ending.has_flushed)
        return;
    ending.has_flushed = true;
    /* In `app | head` the flush kills the program. It still does, but only once the trace is complete. */
    sigset_t raised_by_writes;
    sigemptyset(&raised_by_writes);
    sigaddset(&raised_by_writes, SIGPIPE);
    sigaddset(&raised_by_writes, SIGXFSZ);
    if (on_exit(restore_mask, NULL) == 0)
        pthread_sigmask(SIG_BLOCK, &raised_by_writes, &ending.mask_before_flush);
    /* fflush(NULL) would wait for a thread that is blocked in a read from a stream. This is what exit() itself calls,
     * and in spite of its name it leaves the streams open. */
    fcloseall();
}

/* The stop signals are ignored, so that they do nothing in other threads. They are also blocked in this one, and Linux
 * keeps a blocked signal for sigtimedwait even if it is ignored. */
void ct_ending_take_signals(void)
{
    static const int stopping[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    static const int ignored[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGIO, SIGXCPU};
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGURG, SIGWINCH};
    if (ending.has_signals)
        return;
    ending.has_signals = true;
    sigemptyset(&ending.stop_signals);
    for (size_t i = 0; i < CT_LENGTH(stopping); i++) {
        if (signal(stopping[i], SIG_IGN) != SIG_IGN)
            sigaddset(&ending.stop_signals, stopping[i]);
    }
    /* Slurm cancels a job with a SIGTERM for each process, in no order, and kills them later. The one for this process
     * may come after the ranks have died of theirs, and is then no reason to leave the job without an archive. */
    if (getenv("SLURM_JOB_ID") != NULL)
        sigdelset(&ending.stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending.stop_signals, NULL);
    for (size_t i = 0; i < CT_LENGTH(ignored); i++)
        signal(ignored[i], SIG_IGN);
    for (size_t i = 0; i < CT_LENGTH(harmless); i++)
        signal(harmless[i], SIG_DFL);
}

const sigset_t *ct_ending_stop_signals(void)
{
    return &ending.stop_signals;
}

bool ct_ending_is_stopped(void)
{
    ending.is_stopped |= sigtimedwait(&ending.stop_signals, NULL, &(struct timespec){0}) > 0;
    return ending.is_stopped;
}

static void *do_work(void *unused)
{
    ending.work();
    return unused;
}

void ct_ending_note_progress(void)
{
    ending.idle_looks = 0;
}

bool ct_ending_try(void (*work)(void))
{
    pthread_t thread;
    ending.work = work;
    if (pthread_create(&thread, NULL, do_work, NULL) != 0) {
        work();
        return true;
    }
    for (ct_ending_note_progress(); ending.idle_looks++ < MOST_IDLE_LOOKS;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + LOOK_NANOSECONDS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + LOOK_NANOSECONDS) % 1000000000;
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return true;
        if (ct_ending_is_stopped())
            break;
    }
    return false;
}

/* A child that a blocked file system holds may outlast the signal, and is then left behind. */
bool ct_ending_wait_for(pid_t child)
{
    sigset_t awaited = ending.stop_signals;
    sigaddset(&awaited, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    int status = 0;
    for (int looks = 0; waitpid(child, &status, WNOHANG) == 0; looks += ending.is_stopped) {
        if (looks == MOST_IDLE_LOOKS)
            return false;
        int received = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = LOOK_NANOSECONDS});
        if (received > 0 && received != SIGCHLD) {
            ending.is_stopped = true;
            kill(child, SIGKILL);
        }
    }
    return !WIFSIGNALED(status);
}
