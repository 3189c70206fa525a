#include "lib/gpu/nvtx_ranges.h"

#include <pthread.h>

#include "lib/gpu/nvtx_names.h"
#include "lib/record/call.h"
#include "lib/record/record.h"

#define UNNAMED "unnamed range"

/* Which of the thread's open ranges were written, so that a pause cannot make a pop end the wrong one. Each domain has
 * a stack of its own. Ranges deeper than the bits reach are left out. */
static CT_THREAD_LOCAL struct stack {
    uintptr_t domain;
    uint64_t written[2];
    unsigned depth;
} stacks[8];

/* A forked child has a journal of its own, which needs the domains' names again. */
static uint32_t journal_number = 1;
static atomic_bool has_started_range;

static void begin_child(void)
{
    journal_number++;
    for (size_t i = 0; i < CT_LENGTH(stacks); i++)
        memset(stacks[i].written, 0, sizeof stacks[i].written);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, begin_child);
}

void ct_nvtx_ranges_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

static const char *text_of(const struct ct_nvtx_event *event, char narrow[CT_NVTX_NAME_BYTES])
{
    if (event == NULL || event->message == NULL)
        return UNNAMED;
    if (event->message_type == CT_NVTX_MESSAGE_TYPE_ASCII)
        return event->message;
    if (event->message_type == CT_NVTX_MESSAGE_TYPE_UNICODE)
        return ct_nvtx_names_narrow(event->message, narrow);
    const struct ct_nvtx_name *name = ct_nvtx_names_find(CT_NVTX_NAME_STRING, (uintptr_t)event->message);
    return name != NULL ? name->text : UNNAMED;
}

/* Returns false for an ignored domain. */
static bool write_note(enum ct_note kind, uintptr_t handle, uint64_t id, const char *text)
{
    struct ct_nvtx_name *domain = handle != 0 ? ct_nvtx_names_find(CT_NVTX_NAME_DOMAIN, handle) : NULL;
    if (domain != NULL && domain->is_ignored)
        return false;
    const uint64_t words[] = {domain != NULL ? domain->number : 0, id};
    if (domain != NULL && domain->defined_in != journal_number) {
        ct_record_define(CT_DEFINE_DOMAIN, words, 1, domain->text);
        domain->defined_in = journal_number;
    }
    ct_record_note(kind, words, CT_LENGTH(words), text);
    return true;
}

/* What a wrapped library does inside its call is not the program's. */
static bool write_event(enum ct_note kind, uintptr_t domain, uint64_t id, const struct ct_nvtx_event *event)
{
    char narrow[CT_NVTX_NAME_BYTES];
    return !ct_call_is_open() && ct_record_wants(CT_LIBRARY_NVTX) &&
           write_note(kind, domain, id, text_of(event, narrow));
}

void ct_nvtx_ranges_mark(uintptr_t domain, const struct ct_nvtx_event *event)
{
    write_event(CT_NOTE_MARK, domain, 0, event);
}

/* The stack that has the domain's open ranges, else an empty one, else NULL. */
static struct stack *stack_of(uintptr_t domain)
{
    struct stack *empty = NULL;
    for (struct stack *stack = stacks; stack != stacks + CT_LENGTH(stacks); stack++) {
        if (stack->depth > 0 && stack->domain == domain)
            return stack;
        if (stack->depth == 0 && empty == NULL)
            empty = stack;
    }
    return empty;
}

void ct_nvtx_ranges_push(uintptr_t domain, const struct ct_nvtx_event *event)
{
    struct stack *stack = stack_of(domain);
    if (stack == NULL) {
        ct_record_warning("a thread has NVTX ranges open in more than 8 domains, and those of the others are left out");
        return;
    }
    stack->domain = domain;
    unsigned level = stack->depth++;
    if (level / 64 >= CT_LENGTH(stack->written))
        ct_record_warning("NVTX ranges nested more than 128 deep are left out. Look for a push without a pop");
    else if (write_event(CT_NOTE_RANGE_PUSH, domain, 0, event))
        stack->written[level / 64] |= UINT64_C(1) << level % 64;
}

void ct_nvtx_ranges_pop(uintptr_t domain)
{
    struct stack *stack = stack_of(domain);
    if (stack == NULL || stack->depth == 0)
        return;
    unsigned level = --stack->depth;
    uint64_t bit = UINT64_C(1) << level % 64;
    if (level / 64 < CT_LENGTH(stack->written) && (stack->written[level / 64] & bit)) {
        stack->written[level / 64] &= ~bit;
        write_note(CT_NOTE_RANGE_POP, domain, 0, NULL);
    }
}

void ct_nvtx_ranges_start(uintptr_t domain, uint64_t id, const struct ct_nvtx_event *event)
{
    if (write_event(CT_NOTE_RANGE_START, domain, id, event))
        has_started_range = true;
}

/* Written even in a pause, since the range may have started before it. Readers skip an end that has no start. */
void ct_nvtx_ranges_end(uintptr_t domain, uint64_t id)
{
    if (has_started_range)
        write_note(CT_NOTE_RANGE_END, domain, id, NULL);
}
