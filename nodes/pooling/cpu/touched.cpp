#include "nodes/pooling/cpu/touched.hpp"

#include <array>

namespace roikit {

void TouchedMap::mark(const Planner& planner, const jit::Tap* y, const jit::Tap* x) {
  const PoolShape& shape = planner.shape;
  if (!shape.bins_apart) return mark_grid(y, shape.bins[axis_y], x, shape.bins[axis_x]);
  for (int bin = 0; bin < shape.bin_count(); ++bin, y = next_bin(y), x = next_bin(x)) {
    mark_grid(y, 1, x, 1);
  }
}

void TouchedMap::mark_grid(const jit::Tap* y, int rows, const jit::Tap* x, int columns) {
  struct Span {
    int32_t first, last;
  };
  std::array<Span, 32> spans;  // NOLINT(cppcoreguidelines-pro-type-member-init): a hot path
  std::size_t count = 0;
  const auto mark_spans = [&] {
    const jit::Tap* header = y;
    for (int row = 0; row < rows; ++row, header = next_bin(header)) {
      for (const jit::Tap& tap : taps_of(header)) {
        const int32_t start = tap.index;
        for (std::size_t i = 0; i < count; ++i) {
          // Most spans have one or two tiles.
          const int32_t first = (start + spans[i].first) >> tile_bits;
          const int32_t last = (start + spans[i].last) >> tile_bits;
          tiles_[first] = tiles_[last] = 1;
          if (last - first > 1) std::memset(tiles_ + first, 1, last - first);
        }
      }
    }
    count = 0;
  };
  for (int column = 0; column < columns; ++column, x = next_bin(x)) {
    for (const jit::Tap& tap : taps_of(x)) {
      const int32_t at = tap.index;
      if (count > 0 && at >= spans[count - 1].first && at - tile <= spans[count - 1].last) {
        spans[count - 1].last = std::max(spans[count - 1].last, at);
        continue;
      }
      if (count == spans.size()) mark_spans();
      spans[count++] = {at, at};
    }
  }
  mark_spans();
}

}  // namespace roikit
