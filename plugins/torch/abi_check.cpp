// Compiles only if abi.hpp agrees with PyTorch's own headers. A test compiles it against them.
#if __has_include(<torch/csrc/stable/c/shim.h>)
#define USE_CUDA
#define TORCH_TARGET_VERSION 0x020a000000000000
#include <torch/csrc/stable/c/shim.h>

#include <type_traits>

#include "plugins/torch/abi.hpp"

#define SAME_TYPE(name, ...) \
  static_assert(std::is_same_v<decltype(&::name), decltype(roikit::torch::Abi::name)>);
ROIKIT_TORCH_FUNCTIONS(SAME_TYPE)
ROIKIT_TORCH_CUDA_FUNCTIONS(SAME_TYPE)
static_assert(roikit::torch::abi_version == TORCH_VERSION_2_10_0);
#endif
