// The plugin's entry points, for python/roikit/_torch/plugin.py.
#include "base/fail.hpp"
#include "plugins/torch/call.hpp"
#include "plugins/torch/contexts.hpp"
#include "plugins/torch/operators.hpp"

namespace roikit::torch {
namespace {

// Null, or the message of what `body` threw, which lasts until this thread's next failure.
template <class Body>
const char* failure_of(const Body& body) noexcept {
  thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

// The library is never deleted, which would take the kernel away again.
void add_kernel(const char* space, const char* name, const char* key, BoxedKernel kernel) {
  if (kernel == nullptr) fail("its signature is not one that roikit knows");
  TorchLibraryOpaque* library = nullptr;
  check(abi().aoti_torch_library_init_impl(space, key, "roikit", 0, &library), "open a library");
  check(abi().torch_library_impl(library, name, kernel, abi_version), "register a kernel");
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* roikit_torch_add_own(const char* name, const char* key) {
  return failure_of([&] { add_kernel("roikit", name, key, own_kernel(name)); });
}

const char* roikit_torch_add_drop_in(const char* name, const char* arguments, const char* key) {
  return failure_of([&] { add_kernel("torchvision", name, key, drop_in_kernel(name, arguments)); });
}

const char* roikit_torch_synchronize(int gpu) {
  return failure_of([&] { synchronize(gpu); });
}

void roikit_torch_switch(bool on) { switch_drop_in(on); }
void roikit_torch_step_aside() { step_aside_on_this_thread(); }
std::uint64_t roikit_torch_served(const char* name, bool reset) {
  return calls_served(name, reset);
}
const char* roikit_torch_why_declined() { return why_declined().c_str(); }
const char* roikit_torch_last_refusal() { return last_refusal().c_str(); }
void roikit_torch_note_error(const char* message) { note_torchvisions_error(message); }
}
#pragma GCC visibility pop

}  // namespace roikit::torch
