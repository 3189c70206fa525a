/* Compiles only if every row of the table passes its arguments and result as NVSHMEM's own header declares them. */
#include <nvshmem_host.h>

#include <type_traits>

using ct_nvshmem_half = __half;
using ct_nvshmem_bfloat16 = __nv_bfloat16;
static_assert(sizeof(__half) == 2 && std::is_trivially_copyable_v<__half>);
static_assert(sizeof(__nv_bfloat16) == 2 && std::is_trivially_copyable_v<__nv_bfloat16>);

template <typename T> using passed_as = std::conditional_t<std::is_pointer_v<T>, void *, T>;
template <typename Result, typename... Parameters>
auto shape(Result (*)(Parameters...)) -> passed_as<Result> (*)(passed_as<Parameters>...);

#define CT_UNWRAP(...) __VA_ARGS__
#define CT_CALL(type, symbol, op, flags, parameters, ...)                                                              \
    static_assert(std::is_same_v<decltype(shape(&symbol)), decltype(shape(static_cast<type(*) parameters>(nullptr)))>, \
                  #symbol);
#define CT_VOID_CALL(...) CT_CALL(void, __VA_ARGS__)
#include "interpose/nvshmem/nvshmem.def"
