#include "lib/run/attempt.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/run/claims.h"
#include "lib/run/journals.h"

/* "<job id> <date in nanoseconds> <identity of the founder> <its host's folder>" */
#define JOB_CLAIM "job"
/* "<date in nanoseconds>" */
#define EXIT_CLAIM "founder-exited"
#define NAME_SIZE 32

/* A rank that has little to do may exit this long before the slowest host has started its own. */
#define START_SPREAD_NS 5000000000U

struct founding {
    uint64_t job, realtime_ns;
    char identity[CT_IDENTITY_SIZE];
    char host[CT_HOST_FOLDER_SIZE];
};

static bool read_founding(const char *folder, struct founding *founding)
{
    char text[CT_CLAIM_SIZE];
    char *rest = NULL;
    if (!ct_claims_read(folder, JOB_CLAIM, text))
        return false;
    founding->job = strtoull(text, &rest, 16);
    founding->realtime_ns = strtoull(rest, &rest, 10);
    _Static_assert(CT_IDENTITY_SIZE == 64 && CT_HOST_FOLDER_SIZE == 120, "the widths below");
    return sscanf(rest, "%63s %119s", founding->identity, founding->host) == 2;
}

/* Returns the text that holds: this process's if it is the first to claim, and else the first one's. */
static void agree(const char *folder, const char *name, const char *own, char agreed[CT_CLAIM_SIZE])
{
    if (ct_claims_make(folder, name, own) || !ct_claims_read(folder, name, agreed))
        snprintf(agreed, CT_CLAIM_SIZE, "%s", own);
}

/* "node1", "NODE1.cluster" and "node1-ib" are one host. */
static bool name_one_host(const char *one, const char *other)
{
    size_t one_length = strcspn(one, "."), other_length = strcspn(other, ".");
    size_t shorter = one_length < other_length ? one_length : other_length;
    const char *longer = one_length < other_length ? other : one;
    return strncasecmp(one, other, shorter) == 0 && (one_length == other_length || longer[shorter] == '-');
}

/* Two jobs that run at once may differ in nothing but MASTER_ADDR. Yet the hosts of one job may each spell that in
 * their own way, so a name is compared only with a name, and an address with an address. */
static bool has_same_master(const char *folder, const struct ct_job *job)
{
    if (job->master[0] == '\0')
        return true;
    char agreed[CT_CLAIM_SIZE];
    bool is_address = job->master[strspn(job->master, "0123456789.")] == '\0' || strchr(job->master, ':') != NULL;
    agree(folder, is_address ? "master-address" : "master-name", job->master, agreed);
    return is_address ? strcmp(agreed, job->master) == 0 : name_one_host(agreed, job->master);
}

/* Each of torchrun's agents counts its own restarts, so the counts of two hosts may differ, but not those of one. */
static bool has_same_restarts(const char *folder, const struct ct_job *job)
{
    if (job->agent_restarts < 0 || job->local_rank < 0)
        return true;
    char name[NAME_SIZE];
    char own[NAME_SIZE];
    char agreed[CT_CLAIM_SIZE];
    snprintf(name, sizeof name, "agent-of-%d", job->rank - job->local_rank);
    snprintf(own, sizeof own, "%d", job->agent_restarts);
    agree(folder, name, own, agreed);
    return strcmp(agreed, own) == 0;
}

/* An attempt may fail before some of its ranks have made a call. Their successors find no claim of their rank, and must
 * still keep out. They can tell because the run was founded before they were started, by a process that has ended.
 *
 * On another host only a journal that has stopped growing shows a death, and a slow file system looks the same. So
 * that counts only under torchrun, which starts all workers of an attempt at once. */
