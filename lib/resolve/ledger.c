#include "lib/resolve/ledger.h"

#include <stb/stb_ds.h>

#include "lib/model/dropped.h"

uint32_t ct_ledger_begin(struct ct_ledger *ledger, uint32_t thread, uint32_t last, uint32_t record)
{
    if (last != 0)
        ledger->units[last - 1].end = record;
    arrput(ledger->units, ((struct ct_unit){.thread = thread, .first = record, .end = UINT32_MAX}));
    return (uint32_t)arrlenu(ledger->units);
}

void ct_ledger_link(struct ct_ledger *ledger, uint32_t from, uint32_t to)
{
    if (ledger == NULL || from == 0 || to == 0 || from == to)
        return;
    arrput(ledger->links, ((struct ct_link){to, ledger->units[from - 1].link}));
    ledger->units[from - 1].link = (uint32_t)arrlenu(ledger->links);
}

void ct_ledger_tie(struct ct_ledger *ledger, uint32_t a, uint32_t b)
{
    ct_ledger_link(ledger, a, b);
    ct_ledger_link(ledger, b, a);
}

void ct_ledger_pin(struct ct_ledger *ledger, enum ct_pin pin, uint64_t number, uint32_t unit)
{
    if (ledger != NULL && unit != 0) /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed */
        *ct_map_place(&ledger->pins, (struct ct_key){pin, number}) = (void *)(uintptr_t)unit;
}

uint32_t ct_ledger_pinned(const struct ct_ledger *ledger, enum ct_pin pin, uint64_t number)
{
    return ledger != NULL ? (uint32_t)(uintptr_t)ct_map_get(&ledger->pins, (struct ct_key){pin, number}) : 0;
}

void ct_ledger_enter(struct ct_ledger *ledger, const struct ct_operation *operation, int weight)
{
    arrput(ledger->entries, ((struct ct_series_entry){ct_series_of(operation), operation->posted, operation->sequence,
                                                      ledger->current, weight}));
}

void ct_ledger_settle(struct ct_ledger *ledger)
{
    uint32_t *pending = NULL;
    for (size_t i = 0; i < ledger->pins.capacity; i++)
        ct_ledger_hold(ledger, (uint32_t)(uintptr_t)ledger->pins.entries[i].value);
    for (uint32_t i = 0; i < arrlenu(ledger->units); i++)
        if (ledger->units[i].holds > 0)
            arrput(pending, i + 1);
    while (arrlen(pending) > 0) {
        struct ct_unit *unit = &ledger->units[arrpop(pending) - 1];
        for (uint32_t link = unit->is_carried ? 0 : unit->link; link != 0; link = ledger->links[link - 1].next)
            arrput(pending, ledger->links[link - 1].to);
        unit->is_carried = true;
    }
    arrfree(pending);
    ledger->current = 0;
    ledger->is_settled = true;
}

void ct_ledger_free(struct ct_ledger *ledger)
{
    arrfree(ledger->units);
    arrfree(ledger->links);
    arrfree(ledger->entries);
    arrfree(ledger->warnings);
    ct_map_free(&ledger->pins);
}
