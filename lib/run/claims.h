/* The processes of a job agree on things through entries in journal/.claims of their run, and send no message. These
 * need only mkdir and rename, which every file system has and does in one step. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define CT_CLAIMS "journal/.claims"
#define CT_CLAIM_SIZE 256

/* The modes that COMMTRACE_SHARED asks for. */
mode_t ct_claims_file_mode(void);
mode_t ct_claims_folder_mode(void);

/* Of all processes that try to make a claim, one succeeds. The others fail with EEXIST, and can read its whole text. */
bool ct_claims_make(const char *folder, const char *name, const char *text);
bool ct_claims_read(const char *folder, const char *name, char text[CT_CLAIM_SIZE]);
void ct_claims_withdraw(const char *folder, const char *name);

/* A mark has no text, and anyone may set it again. */
void ct_claims_mark(const char *folder, const char *name);
bool ct_claims_has(const char *folder, const char *name);
