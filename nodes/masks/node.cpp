#include "nodes/masks/node.hpp"

namespace roikit::masks {
namespace {

Size checked_size(std::string_view what, int64_t height, int64_t width) {
  if (std::min(height, width) < 1 || std::max(height, width) > max_map_side ||
      height * width > max_map_pixels) {
    fail("{} has the height {} and the width {}; each must be in [1, 2^20], with under 2^31 pixels",
         what, height, width);
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

}  // namespace

std::vector<Implementation> MaskOperator::implementations() const {
  return cpu_implementations(VectorCode::compiled,
                             [this](Isa isa, const PrimitiveDesc&) { return cpu_kernel(isa); },
                             {cuda_implementation(cuda_kernel())});
}

double MaskOperator::cost(const PrimitiveDesc& desc, Isa isa) const {
  constexpr double bytes_a_microsecond = 8e3;
  const double bytes = bytes_moved(desc.input_shapes);
  if (desc.device != Device::cpu) return device_cost(desc.device, bytes);
  return 1 + bytes / bytes_a_microsecond * jit::traits_of(isa).relative_time;
}

Size plane_of(std::string_view port, const Shape& shape) {
  return checked_size(port, shape[shape.rank() - 2], shape[shape.rank() - 1]);
}

void check_size_shape(std::string_view port, const TensorView& given) {
  if (given.shape() != Shape{2})
    fail("{} has shape {}; must be [2], a height and a width", port, to_string(given.shape()));
}

Size size_in(std::string_view port, const TensorView& given) {
  return checked_size(port, load_integer(given.data(), given.type(), 0),
                      load_integer(given.data(), given.type(), 1));
}

ExampleInput example_size(double height, double width) {
  return {.shape = {2}, .holds = ExampleInput::Holds::integers, .numbers = {height, width}};
}

void check_count(std::string_view port, const TensorView& given, bool is_batch) {
  if (given.count().kind != (is_batch ? Count::Kind::whole : Count::Kind::per_image)) return;
  fail("{} has shape {}; its count must then be {}", port, to_string(given.shape()),
       is_batch ? "one for each image" : "one of the whole");
}

}  // namespace roikit::masks
