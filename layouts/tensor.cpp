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

void Shape::settle(std::size_t rank) {
  if (rank > max_rank) fail("a shape has rank {}; the limit is {}", rank, max_rank);
  rank_ = static_cast<int>(rank);
  int64_t product = 1;  // of the sizes that are not 0, so that no stride can overflow either
  for (const int64_t size : *this) {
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

TensorView TensorView::counted(const TensorView& count) const {
  const bool per_image = count.shape().rank() == 2;
  const bool fits = per_image ? shape().rank() >= 2 && count.shape() == Shape{shape()[0], 1}
                              : shape().rank() >= 1 && count.shape().elements() == 1;
  if (!fits || !is_index(count.type())) {
    fail(
        "the count of a tensor of shape {} is {} {}; must be i32 or i64, and [1], or [N, 1] for N "
        "images",
        to_string(shape()), name(count.type()), to_string(count.shape()));
  }
  TensorView view = *this;
  view.count_ = {.kind = per_image ? Count::Kind::per_image : Count::Kind::whole,
                 .type = count.type(),
                 .data = count.data()};
  return view;
}

Tensor::Tensor(const TensorDesc& desc) : Tensor(desc, allocate(desc.bytes())) {}

}  // namespace roikit
