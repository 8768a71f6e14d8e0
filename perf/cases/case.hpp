// Case and workload files. docs/cli.md describes the format.
#pragma once

#include <filesystem>
#include <optional>

#include "roikit/error.hpp"
#include "roikit/operators.hpp"

namespace roikit::cases {

struct Tolerance {
  double absolute = 0, relative = 0;
  bool nans_match = false;
  /// A share of the largest value in the same row, along the last axis. A box's corner is a
  /// difference, whose rounding error follows the box's other coordinates.
  double of_row = 0;
};

struct Case {
  std::string name;
  std::string op, dialect;
  Attributes attributes;
  std::vector<Tensor> inputs;  ///< Planar.
  std::vector<std::filesystem::path> outputs;
  std::optional<std::string> error;
  std::optional<Tolerance> tolerance;  ///< If the file states one.
  /// Why the operator does not take these attributes or inputs, which a case may expect. There are
  /// then no `inputs`.
  std::optional<Error> refusal;

  /// Throws the `refusal`, if there is one.
  NodePtr node() const;
};

/// Reals are read as f32. With `keeps_f64`, a file of f64 whose values f32 cannot hold stays f64.
Case read_case(const std::filesystem::path& path, bool keeps_f64 = false);

/// The files themselves, and the JSON files under the folders, each folder's in order of name. A
/// folder that has a `case.json` gives just that.
std::vector<std::filesystem::path> find_cases(const std::vector<std::filesystem::path>& paths);

}  // namespace roikit::cases
