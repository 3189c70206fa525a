#include "lib/stack/backward.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "lib/stack/host.h"
#include "lib/stack/merge.h"
#include "lib/stack/task.h"

void ct_backward_begin(struct ct_backward *backward)
{
    static const char prefix[] = "pt_autograd";
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    *backward =
        (struct ct_backward){.is_autograd_thread = strncmp(name, prefix, strlen(prefix)) == 0, .main_thread = getpid()};
}

static uint64_t read_main_thread(pid_t pid)
{
    static struct ct_peek peek;
    static struct ct_python_stack stack, again;
    static const struct ct_native_stack no_frames;
    struct ct_python_reader reader = {&peek, 0};
    ct_peek_begin(&peek, pid);
    uintptr_t state = ct_python_find_thread(reader, pid);
    if (state == 0)
        return 0;
    ct_python_read(reader, state, &stack);
    ct_peek_begin(&peek, pid);
    ct_python_read(reader, state, &again);
    if (!ct_python_confirm(&stack, &again) || stack.count == 0 || !ct_python_place_of(reader, stack.frames).is_autograd)
        return 0;
    return ct_merge_stacks(CT_PATH_OF_CALL, 0, &no_frames, reader, &stack);
}

uint64_t ct_backward_root(struct ct_backward *backward)
{
    if (!backward->is_autograd_thread)
        return 0;
    /* A thread that has not run has the same frames. */
    pid_t pid = backward->main_thread;
    uint64_t cpu_ns = ct_task_cpu_ns(pid);
    if (cpu_ns != backward->main_cpu_ns && ct_stack_lock()) {
        backward->root = read_main_thread(pid);
        backward->main_cpu_ns = cpu_ns;
        ct_stack_unlock();
    }
    return cpu_ns == backward->main_cpu_ns ? backward->root : 0;
}
