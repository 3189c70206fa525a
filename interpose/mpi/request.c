/* Records the calls that start, await or drop requests. Only handles and statuses are logged: the reader knows what
 * each request stands for. */
#include <stdlib.h>

#include "interpose/mpi/buffers.h"
#include "lib/record/list.h"
#include "lib/record/record.h"

/* A longer array needs memory from the heap. In a call that may leave some of its requests open, it is a list. */
#define FEW 64

/* The handles of a call as they were before it cleared them, and room for statuses that the caller ignores. */
struct requests {
    size_t count;
    uint64_t *handles;
    struct ct_mpi_status *statuses;
    uint64_t few_handles[FEW];
    struct ct_mpi_status few_statuses[FEW];
};

/* Libraries leave the mark of cancellation unset in some kinds of request, so it counts only after an MPI_Cancel. */
static atomic_bool may_be_cancelled;

/* The latest requests that were given to MPI_Cancel, by a hash of their handles. */
#define CANCELLED_BITS 10
static _Atomic uint64_t cancelled_handles[1 << CANCELLED_BITS];

CT_INLINE uint64_t request_value(uint64_t handle)
{
    return handle != ct_mpi.constants[CT_MPI_REQUEST_NULL] ? handle : 0;
}

static void make_room(struct requests *saved)
{
    uint64_t *room = malloc(saved->count * (sizeof *saved->handles + sizeof *saved->statuses));
    if (room == NULL) {
        ct_record_loss(saved->count, "MPI request", "there is no memory left");
        saved->count = 0;
        return;
    }
    saved->handles = room;
    saved->statuses = (struct ct_mpi_status *)(room + saved->count);
}

CT_INLINE void save(struct requests *saved, int count, const void *requests)
{
    saved->count = count > 0 && requests != NULL ? (size_t)count : 0;
    saved->handles = saved->few_handles;
    saved->statuses = saved->few_statuses;
    if (CT_UNLIKELY(saved->count > FEW))
        make_room(saved);
    uint64_t *handles = saved->handles;
    for (size_t i = 0, end = saved->count; i < end; i++)
        handles[i] = request_value(ct_mpi_handle_at(requests, i));
}

CT_INLINE void release(struct requests *saved)
{
    if (CT_UNLIKELY(saved->handles != saved->few_handles))
        free(saved->handles);
}

/* The statuses to give the real function. Ours are cleared, since it leaves those of sends undefined. */
CT_INLINE void *statuses_for(struct requests *saved, void *statuses)
{
    if ((uintptr_t)statuses != ct_mpi.layout.status_ignore || saved->count == 0)
        return statuses;
    if (saved->count <= 2)
        saved->few_statuses[0] = saved->few_statuses[1] = (struct ct_mpi_status){{0}};
    else
        memset(saved->statuses, 0, saved->count * ct_mpi.layout.status_size);
    return saved->statuses;
}

CT_INLINE struct ct_words handles_from(const struct requests *saved, size_t first)
{
    struct ct_words words;
#pragma GCC unroll 7
    for (size_t i = 0; i < CT_WORD_COUNT; i++)
        words.at[i] = first + i < saved->count ? saved->handles[first + i] : 0;
    return words;
}

static __attribute__((noinline)) void enter_many(const struct ct_function *function, uint64_t site,
                                                 const struct requests *saved)
{
    ct_call_enter(function, site, handles_from(saved, 0));
    for (size_t first = CT_WORD_COUNT; first < saved->count; first += CT_WORD_COUNT)
        ct_call_detail(CT_DETAIL_HANDLES, handles_from(saved, first));
}

CT_INLINE void enter_saved(const struct ct_mpi_call *call, const struct requests *saved)
{
    if (saved->count == 1 || saved->count == 2)
        ct_call_enter(call->function, call->site,
                      (struct ct_words){{saved->handles[0], saved->count == 2 ? saved->handles[1] : 0}});
    else
        enter_many(call->function, call->site, saved);
}

CT_INLINE void release_buffers(const struct requests *saved, bool has_entered)
{
    if (ct_mpi_buffers_are_followed())
        ct_mpi_buffers_release(saved->handles, saved->count, has_entered);
}

CT_INLINE void enter_wait(const struct ct_mpi_call *call, struct requests *saved, int count, const void *requests)
{
    save(saved, count, requests);
    enter_saved(call, saved);
    release_buffers(saved, true);
}

/* The place of the first handle that is not null, or `count`. */
static size_t first_open(const struct requests *saved)
{
    size_t first = 0;
    while (first < saved->count && saved->handles[first] == 0)
        first++;
    return first;
}

/* For a call that may get the same array many times. The entry of a list has its first request, so that the reader can
 * tell of something that the call waits for without going through them all. */
