#include "lib/analysis/links/faults.h"

#include <sys/param.h>

#include "lib/base/memory.h"

/* More faults than this, with no rank or host in common, are one fault of the network. */
#define MOST_SEPARATE 4

/* A rank or a host is at fault if so many of its links are slow. Some carry too little to show it. */
#define MOST_LINKS 0.75

/* A link into a rank is only backed up if it costs less than this share of one out of it. */
#define BACKLOG_SHARE 0.5

static struct ct_suspect *find(struct ct_suspect *suspects, enum ct_link_method method, uint32_t from, uint32_t to,
                               bool is_at_sender)
{
    const struct ct_suspect key = {from, to, method, is_at_sender, .is_slow = false};
    return bsearch(&key, suspects, arrlenu(suspects), sizeof key, ct_suspect_compare);
}

static bool is_slow(const struct ct_suspect *suspect)
{
    return suspect != NULL && suspect->is_slow;
}

static bool is_receiving_end(const struct ct_suspect *suspect)
{
    return suspect->method == CT_BY_MESSAGES && !suspect->is_at_sender && suspect->is_slow;
}

static bool is_slow_at_both_ends(struct ct_suspect *suspects, const struct ct_suspect *link)
{
    return is_receiving_end(link) && is_slow(find(suspects, CT_BY_MESSAGES, link->from, link->to, true));
}

/* A wait for several messages is slow if any of them is. In a ring of MPI_Sendrecv with a slow link from 1 to 2, both
 * ranks wait long. That casts suspicion on 0 to 1 and 2 to 3 too, but only 1 to 2 is slow at both ends, and it explains
 * both waits. */
static void clear_bystanders(struct ct_suspect *suspects, size_t process_count)
{
    bool *is_explained = ct_memory_allocate(process_count, sizeof *is_explained);
    for (struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (is_slow_at_both_ends(suspects, link) || (is_receiving_end(link) && !link->is_shared))
            is_explained[link->from] = is_explained[link->to] = true;
    }
    for (struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (is_receiving_end(link) && link->is_shared && !is_slow_at_both_ends(suspects, link))
            link->is_slow = !is_explained[link->to];
    }
    free(is_explained);
}

/* Two ranks that exchange messages in one wait are both held up by either direction. But the receiver of the slow one
 * ends later than its sender, whose last bytes wait in a buffer. */
static void choose_direction(struct ct_suspect *suspects, struct ct_suspect *link)
{
    const struct ct_suspect *back = find(suspects, CT_BY_MESSAGES, link->to, link->from, false);
    if (is_receiving_end(link) && link->is_shared && is_slow(back) && back->outlasts_sender && !link->outlasts_sender)
        link->is_slow = false;
}

/* One thread sends and receives for a rank. While a slow link holds it up, what comes in has to wait as well. */
static void clear_backlogs(struct ct_suspect *suspects, size_t process_count)
{
    double *most = ct_memory_allocate(process_count, sizeof *most); /* excess of an outgoing link */
    for (const struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (link->method == CT_BY_TRANSFERS && link->is_slow)
            most[link->from] = MAX(most[link->from], ct_suspect_excess(link));
    }
    for (struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (link->method == CT_BY_TRANSFERS && ct_suspect_excess(link) < BACKLOG_SHARE * most[link->to])
            link->is_slow = false;
    }
    free(most);
}

/* What the links of a rank or a host come to, in each direction. */
struct hub {
    uint32_t known[2], slow[2]; /* incoming and outgoing */
    uint32_t process, partner;  /* of one slow link */
    bool has_several_ranks, has_several_partners;
};

struct search {
    const struct ct_trace_info *info;
    struct ct_suspect **links; /* one for each link; NULL once it is part of a fault */
    struct ct_link_fault *faults;
};

