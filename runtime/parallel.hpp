// The parallel loop of every CPU kernel.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/arithmetic.hpp"
#include "base/carver.hpp"
#include "jit/float_mode.hpp"
#include "roikit/node.hpp"
#include "runtime/context.hpp"

namespace roikit {

/// How many of `threads` are worth waking for about `cycles` of work.
inline int useful_threads(int threads, double cycles) {
  constexpr double cycles_a_thread = 30e3;
  return static_cast<int>(std::clamp(cycles / cycles_a_thread, 1.0, static_cast<double>(threads)));
}

/// Calls `body(task, worker)` for each task in [0, tasks). Executors give no thread ids, so each of
/// `workers` loop turns owns one worker's scratch, and pulls tasks until none is left.
template <class Body>
void parallel_tasks(Context& context, int workers, int64_t tasks, const Body& body) {
  if (workers <= 1 || tasks <= 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  Probe* const probe = state_of(context).probe;
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  auto work = [&](int worker) {
    const DefaultFloatMode mode;
    try {
      for (int64_t turn = next++; turn < tasks; turn = next++)
        body(probe == nullptr ? turn : probe->task_at(turn, tasks), worker);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  context.parallel_for(
      static_cast<int>(std::min<int64_t>(workers, tasks)),
      {[](void* data, int worker) { (*static_cast<decltype(work)*>(data))(worker); }, &work});
  if (failure) std::rethrow_exception(failure);
}

/// Calls `body(first, last)` on ranges that cover [0, count), for work of about `cycles` in all.
template <class Body>
void parallel_ranges(const Call& call, int64_t count, double cycles, const Body& body) {
  const int workers = useful_threads(call.threads, cycles);
  const int64_t tasks = std::min<int64_t>(count, workers == 1 ? 1 : 4 * workers);
  const int64_t step = tasks == 0 ? 1 : ceil_div(count, tasks);
  parallel_tasks(call.context, workers, ceil_div(count, step), [&](int64_t task, int /*worker*/) {
    body(task * step, std::min(count, (task + 1) * step));
  });
}

}  // namespace roikit
