/* The part of the one-screen report that says where the time went. */
#pragma once

#include <stdio.h>

#include "lib/table/report.h"

void ct_screen_write_time(const struct ct_report *report, FILE *out);
