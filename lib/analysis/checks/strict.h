/* Finds the deadlocks that the job escaped only because its MPI was lenient. */
#pragma once

#include "lib/analysis/checks/calls.h"
#include "lib/analysis/checks/specimens.h"

/* `checked` has an element for each process. */
void ct_check_strictly(const struct ct_specimens *specimens, const struct ct_checked_process *checked,
                       struct ct_notes *notes);
