// One of PyTorch's tensors.
#pragma once

#include <memory>

#include "plugins/torch/abi.hpp"
#include "runtime/host/foreign.hpp"

namespace roikit::torch {

using Handle = AtenTensorOpaque*;

inline Handle handle_in(Word word) {
  return reinterpret_cast<Handle>(word);  // NOLINT(performance-no-int-to-ptr)
}

/// How a tensor lies. It refuses a type or a device that DLPack would have no name for here.
host::Foreign describe(Handle tensor);

/// Owns a reference to it.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Handle owned) : handle_(owned) {}
  /// From PyTorch's allocator. `gpu` is -1 for the host.
  Tensor(const TensorDesc& desc, int gpu);

  Handle handle() const { return handle_.get(); }
  /// Of a tensor that this plugin has made.
  void* data() const;
  /// Hands the reference over to a stack or a list.
  Word release() { return reinterpret_cast<Word>(handle_.release()); }

  /// Converts and broadcasts, as `copy_` does.
  void copy_from(Handle source) const;
  /// Its first elements, as a planar tensor of that shape.
  Tensor start_as(const Shape& shape) const;

 private:
  struct Delete {
    void operator()(Handle handle) const { abi().aoti_torch_delete_tensor_object(handle); }
  };
  std::unique_ptr<AtenTensorOpaque, Delete> handle_;
};

}  // namespace roikit::torch
