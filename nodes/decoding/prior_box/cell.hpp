// Expands sizes, ratios, densities and offsets to the list of boxes in a cell.
#pragma once

#include <algorithm>

#include "base/fail.hpp"
#include "nodes/decoding/prior_box/prior_box.hpp"

namespace roikit {

using Floats = std::vector<float>;

inline void check_same_length(std::string_view name, const Floats& list,
                              std::string_view other_name, const Floats& other) {
  if (list.size() != other.size()) {
    fail("{} has {} entries; must have as many as {}, which has {}", name, list.size(), other_name,
         other.size());
  }
}

// Collects a cell's boxes, and refuses too many before they can fill the memory.
struct Cell {
  std::vector<Prior> priors;

  void add(const Prior& prior) {
    if (std::ssize(priors) == max_priors) {
      fail("the sizes, ratios, densities and offsets give a cell over {} boxes, the limit",
           max_priors);
    }
    priors.push_back(prior);
  }
  void add_ratios(float size, std::span<const float> ratios) {
    for (const float ratio : ratios) add({size * std::sqrt(ratio), size / std::sqrt(ratio)});
  }
  void add_sizes(const Floats& least, const Floats& most, const Floats& ratios, bool max_first) {
    for (std::size_t k = 0; k < least.size(); ++k) {
      add({least[k], least[k]});
      if (!max_first) add_ratios(least[k], std::span(ratios).subspan(1));
      if (k < most.size()) add({std::sqrt(least[k] * most[k]), std::sqrt(least[k] * most[k])});
      if (max_first) add_ratios(least[k], std::span(ratios).subspan(1));
    }
  }
  void add_explicit(const Floats& widths, const Floats& heights) {
    check_same_length("height", heights, "width", widths);
    for (std::size_t k = 0; k < widths.size(); ++k) add({widths[k], heights[k]});
  }
  // Each shape, `density` by `density` times over a square of side `size`.
  void add_dense(const Cell& shapes, float size, float density) {
    const int count = static_cast<int>(std::clamp(density, 1.F, static_cast<float>(max_priors)));
    const float pitch = std::trunc(size / static_cast<float>(count));
    const auto shift = [&](int j) {
      return pitch / 2 + static_cast<float>(j) * pitch - std::trunc(size) / 2;
    };
    for (const Prior& shape : shapes.priors) {
      for (int y = 0; y < count; ++y) {
        for (int x = 0; x < count; ++x) {
          add({.width = shape.width,
               .height = shape.height,
               .shift_x = shift(x),
               .shift_y = shift(y)});
        }
      }
    }
  }
  // Every box once for each pair of offsets.
  std::vector<Prior> placed(const Floats& xs, const Floats& ys) const {
    Cell all;
    for (Prior prior : priors) {
      for (std::size_t i = 0; i < xs.size(); ++i) {
        prior.offset_x = xs[i];
        prior.offset_y = ys[i];
        all.add(prior);
      }
    }
    return all.priors;
  }
};

}  // namespace roikit
