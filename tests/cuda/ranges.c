/* Uses every form of NVTX range and mark, around a wrapped call. */
#include <nvtx3/nvToolsExt.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#else
#define nvtxRangePushPayload(domain, payloads, count) nvtxRangePushA(NULL)
#endif
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tests/cuda/standin.h"

#define EVENT(type, field, value)                                                                                      \
    (&(nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_##type,    \
                              .message.field = (value)})

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void every_form(void)
{
    nvtxDomainHandle_t solver = nvtxDomainCreateW(L"solver");
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL");
    printf("level %d\n", nvtxRangePushA("outer"));
    nvtxRangePushW(L"wide é€😀");
    nvtxDomainRangePushEx(solver, EVENT(REGISTERED, registered, nvtxDomainRegisterStringA(solver, "registered")));
    nvtxDomainRangePushEx(nccl, EVENT(ASCII, ascii, "NCCL's own"));
    cublasDaxpy_v2(2, 1000, NULL, NULL, 1, NULL, 1);
    nvtxDomainRangePop(nccl);
    nvtxDomainRangePop(solver);
    nvtxRangePop();
    nvtxRangePop();
    nvtxRangePop();
    nvtxMarkA("mark");
    nvtxDomainMarkEx(solver, EVENT(UNICODE, unicode, L"domain mark"));

    nvtxRangeId_t first = nvtxRangeStartA("across threads");
    nvtxRangeId_t second = nvtxDomainRangeStartEx(solver, EVENT(ASCII, ascii, "overlapping"));
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &first);
    pthread_join(thread, NULL);
    nvtxDomainRangeEnd(solver, second);
    nvtxRangePushEx(EVENT(ASCII, ascii, "left open"));
}

/* For COMMTRACE_CUDA_PROFILER: the first pop belongs to a range that was never recorded. */
static void across_a_pause(void)
{
    cuProfilerStart();
    nvtxRangePushA("recorded");
    cuProfilerStop();
    nvtxRangePushA("paused");
    cuProfilerStart();
    nvtxRangePop();
    nvtxMarkA("still inside");
    nvtxRangePop();
}

static void unevenly(void)
{
    nvtxDomainHandle_t solver = nvtxDomainCreateA("solver");
    nvtxRangePushA("outer");
    nvtxDomainRangePop(solver);
    nvtxRangePushPayload(NULL, NULL, 0);
    nvtxRangePop();
    nvtxMarkA("inside");
    nvtxRangePop();
    nvtxMarkA("outside");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "unevenly") == 0)
        unevenly();
    else if (argc > 1)
        across_a_pause();
    else
        every_form();
    return 0;
}
