// Workloads that are made up from a few sizes.
#pragma once

#include "perf/cases/case.hpp"

namespace roikit::cases {

/// What is empty is as in a usual detector.
struct Recipe {
  std::string op, dialect;
  Attributes attributes;
  std::optional<Shape> shape;
  std::optional<int> boxes, classes;
  std::filesystem::path own_boxes{};  ///< A .npy file of rows, in place of made-up ones.
};

/// Its boxes crowd around a few objects, as a network's do, and are the same on every run.
Case make_workload(const Recipe& recipe);

}  // namespace roikit::cases
