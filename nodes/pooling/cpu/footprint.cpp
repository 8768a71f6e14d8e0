#include "nodes/pooling/cpu/footprint.hpp"

#include <algorithm>
#include <vector>

#include "nodes/pooling/ports.hpp"

namespace roikit {

int64_t elements_read(const Planner& planner, const PoolProblem& p) {
  const int64_t area = p.map_pixels() * planner.shape.group_count(), live = live_rows(p);
  std::vector<jit::Tap> taps(planner.capacity(axis_y, p.pixels) +
                             planner.capacity(axis_x, p.pixels));
  int64_t pixels = 0;
  for (int of_class = 0; of_class < p.classes; ++of_class) {
    std::vector<bool> read(p.batch * area);
    for (int64_t row = 0; row < live; ++row) {
      const Box box = p.box(row);
      const int64_t image = p.image_of(box, planner.scale);
      if (image < 0) continue;
      if (planner.is_too_large(box)) {
        std::fill_n(read.begin() + image * area, area, true);  // it has no plan to go by
        continue;
      }
      const Streams streams = planner.plan(p, row, of_class, taps.data());
      const jit::Tap *y_bin = streams.y, *x_bin = streams.x;
      for (int bin = 0; bin < planner.shape.bin_count(); ++bin) {
        if (bin > 0) advance_to(bin, planner.shape, streams.x, y_bin, x_bin);
        for (const jit::Tap& y : taps_of(y_bin)) {
          for (const jit::Tap& x : taps_of(x_bin)) read[image * area + y.index + x.index] = true;
        }
      }
    }
    pixels += std::count(read.begin(), read.end(), true);
  }
  return pixels * (p.depth / p.classes);
}

}  // namespace roikit
