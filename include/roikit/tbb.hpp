// Opt-in adapter: a context that runs in one of the host's TBB arenas.
#pragma once

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "roikit/context.hpp"

namespace roikit {

/// `arena` must outlive the context.
inline Context make_context(tbb::task_arena& arena) {
  return Context::with_executor(
      [&arena](int count, Task task) {
        arena.execute(
            [&] { tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, count, task); }); });
      },
      arena.max_concurrency(), [&arena](Task task) { arena.execute([&] { task(0); }); });
}

}  // namespace roikit
