#include "lib/gpu/rest.h"

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/compiler.h"
#include "lib/gpu/cupti_abi.h"
#include "lib/gpu/guest.h"

static bool launches_kernels[CT_CUPTI_ID_LIMIT];
static atomic_uint launching_threads;
static CT_THREAD_LOCAL bool is_launching;

/* Held while the state becomes RESTING, or ceases to be. */
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state {
    AWAKE,
    ALLOWED,
    RESTING
} state;

void ct_rest_add_function(uint32_t id)
{
    launches_kernels[id] = true;
}

static int switch_callbacks(bool are_needed)
{
    int result = CT_CUPTI_SUCCESS;
    for (uint32_t id = 0; id < CT_CUPTI_ID_LIMIT && result == CT_CUPTI_SUCCESS; id++) {
        if (launches_kernels[id])
            result = ct_guest_share_callback(are_needed, CT_CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    return result;
}

void ct_rest_allow(bool is_allowed)
{
    enum state expected = is_allowed ? AWAKE : ALLOWED;
    atomic_compare_exchange_strong(&state, &expected, is_allowed ? ALLOWED : AWAKE);
}

int ct_rest_end(void)
{
    pthread_mutex_lock(&switching);
    int result = atomic_exchange(&state, AWAKE) == RESTING ? switch_callbacks(true) : CT_CUPTI_SUCCESS;
    pthread_mutex_unlock(&switching);
    return result;
}

void ct_rest_enter_launch(void)
{
    if (!is_launching)
        launching_threads++;
    is_launching = true;
}

bool ct_rest_leave_launch(void)
{
    if (!is_launching)
        return false;
    is_launching = false;
    if (--launching_threads == 0 && CT_UNLIKELY(state == ALLOWED) && pthread_mutex_trylock(&switching) == 0) {
        if (atomic_compare_exchange_strong(&state, &(enum state){ALLOWED}, RESTING))
            switch_callbacks(false);
        pthread_mutex_unlock(&switching);
    }
    return true;
}
