/* Tells the calls that a program's callbacks make from those that the library makes for itself.
 *
 * The return address would not do: a callback that ends in `return MPI_Comm_free(...)` jumps there, and the address
 * lies in the library. So MPI is given a stand-in for each callback, which notes that the program is running again. */
#include "interpose/core/objects.h"
#include "interpose/mpi/call.h"
#include "lib/record/record.h"

/* The longest list is that of a copy function in Fortran, with seven. All are integers or pointers, so whatever the
 * library passes is passed on, with a few more that nobody reads. Error handlers are variadic. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g
#define ARGUMENTS a, b, c, d, e, f, g
typedef uintptr_t callback_fn(uintptr_t first, ...);

/* The standard ABI gives its predefined callbacks as small numbers. */
#define LOWEST_ADDRESS 4096

#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define SIXTY_FOUR(X, high)                                                                                            \
    EIGHT(X, high##0)                                                                                                  \
    EIGHT(X, high##1)                                                                                                  \
    EIGHT(X, high##2) EIGHT(X, high##3) EIGHT(X, high##4) EIGHT(X, high##5) EIGHT(X, high##6) EIGHT(X, high##7)
#define EACH_STAND_IN(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) /* by its number, in octal */
#define STAND_IN_COUNT 128

/* A stand-in serves one function for ever, however many keys or requests have that function. */
static void *_Atomic callbacks[STAND_IN_COUNT];

static __attribute__((noinline)) uintptr_t call_back(PARAMETERS, void *callback)
{
    uintptr_t lent = ct_call_lend();
    uintptr_t result = ((callback_fn *)callback)(ARGUMENTS);
    ct_call_take_back(lent);
    return result;
}

#define DEFINE(number)                                                                                                 \
    static uintptr_t stand_in_##number(PARAMETERS)                                                                     \
    {                                                                                                                  \
        return call_back(ARGUMENTS, callbacks[number]);                                                                \
    }
EACH_STAND_IN(DEFINE)

#define NAME(number) (void *)stand_in_##number,
static void *const stand_ins[STAND_IN_COUNT] = {EACH_STAND_IN(NAME)};

static bool is_in_library(const void *real, const void *callback)
{
    struct ct_object library;
    return ct_objects_at((uintptr_t)real, &library) && (uintptr_t)callback >= library.begin &&
           (uintptr_t)callback < library.end;
}

/* What to give the library for `callback`. Parts of the library, such as its MPI-IO, have callbacks too. A tool that
 * stands behind us may bring a stand-in here again, under the PMPI name. */
static void *stand_in(bool known, const void *real, void *callback)
{
    if (!known || (uintptr_t)callback < LOWEST_ADDRESS || !ct_call_is_in_program())
        return callback;
    size_t used = 0;
    for (; used < STAND_IN_COUNT && callbacks[used] != NULL; used++) {
        if (callbacks[used] == callback || stand_ins[used] == callback)
            return stand_ins[used];
    }
    if (is_in_library(real, callback))
        return callback;
    for (; used < STAND_IN_COUNT; used++) {
        void *held = NULL;
        if (atomic_compare_exchange_strong(&callbacks[used], &held, callback) || held == callback)
            return stand_ins[used];
    }
    ct_record_warning("the program has given MPI more than %d different callbacks. Calls that the further ones make "
                      "are missing",
                      STAND_IN_COUNT);
    return callback;
}

#define CT_MPI_TABLE "interpose/mpi/callback.def"
#include "interpose/mpi/wrapper.h"
