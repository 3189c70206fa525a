/* Compares our declarations of CUPTI's and NVTX's interfaces with the installed headers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include "lib/gpu/cupti_abi.h"
#include "lib/gpu/nvtx_abi.h"

#define SAME(name) assert_int_equal(CT_##name, name)
#define AT(ours, our_field, theirs, their_field)                                                                       \
    assert_int_equal(offsetof(struct ours, our_field), offsetof(theirs, their_field))

#define SAME_TIMES(theirs)                                                                                             \
    AT(ct_cupti_record, start, theirs, start);                                                                         \
    AT(ct_cupti_record, end, theirs, end)

#define SAME_WORK(ours, theirs)                                                                                        \
    SAME_TIMES(theirs);                                                                                                \
    AT(ours, place.device, theirs, deviceId);                                                                          \
    AT(ours, place.context, theirs, contextId);                                                                        \
    AT(ours, place.stream, theirs, streamId);                                                                          \
    AT(ours, correlation, theirs, correlationId);                                                                      \
    AT(ours, node, theirs, graphNodeId)

#define SAME_KERNEL(theirs)                                                                                            \
    SAME_WORK(ct_cupti_kernel, theirs);                                                                                \
    AT(ct_cupti_kernel, grid, theirs, gridX);                                                                          \
    AT(ct_cupti_kernel, block, theirs, blockX);                                                                        \
    AT(ct_cupti_kernel, stamps_link, theirs, reserved0);                                                               \
    AT(ct_cupti_kernel, name, theirs, name)

#define SAME_COPY(ours, theirs)                                                                                        \
    SAME_WORK(ours, theirs);                                                                                           \
    AT(ct_cupti_record, bytes, theirs, bytes)

#define SAME_MIGRATION(theirs)                                                                                         \
    SAME_TIMES(theirs);                                                                                                \
    AT(ct_cupti_record, counter_kind, theirs, counterKind);                                                            \
    AT(ct_cupti_record, bytes, theirs, value);                                                                         \
    AT(ct_cupti_migration, source_device, theirs, srcId);                                                              \
    AT(ct_cupti_migration, target_device, theirs, dstId)

static void records_of_cuda_12(void **state)
{
    (void)state;
    SAME_KERNEL(CUpti_ActivityKernel9);
    SAME_COPY(ct_cupti_copy, CUpti_ActivityMemcpy5);
    SAME_COPY(ct_cupti_copy, CUpti_ActivityMemset4);
    SAME_COPY(ct_cupti_peer_copy, CUpti_ActivityMemcpyPtoP4);
    SAME_MIGRATION(CUpti_ActivityUnifiedMemoryCounter2);
    AT(ct_cupti_record, copy_kind, CUpti_ActivityMemcpy5, copyKind);
    AT(ct_cupti_counter, kind, CUpti_ActivityUnifiedMemoryCounterConfig, kind);
    AT(ct_cupti_counter, enable, CUpti_ActivityUnifiedMemoryCounterConfig, enable);
}

#if CUDA_VERSION >= 13000
static void records_of_cuda_13(void **state)
{
    (void)state;
    SAME_KERNEL(CUpti_ActivityKernel10);
    SAME_COPY(ct_cupti_copy, CUpti_ActivityMemcpy6);
    SAME_MIGRATION(CUpti_ActivityUnifiedMemoryCounter3);
    SAME(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
    SAME(CUPTI_CB_DOMAIN_STATE);
    SAME(CUPTI_CBID_STATE_FATAL_ERROR);
    AT(ct_cupti_state, message, CUpti_StateData, notification.message);
}
#endif

static void callbacks(void **state)
{
    (void)state;
    AT(ct_cupti_call, parameters, CUpti_CallbackData, functionParams);
    AT(ct_cupti_call, result, CUpti_CallbackData, functionReturnValue);
    AT(ct_cupti_call, context, CUpti_CallbackData, context);
    AT(ct_cupti_call, context_id, CUpti_CallbackData, contextUid);
    AT(ct_cupti_call, correlation, CUpti_CallbackData, correlationId);
    AT(ct_cupti_resource, descriptor, CUpti_ResourceData, resourceDescriptor);
    AT(ct_cupti_graph, node, CUpti_GraphData, node);
    AT(ct_cupti_graph, original_node, CUpti_GraphData, originalNode);
    AT(ct_cupti_graph, node_type, CUpti_GraphData, nodeType);
    AT(ct_cuda_launch, stream, cuLaunchKernel_params, hStream);
    AT(ct_cuda_launch, stream, cuLaunchCooperativeKernel_params, hStream);
    AT(ct_cuda_launch_config, stream, CUlaunchConfig, hStream);
    AT(ct_cuda_graph_launch, stream, cuGraphLaunch_params, hStream);
}

static void cupti_numbers(void **state)
{
    (void)state;
    SAME(CUPTI_ERROR_INVALID_PARAMETER);
    SAME(CUPTI_ERROR_NOT_INITIALIZED);
    SAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    SAME(CUPTI_CB_DOMAIN_DRIVER_API);
    SAME(CUPTI_CB_DOMAIN_RUNTIME_API);
    SAME(CUPTI_CB_DOMAIN_RESOURCE);
    SAME(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    SAME(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    SAME(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    SAME(CUPTI_API_EXIT);
    SAME(CU_GRAPH_NODE_TYPE_MEMCPY);
    SAME(CU_GRAPH_NODE_TYPE_MEMSET);
    SAME(CUPTI_ACTIVITY_KIND_MEMCPY);
    SAME(CUPTI_ACTIVITY_KIND_MEMSET);
    SAME(CUPTI_ACTIVITY_KIND_DRIVER);
    SAME(CUPTI_ACTIVITY_KIND_RUNTIME);
    SAME(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    SAME(CUPTI_ACTIVITY_KIND_MEMCPY2);
    SAME(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    SAME(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    SAME(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER);
    SAME(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
    SAME(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
    SAME(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
    SAME(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD);
    SAME(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
    SAME(CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
    SAME(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
    SAME(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
}

static void nvtx(void **state)
{
    (void)state;
    assert_int_equal(sizeof(struct ct_nvtx_event), sizeof(nvtxEventAttributes_t));
    AT(ct_nvtx_event, message_type, nvtxEventAttributes_t, messageType);
    AT(ct_nvtx_event, message, nvtxEventAttributes_t, message);
    AT(ct_nvtx_callbacks, get_slots, NvtxExportTableCallbacks, GetModuleFunctionTable);
    AT(ct_nvtx_version, set_tool_version, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);
    SAME(NVTX_VERSION);
    SAME(NVTX_NO_PUSH_POP_TRACKING);
    SAME(NVTX_ETID_CALLBACKS);
    SAME(NVTX_ETID_VERSIONINFO);
    SAME(NVTX_CB_MODULE_CORE);
    SAME(NVTX_CB_MODULE_CORE2);
    SAME(NVTX_CB_MODULE_SIZE);
    SAME(NVTX_MESSAGE_TYPE_UNICODE);
    SAME(NVTX_MESSAGE_TYPE_REGISTERED);
    SAME(NVTX_CBID_CORE_RangeEnd);
    SAME(NVTX_CBID_CORE_RangePop);
    SAME(NVTX_CBID_CORE2_DomainRangePop);
    SAME(NVTX_CBID_CORE2_DomainRegisterStringA);
    SAME(NVTX_CBID_CORE2_DomainCreateW);
    assert_int_equal(CT_NVTX_ID_LIMIT, NVTX_CBID_CORE_SIZE);
    assert_int_equal(CT_NVTX_ID_LIMIT, NVTX_CBID_CORE2_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_cuda_12),
#if CUDA_VERSION >= 13000
        cmocka_unit_test(records_of_cuda_13),
#endif
        cmocka_unit_test(callbacks),
        cmocka_unit_test(cupti_numbers),
        cmocka_unit_test(nvtx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
