/* The reader's copies of the lists by which a thread names long arrays of requests: see lib/record/list.h. Each is a
 * map from a handle to the number of times that the list has it. */
#include <stdlib.h>

#include "lib/resolve/resolver_state.h"

static uint64_t pin_of(const struct ct_resolver_thread *thread)
{
    return ct_word_pair(thread->location->index, thread->named_list);
}

/* A checkpoint carries the call that last named the whole list, and those that have changed it since. */
static void note_change(const struct ct_resolver_thread *thread)
{
    ct_ledger_touch(thread->ledger, ct_ledger_pinned(thread->ledger, CT_PIN_LIST, pin_of(thread)));
}

void ct_lists_name(struct ct_resolver_thread *thread, struct ct_open_call *call, struct ct_list_detail list)
{
    if (list.number >= CT_MAX_LISTS)
        return;
    if (thread->lists == NULL)
        thread->lists = ct_memory_allocate(CT_MAX_LISTS, sizeof(*thread->lists));
    thread->named_list = (uint8_t)list.number;
    if (list.starts_empty) {
        ct_map_free(&thread->lists[list.number]);
        ct_ledger_pin(thread->ledger, CT_PIN_LIST, pin_of(thread), thread->unit);
    }
    call->lists |= 1U << list.number;
}

static void *as_value(uintptr_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

void ct_lists_add(struct ct_resolver_thread *thread, const uint64_t *handles)
{
    note_change(thread);
    for (size_t i = 0; thread->lists != NULL && i < CT_WORD_COUNT && handles[i] != 0; i++) {
        struct ct_map *list = &thread->lists[thread->named_list];
        if (list->count >= CT_MAX_REQUESTS)
            return;
        void **times = ct_map_place(list, (struct ct_key){0, handles[i]});
        *times = as_value((uintptr_t)*times + 1);
    }
}

void ct_lists_remove(struct ct_resolver_thread *thread, const uint64_t *handles)
{
    note_change(thread);
    for (size_t i = 0; thread->lists != NULL && i < CT_WORD_COUNT && handles[i] != 0; i++) {
        struct ct_map *list = &thread->lists[thread->named_list];
        struct ct_map_entry *entry = ct_map_find(list, (struct ct_key){0, handles[i]});
        if (entry != NULL && entry->value == as_value(1))
            ct_map_remove(list, entry);
        else if (entry != NULL)
            entry->value = as_value((uintptr_t)entry->value - 1);
    }
}

void ct_lists_expand(const struct ct_resolver_thread *thread, struct ct_open_call *call)
{
    for (size_t number = 0; thread->lists != NULL && number < CT_MAX_LISTS; number++) {
        const struct ct_map *list = &thread->lists[number];
        for (size_t i = 0; (call->lists >> number & 1) && i < list->capacity; i++) {
            for (uintptr_t times = (uintptr_t)list->entries[i].value; times > 0; times--)
                arrput(call->handles, ((struct ct_call_handle){list->entries[i].key.low, NULL}));
        }
    }
}

void ct_lists_free(struct ct_resolver_thread *thread)
{
    for (size_t i = 0; thread->lists != NULL && i < CT_MAX_LISTS; i++)
        ct_map_free(&thread->lists[i]);
    free(thread->lists);
    thread->lists = NULL;
}
