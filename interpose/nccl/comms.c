#include "interpose/nccl/comms.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "interpose/nccl/abi.h"
#include "interpose/nccl/choice.h"
#include "lib/base/clock.h"
#include "lib/record/record.h"

struct entry {
    struct ct_nccl_comm comm;
    uint64_t stand_in;
    void *handle;       /* NULL until NCCL has stored it */
    void *const *place; /* where it will, once the creating call has returned */
    bool is_defined;    /* under its real handle, with all that there is to know */
    struct entry *next;
};

struct use_count {
    uint64_t source;
    uint64_t count;
    UT_hash_handle hh;
};

/* Never held across a call into NCCL. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries; /* the last one used comes first */
static atomic_int awaited_count;
static uint64_t stand_in_count;
static struct use_count *use_counts;

uint64_t ct_nccl_derive_key(uint64_t key, uint64_t word)
{
    return XXH64(&word, sizeof word, key) | 1;
}

uint64_t ct_nccl_unique_key(void)
{
    const struct ct_clock_sample now = ct_clock_sample();
    return XXH64(&now, sizeof now, (uint64_t)getpid()) | 1;
}

uint64_t ct_nccl_next_key(uint64_t seed, const void *bytes, size_t length, int rank)
{
    int saved_errno = errno;
    uint64_t hash = XXH64(bytes, length, seed);
    uint64_t source = ct_nccl_derive_key(hash, (uint64_t)rank);
    pthread_mutex_lock(&lock);
    struct use_count *uses = NULL;
    HASH_FIND(hh, use_counts, &source, sizeof source, uses);
    if (uses == NULL && (uses = calloc(1, sizeof *uses)) != NULL) {
        uses->source = source;
        HASH_ADD(hh, use_counts, source, sizeof source, uses);
    }
    uint64_t count = uses != NULL ? uses->count++ : 0;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return ct_nccl_derive_key(hash, count);
}

void ct_nccl_comm_define(const struct ct_nccl_comm *comm, uint64_t handle, int device)
{
    const uint64_t words[] = {CT_LIBRARY_NCCL,      CT_OBJECT_COMMUNICATOR, handle, comm->key, (uint64_t)comm->size,
                              (uint64_t)comm->rank, comm->parent_key,       0,      0,         (uint64_t)device + 1};
    ct_record_define(CT_DEFINE_OBJECT, words, CT_LENGTH(words), NULL);
    if (comm->name[0] != '\0')
        ct_record_define(CT_DEFINE_NAME, &comm->key, 1, comm->name);
}

static bool is_definable(const struct ct_nccl_comm *comm)
{
    return comm->key != 0 && comm->rank >= 0 && comm->rank < comm->size;
}

uint64_t ct_nccl_comm_expect(const struct ct_nccl_comm *comm)
{
    int saved_errno = errno;
    struct entry *entry = malloc(sizeof *entry);
    errno = saved_errno;
    if (entry == NULL)
        return 0;
    pthread_mutex_lock(&lock);
    uint64_t stand_in = 2 * stand_in_count++ + 1;
    *entry = (struct entry){.comm = *comm, .stand_in = stand_in, .next = entries};
    entries = entry;
    pthread_mutex_unlock(&lock);

    /* Now, since the call never returns if another member stays away. */
    if (is_definable(comm))
        ct_nccl_comm_define(comm, stand_in, -1);
    return stand_in;
}

/* By its real handle or its stand-in. Moves it to the front. */
static struct entry *find(uint64_t handle)
{
    for (struct entry **link = &entries; *link != NULL; link = &(*link)->next) {
        struct entry *entry = *link;
        if ((uintptr_t)entry->handle == handle || entry->stand_in == handle) {
            *link = entry->next;
            entry->next = entries;
            entries = entry;
            return entry;
        }
    }
    return NULL;
}

static void discard(uint64_t handle)
{
    struct entry *entry = find(handle);
    if (entry == NULL)
        return;
    entries = entry->next;
    atomic_fetch_sub(&awaited_count, entry->place != NULL);
    free(entry);
}

static bool is_known(const void *handle)
{
    for (const struct entry *entry = entries; entry != NULL; entry = entry->next) {
        if (entry->handle == handle)
            return true;
    }
    return false;
}

/* The program may have given up a place without a call that we see, so the kernel reads it. What is found there is
 * trusted only once the program passes it to NCCL. */
static void collect(void)
{
    int saved_errno = errno;
    for (struct entry *entry = entries; entry != NULL; entry = entry->next) {
        if (entry->place == NULL)
            continue;
        void *handle = NULL;
        const struct iovec to = {(void *)&handle, sizeof handle};
        const struct iovec from = {(void *)entry->place, sizeof handle};
        bool is_readable = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof handle;
        if (is_readable && (handle == NULL || is_known(handle)))
            continue;
        entry->handle = handle;
        entry->place = NULL;
        atomic_fetch_sub(&awaited_count, 1);
    }
    errno = saved_errno;
}

