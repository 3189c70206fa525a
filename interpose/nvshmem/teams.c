/* Asks NVSHMEM about its teams, with queries that involve no other PE. */
#include "interpose/nvshmem/teams.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "interpose/core/symbol.h"
#include "lib/format/args.h"
#include "lib/record/record.h"

enum {
    STATUS_NO_WORLD = 0,
    STATUS_INITIALIZED = 2,
    STATUS_SHARING_GPU_WITHOUT_MPS = 3, /* most team functions then end the process */
    STATUS_SHARING_GPU = 4,
};

static const char *const predefined_names[] = {"NVSHMEM_TEAM_WORLD", "NVSHMEM_TEAM_SHARED", "NVSHMEMX_TEAM_NODE",
                                               "NVSHMEMX_TEAM_SAME_MYPE_NODE"};
#define PREDEFINED_COUNT ((int)CT_LENGTH(predefined_names))

/* Teams with the same members are made in the same order by all of them, so a count tells such teams apart. */
struct membership {
    uint64_t hash;
    uint64_t teams;
    UT_hash_handle hh;
};

struct team_key {
    int team;
    uint64_t key;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct membership *memberships;
static struct team_key *team_keys;
static atomic_bool is_defined[PREDEFINED_COUNT];
static atomic_int world_size;
static bool has_had_world;

static int status_of(const void *real)
{
    static int (*_Atomic init_status)(void);
    if (init_status == NULL)
        init_status = ct_symbol_beside(real, "nvshmemid_init_status");
    return init_status != NULL ? init_status() : 0;
}

bool ct_nvshmem_is_ready(const void *real)
{
    int status = status_of(real);
    return status >= STATUS_INITIALIZED && status <= STATUS_SHARING_GPU;
}

int ct_nvshmem_world_size(void)
{
    return world_size;
}

static int ask(const void *real, const char *query, int team)
{
    int (*function)(int) = ct_symbol_beside(real, query);
    return function != NULL ? function(team) : -1;
}

static uint64_t key_of(int team)
{
    struct team_key *entry = NULL;
    HASH_FIND_INT(team_keys, &team, entry);
    return entry != NULL ? entry->key : 0;
}

static void remember_key(int team, uint64_t key)
{
    struct team_key *entry = NULL;
    HASH_FIND_INT(team_keys, &team, entry);
    if (entry == NULL && (entry = calloc(1, sizeof *entry)) != NULL) {
        entry->team = team;
        HASH_ADD_INT(team_keys, team, entry);
    }
    if (entry != NULL)
        entry->key = key;
}

static uint64_t count_team_of(uint64_t hash)
{
    struct membership *entry = NULL;
    HASH_FIND(hh, memberships, &hash, sizeof hash, entry);
    if (entry == NULL && (entry = calloc(1, sizeof *entry)) != NULL) {
        entry->hash = hash;
        HASH_ADD(hh, memberships, hash, sizeof hash, entry);
    }
    return entry != NULL ? ++entry->teams : 0;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return XXH3_64bits_withSeed(&value, sizeof value, hash);
}

static bool is_predefined(int team)
{
    return team >= 0 && team < PREDEFINED_COUNT;
}

static void define(int team, uint64_t key, int pe, int size, int parent)
{
    remember_key(team, key);
    const uint64_t words[] = {CT_LIBRARY_NVSHMEM, CT_OBJECT_COMMUNICATOR, ct_nvshmem_handle(team), key,
                              (uint64_t)size,     (uint64_t)pe,           key_of(parent)};
    ct_record_define(CT_DEFINE_OBJECT, words, CT_LENGTH(words), is_predefined(team) ? predefined_names[team] : "");
}

void ct_nvshmem_define_world(const void *real, uint64_t key)
{
    int saved_errno = errno;
    int pe = ask(real, "nvshmem_team_my_pe", CT_NVSHMEM_WORLD);
    int size = ask(real, "nvshmem_team_n_pes", CT_NVSHMEM_WORLD);
    pthread_mutex_lock(&lock);
    if (pe >= 0 && pe < size && !atomic_exchange(&is_defined[CT_NVSHMEM_WORLD], true)) {
        world_size = size;
        if (!has_had_world) /* a process keeps its rank in the job */
            ct_record_world(CT_LIBRARY_NVSHMEM, pe, size);
        has_had_world = true;
        define(CT_NVSHMEM_WORLD, mix(key, (uint64_t)size), pe, size, CT_NVSHMEM_NO_TEAM);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void ct_nvshmem_forget_ended_world(const void *real)
{
    if (status_of(real) != STATUS_NO_WORLD)
        return;
    world_size = 0;
    for (int team = 0; team < PREDEFINED_COUNT; team++)
        is_defined[team] = false;
}

void ct_nvshmem_define_team(const void *real, int team, int parent)
{
    int (*translate)(int, int, int) = ct_symbol_beside(real, "nvshmem_team_translate_pe");
    int saved_errno = errno;
    int pe = ask(real, "nvshmem_team_my_pe", team);
    int size = ask(real, "nvshmem_team_n_pes", team);
    pthread_mutex_lock(&lock);
    if (translate != NULL && pe >= 0 && pe < size) {
        uint64_t hash = key_of(CT_NVSHMEM_WORLD);
        for (int member = 0; member < size; member++)
            hash = mix(hash, (uint64_t)translate(team, member, CT_NVSHMEM_WORLD));
        uint64_t which = is_predefined(team) ? ct_word_pair(0, (uint32_t)team) : count_team_of(hash);
        define(team, mix(hash, which), pe, size, parent);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void ct_nvshmem_use_team(const void *real, int team)
{
    if (team == CT_NVSHMEM_WORLD || !is_predefined(team) || is_defined[team])
        return;
    if (ct_nvshmem_is_ready(real) && status_of(real) != STATUS_SHARING_GPU_WITHOUT_MPS &&
        !atomic_exchange(&is_defined[team], true))
        ct_nvshmem_define_team(real, team, CT_NVSHMEM_WORLD);
}
