#include "lib/stack/running.h"

#if defined(__x86_64__)

#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"

#define PERIOD_NS 200000
#define PATIENCE_MS 250

/* The buffer holds one sample and is never emptied, so the kernel writes no second one. */
#define BUFFER_BYTES (64 << 10)

struct sample {
    struct perf_event_header header;
    uint64_t abi, frame_pointer, stack_pointer, next_instruction;
    uint64_t room; /* for the stack, which follows. After it comes how much of that is used */
};

/* A filter on system calls may kill the process for one that it does not know. */
static bool is_filtered(void)
{
    char status[8192];
    ct_file_read("/proc/thread-self/status", sizeof status, status);
    return strstr(status, "\nSeccomp:\t0") == NULL;
}

static int open_event(pid_t thread)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = PERIOD_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP,
        .sample_stack_user = CT_RUNNING_STACK_BYTES,
        .wakeup_events = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool take_sample(const struct perf_event_mmap_page *page, const char *buffer, struct ct_running_copy *copy)
{
    struct sample sample;
    uint64_t used = 0, filled = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    memcpy(&sample, buffer, sizeof sample);
    if (filled < sizeof sample || sample.header.type != PERF_RECORD_SAMPLE || sample.abi != PERF_SAMPLE_REGS_ABI_64 ||
        sample.room == 0 || sample.room > sizeof copy->stack)
        return false;
    memcpy(&used, buffer + sizeof sample + sample.room, sizeof used);
    copy->size = used < sample.room ? used : sample.room;
    memcpy(copy->stack, buffer + sizeof sample, copy->size);
    copy->registers = (struct ct_registers){.return_address = sample.next_instruction + 1,
                                            .stack_pointer = sample.stack_pointer,
                                            .frame_pointer = sample.frame_pointer};
    return true;
}

enum ct_stack_lack ct_running_copy(pid_t thread, struct ct_running_copy *copy)
{
    int fd = is_filtered() ? -1 : open_event(thread);
    if (fd < 0)
        return CT_LACKS_PERF_EVENTS;
    size_t page_bytes = (size_t)getpagesize();
    char *mapped = mmap(NULL, page_bytes + BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    enum ct_stack_lack lack = CT_LACKS_PERF_EVENTS;
    if (mapped != MAP_FAILED) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS);
        bool is_taken = take_sample((const struct perf_event_mmap_page *)mapped, mapped + page_bytes, copy);
        lack = is_taken ? CT_LACKS_NOTHING : CT_LACKS_STILLNESS;
        munmap(mapped, page_bytes + BUFFER_BYTES);
    }
    close(fd);
    return lack;
}

#else

enum ct_stack_lack ct_running_copy(pid_t thread, struct ct_running_copy *copy)
{
    (void)thread, (void)copy;
    return CT_LACKS_PERF_EVENTS;
}

#endif
