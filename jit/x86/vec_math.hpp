// Emits exp and the sigmoid. Both are within 4 ulp wherever the result is a normal number, are
// right at infinities and on overflow, and keep NaN. For a result in bf16 they take fewer steps,
// and are within a thirtieth of its last place.
#pragma once

#include "jit/x86/generator.hpp"

namespace roikit::jit {

/// Works in place on the `count` vectors in registers 0, 3, 6 and 9, with their steps interleaved.
/// Each uses the two registers after it, and all use registers 12 and 13.
class VecMath {
 public:
  static constexpr int most_vectors = 4;

  VecMath(Generator& g, int count, DataType result)
      : g_(g), count_(count), is_coarse_(result == DataType::bf16) {}

  Vec value(int k) const { return Generator::vec(3 * k, g_.lanes()); }
  void exp();
  void sigmoid();

 private:
  template <class Step>
  void each(Step step);
  template <class Step>
  void each_with(float constant, Step step);
  void clamp(float least, float most);
  void reduce(float sign);

  Generator& g_;
  int count_;
  bool is_coarse_;
};

}  // namespace roikit::jit
