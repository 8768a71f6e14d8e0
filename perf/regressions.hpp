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

  struct Entry {
    /// Its dialect, attributes and input shapes. Runs that 0.1 saved have none, and match any.
    std::optional<std::string> settings;
    Timing timing;
  };
  /// By workload and descriptor. Those that share both stay in their order.
  using Entries = std::multimap<std::string, Entry>;

 private:
  std::string name_;
  Entries rows_;
};

}  // namespace roikit::perf
