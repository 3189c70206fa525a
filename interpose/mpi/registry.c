#include "interpose/mpi/registry.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "interpose/mpi/datatype.h"

#define BUCKET_BITS 10

/* Entries are emptied and used again, but never unlinked or freed, so readers can walk a bucket while it changes. */
struct entry {
    _Atomic uint64_t handle; /* 0 while empty; stored after the object */
    struct entry *next;
    struct ct_mpi_object object;
};

static struct entry *_Atomic buckets[1 << BUCKET_BITS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct entry *_Atomic *bucket_of(uint64_t handle)
{
    return &buckets[handle * CT_MPI_GOLDEN >> (64 - BUCKET_BITS)];
}

static struct entry *search(struct entry *_Atomic *bucket, uint64_t handle)
{
    struct entry *entry = atomic_load(bucket);
    while (entry != NULL && atomic_load(&entry->handle) != handle)
        entry = entry->next;
    return entry;
}

struct ct_mpi_object *ct_mpi_registry_find(uint64_t handle)
{
    struct entry *entry = handle != 0 ? search(bucket_of(handle), handle) : NULL;
    return entry != NULL ? &entry->object : NULL;
}

uint64_t ct_mpi_comm_key_at(const void *comm)
{
    if (comm == NULL || ct_mpi_family() <= CT_MPI_UNKNOWN)
        return 0;
    const struct ct_mpi_object *object = ct_mpi_registry_find(ct_mpi_handle_at(comm, 0));
    return object != NULL ? object->key : 0;
}

static void release_members(struct ct_mpi_object *object)
{
    ct_mpi_members_free(&object->local);
    ct_mpi_members_free(&object->remote);
    free(object->neighbours.ranks);
    object->neighbours = (struct ct_mpi_neighbours){0};
}

void ct_mpi_registry_remove(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = search(bucket_of(handle), handle);
    if (entry != NULL) {
        atomic_store(&entry->handle, 0);
        release_members(&entry->object);
    }
    pthread_mutex_unlock(&lock);
}

static struct entry *empty_entry(struct entry *_Atomic *bucket)
{
    struct entry *entry = search(bucket, 0);
    if (entry != NULL)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (entry != NULL) {
        entry->next = atomic_load(bucket);
        atomic_store(bucket, entry);
    }
    return entry;
}

bool ct_mpi_registry_add(uint64_t handle, struct ct_mpi_object *object)
{
    ct_mpi_registry_remove(handle);
    pthread_mutex_lock(&lock);
    struct entry *entry = empty_entry(bucket_of(handle));
    if (entry != NULL) {
        entry->object = *object;
        atomic_store(&entry->handle, handle);
    } else {
        release_members(object);
    }
    pthread_mutex_unlock(&lock);
    return entry != NULL;
}

struct tally {
    uint64_t number, count;
    UT_hash_handle hh;
};

uint64_t ct_mpi_registry_occurrence(uint64_t number)
{
    static struct tally *tallies;
    struct tally *tally = NULL;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, tallies, &number, sizeof number, tally);
    if (tally == NULL) {
        tally = calloc(1, sizeof *tally);
        if (tally != NULL) {
            tally->number = number;
            HASH_ADD(hh, tallies, number, sizeof number, tally);
        }
    }
    uint64_t count = tally != NULL ? tally->count++ : 0;
    pthread_mutex_unlock(&lock);
    return count;
}
