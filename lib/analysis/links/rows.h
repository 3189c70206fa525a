/* The table of links. */
#pragma once

#include "lib/analysis/links/links.h"
#include "lib/analysis/profile/matrix.h"

/* Takes timings that are sorted by link. Messages have their numbers and bytes from the finished matrix. */
struct ct_link_row *ct_link_rows_list(const struct ct_links *links, const struct ct_matrix *matrix);
