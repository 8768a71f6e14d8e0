// Which pixels of a map some boxes read, so that only those are packed.
#pragma once

#include <algorithm>
#include <cstring>

#include "nodes/pooling/cpu/planner.hpp"

namespace roikit {

/// One byte for each tile of neighbouring pixels, in memory that the caller owns.
class TouchedMap {
 public:
  static constexpr int tile_bits = 3, tile = 1 << tile_bits;
  static int64_t bytes(int64_t pixels) { return ceil_div(pixels, tile); }

  TouchedMap(unsigned char* tiles, int64_t pixels) : tiles_(tiles), pixels_(pixels) {}

  void fill(bool touched) { std::memset(tiles_, touched ? 1 : 0, bytes(pixels_)); }
  void mark(const Planner& planner, const jit::Tap* y, const jit::Tap* x);

  bool any(int64_t start, int64_t size) const {
    return std::memchr(tiles_ + (start >> tile_bits), 1,
                       bytes(start + size) - (start >> tile_bits)) != nullptr;
  }

  /// Calls `body(first, count)` on runs that cover the touched ones of `size` pixels from `start`,
  /// counted from there. If there is room, a run has whole tiles.
  template <class Body>
  void for_runs(int64_t start, int64_t size, const Body& body) const {
    const int64_t end = bytes(start + size);
    for (int64_t at = start >> tile_bits; at < end; ++at) {
      if (tiles_[at] == 0) continue;
      const int64_t first = std::max<int64_t>(at * tile - start, 0);
      // A gap of one tile shares cache lines with its neighbours, and costs less than a new run.
      while (at + 1 < end && (tiles_[at + 1] != 0 || (at + 2 < end && tiles_[at + 2] != 0))) ++at;
      const int64_t last = std::min((at + 1) * tile - start, size);
      const int64_t count = std::min(round_up(last - first, tile), size);
      body(std::min(first, size - count), count);
    }
  }

 private:
  void mark_grid(const jit::Tap* y, int rows, const jit::Tap* x, int columns);

  unsigned char* tiles_;
  int64_t pixels_;
};

}  // namespace roikit
