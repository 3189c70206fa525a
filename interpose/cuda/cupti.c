/* The calls with which a profiler inside the program begins to use CUPTI. It serves one client at a time, and some
 * clients take it without asking, so we leave before any of these gets through. */
#include "interpose/core/wrapper.h"
#include "lib/gpu/cupti_abi.h"
#include "lib/gpu/gpu.h"

#define CT_CLAIM(symbol, parameters, arguments)                                                                        \
    CT_SYMBOL(symbol, CT_LIBRARY_CUDA, CT_OP_OTHER, 0);                                                                \
    CT_EXPORT int symbol parameters                                                                                    \
    {                                                                                                                  \
        __typeof__(&(symbol)) real = CT_REAL(symbol);                                                                  \
        if (real == NULL)                                                                                              \
            return CT_CUPTI_ERROR_NOT_INITIALIZED;                                                                     \
        ct_gpu_hand_over();                                                                                            \
        return real arguments;                                                                                         \
    }

CT_CLAIM(cuptiSubscribe, (void *subscriber, void *callback, void *data), (subscriber, callback, data))
CT_CLAIM(cuptiSubscribe_v2, (void *subscriber, void *callback, void *data, void *options),
         (subscriber, callback, data, options))
CT_CLAIM(cuptiActivityRegisterCallbacks, (void *request, void *complete), (request, complete))
CT_CLAIM(cuptiActivityRegisterTimestampCallback, (void *now), (now))
CT_CLAIM(cuptiActivitySetAttribute, (uint32_t attribute, void *size, void *value), (attribute, size, value))
CT_CLAIM(cuptiActivityEnable, (uint32_t kind), (kind))
CT_CLAIM(cuptiFinalize, (void), ())
