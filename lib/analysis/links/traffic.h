/* Puts what NCCL's proxy has measured of collectives into their matrix, in place of the estimate. */
#pragma once

#include "lib/analysis/links/links.h"
#include "lib/analysis/profile/matrix.h"

/* The rows must be listed, and must cover the same operations as the matrix. */
void ct_traffic_correct(const struct ct_links *links, struct ct_matrix *matrix);
