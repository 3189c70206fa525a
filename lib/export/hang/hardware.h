/* Stopped transfers, and the errors of GPUs and ports, in words and in JSON. */
#pragma once

#include <jansson.h>

#include "lib/export/hang/phrases.h"

void ct_phrase_stopped(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding);
void ct_hardware_write_errors(const struct ct_phrasing *phrasing);

json_t *ct_hardware_json_transfers(const struct ct_hang_finding *finding);
json_t *ct_hardware_json_errors(const struct ct_phrasing *phrasing);
