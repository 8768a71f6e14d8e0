#include "base/fault.hpp"

#include <bit>

#include "base/fail.hpp"

namespace roikit {

void refuse(const Fault& f) {
  const auto real = std::bit_cast<float>(static_cast<std::uint32_t>(f.value));
  if (f.kind == Fault::count) fail("a count is {}; must be in [0, {}]", f.value, f.limit);
  if (f.kind == Fault::index)
    fail("batch_indices[{}] is {}; must be in [0, {})", f.row, f.value, f.limit);
  if (f.kind == Fault::score) {
    fail(
        "prediction holds {} in channel {} of box {}; a score must be in [0, 1]. If that channel "
        "is "
        "a mask coefficient, a keypoint or an angle, give nc, the number of classes. Or else check "
        "the format",
        real, f.limit, f.row);
  }
  if (f.kind == Fault::class_id) {
    fail(
        "prediction holds {} in channel 5 of box {}; in format end2end that is a class, a whole "
        "number in [0, {})",
        real, f.row, f.limit);
  }
  fail("rois[{}, 0], a batch index, is {}; must be in [0, {})", f.row, real, f.limit);
}

}  // namespace roikit
