#include "python/core/exit_gate.hpp"

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace roikit::python {
namespace {

namespace nb = nanobind;

// Both change only under the GIL.
std::atomic<int> threads_inside{0};
bool closed = false;

thread_local int depth = 0;  // a call may make another
thread_local bool is_exiting_thread = false;

void close_gate(void* /*payload*/) noexcept {
  // multiprocessing clears atexit's list in a new worker, and that is no exit: Python code runs.
  if (PyEval_GetFrame() != nullptr) return;
  closed = is_exiting_thread = true;
  const nb::gil_scoped_release released;
  while (threads_inside > (depth > 0 ? 1 : 0))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

ExitGate::ExitGate() {
  if (depth++ > 0) return;
  if (closed && !is_exiting_thread) {
    PyEval_SaveThread();
    while (true) pause();
  }
  ++threads_inside;
}

ExitGate::~ExitGate() {
  if (--depth == 0) --threads_inside;
}

void ExitGate::install() {
  // atexit drops its functions' arguments when it has called them all, and that ends the capsule.
  nb::module_::import_("atexit").attr("register")(nb::module_::import_("builtins").attr("id"),
                                                  nb::capsule(&closed, close_gate));
}

void ExitGate::after_fork() { threads_inside = depth > 0 ? 1 : 0; }

}  // namespace roikit::python
