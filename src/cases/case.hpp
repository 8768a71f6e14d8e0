// Case and workload files. docs/cli.md describes the format.
#pragma once

#include <filesystem>
#include <optional>

#include "roikit/operators.hpp"

namespace roikit::cases {

struct Tolerance {
  double absolute = 0, relative = 0;
  bool nans_match = false;
};

struct Case {
  std::string name;
  std::string op, dialect;
  Attributes attributes;
  std::vector<Tensor> inputs;  ///< Planar.
  std::vector<std::filesystem::path> outputs;
  std::optional<std::string> error;
  Tolerance tolerance;

  NodePtr node() const { return make_node(op, parse<Dialect>(dialect), attributes); }
};

Case read_case(const std::filesystem::path& path);

/// The files themselves, and the JSON files under the folders, each folder's in order of name. A
/// folder that has a `case.json` gives just that.
std::vector<std::filesystem::path> find_cases(const std::vector<std::filesystem::path>& paths);

}  // namespace roikit::cases
