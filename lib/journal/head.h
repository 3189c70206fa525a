/* The blocks with which a journal's main file begins. They are rewritten in place, which even a full disk allows. */
#pragma once

#include "lib/format/format.h"

struct ct_head {
    struct ct_block loss_block;
    struct ct_loss loss;
    struct ct_block status_block;
    struct ct_status status;
    struct ct_block death_block;
    struct ct_death death;
};

/* False if the file does not begin with all of them, or cannot be written. */
bool ct_head_write_death(const char *stem, const struct ct_death *death);