static void enter_repeatable(const struct ct_mpi_call *call, const struct requests *saved)
{
    if (saved->count <= FEW) {
        enter_many(call->function, call->site, saved);
        return;
    }
    size_t first = first_open(saved);
    ct_call_enter(call->function, call->site, (struct ct_words){{first < saved->count ? saved->handles[first] : 0}});
    if (first < saved->count)
        ct_list_name(saved->handles, saved->count);
}

static void enter_any(const struct ct_mpi_call *call, struct requests *saved, int count, const void *requests)
{
    save(saved, count, requests);
    enter_repeatable(call, saved);
    release_buffers(saved, true);
}

CT_INLINE void enter_test(struct ct_mpi_call *call, struct requests *saved, int count, const void *requests)
{
    save(saved, count, requests);
    release_buffers(saved, false);
    call->is_deferred = ct_poll_defer();
    if (!call->is_deferred)
        enter_repeatable(call, saved);
}

static _Atomic uint64_t *place_among_cancelled(uint64_t handle)
{
    return &cancelled_handles[handle * CT_MPI_GOLDEN >> (64 - CANCELLED_BITS)];
}

static void enter_cancel(const struct ct_mpi_call *call, struct requests *saved, const void *request)
{
    atomic_store_explicit(&may_be_cancelled, true, memory_order_relaxed);
    enter_wait(call, saved, 1, request);
    if (saved->count > 0)
        atomic_store_explicit(place_among_cancelled(saved->handles[0]), saved->handles[0], memory_order_relaxed);
}

/* A program that frees a cancelled request never learns whether it took a message, but the pairing of all later ones
 * depends on that. So the library is asked, and the function tells whether `call->status` now has the answer. */
static bool enter_free(struct ct_mpi_call *call, struct requests *saved, const void *request)
{
    enter_wait(call, saved, 1, request);
    uint64_t handle = saved->count > 0 ? saved->handles[0] : 0;
    if (handle == 0 || atomic_load_explicit(place_among_cancelled(handle), memory_order_relaxed) != handle)
        return false;
    atomic_store_explicit(place_among_cancelled(handle), 0, memory_order_relaxed);
    int done = 0;
    call->status = (struct ct_mpi_status){{0}};
    return ct_mpi.ask.Request_get_status(handle, &done, &call->status) == 0 && done;
}

CT_INLINE void leave_plain(struct requests *saved, int result)
{
    ct_mpi_leave_inline(result);
    release(saved);
}

/* Which requests a call finished: `count` statuses, for the first handles or else for those at `positions`. */
struct finished {
    int count;
    const int *positions;
    const void *statuses;
};

CT_INLINE const void *status_at(struct finished finished, int i)
{
    return (const char *)finished.statuses + (size_t)i * ct_mpi.layout.status_size;
}

CT_INLINE size_t position_at(struct finished finished, int i)
{
    return (size_t)(finished.positions != NULL ? finished.positions[i] : i);
}

/* A null request, MPI_UNDEFINED for a position, and a request that an error left pending all finish nothing. */
CT_INLINE bool is_real(const struct requests *saved, struct finished finished, int i, int result)
{
    size_t position = position_at(finished, i);
    if (position >= saved->count || saved->handles[position] == 0)
        return false;
    return CT_LIKELY(result == 0) || finished.count == 1 ||
           ct_mpi_status_field(status_at(finished, i), ct_mpi.layout.error_offset) != ct_mpi.layout.error_pending;
}

CT_INLINE int last_real(const struct requests *saved, struct finished finished, int result)
{
    int last = finished.count > 0 ? finished.count - 1 : -1;
    while (last >= 0 && !is_real(saved, finished, last, result))
        last--;
    return last;
}

static __attribute__((noinline)) bool is_cancelled(const void *status)
{
    int cancelled = 0;
    return ct_mpi.ask.Test_cancelled(status, &cancelled) == 0 && cancelled;
}

CT_INLINE struct ct_words completion_of(const void *status, size_t position, bool cancelled)
{
    struct ct_words found = ct_mpi_status_words(status);
    return (struct ct_words){{found.at[0], found.at[1], ct_word_pair((uint32_t)position, cancelled)}};
}

CT_INLINE struct ct_words completion(struct finished finished, int i)
{
    const void *status = status_at(finished, i);
    bool cancelled = CT_UNLIKELY(atomic_load_explicit(&may_be_cancelled, memory_order_relaxed)) && is_cancelled(status);
    return completion_of(status, position_at(finished, i), cancelled);
}

CT_INLINE void leave_through(const struct requests *saved, struct finished finished, int last, int result)
{
    for (int i = 0; i < last; i++) {
        if (is_real(saved, finished, i, result))
            ct_call_detail(CT_DETAIL_COMPLETE, completion(finished, i));
    }
    if (CT_LIKELY(last >= 0))
        ct_call_leave_with(CT_DETAIL_COMPLETE, completion(finished, last));
    else
        ct_mpi_leave(result);
}

