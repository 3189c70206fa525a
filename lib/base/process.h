/* What the system tells about processes and the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct ct_process_status {
    char state;
    pid_t parent;
    long threads;
    uint64_t start;  /* in the kernel's ticks since boot */
    int exit_status; /* of a zombie, as waitpid will give it */
};

bool ct_process_status(pid_t pid, struct ct_process_status *status);

/* Copies the arguments, each ended by NUL, and returns their length. */
size_t ct_process_arguments(pid_t pid, size_t capacity, char *out);

/* This process's variables but for LD_PRELOAD, or NULL. The caller frees the array, and not its texts. */
char **ct_process_environment_without_preload(void);

/* The same for all processes that see each other under the same host name and process ids. */
uint64_t ct_process_place(void);

/* Names one process for all time, as text that is safe in a file name or a variable. */
#define CT_IDENTITY_SIZE 64
void ct_process_identity(char *out);

enum ct_liveness {
    CT_ALIVE,
    CT_GONE,
    CT_ELSEWHERE
};
enum ct_liveness ct_process_liveness(const char *identity);

/* Whether that process, living or not, was started on this host later than this one. */
bool ct_process_is_younger(const char *identity);

/* The date at which this process was started, to a hundredth of a second. */
uint64_t ct_process_start_realtime_ns(void);

/* The same for all processes since this host started. */
uint64_t ct_process_boot_id(void);

uint64_t ct_process_random(void);
