// Memory beside a page that faults. Sanitizers cannot see into generated code, but this can.
#pragma once

#include <gtest/gtest.h>

#include "roikit/tensor.hpp"

namespace roikit::test {

enum class Guard { after, before };

/// It starts out as NaN, or as -1 if it holds integers.
class Guarded : public TensorView {
 public:
  explicit Guarded(const TensorDesc& desc, Guard guard = Guard::after);
  Guarded(const TensorView& original, Guard guard);

  Tensor copy() const;

 private:
  std::shared_ptr<void> pages_;
};

testing::AssertionResult same_bits(const TensorView& a, const TensorView& b);
bool is_untouched(const Guarded& tensor);

}  // namespace roikit::test
