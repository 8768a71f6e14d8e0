#include "perf/cases/tolerance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/operator.hpp"

namespace roikit::cases {
namespace {

// For values of unit variance.
constexpr Tolerance rounding{2e-5, 1e-5};
// Two results that are each within 4 ulp of the true one.
constexpr double few_ulps = 8 * std::numeric_limits<float>::epsilon();

// Of the finite values.
double root_mean_square(const Tensor& tensor) {
  double sum = 0, count = 0;
  for (std::int64_t i = 0; i < tensor.shape().elements(); ++i) {
    const double value = tensor.data<float>()[i];
    if (!std::isfinite(value)) continue;
    sum += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(sum / count);
}

}  // namespace

Tolerance promised_tolerance(const Node& node, const std::vector<Tensor>& inputs) {
  constexpr double least_normal = std::numeric_limits<float>::min();
  if (node.op() == "Concat") return {};
  if (node.op() == "YoloBoxHead") return {least_normal, few_ulps};
  const bool pools =
      has_role(node.inputs(), PortRole::features) && has_role(node.inputs(), PortRole::boxes);
  if (!pools)
    return {.absolute = rounding.absolute, .relative = rounding.relative, .of_row = few_ulps};
  // A sum's rounding error follows the size of its terms, however small the sum is.
  double scale = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (node.input(i).role == PortRole::features)
      scale = std::max(scale, root_mean_square(inputs[i]));
  }
  // A pixel's gradient has any number of terms, and its neighbours show how large their sums get.
  return {.absolute = std::max(rounding.absolute * scale, least_normal),
          .relative = rounding.relative,
          .of_row = node.op().ends_with("Backward") ? rounding.relative : 0};
}

}  // namespace roikit::cases
