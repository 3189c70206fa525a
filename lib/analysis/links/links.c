#include "lib/analysis/links/links.h"

#include "lib/base/memory.h"

static void open_links(void *self, void *whole, struct ct_scope *scope)
{
    struct ct_links *links = self;
    links->scope = scope;
    links->whole = whole;
    for (int method = 0; method < CT_LINK_METHOD_COUNT; method++)
        links->feeds[method].sample = &links->whole->ends[method];
    if (self != whole)
        return;
    links->cores = ct_memory_allocate(scope->info->process_count, sizeof *links->cores);
    for (int method = 0; method < CT_LINK_METHOD_COUNT; method++)
        ct_ends_open(&links->ends[method], scope->info->process_count);
}

static void close_links(void *self)
{
    struct ct_links *links = self;
    for (int method = 0; method < CT_LINK_METHOD_COUNT; method++)
        ct_ends_close(&links->ends[method]);
    for (size_t i = 0; i < arrlenu(links->faults); i++)
        ct_link_fault_free(&links->faults[i]);
    arrfree(links->faults);
    arrfree(links->rows);
    arrfree(links->timings);
    ct_map_free_all(&links->sums);
    free(links->cores);
}

static void add_sum(struct ct_links *links, const struct ct_link_row *added)
{
    struct ct_key key = {(uint64_t)added->from, (uint64_t)added->to};
    struct ct_link_row *sum = ct_map_obtain(&links->sums, key, sizeof *sum);
    sum->from = added->from;
    sum->to = added->to;
    sum->operations += added->operations;
    sum->bytes += added->bytes;
    sum->collective_bytes += added->collective_bytes;
    for (int wait = 0; wait < CT_TRANSFER_WAIT_COUNT; wait++)
        sum->waited[wait] = (int64_t)((uint64_t)sum->waited[wait] + (uint64_t)added->waited[wait]);
}

static void take_transfer(void *part, const struct ct_transfer *transfer)
{
    struct ct_links *links = part;
    ct_ends_add_transfer(&links->feeds[CT_BY_TRANSFERS], transfer);
    struct ct_link_row row = {ct_transfer_sender(transfer), ct_transfer_receiver(transfer), .operations = 1,
                              .bytes = transfer->bytes,
                              .collective_bytes = transfer->operation.flags & CT_FLAG_COLLECTIVE ? transfer->bytes : 0};
    memcpy(row.waited, transfer->waited, sizeof row.waited);
    if (transfer->is_sent && row.from >= 0 && row.to >= 0)
        add_sum(links, &row);
}

static void take_message(void *part, const struct ct_endpoint *send, const struct ct_endpoint *receive)
{
    ct_ends_add_message(&((struct ct_links *)part)->feeds[CT_BY_MESSAGES], send, receive);
}

static void take_collective(void *part, const struct ct_comm *comm, const struct ct_endpoint *const *members)
{
    ct_ends_add_collective(&((struct ct_links *)part)->feeds[CT_BY_COLLECTIVES], comm, members);
}

static void take_sample(void *part, const struct ct_event *event)
{
    struct ct_core_use *use = &((struct ct_links *)part)->whole->cores[event->location->process->index];
    if ((event->sample->flags & CT_THREAD_MAKES_CALLS) && use->wanted_ns < INT64_MAX / 2 &&
        use->waiting_ns < INT64_MAX / 2) {
        use->wanted_ns += event->sample->cpu_ns + event->sample->waiting_for_core_ns;
        use->waiting_ns += event->sample->waiting_for_core_ns;
    }
}

/* The parts of one task share its samples, so only a whole has any to give. */
static void exchange(void *self, struct ct_wire *wire)
{
    struct ct_links *links = self;
    bool is_whole = links == links->whole;
    for (int method = 0; method < CT_LINK_METHOD_COUNT; method++)
        ct_end_feed_close(&links->feeds[method]);
    CT_WIRE(wire, is_whole);
    for (int method = 0; is_whole && method < CT_LINK_METHOD_COUNT; method++)
        ct_ends_exchange(&links->ends[method], wire);

    struct ct_link_row *sums = NULL;
    for (size_t i = 0; !wire->is_read && i < links->sums.capacity; i++) {
        if (links->sums.entries[i].value != NULL)
            arrput(sums, *(struct ct_link_row *)links->sums.entries[i].value);
    }
    CT_WIRE_ARRAY(wire, sums);
    for (size_t i = 0; wire->is_read && i < arrlenu(sums); i++)
        add_sum(links, &sums[i]);
    arrfree(sums);
}

static void move(void *whole, uint32_t process, struct ct_wire *wire)
{
    CT_WIRE(wire, ((struct ct_links *)whole)->cores[process]);
}

const struct ct_analyzer ct_links_analyzer = {open_links,
                                              close_links,
                                              .sample = take_sample,
                                              .transfer = take_transfer,
                                              .message = take_message,
                                              .collective = take_collective,
                                              .save = exchange,
                                              .merge = exchange,
                                              .move = move,
                                              .judge = ct_links_judge};
