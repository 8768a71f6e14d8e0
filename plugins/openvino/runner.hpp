// Runs one of OpenVINO's operations with roikit.
#pragma once

#include <atomic>
#include <openvino/core/node.hpp>

#include "runtime/host/primitive_cache.hpp"

namespace roikit::openvino {

class Runner {
 public:
  /// `op` is roikit's name for the operation. An Error says why roikit cannot serve it.
  Runner(std::string_view op, ov::Node& node);

  /// If it throws, the outputs hold NaN, -1 and a count of 0.
  void run(ov::TensorVector& outputs, const ov::TensorVector& inputs) const;

  static inline std::atomic<std::uint64_t> calls{0};

 private:
  void execute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const;
  void execute_as_given(Context& context, ov::TensorVector& outputs, Views given) const;
  void suppress_rotated(Context& context, ov::TensorVector& outputs,
                        std::vector<TensorView> inputs) const;
  void suppress(Context& context, ov::TensorVector& outputs, std::vector<TensorView> inputs) const;

  std::string op_;
  bool by_score_ = false;
  host::PrimitiveCache primitives_;
};

}  // namespace roikit::openvino
