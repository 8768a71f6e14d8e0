// Runs one of OpenVINO's operations with roikit.
#pragma once

#include <atomic>
#include <openvino/core/node.hpp>

#include "runtime/host/primitive_cache.hpp"
#include "runtime/host/watcher.hpp"

namespace roikit::openvino {

class Runner {
 public:
  /// `op` is roikit's name for the operation. An Error says why roikit cannot serve it.
  Runner(std::string_view op, ov::Node& node);
  /// For a whole stage. `attributes` are as `host::node_from_text` reads them.
  Runner(std::string_view op, const std::string& attributes, const std::string& name);

  /// If it throws, the outputs hold NaN, -1 and a count of 0.
  void run(ov::TensorVector& outputs, const ov::TensorVector& inputs) const;

  static inline std::atomic<std::uint64_t> calls{0};

 private:
  void execute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const;
  void execute_as_given(Context& context, ov::TensorVector& outputs, Views given) const;
  void suppress(Context& context, ov::TensorVector& outputs, std::vector<TensorView> inputs) const;

  host::PrimitiveCache primitives_;
  host::WatchedNode watched_;
};

}  // namespace roikit::openvino
