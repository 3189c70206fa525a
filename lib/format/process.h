/* The words of a CT_DEFINE_PROCESS. Its text is the host's name, NUL, the program, NUL, the command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where Slurm ran a process. All are 0 outside Slurm. */
struct ct_slurm_ids {
    uint64_t job;
    uint64_t step; /* plus 1; 0 outside a step */
    uint64_t array_job;
    uint64_t array_task;
    uint64_t restarts; /* how often the job had been requeued */
};

/* Writes the ids as Slurm's own commands take them: "812.3" is step 3 of job 812, and "810_2.3" is that step if the job
 * is task 2 of array 810. False outside Slurm. */
#define CT_SLURM_NAME_SIZE 64
bool ct_slurm_name(const struct ct_slurm_ids *ids, char name[CT_SLURM_NAME_SIZE]);

struct ct_process_definition {
    uint64_t pid;
    uint64_t counts_cycles;
    uint64_t launcher_rank; /* plus 1; 0 without a launcher */
    uint64_t launcher_size; /* 0 if unknown */
    uint64_t job;           /* the same in all processes of a job */
    uint64_t boot;          /* the same in all processes since their host started */
    uint64_t shows_values;  /* 1 if the user asked for the values of the command line's arguments */
    struct ct_slurm_ids slurm;
};