static bool has_ended_before_us(const char *folder, const struct ct_job *job, const struct founding *founding)
{
    uint64_t start = ct_process_start_realtime_ns();
    if (!job->id_may_repeat || founding->realtime_ns >= start)
        return false;
    enum ct_liveness liveness = ct_process_liveness(founding->identity);
    bool has_died = liveness == CT_GONE;
    if (liveness == CT_ELSEWHERE && job->agent_restarts >= 0 && !ct_claims_has(folder, EXIT_CLAIM))
        has_died = !ct_journals_grow(folder, founding->host);
    char date[CT_CLAIM_SIZE];
    return ct_claims_read(folder, EXIT_CLAIM, date) ? strtoull(date, NULL, 10) + START_SPREAD_NS < start : has_died;
}

static void name_rank(const struct ct_job *job, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "rank-%d", job->rank);
}

/* A rank's children inherit its number. The one that holds the claim is a relative if it still lives, or if it was
 * started after this process. */
static enum ct_attempt_verdict judge_by_holder(const char *holder)
{
    bool is_relative = ct_process_liveness(holder) == CT_ALIVE || ct_process_is_younger(holder);
    return is_relative ? CT_ATTEMPT_JOINED : CT_ATTEMPT_EARLIER;
}

static enum ct_attempt_verdict claim_rank(const char *folder, const struct ct_job *job, const struct founding *founding,
                                          struct ct_attempt *attempt)
{
    if (job->rank < 0 || (ct_job_is_large(job) && !job->id_may_repeat))
        return CT_ATTEMPT_JOINED;
    char name[NAME_SIZE];
    char identity[CT_CLAIM_SIZE];
    name_rank(job, name);
    if (ct_claims_read(folder, name, identity))
        return has_same_restarts(folder, job) ? judge_by_holder(identity) : CT_ATTEMPT_EARLIER;
    if (has_ended_before_us(folder, job, founding) || !has_same_restarts(folder, job))
        return CT_ATTEMPT_EARLIER;

    ct_process_identity(identity);
    attempt->holds_rank = ct_claims_make(folder, name, identity);
    if (!attempt->holds_rank && errno != EEXIST)
        return CT_ATTEMPT_FAILED;
    return ct_claims_read(folder, name, identity) ? judge_by_holder(identity) : CT_ATTEMPT_JOINED;
}

enum ct_attempt_verdict ct_attempt_join(const char *folder, const struct ct_job *job, struct ct_attempt *attempt)
{
    struct founding founding;
    if (!read_founding(folder, &founding) || founding.job != job->id || !has_same_master(folder, job))
        return CT_ATTEMPT_OTHER_JOB;
    return claim_rank(folder, job, &founding, attempt);
}

enum ct_attempt_verdict ct_attempt_found(const char *folder, const struct ct_job *job, struct ct_attempt *attempt)
{
    char identity[CT_IDENTITY_SIZE];
    char host[HOST_NAME_MAX + 1] = "";
    char host_folder[CT_HOST_FOLDER_SIZE];
    char text[CT_CLAIM_SIZE];
    ct_process_identity(identity);
    gethostname(host, sizeof host);
    ct_journals_name_host(host, host_folder);
    snprintf(text, sizeof text, "%016" PRIx64 " %" PRIu64 " %s %s", job->id, ct_clock_sample().realtime_ns, identity,
             host_folder);
    attempt->is_founder = ct_claims_make(folder, JOB_CLAIM, text);
    return attempt->is_founder || errno == EEXIST ? ct_attempt_join(folder, job, attempt) : CT_ATTEMPT_FAILED;
}

/* A script may have one rank prepare something before all start the real program. That was no attempt, so the rank is
 * left free. Where ids repeat, the next to come could as well be another run of a job that never communicates. */
void ct_attempt_leave(const char *folder, const struct ct_job *job, const struct ct_attempt *attempt,
                      bool has_communicated)
{
    char name[NAME_SIZE];
    char date[NAME_SIZE];
    name_rank(job, name);
    snprintf(date, sizeof date, "%" PRIu64, ct_clock_sample().realtime_ns);
    if (attempt->is_founder && job->id_may_repeat)
        ct_claims_make(folder, EXIT_CLAIM, date);
    if (attempt->holds_rank && !job->id_may_repeat && !has_communicated)
        ct_claims_withdraw(folder, name);
}
