// Lays arrays out in scratch memory.
#pragma once

#include <cstddef>

#include "base/arithmetic.hpp"

namespace roikit {

/// Hands out arrays that start on cache lines. With no memory it only measures, so that one
/// function can both size scratch and lay it out.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(int64_t count) {
    std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
    used_ += round_up(count * static_cast<int64_t>(sizeof(T)), cache_line);
    return reinterpret_cast<T*>(start);
  }
  int64_t used() const { return used_; }

 private:
  std::byte* memory_;
  int64_t used_ = 0;
};

}  // namespace roikit
