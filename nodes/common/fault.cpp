#include "nodes/common/fault.hpp"

#include <bit>

#include "jit/base/fail.hpp"

namespace roikit {

void refuse(const Fault& f) {
  if (f.kind == Fault::count) fail("the count of rois is {}; must be in [0, {}]", f.value, f.limit);
  if (f.kind == Fault::index)
    fail("batch_indices[{}] is {}; must be in [0, {})", f.row, f.value, f.limit);
  fail("rois[{}, 0], a batch index, is {}; must be in [0, {})", f.row,
       std::bit_cast<float>(static_cast<std::uint32_t>(f.value)), f.limit);
}

}  // namespace roikit
