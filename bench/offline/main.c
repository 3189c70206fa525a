/* Writes one made-up job, in the form that the command line asks for. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/offline/workload.h"
#include "lib/base/parse.h"

/* In the order of enum ct_made_up_shape. */
#define SHAPES "journals|pipeline|reversed|all-to-all|freed"

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(2, "usage: workload " SHAPES "|random|tuned|defaults FOLDER RANKS STEPS [HOSTS [SEED]]");
    struct ct_made_up_job job = {(int)strtol(argv[3], NULL, 10), strtoull(argv[4], NULL, 10),
                                 argc > 5 ? (int)strtol(argv[5], NULL, 10) : 1};
    int shape;
    if (ct_parse_choice(argv[1], SHAPES, &shape))
        ct_made_up_job_write_journals(job, (enum ct_made_up_shape)shape, argv[2]);
    else if (strcmp(argv[1], "random") == 0)
        ct_made_up_job_write_random(job, argc > 6 ? (unsigned)strtoul(argv[6], NULL, 10) : 1, argv[2]);
    else
        ct_made_up_job_write_archive(job, argv[2], strcmp(argv[1], "tuned") == 0);
    printf("%" PRIu64 "\n", ct_made_up_job_events(job));
    return 0;
}
