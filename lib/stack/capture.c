#include "lib/stack/capture.h"

#include <unistd.h>

#include "lib/stack/child.h"
#include "lib/stack/host.h"
#include "lib/stack/merge.h"
#include "lib/stack/running.h"

#define MAX_ATTEMPTS 4

struct subject {
    struct ct_task task;
    ct_translate_fn *translate;
    bool has_python;
    struct ct_python_reader reader;
};

static struct ct_peek peek;
static struct ct_native_stack native;
static struct ct_python_stack python, python_again;
static struct ct_running_copy copy;

static struct subject subject_of(struct ct_task task)
{
    const struct ct_python *known = ct_python;
    struct subject subject = {.task = task, .has_python = known != NULL, .reader = {.peek = &peek}};
    if (task.pid != getpid()) {
        subject.translate = ct_child_translate;
        subject.has_python = known != NULL && ct_child_shift((uintptr_t)known->own_thread, &subject.reader.shift);
    }
    return subject;
}

static void read_python(const struct subject *subject, uintptr_t state, struct ct_python_stack *stack)
{
    stack->count = 0;
    if (state != 0)
        ct_python_read(subject->reader, state, stack);
}

static void walk(const struct subject *subject, struct ct_registers registers)
{
    if (ct_stack_lock()) {
        ct_native_walk(registers, &peek, subject->translate, CT_NATIVE_MAX_FRAMES, &native);
        ct_stack_unlock();
    }
}

/* The stack of a blocked thread stands still. It has done so throughout if the thread has had no turn on a core. */
static enum ct_stack_lack walk_blocked(const struct subject *subject, struct ct_task_call call)
{
    if (call.stack_pointer == 0 || !ct_peek(&peek, call.stack_pointer, sizeof(uint64_t), &(uint64_t){0}))
        return CT_LACKS_ACCESS;
    uint64_t turns = ct_task_times(subject->task).turns;
    ct_peek_begin(&peek, subject->task.pid);
    /* The instruction of the call itself lies just before the next one, as with a return address. */
    walk(subject, (struct ct_registers){call.next_instruction, call.stack_pointer, .lacks_frame_pointer = true});
    struct ct_task_call after = ct_task_call(subject->task);
    bool is_still = after.stack_pointer == call.stack_pointer && after.next_instruction == call.next_instruction &&
                    ct_task_times(subject->task).turns == turns;
    return is_still ? CT_LACKS_NOTHING : CT_LACKS_STILLNESS;
}

static enum ct_stack_lack walk_running(const struct subject *subject)
{
    enum ct_stack_lack lack = ct_running_copy(subject->task.thread, &copy);
    if (lack != CT_LACKS_NOTHING)
        return lack;
    ct_peek_begin(&peek, 0);
    peek.window = copy.stack;
    peek.window_begin = copy.registers.stack_pointer;
    peek.window_end = peek.window_begin + copy.size;
    walk(subject, copy.registers);
    return CT_LACKS_NOTHING;
}

/* Python's frames are read before the native ones and again afterwards. Only if they have stayed the same do the two
 * belong together. Returns whether another attempt might give more. */
static bool attempt(const struct subject *subject, enum ct_capture_depth depth, struct ct_capture *capture)
{
    struct ct_task_call call = ct_task_call(subject->task);
    ct_peek_begin(&peek, subject->task.pid);
    if (subject->has_python && !ct_python_is_thread(subject->reader, capture->python_state, subject->task.thread))
        capture->python_state = ct_python_find_thread(subject->reader, subject->task.thread);
    capture->is_collecting = capture->python_state != 0 && ct_python_is_collecting(subject->reader);
    read_python(subject, capture->python_state, &python);

    native.count = 0;
    capture->state = call.state;
    capture->lack = CT_LACKS_NOTHING;
    if (call.state != CT_THREAD_RUNNING && (depth != CT_CAPTURE_BRIEF || python.count == 0))
        capture->lack = walk_blocked(subject, call);
    else if (call.state == CT_THREAD_RUNNING && depth == CT_CAPTURE_ALL)
        capture->lack = walk_running(subject);

    ct_peek_begin(&peek, subject->task.pid);
    read_python(subject, capture->python_state, &python_again);
    bool is_same = ct_python_confirm(&python, &python_again);
    if (!is_same || capture->lack != CT_LACKS_NOTHING)
        native.count = 0;
    return is_same ? capture->lack == CT_LACKS_STILLNESS || (native.count == 1 && !ct_native_is_whole(&native))
                   : python.count == 0;
}

void ct_capture_thread(struct ct_task task, enum ct_capture_depth depth, struct ct_capture *capture)
{
    struct subject subject = subject_of(task);
    for (int attempts = 1; attempt(&subject, depth, capture) && depth != CT_CAPTURE_BRIEF && attempts < MAX_ATTEMPTS;)
        attempts++;
    capture->path = 0;
    if ((native.count > 0 || python.count > 0) && ct_stack_lock()) {
        capture->path = ct_merge_stacks(depth == CT_CAPTURE_BRIEF ? CT_PATH_OF_SAMPLE : CT_PATH_OF_STACK, 0, &native,
                                        subject.reader, &python);
        ct_stack_unlock();
    }
}
