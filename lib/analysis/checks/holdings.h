/* Follows the communicators, windows and files of one MPI process: which were never freed, and whether the transfers of
 * a window lie within its epochs. It must see all the process's calls. */
#pragma once

#include "lib/analysis/checks/notes.h"

/* Starts zeroed. */
struct ct_holdings {
    struct ct_map living;  /* by the index of the object, to the struct ct_occurrence of its making */
    struct ct_map windows; /* likewise, to their epochs */
};

void ct_holdings_read(struct ct_holdings *holdings, struct ct_notes *notes, const struct ct_process *process,
                      const struct ct_operation *operation, bool is_selected);

/* At MPI_Finalize. */
void ct_holdings_close_windows(struct ct_holdings *holdings, struct ct_notes *notes);

/* After the process's last event. */
void ct_holdings_count_leaks(const struct ct_holdings *holdings, struct ct_notes *notes);
void ct_holdings_free(struct ct_holdings *holdings);
