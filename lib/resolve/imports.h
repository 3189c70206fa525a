/* Resolves the events of a process that come from an archive: merges its locations, joins the ends of requests to their
 * beginnings, and numbers calls, operations and collectives. */
#pragma once

#include "lib/model/transfer.h"
#include "lib/resolve/reading_state.h"

struct ct_imports;

struct ct_imports *ct_imports_open(struct ct_reading *reading);
void ct_imports_close(struct ct_imports *imports);

/* For when its reading has got another address. */
void ct_imports_move(struct ct_imports *imports, struct ct_reading *reading);

/* False at the end. The event's operations hold until the next call. */
bool ct_imports_next(struct ct_imports *imports, struct ct_event *event);

/* As ct_resolver_listen, but that all transfers come after the last event. */
void ct_imports_listen(struct ct_imports *imports, ct_transfer_fn *listener, void *context);

/* As ct_resolver_earliest. */
int64_t ct_imports_earliest(const struct ct_imports *imports);
