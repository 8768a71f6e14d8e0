// Compares a run with a saved one.
#pragma once

#include <cstdio>
#include <filesystem>
#include <map>

#include "perf/row.hpp"

namespace roikit::perf {

class SavedRun {
 public:
  /// Reads what `bench --json` printed.
  explicit SavedRun(const std::filesystem::path& path);

  /// Prints each row that changed by more than the noise, and a summary. Returns whether any is
  /// slower.
  bool has_regressions(const std::vector<Table>& tables, std::FILE* out) const;

 private:
  std::string name_;
  std::map<std::string, Timing> rows_;
};

}  // namespace roikit::perf
