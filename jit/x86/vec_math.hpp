// Emits exp and the sigmoid. Both are within 4 ulp wherever the result is a normal number, are
// right at infinities and on overflow, and keep NaN.
#pragma once

#include "jit/x86/generator.hpp"

namespace roikit::jit {

/// Works in place on the `count` vectors in registers 0, 3, 6 and 9, with their steps interleaved.
/// Each uses the two registers after it, and all use register 12.
class VecMath {
 public:
  static constexpr int most_vectors = 4;

  VecMath(Generator& g, int count) : g_(g), count_(count) {}

  Vec value(int k) const { return Generator::vec(3 * k, g_.lanes()); }
  void exp();
  void sigmoid();

 private:
  template <class Step>
  void each(Step step);
  template <class Step>
  void each_with(float constant, Step step);
  void reduce(float least, float most, float sign);

  Generator& g_;
  int count_;
};

}  // namespace roikit::jit
