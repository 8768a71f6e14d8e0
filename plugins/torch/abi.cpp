#include "plugins/torch/abi.hpp"

#include <dlfcn.h>

#include "base/fail.hpp"

namespace roikit::torch {
namespace {

// Null if that library is not loaded.
void* find(const char* library, const char* function) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return handle == nullptr ? nullptr : dlsym(handle, function);
}

void* require(const char* function) {
  void* const found = find("libtorch_cpu.so", function);
  if (found == nullptr) fail("PyTorch lacks {}; roikit needs release 2.10 or later", function);
  return found;
}

}  // namespace

const Abi& abi() {
  static const Abi functions = [] {
    Abi all;
#define ROIKIT_REQUIRE(name, ...) all.name = reinterpret_cast<decltype(all.name)>(require(#name));
#define ROIKIT_FIND(name, ...) \
  all.name = reinterpret_cast<decltype(all.name)>(find("libtorch_cuda.so", #name));
    ROIKIT_TORCH_FUNCTIONS(ROIKIT_REQUIRE)
    ROIKIT_TORCH_CUDA_FUNCTIONS(ROIKIT_FIND)
    return all;
  }();
  return functions;
}

std::int32_t constant_named(const char* function) {
  return reinterpret_cast<std::int32_t (*)()>(require(function))();
}

void check(std::int32_t status, const char* what) {
  if (status != 0) fail_as(ErrorKind::device, "PyTorch failed to {}", what);
}

}  // namespace roikit::torch
