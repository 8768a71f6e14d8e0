// The part of PyTorch's stable C interface that the plugin calls, as of release 2.10.
//
// It is declared here and looked up when the plugin starts, so one binary serves every later
// release, and building it needs no PyTorch. abi_check.cpp holds it against PyTorch's own headers.
#pragma once

#include <cstddef>
#include <cstdint>

struct AtenTensorOpaque;
struct CUDAGuardOpaque;
struct StableListOpaque;
struct StringOpaque;
struct TorchLibraryOpaque;

namespace roikit::torch {

/// One argument or result: the bits of a number, or a handle that its holder owns.
using Word = std::uint64_t;
using BoxedKernel = void (*)(Word* stack, std::uint64_t arguments, std::uint64_t results);
using LoopBody = void (*)(std::int64_t first, std::int64_t end, void* data);

/// Tells PyTorch how this plugin encodes a Word: the major and minor release, a byte each.
constexpr std::uint64_t abi_version = std::uint64_t{2} << 56 | std::uint64_t{10} << 48;

// F(name, parameters...). Each returns 0, or else has failed.
#define ROIKIT_TORCH_FUNCTIONS(F)                                                         \
  F(aoti_torch_delete_tensor_object, AtenTensorOpaque*)                                   \
  F(aoti_torch_get_dim, AtenTensorOpaque*, std::int64_t*)                                 \
  F(aoti_torch_get_sizes, AtenTensorOpaque*, std::int64_t**)                              \
  F(aoti_torch_get_strides, AtenTensorOpaque*, std::int64_t**)                            \
  F(aoti_torch_get_dtype, AtenTensorOpaque*, std::int32_t*)                               \
  F(aoti_torch_get_device_type, AtenTensorOpaque*, std::int32_t*)                         \
  F(aoti_torch_get_device_index, AtenTensorOpaque*, std::int32_t*)                        \
  F(torch_get_const_data_ptr, AtenTensorOpaque*, const void**)                            \
  F(aoti_torch_empty_strided, std::int64_t, const std::int64_t*, const std::int64_t*,     \
    std::int32_t, std::int32_t, std::int32_t, AtenTensorOpaque**)                         \
  F(aoti_torch__reinterpret_tensor, AtenTensorOpaque*, std::int64_t, const std::int64_t*, \
    const std::int64_t*, std::int64_t, AtenTensorOpaque**)                                \
  F(aoti_torch_copy_, AtenTensorOpaque*, AtenTensorOpaque*, std::int32_t)                 \
  F(torch_new_list_reserve_size, std::size_t, StableListOpaque**)                         \
  F(torch_list_size, StableListOpaque*, std::size_t*)                                     \
  F(torch_list_get_item, StableListOpaque*, std::size_t, Word*)                           \
  F(torch_list_push_back, StableListOpaque*, Word)                                        \
  F(torch_delete_list, StableListOpaque*)                                                 \
  F(torch_string_c_str, StringOpaque*, const char**)                                      \
  F(torch_delete_string, StringOpaque*)                                                   \
  F(torch_get_num_threads, std::uint32_t*)                                                \
  F(torch_parallel_for, std::int64_t, std::int64_t, std::int64_t, LoopBody, void*)        \
  F(aoti_torch_library_init_impl, const char*, const char*, const char*, std::uint32_t,   \
    TorchLibraryOpaque**)                                                                 \
  F(torch_library_impl, TorchLibraryOpaque*, const char*, BoxedKernel, std::uint64_t)     \
  F(torch_call_dispatcher, const char*, const char*, Word*, std::uint64_t)

// Only a PyTorch that was built for CUDA has these.
#define ROIKIT_TORCH_CUDA_FUNCTIONS(F)                                  \
  F(aoti_torch_create_cuda_guard, std::int32_t, CUDAGuardOpaque**)      \
  F(aoti_torch_delete_cuda_guard, CUDAGuardOpaque*)                     \
  F(aoti_torch_get_current_cuda_stream, std::int32_t, void**)           \
  F(aoti_torch_cuda_caching_allocator_raw_alloc, std::uint64_t, void**) \
  F(aoti_torch_cuda_caching_allocator_raw_delete, void*)

struct Abi {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator
#define ROIKIT_MEMBER(name, ...) std::int32_t (*name)(__VA_ARGS__) = nullptr;
  ROIKIT_TORCH_FUNCTIONS(ROIKIT_MEMBER)  // NOLINT(bugprone-reserved-identifier): PyTorch's names
  ROIKIT_TORCH_CUDA_FUNCTIONS(ROIKIT_MEMBER)
#undef ROIKIT_MEMBER
};

/// PyTorch must have been loaded.
const Abi& abi();
/// The value of a function that takes nothing, such as `aoti_torch_dtype_float32`.
std::int32_t constant_named(const char* function);

/// Throws an Error unless `status` is 0.
void check(std::int32_t status, const char* what);

}  // namespace roikit::torch
