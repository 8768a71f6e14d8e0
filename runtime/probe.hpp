// Lets a test or a measurement disturb and watch the CPU kernels that run on a context. Users'
// contexts have none.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace roikit {

class Probe {
 public:
  virtual ~Probe() = default;

  /// The task that a parallel loop runs in its `turn`th place. Many threads call it at once.
  virtual std::int64_t task_at(std::int64_t turn, std::int64_t tasks) = 0;

  /// A kernel chose one of its ways to do the work. `route` is a literal.
  virtual void took(std::string_view route) = 0;

  /// A kernel weighs a route: so much of each kind of work, which it puts at so many cycles. It
  /// goes by the cycles that are returned.
  virtual double weigh(std::string_view /*route*/, std::span<const double> /*work*/,
                       double cycles) {
    return cycles;
  }
};

}  // namespace roikit
