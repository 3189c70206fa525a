/* Writes the workload once, in the form that the command line asks for. run.py times it. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/offline/workload.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: workload journals|tuned|defaults FOLDER RANKS STEPS");
    struct ct_made_up_job workload = {(int)strtol(argv[3], NULL, 10), strtoull(argv[4], NULL, 10)};
    if (strcmp(argv[1], "journals") == 0)
        ct_made_up_job_write_journals(workload, argv[2]);
    else
        ct_made_up_job_write_archive(workload, argv[2], strcmp(argv[1], "tuned") == 0);
    printf("%" PRIu64 "\n", ct_made_up_job_events(workload));
    return 0;
}
