/* Asks a vendor's library about itself, in a child process, where it can neither crash the doctor nor hold it up. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct ct_answer {
    char path[PATH_MAX]; /* empty if it was not found */
    char failure[512];   /* why there is no answer, or empty */
    char version[128];
    int number; /* the version, or for MPI its enum ct_mpi_family */
    int status; /* of starting the driver or CUPTI, with its name or explanation in `remark` */
    char remark[128];
    int device_count;
};

typedef void ct_question_fn(void *library, struct ct_answer *answer);

ct_question_fn ct_ask_mpi, ct_ask_nccl, ct_ask_cublas, ct_ask_nvshmem, ct_ask_driver, ct_ask_cupti;

/* As ct_ask_cupti, and then tries to become its client, which takes a working driver. */
ct_question_fn ct_ask_cupti_to_serve;

#define CT_DRIVER_SONAME "libcuda.so.1"

/* `name` is a path or a soname. Returns whether the library answered. */
bool ct_probe(const char *name, ct_question_fn *ask, struct ct_answer *answer);

/* Whether there is such a library, even if it gave no answer. */
static inline bool ct_answer_is_present(const struct ct_answer *answer)
{
    return answer->path[0] != '\0';
}
