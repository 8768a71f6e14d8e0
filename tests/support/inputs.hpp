// Tensors and boxes for tests.
#pragma once

#include <algorithm>
#include <vector>

#include "perf/cases/case.hpp"
#include "roikit/roikit.hpp"
#include "src/graph/staging.hpp"

namespace roikit::test {

using Inputs = std::vector<Tensor>;

template <class T = float>
Tensor tensor_of(const Shape& shape, const std::vector<T>& values) {
  Tensor tensor(TensorView(values.data(), shape).desc());
  std::copy(values.begin(), values.end(), tensor.data<T>());
  return tensor;
}

template <class T = float>
std::vector<T> values_of(const TensorView& tensor) {
  return {tensor.data<T>(), tensor.data<T>() + tensor.shape().elements()};
}

inline Tensor normal(const Shape& shape, int seed = 1) { return graph::normal_tensor(shape, seed); }
/// 0, 1, 2, ...
Tensor counting(const Shape& shape);

/// `rois [count, 5]` on the maps `x`, in units of which `scale` make a pixel. Some hang over an
/// edge.
Tensor random_rois(const Shape& x, int count, float scale = 1, float largest = 0.7F);
/// Boxes that are empty, inverted, off the map, on its edges, enormous and not finite, and then
/// some random ones.
Tensor awkward_rois(const Shape& x, float scale = 1);
/// The same boxes as fractions of the map.
Tensor as_fractions(const Tensor& rois, const Shape& x);
/// `x`, `rois [R, 4]` and `batch_indices [R]`.
Inputs with_separate_indices(const Tensor& x, const Tensor& rois);

/// Through plain loops, so that no test leans on the kernels that it is testing.
Tensor converted(const Tensor& tensor, DataType type, Layout layout);

}  // namespace roikit::test