/* The outputs of a call that failed outright are undefined, and their pointers may be what it refused. */
CT_INLINE struct finished all_of(int result, const int *done, int count, const void *statuses)
{
    return (struct finished){ct_mpi_delivered(result) && (done == NULL || *done) ? count : 0, NULL, statuses};
}

CT_INLINE struct finished one_of(int result, const int *done, const int *position, const void *status)
{
    return (struct finished){ct_mpi_delivered(result) && position != NULL && (done == NULL || *done), position, status};
}

CT_INLINE struct finished some_of(int result, const int *count, const int *positions, const void *statuses)
{
    return (struct finished){ct_mpi_delivered(result) && count != NULL && positions != NULL ? *count : 0, positions,
                             statuses};
}

static __attribute__((noinline)) void leave_wait(struct requests *saved, const int *done, int count,
                                                 const void *statuses, int result)
{
    struct finished finished = all_of(result, done, count, statuses);
    leave_through(saved, finished, last_real(saved, finished, result), result);
    release(saved);
}

/* The same for a call that waits for all its requests, with the usual case inlined. */
CT_INLINE void leave_wait_for_all(struct requests *saved, int count, const char *statuses, int result)
{
    size_t last = saved->count - 1;
    if (CT_UNLIKELY(result != 0) || CT_UNLIKELY(last >= FEW) || CT_UNLIKELY(saved->few_handles[last] == 0) ||
        CT_UNLIKELY(atomic_load_explicit(&may_be_cancelled, memory_order_relaxed))) {
        leave_wait(saved, NULL, count, statuses, result);
        return;
    }
    for (size_t i = 0; i < last; i++, statuses += ct_mpi.layout.status_size) {
        if (CT_LIKELY(saved->few_handles[i] != 0))
            ct_call_detail(CT_DETAIL_COMPLETE, completion_of(statuses, i, false));
    }
    ct_call_leave_with(CT_DETAIL_COMPLETE, completion_of(statuses, last, false));
}

/* Ends a call that began with enter_repeatable. */
static void leave_repeatable(const struct requests *saved, struct finished finished, int last, int result)
{
    if (saved->count <= FEW || last < 0) {
        leave_through(saved, finished, last, result);
        return;
    }
    size_t first = first_open(saved);
    for (int i = 0; i <= last; i++) {
        if (!is_real(saved, finished, i, result))
            continue;
        size_t position = position_at(finished, i);
        struct ct_words words = completion(finished, i);
        struct ct_complete_detail complete;
        memcpy(&complete, &words, sizeof complete);
        complete.position = 0;
        complete.handle = position != first ? saved->handles[position] : 0;
        memcpy(&words, &complete, sizeof complete);
        if (i < last)
            ct_call_detail(CT_DETAIL_COMPLETE, words);
        else
            ct_call_leave_with(CT_DETAIL_COMPLETE, words);
    }
}

static void leave_any(struct requests *saved, struct finished finished, int result)
{
    leave_repeatable(saved, finished, last_real(saved, finished, result), result);
    release(saved);
}

/* A run of polls on a list does not tell of all its requests. It does tell of those that it turns out to have waited
 * for, so that the waiting can be charged to their senders. */
static void name_awaited(const struct ct_mpi_call *call, const struct requests *saved, struct finished finished,
                         int last)
{
    if (saved->count <= FEW || !ct_poll_rejoin(call->function, call->site))
        return;
    for (int i = 0; i <= last;) {
        struct ct_words words = {{0}};
        for (size_t used = 0; used < CT_WORD_COUNT && i <= last; i++)
            words.at[used++] = position_at(finished, i) < saved->count ? saved->handles[position_at(finished, i)] : 0;
        ct_call_detail(CT_DETAIL_HANDLES, words);
    }
}

static __attribute__((noinline)) void leave_successful_test(const struct ct_mpi_call *call,
                                                            const struct requests *saved, struct finished finished,
                                                            int last, int result)
{
    if (call->is_deferred) {
        name_awaited(call, saved, finished, last);
        enter_repeatable(call, saved);
    }
    leave_repeatable(saved, finished, last, result);
}

CT_INLINE void leave_test(const struct ct_mpi_call *call, struct requests *saved, struct finished finished, int result)
{
    int last = last_real(saved, finished, result);
    if (last < 0 && result == 0) {
        uint64_t subject = 0;
        for (size_t i = 0; i < saved->count; i++)
            subject = ct_poll_mix(subject, saved->handles[i]);
        if (ct_poll_count(call->function, call->site, subject))
            enter_repeatable(call, saved);
        ct_call_leave_counted();
    } else {
        leave_successful_test(call, saved, finished, last, result);
    }
    release(saved);
}

#define CT_MPI_LOCALS struct requests saved[1];
#define CT_MPI_TABLE "interpose/mpi/request.def"
#include "interpose/mpi/wrapper.h"
