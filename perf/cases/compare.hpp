// Judges an answer.
#pragma once

#include "perf/cases/case.hpp"
#include "perf/cases/trial.hpp"

namespace roikit::cases {

/// The first way in which `got`, in any format, is not the planar `want`; empty if there is none.
/// For a 16-bit `got`, `want` is rounded, and a unit in its last place is added to the tolerance.
std::string difference(const Tensor& got, const Tensor& want, Tolerance tolerance);
std::string difference(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                       Tolerance tolerance);

struct Verdict {
  enum class Kind { passed, failed, skipped } kind;
  std::string detail;
};

/// Runs a case through every descriptor within `options`, on each usable device if they name none.
Verdict check_case(const Case& one, const Options& options, int threads);

}  // namespace roikit::cases
