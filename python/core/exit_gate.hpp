// Keeps daemon threads out of roikit while Python exits.
//
// Once it is finalising, Python ends any other thread that asks for the GIL by unwinding its stack,
// which aborts the process in C++. And the library's statics go away under a kernel that still
// runs. So just before that, the exiting thread closes a gate and waits for the calls that are
// inside. Threads that come later sleep at the gate until the process ends.
#pragma once

namespace roikit::python {

/// The guard of every function that may run Python code or let go of the GIL.
class ExitGate {
 public:
  ExitGate();
  ExitGate(const ExitGate&) = delete;
  ExitGate& operator=(const ExitGate&) = delete;
  ~ExitGate();

  /// Has the gate close after the last `atexit` function, any of which may still use threads.
  static void install();
  /// A forked child has just the one thread.
  static void after_fork();
};

}  // namespace roikit::python
