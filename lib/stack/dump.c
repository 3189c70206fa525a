#include "lib/stack/dump.h"

#include <string.h>
#include <unistd.h>

#include "lib/stack/capture.h"
#include "lib/stack/child.h"
#include "lib/stack/host.h"

#define MAX_THREADS 256
#define MAX_CHILDREN 64
#define MAX_THREADS_OF_CHILD 8
#define MAX_STACKS (MAX_THREADS + MAX_CHILDREN * MAX_THREADS_OF_CHILD)

/* The stack of a running thread takes a while to get, and OpenMP may have a hundred spinning. */
#define MAX_RUNNING 16

static struct dump {
    struct ct_stack_words stacks[MAX_STACKS];
    char names[MAX_STACKS][CT_TASK_NAME_BYTES];
    size_t count, running_count;
} dump;

static void add_thread(struct ct_task task, uint64_t flags)
{
    static const char own_prefix[] = "commtrace-";
    char *name = dump.names[dump.count];
    ct_task_name(task, name);
    if (task.thread != task.pid && !(flags & CT_THREAD_MAKES_CALLS) &&
        strncmp(name, own_prefix, strlen(own_prefix)) == 0)
        return;
    /* The path of a wrapped call is known already, and where the library spins within it says little. */
    bool is_wanted =
        !(flags & CT_THREAD_IN_CALL) && ((flags & CT_THREAD_MAKES_CALLS) || dump.running_count < MAX_RUNNING);
    struct ct_capture capture = {0};
    ct_capture_thread(task, is_wanted ? CT_CAPTURE_ALL : CT_CAPTURE_BLOCKED, &capture);
    dump.running_count += capture.state == CT_THREAD_RUNNING;
    dump.stacks[dump.count++] =
        (struct ct_stack_words){.pid = (uint64_t)task.pid,
                                .thread = (uint64_t)task.thread,
                                .path = capture.path,
                                .state = capture.state,
                                .flags = flags | (capture.is_collecting ? CT_THREAD_COLLECTING : 0),
                                .lack = capture.lack};
}

static void add_children(void)
{
    pid_t children[MAX_CHILDREN], threads[MAX_THREADS_OF_CHILD];
    size_t child_count = ct_task_list_descendants(getpid(), MAX_CHILDREN, children);
    if (child_count > 0)
        ct_child_read_parent();
    for (size_t i = 0; i < child_count; i++) {
        ct_child_read(children[i]);
        dump.running_count = MAX_RUNNING - 1;
        size_t count = ct_task_list_threads(children[i], MAX_THREADS_OF_CHILD, threads);
        for (size_t thread = 0; thread < count; thread++)
            add_thread((struct ct_task){children[i], threads[thread]}, 0);
    }
}

void ct_dump_stacks(uint64_t number, ct_thread_flags_fn *flags_of)
{
    pid_t threads[MAX_THREADS];
    dump.count = dump.running_count = 0;
    size_t count = ct_task_list_threads(getpid(), MAX_THREADS, threads);
    for (size_t i = 0; i < count; i++)
        add_thread((struct ct_task){getpid(), threads[i]}, flags_of(threads[i]));
    add_children();

    for (size_t i = 0; i < dump.count; i++) {
        uint64_t words[CT_WORDS_IN(dump.stacks[i])];
        dump.stacks[i].dump = number;
        dump.stacks[i].count = dump.count;
        memcpy(words, &dump.stacks[i], sizeof words);
        ct_stack_host.note(CT_NOTE_STACK, words, CT_LENGTH(words), dump.names[i]);
    }
}
