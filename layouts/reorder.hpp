// Reorders whole tensors. Each way of doing so cuts its work into pieces that any thread may run.
#pragma once

#include <memory>
#include <string>

#include "layouts/mover.hpp"

namespace roikit {

class Reorderer {
 public:
  virtual ~Reorderer() = default;
  virtual int64_t pieces(const Shape& shape) const = 0;
  /// Runs the pieces in [first, last).
  virtual void run(const TensorView& from, const TensorView& to, int64_t first,
                   int64_t last) const = 0;
};

/// Our own kernels, for any batch and map size. `Isa::ref` gives plain loops.
std::unique_ptr<Reorderer> make_own_reorderer(Isa isa, const TensorDesc& from, Format to);

/// Why oneDNN does not take this reorder; empty if it does.
std::string why_not_onednn(const TensorDesc& from, Format to, Isa cap);
/// For `from`'s map size alone.
std::unique_ptr<Reorderer> make_onednn_reorderer(const TensorDesc& from, Format to);
std::string onednn_version();

}  // namespace roikit
