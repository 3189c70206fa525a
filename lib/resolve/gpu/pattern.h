/* Recognises the collective that a group of sends and receives spells out. */
#pragma once

#include "lib/model/event.h"

/* As `pattern` in struct ct_event. It judges by one member's operations, so only the root knows a gather or scatter. */
const char *ct_gpu_pattern(const struct ct_operation *operations, size_t count);