void ct_nccl_comms_collect(void)
{
    if (atomic_load(&awaited_count) == 0)
        return;
    pthread_mutex_lock(&lock);
    collect();
    pthread_mutex_unlock(&lock);
}

/* Any question but the first is an error while a non-blocking communicator is busy. One whose group is still open
 * seems ready, but has no size. */
static bool ask(const struct ct_nccl_library *library, void *handle, struct ct_nccl_comm *comm, int *device)
{
    int saved_errno = errno;
    int state = CT_NCCL_IN_PROGRESS;
    int size = 0;
    bool is_answered = library->state != NULL && library->size != NULL && library->rank != NULL &&
                       library->device != NULL && library->state(handle, &state) == CT_NCCL_SUCCESS &&
                       state == CT_NCCL_SUCCESS && library->size(handle, &size) == CT_NCCL_SUCCESS && size > 0 &&
                       library->rank(handle, &comm->rank) == CT_NCCL_SUCCESS &&
                       library->device(handle, device) == CT_NCCL_SUCCESS;
    if (is_answered)
        comm->size = size;
    errno = saved_errno;
    return is_answered;
}

static void complete(const struct ct_nccl_library *library, void *handle, struct entry *copy)
{
    int device = -1;
    if (!ask(library, handle, &copy->comm, &device))
        return;
    ct_nccl_expect_plugin();
    if (copy->comm.key == 0) {
        ct_record_limitation("a communicator from ncclCommGrow is not joined across ranks, because commtrace is not "
                             "NCCL's profiler plugin. Unset NCCL_PROFILER_PLUGIN");
        copy->comm.key = ct_nccl_unique_key();
    }
    ct_nccl_comm_define(&copy->comm, copy->stand_in, device);
    ct_nccl_comm_define(&copy->comm, (uintptr_t)handle, device);

    pthread_mutex_lock(&lock);
    struct entry *entry = find(copy->stand_in);
    if (entry != NULL) {
        entry->comm = copy->comm;
        entry->is_defined = true;
    }
    pthread_mutex_unlock(&lock);
}

struct ct_nccl_member ct_nccl_comm_use(const struct ct_nccl_library *library, void *handle)
{
    struct ct_nccl_member member = {0, -1};
    if (handle == NULL)
        return member;
    pthread_mutex_lock(&lock);
    if (atomic_load(&awaited_count) > 0)
        collect();
    const struct entry *entry = find((uintptr_t)handle);
    if (entry == NULL || entry->is_defined || library == NULL) {
        if (entry != NULL)
            member = (struct ct_nccl_member){entry->comm.key, entry->comm.rank};
        pthread_mutex_unlock(&lock);
        return member;
    }
    struct entry copy = *entry;
    pthread_mutex_unlock(&lock);
    complete(library, handle, &copy);
    return (struct ct_nccl_member){copy.comm.key, copy.comm.rank};
}

void ct_nccl_comm_arrive(const struct ct_nccl_library *library, uint64_t stand_in, void *const *place)
{
    if (stand_in == 0)
        return;
    void *handle = place != NULL ? __atomic_load_n(place, __ATOMIC_ACQUIRE) : NULL;
    pthread_mutex_lock(&lock);
    if (handle != NULL)
        discard((uintptr_t)handle);
    if (place == NULL)
        discard(stand_in);
    struct entry *entry = find(stand_in);
    struct ct_nccl_comm comm = {0};
    if (entry != NULL) {
        entry->handle = handle;
        entry->place = handle == NULL ? place : NULL;
        atomic_fetch_add(&awaited_count, entry->place != NULL);
        comm = entry->comm;
    }
    pthread_mutex_unlock(&lock);

    /* It may be aborted before it is ever ready. */
    if (handle != NULL && is_definable(&comm))
        ct_nccl_comm_define(&comm, (uintptr_t)handle, -1);
    ct_nccl_comm_use(library, handle);
}

void ct_nccl_comm_identify(uint64_t id, int size, int rank)
{
    pthread_mutex_lock(&lock);
    for (struct entry *entry = entries; entry != NULL; entry = entry->next) {
        if (entry->comm.key == 0 && entry->comm.size == size && entry->comm.rank == rank) {
            entry->comm.key = ct_nccl_derive_key(id, (uint64_t)size);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

void ct_nccl_comm_forget(void *handle)
{
    if (handle == NULL)
        return;
    pthread_mutex_lock(&lock);
    discard((uintptr_t)handle);
    pthread_mutex_unlock(&lock);
}
