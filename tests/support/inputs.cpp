#include "tests/support/inputs.hpp"

#include <limits>
#include <numeric>
#include <random>

namespace roikit::test {

Tensor counting(const Shape& shape) {
  Tensor tensor({shape});
  std::iota(tensor.data<float>(), tensor.data<float>() + shape.elements(), 0.F);
  return tensor;
}

Tensor random_rois(const Shape& x, int count, float scale, float largest) {
  std::mt19937 random(count);
  const auto between = [&](float least, float most) {
    return least + (most - least) * static_cast<float>(random() >> 8) * 0x1p-24F;
  };
  const float w = static_cast<float>(x[3]) / scale, h = static_cast<float>(x[2]) / scale;
  std::vector<float> rows;
  for (int i = 0; i < count; ++i) {
    const float left = between(-0.1F, 0.9F), top = between(-0.1F, 0.9F);
    rows.insert(rows.end(), {static_cast<float>(random() % x[0]), left * w, top * h,
                             (left + between(0, largest)) * w, (top + between(0, largest)) * h});
  }
  return tensor_of({count, 5}, rows);
}

Tensor awkward_rois(const Shape& x, float scale) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  constexpr float inf = std::numeric_limits<float>::infinity();
  const auto w = static_cast<float>(x[3]), h = static_cast<float>(x[2]);
  const std::vector<std::array<float, 4>> boxes{{0, 0, w, h},
                                                {0, 0, w - 1, h - 1},
                                                {2, 2, 2, 2},
                                                {w - 1, h - 1, 1, 1},
                                                {1, 3, 4, 1},
                                                {-9, -9, -3, -3},
                                                {w, h, w + 4, h + 4},
                                                {-1, -1, 0.5F, 0.5F},
                                                {w - 1, h - 1, w, h},
                                                {1.5F, 0, 1.6F, h},
                                                {-3000, -5000, 4000, 70},
                                                {-1.6e7F, -1.6e7F, 1.6e7F, 1.6e7F},
                                                {0, 0, 1e30F, 3},
                                                {nan, 1, 4, 4},
                                                {1, -inf, 4, inf}};
  std::vector<float> rows;
  int64_t image = 0;
  for (const auto& box : boxes) {
    rows.push_back(static_cast<float>(++image % x[0]));
    for (const float coordinate : box) rows.push_back(coordinate / scale);
  }
  for (const float value : values_of(random_rois(x, 6, scale))) rows.push_back(value);
  return tensor_of({std::ssize(rows) / 5, 5}, rows);
}

Tensor as_fractions(const Tensor& rois, const Shape& x) {
  std::vector<float> rows = values_of(rois);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i % 5 != 0) rows[i] /= static_cast<float>(x[i % 5 % 2 == 1 ? 3 : 2]);
  }
  return tensor_of(rois.shape(), rows);
}

Inputs with_separate_indices(const Tensor& x, const Tensor& rois) {
  const std::vector<float> rows = values_of(rois);
  std::vector<float> boxes;
  std::vector<int64_t> indices;
  for (auto row = rows.begin(); row != rows.end(); row += 5) {
    indices.push_back(static_cast<int64_t>(*row));
    boxes.insert(boxes.end(), row + 1, row + 5);
  }
  return {x, tensor_of({rois.shape()[0], 4}, boxes), tensor_of({rois.shape()[0]}, indices)};
}

Tensor converted(const Tensor& tensor, DataType type, Layout layout) {
  if (tensor.type() == type && tensor.layout() == layout) return tensor;
  const Primitive primitive = make_reorder(tensor.desc(), type, layout, {.max_isa = Isa::ref});
  Tensor result(primitive.output_desc(0, {tensor}));
  Context context = Context::with_threads(1);
  primitive.execute(context, {tensor}, {result});
  return result;
}

}  // namespace roikit::test
