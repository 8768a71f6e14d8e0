// Runs one node of a model in ONNX Runtime.
#pragma once

#include <atomic>

#include "plugins/onnxruntime/abi.hpp"
#include "runtime/host/primitive_cache.hpp"
#include "runtime/host/watcher.hpp"

namespace roikit::ort {

/// One operator at one element type.
struct Signature {
  const char* name;
  std::vector<DataType> inputs;
  std::size_t required;
  std::vector<DataType> outputs;  ///< The first of roikit's node.
  /// ONNX's own operator has ONNX's attributes. Any other stands for a whole stage, and has one
  /// attribute, `attributes`, as `host::node_from_text` reads it.
  bool is_onnxs = false;
};

/// Throws the Error of a failed call, and releases its status.
void check(const Api* api, Status* status);
/// Releases the status, if there is one.
bool succeeded(const Api* api, Status* status);

class Kernel {
 public:
  /// `threads` is how many ONNX Runtime's pool is taken to have.
  Kernel(const Api* api, const KernelInfo* info, const Signature& signature, int threads);

  const Api* api() const { return api_; }
  void compute(KernelContext* call) const;

  static inline std::atomic<std::uint64_t> calls{0};

 private:
  std::vector<TensorView> inputs_of(KernelContext* call) const;
  TensorView output_of(KernelContext* call, std::size_t port, const TensorDesc& desc) const;

  const Api* api_;
  const Signature& signature_;
  int threads_;
  host::PrimitiveCache primitives_;
  host::WatchedNode watched_;
};

}  // namespace roikit::ort
