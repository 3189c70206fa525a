/* The steps of ct_doctor_check_program. */
#pragma once

#include "lib/doctor/doctor.h"
#include "lib/doctor/inventory.h"

/* Adds what the packages of this interpreter would load. */
void ct_doctor_check_python(const char *interpreter, struct ct_inventory *inventory);

/* MPI, NCCL, cuBLAS and NVSHMEM. Returns whether any but MPI was found. */
bool ct_doctor_check_libraries(const struct ct_inventory *inventory);

/* The driver and CUPTI. Their absence deserves a warning only if `is_needed`. */
void ct_doctor_check_gpu(const struct ct_inventory *inventory, bool is_needed);

/* What the agent could read from GPUs and network ports. */
void ct_doctor_check_hardware(void);
