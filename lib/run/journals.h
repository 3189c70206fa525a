/* What can be told about the journals of a run from their names and sizes, without reading them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The name of a host's folder under journal/. */
#define CT_HOST_FOLDER_SIZE 120
void ct_journals_name_host(const char *host, char name[CT_HOST_FOLDER_SIZE]);

/* Whether a process of that host still writes. Takes two seconds to say no. */
bool ct_journals_grow(const char *folder, const char *host_folder);

/* The size of all their files. */
uint64_t ct_journals_bytes(const char *folder);

/* Whether there are too many, or too many bytes, to convert them while an allocation is held. */
bool ct_journals_are_large(const char *folder);
