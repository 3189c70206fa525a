#include "lib/otf2/homes.h"

#include "lib/base/array.h"
#include "lib/format/format.h"

struct ct_otf2_home *ct_otf2_homes_obtain(struct ct_otf2_homes *homes, const struct ct_operation *operation,
                                          OTF2_LocationRef location)
{
    uint32_t comm = operation->comm->index, member = (uint32_t)operation->self;
    struct ct_key seat = {.low = ct_word_pair(comm, member)};
    size_t place = ct_map_number(&homes->places, (struct ct_key){location, seat.low});
    if (place == arrlenu(homes->list)) {
        uint32_t turn = (uint32_t)ct_map_get_number(&homes->turns, seat, 0);
        ct_map_put_number(&homes->turns, seat, turn + 1);
        arrput(homes->list, ((struct ct_otf2_home){comm, member, turn, .location = location}));
    }
    return &homes->list[place];
}

void ct_otf2_homes_free(struct ct_otf2_homes *homes)
{
    arrfree(homes->list);
    ct_map_free(&homes->places);
    ct_map_free(&homes->turns);
}

static int compare_turns(const struct ct_otf2_home *a, const struct ct_otf2_home *b)
{
    return a->comm != b->comm ? ct_array_order(a->comm, b->comm) : ct_array_order(a->turn, b->turn);
}

static int compare_homes(const void *left, const void *right)
{
    const struct ct_otf2_home *a = left, *b = right;
    return compare_turns(a, b) != 0 ? compare_turns(a, b) : ct_array_order(a->member, b->member);
}

void ct_otf2_find_twins(struct ct_otf2_home *homes)
{
    ct_array_sort(homes, sizeof *homes, compare_homes);
    uint32_t count = 0;
    for (size_t first = 0, end = 0; first < arrlenu(homes); first = end) {
        uint64_t balance = 0;
        for (; end < arrlenu(homes) && compare_turns(&homes[first], &homes[end]) == 0; end++)
            balance += homes[end].balance;
        uint32_t twin = homes[first].turn > 0 && balance == 0 ? ++count : 0;
        for (size_t i = first; i < end; i++)
            homes[i].twin = twin;
    }
}
