#include "base/fault.hpp"

#include <bit>

#include "base/fail.hpp"

namespace roikit {

void refuse(const Fault& f) {
  const auto real = std::bit_cast<float>(static_cast<std::uint32_t>(f.value));
  if (f.kind == Fault::count) fail("a count is {}; must be in [0, {}]", f.value, f.limit);
  if (f.kind == Fault::index)
    fail("batch_indices[{}] is {}; must be in [0, {})", f.row, f.value, f.limit);
  if (f.kind == Fault::argmax)
    fail("argmax holds {} for box {}; must be -1, or a pixel in [0, {})", f.value, f.row, f.limit);
  if (f.kind == Fault::level_side)
    fail("shapes[{}] holds {}; a height or width must be in [1, {}]", f.row, f.value, f.limit);
  if (f.kind == Fault::level_size)
    fail("shapes[{}] makes {} pixels; must fit in the {} of value", f.row, f.value, f.limit);
  if (f.kind == Fault::level_start) {
    fail("starts[{}] is {}; must be in [0, {}] for the level to fit in value", f.row, f.value,
         f.limit);
  }
  if (f.kind == Fault::box_side)
    fail("rois[{}] has a side of {}; the limit is {}", f.row, real, f.limit);
  if (f.kind == Fault::mask_pixel)
    fail("masks{}[{}] holds {}; a pixel must be 0 or 1", f.limit + 1, f.row, real);
  if (f.kind == Fault::score) {
    fail(
        "prediction holds {} in channel {} of box {}; a score must be in [0, 1]. If that channel "
        "is a mask coefficient, a keypoint or an angle, give nc, the number of classes. Or else "
        "check "
        "the format",
        real, f.limit, f.row);
  }
  if (f.kind == Fault::class_id) {
    fail(
        "prediction holds {} in channel 5 of box {}; in format end2end that is a class, a whole "
        "number in [0, {})",
        real, f.row, f.limit);
  }
  if (f.kind == Fault::image_sizes || f.kind == Fault::im_info) {
    const char* const port = f.kind == Fault::im_info ? "im_info" : "image_sizes";
    if (f.limit >= 2)
      fail("{} gives image {} the scale {}; must be finite, and 0 or more", port, f.row, real);
    fail("{} gives image {} the {} {}; must be positive and finite", port, f.row,
         f.limit == 0 ? "height" : "width", real);
  }
  fail("rois[{}, 0], a batch index, is {}; must be in [0, {})", f.row, real, f.limit);
}

}  // namespace roikit
