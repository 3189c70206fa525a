#include "lib/match/endpoint.h"

#include "lib/base/memory.h"

bool ct_time_precedes(const struct ct_location *first, int64_t end, const struct ct_location *second, int64_t begin)
{
    const struct ct_host *a = first->process->host, *b = second->process->host;
    return a == b ? end < begin
                  : a->clock_is_fitted && b->clock_is_fitted && begin - end > a->clock_error_ns + b->clock_error_ns;
}

void ct_wire_endpoint(struct ct_wire *wire, struct ct_endpoint *endpoint)
{
    CT_WIRE(wire, *endpoint);
    ct_wire_location(wire, &endpoint->location);
    ct_wire_operation(wire, &endpoint->operation);
    ct_wire_region(wire, &endpoint->wait_region);
    ct_wire_region(wire, &endpoint->range);
    if (endpoint->watch == NULL)
        return;
    if (wire->is_read)
        endpoint->watch = ct_memory_allocate(1, sizeof *endpoint->watch);
    CT_WIRE(wire, *endpoint->watch);
    ct_wire_location(wire, &endpoint->watch->location);
    ct_wire_region(wire, &endpoint->watch->function);
    ct_wire_region(wire, &endpoint->watch->range);
}