static int compare_numbers(const void *left, const void *right)
{
    return ct_array_order(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void sort_without_repeats(uint32_t **numbers)
{
    size_t count = 0;
    ct_array_sort(*numbers, sizeof **numbers, compare_numbers);
    for (size_t i = 0; i < arrlenu(*numbers); i++) {
        if (count == 0 || (*numbers)[count - 1] != (*numbers)[i])
            (*numbers)[count++] = (*numbers)[i];
    }
    arrsetlen(*numbers, count);
}

static void add_cost(struct ct_link_fault *fault, const struct ct_suspect *link)
{
    bool is_first = fault->link_count++ == 0;
    fault->when.begin = is_first ? link->when.begin : MIN(fault->when.begin, link->when.begin);
    fault->when.end = is_first ? link->when.end : MAX(fault->when.end, link->when.end);
    fault->excess_ns += ct_suspect_excess(link);
    if (is_first || ct_suspect_excess(link) > ct_suspect_excess(&fault->worst))
        fault->worst = *link;
}

static void take_link(struct ct_link_fault *fault, struct ct_suspect **link)
{
    add_cost(fault, *link);
    arrput(fault->senders, (*link)->from);
    arrput(fault->receivers, (*link)->to);
    *link = NULL;
}

static uint32_t hub_of(const struct search *search, uint32_t process, bool of_hosts)
{
    return of_hosts ? search->info->processes[process].host->index : process;
}

/* Links within a host say nothing of its adapter. */
static bool concerns(const struct search *search, const struct ct_suspect *link, bool of_hosts)
{
    return link != NULL && hub_of(search, link->from, of_hosts) != hub_of(search, link->to, of_hosts) &&
           (link->is_slow || !link->is_within_host || search->info->host_count == 1);
}

static struct hub *count_links(const struct search *search, bool of_hosts)
{
    struct hub *hubs = ct_memory_allocate(search->info->process_count, sizeof *hubs);
    for (size_t i = 0; i < arrlenu(search->links); i++) {
        const struct ct_suspect *link = search->links[i];
        for (int is_outgoing = 0; concerns(search, link, of_hosts) && is_outgoing < 2; is_outgoing++) {
            uint32_t own = is_outgoing ? link->from : link->to, other = is_outgoing ? link->to : link->from;
            struct hub *hub = &hubs[hub_of(search, own, of_hosts)];
            hub->known[is_outgoing]++;
            if (!link->is_slow)
                continue;
            if (hub->slow[0] + hub->slow[1] == 0)
                hub->process = own, hub->partner = other;
            hub->has_several_ranks |= own != hub->process;
            hub->has_several_partners |= hub_of(search, other, of_hosts) != hub_of(search, hub->partner, of_hosts);
            hub->slow[is_outgoing]++;
        }
    }
    return hubs;
}

static uint32_t slow_in_direction(const struct hub *hub, bool is_outgoing)
{
    return hub->slow[is_outgoing] >= MOST_LINKS * hub->known[is_outgoing] ? hub->slow[is_outgoing] : 0;
}

/* How many slow links a fault of this hub would explain, if that is a better account than the links' own. */
static uint32_t explained_by(const struct hub *hub, bool of_hosts)
{
    uint32_t count = slow_in_direction(hub, false) + slow_in_direction(hub, true);
    return count >= 2 && (of_hosts ? hub->has_several_ranks : hub->has_several_partners) ? count : 0;
}

static void take_hub(struct search *search, const struct hub *hub, bool of_hosts)
{
    const struct ct_process *own = &search->info->processes[hub->process];
    bool sends = slow_in_direction(hub, true) > 0, receives = slow_in_direction(hub, false) > 0;
    struct ct_link_fault fault = {of_hosts ? CT_SCOPE_HOST : CT_SCOPE_RANK, sends ? own : NULL, receives ? own : NULL,
                                  .in_both_directions = sends && receives};
    if (!hub->has_several_partners) {
        fault.scope = CT_SCOPE_HOSTS;
        *(sends ? &fault.receiver : &fault.sender) = &search->info->processes[hub->partner];
    }
    uint32_t number = hub_of(search, hub->process, of_hosts);
    for (size_t i = 0; i < arrlenu(search->links); i++) {
        const struct ct_suspect *link = search->links[i];
        if (concerns(search, link, of_hosts) && link->is_slow &&
            ((sends && hub_of(search, link->from, of_hosts) == number) ||
             (receives && hub_of(search, link->to, of_hosts) == number)))
            take_link(&fault, &search->links[i]);
    }
    arrput(search->faults, fault);
}

/* The hub that explains the most goes first, since its partners may have no other links and so look as bad. */
static bool take_best_hub(struct search *search, bool of_hosts)
{
    struct hub *hubs = count_links(search, of_hosts);
    const struct hub *best = hubs;
    for (size_t i = 1; i < search->info->process_count; i++)
        best = explained_by(&hubs[i], of_hosts) > explained_by(best, of_hosts) ? &hubs[i] : best;
    bool is_found = explained_by(best, of_hosts) > 0;
    if (is_found)
        take_hub(search, best, of_hosts);
    free(hubs);
    return is_found;
}

static void take_single_link(struct search *search, size_t index)
{
    const struct ct_suspect first = *search->links[index];
    struct ct_link_fault fault = {CT_SCOPE_LINK, &search->info->processes[first.from],
                                  &search->info->processes[first.to], .in_both_directions = false};
    take_link(&fault, &search->links[index]);
    for (size_t i = index + 1; i < arrlenu(search->links); i++) {
        const struct ct_suspect *link = search->links[i];
        if (is_slow(link) && link->from == first.to && link->to == first.from) {
            fault.in_both_directions = true;
            take_link(&fault, &search->links[i]);
        }
    }
    arrput(search->faults, fault);
}

/* Several messages into one rank were slow in the same waits, and none of their senders felt it. */
static void take_unclear(struct search *search, struct ct_suspect *suspects)
{
    uint32_t *counts = ct_memory_allocate(search->info->process_count, sizeof *counts);
    size_t *places = ct_memory_allocate(search->info->process_count, sizeof *places); /* of the fault, plus 1 */
    for (int pass = 0; pass < 2; pass++) {
        for (struct ct_suspect **link = search->links; link != search->links + arrlen(search->links); link++) {
            if (*link == NULL || !is_receiving_end(*link) || !(*link)->is_shared ||
                is_slow_at_both_ends(suspects, *link))
                continue;
            uint32_t to = (*link)->to;
            counts[to] += pass == 0;
            if (pass == 0 || counts[to] < 2)
                continue;
            if (places[to] == 0) {
                arrput(search->faults,
                       ((struct ct_link_fault){CT_SCOPE_INTO, .receiver = &search->info->processes[to]}));
                places[to] = arrlenu(search->faults);
            }
            take_link(&search->faults[places[to] - 1], link);
        }
    }
    free(counts);
    free(places);
}

static void join_all(struct search *search)
{
    struct ct_link_fault many = {.scope = CT_SCOPE_MANY};
    for (struct ct_link_fault *fault = search->faults; fault != search->faults + arrlen(search->faults); fault++) {
        struct ct_suspect whole = fault->worst;
        whole.when = fault->when;
        add_cost(&many, &whole);
        many.excess_ns += fault->excess_ns - ct_suspect_excess(&whole);
        many.link_count += fault->link_count - 1;
        ct_link_fault_free(fault);
    }
    for (size_t i = 0; i < arrlenu(search->links); i++) {
        if (is_slow(search->links[i]))
            add_cost(&many, search->links[i]);
        search->links[i] = NULL;
    }
    ct_array_clear(search->faults);
    arrput(search->faults, many);
}

/* Whether transfers or messages have measured some link between the members, and so tell more than its collectives. */
static bool is_known_better(const struct ct_comm *comm, const struct ct_suspect *suspects, size_t process_count)
{
    bool *is_member = ct_memory_allocate(process_count, sizeof *is_member), is_known = false;
    for (uint32_t i = 0; i < comm->size; i++)
        is_member[comm->members[i].process->index] = true;
    for (const struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (link->method == CT_BY_TRANSFERS ? comm->library == CT_LIBRARY_NCCL : is_receiving_end(link))
            is_known |= is_member[link->from] && is_member[link->to];
    }
    free(is_member);
    return is_known;
}

static void take_comms(struct search *search, const struct ct_suspect *suspects)
{
    for (const struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        if (link->method != CT_BY_COLLECTIVES || !link->is_slow || arrlenu(search->faults) > MOST_SEPARATE)
            continue;
        struct ct_link_fault fault = {CT_SCOPE_COMM, .comm = &search->info->comms[link->from]};
        if (is_known_better(fault.comm, suspects, search->info->process_count))
            continue;
        add_cost(&fault, link);
        for (uint32_t i = 0; i < fault.comm->size; i++) {
            arrput(fault.senders, fault.comm->members[i].process->index);
            arrput(fault.receivers, fault.comm->members[i].process->index);
        }
        arrput(search->faults, fault);
    }
}

struct ct_link_fault *ct_link_faults_find(const struct ct_trace_info *info, struct ct_suspect *suspects)
{
    struct search search = {.info = info};
    clear_bystanders(suspects, info->process_count);
    clear_backlogs(suspects, info->process_count);
    for (struct ct_suspect *link = suspects; link != suspects + arrlen(suspects); link++) {
        choose_direction(suspects, link);
        if (link->method == CT_BY_TRANSFERS || (link->method == CT_BY_MESSAGES && !link->is_at_sender))
            arrput(search.links, link);
    }
    take_unclear(&search, suspects);
    while (arrlenu(search.faults) <= MOST_SEPARATE && (take_best_hub(&search, true) || take_best_hub(&search, false)))
        continue;
    for (size_t i = 0; i < arrlenu(search.links) && arrlenu(search.faults) <= MOST_SEPARATE; i++) {
        if (is_slow(search.links[i]))
            take_single_link(&search, i);
    }
    if (arrlenu(search.faults) > MOST_SEPARATE)
        join_all(&search);
    take_comms(&search, suspects);
    for (size_t i = 0; i < arrlenu(search.faults); i++) {
        sort_without_repeats(&search.faults[i].senders);
        sort_without_repeats(&search.faults[i].receivers);
    }
    arrfree(search.links);
    return search.faults;
}

struct ct_link_fault ct_link_fault_of_fabric(const struct ct_suspect *all)
{
    struct ct_link_fault fault = {.scope = CT_SCOPE_FABRIC};
    add_cost(&fault, all);
    return fault;
}

void ct_link_fault_free(struct ct_link_fault *fault)
{
    arrfree(fault->senders);
    arrfree(fault->receivers);
}
