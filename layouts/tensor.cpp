#include "roikit/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/memory.hpp"
#include "layouts/strides.hpp"

namespace roikit {
namespace {

// Leaves room in 63 bits for an element's size and a block's padding.
constexpr int64_t max_elements = int64_t{1} << 52;

}  // namespace

Shape::Shape(std::span<const int64_t> dims) : rank_(static_cast<int>(dims.size())) {
  if (dims.size() > max_rank) fail("a shape has rank {}; the limit is {}", dims.size(), max_rank);
  std::copy(dims.begin(), dims.end(), dims_.begin());
  int64_t product = 1;  // of the sizes that are not 0, so that no stride can overflow either
  for (const int64_t size : dims) {
    if (size < 0) fail("shape {} has a negative size", to_string(*this));
    if (size == 0) {
      elements_ = 0;
    } else if (__builtin_mul_overflow(product, size, &product) || product > max_elements) {
      fail("shape {} is too large; the limit is 2^52 elements", to_string(*this));
    }
  }
  elements_ *= product;
}

std::size_t TensorDesc::bytes() const {
  if (layout == Layout::ncsp) return static_cast<std::size_t>(shape.elements()) * size_of(type);
  if (shape.rank() != 4) {
    fail("shape {} has layout {}; only rank 4 may have a layout other than ncsp", to_string(shape),
         name(layout));
  }
  const int64_t channels =
      layout == Layout::rgba ? round_up(shape[1], 4) : padded_channels(layout, shape[1]);
  return static_cast<std::size_t>(shape[0] * channels * shape[2] * shape[3]) * size_of(type);
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", "));
}

std::string to_string(const TensorDesc& desc) {
  return fmt::format("{} {} {}", name(desc.type), name(desc.layout), to_string(desc.shape));
}

Tensor::Tensor(const TensorDesc& desc) : Tensor(desc, allocate(desc.bytes())) {}

}  // namespace roikit
