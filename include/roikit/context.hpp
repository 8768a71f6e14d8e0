// Where a call runs, and the scratch memory that it uses.
#pragma once

#include <functional>
#include <memory>

#include "roikit/types.hpp"

struct CUstream_st;
struct _cl_command_queue;  // NOLINT(bugprone-reserved-identifier): OpenCL's own name

namespace roikit {

/// The body of a parallel loop. It throws nothing.
struct Task {
  void (*function)(void* data, int index);
  void* data;
  void operator()(int index) const { function(data, index); }
};

/// A host's parallel loop. It calls `task(i)` once for each i in [0, count), on any threads and in
/// any order, and returns when all are done.
using ParallelFor = std::function<void(int count, Task task)>;

/// Calls `task(0)` once, inside a host's pool, and returns when it is done.
using EnterPool = std::function<void(Task task)>;

/// Reuse a context from call to call, and give each concurrent caller its own.
class ROIKIT_API Context {
 public:
  /// Runs on the CPU, in whichever TBB arena the caller is in at the time of a call.
  Context();
  /// Runs on at most `threads` threads. With 1 it never enters TBB.
  static Context with_threads(int threads);
  /// Runs on the host's own pool, which has `threads` threads. Work that one thread can do stays on
  /// the calling thread, unless `enter` is given: then every kernel starts through that.
  static Context with_executor(ParallelFor parallel_for, int threads, EnterPool enter = {});

  /// Enqueues on a `cudaStream_t`. Its device must be the current one, now and during calls.
  /// A null one is the legacy default stream. It is cheap to make, so keep one for each stream.
  static Context for_cuda(CUstream_st* stream = nullptr);
  /// Enqueues on an in-order `cl_command_queue`. With none, it makes one on the best device.
  static Context for_opencl(_cl_command_queue* queue = nullptr);

  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  Device device() const;
  int threads() const;
  /// Where the CPU nodes of a graph run: on the CPU this context itself, and otherwise one that it
  /// holds, which may be assigned to.
  Context& host();

  /// Backs scratch with the caller's memory on this device, of any alignment. The context then
  /// allocates none, and refuses a call that needs more. A null pointer returns to the context's
  /// own memory.
  void use_scratch(void* memory, std::size_t bytes);

  /// Frees the scratch that an unusually large call left, one that needed over 32 MiB even for one
  /// thread. It costs nothing otherwise, so a long-lived host may call it after every call.
  void trim();

  /// Moves a CUDA context to another stream of its device. Calls that may then overlap need scratch
  /// of their own, through `use_scratch`.
  void use_stream(CUstream_st* stream);

  /// Waits for the device. A GPU finds a bad batch index or count only as it runs, and writes NaN
  /// for those rows. This throws the Error of the first such call since the last one was thrown. On
  /// CUDA, so does any call on the context that starts after the GPU has found it.
  void synchronize();

  /// Runs a loop on this context's threads.
  void parallel_for(int count, Task task);

  struct State;

 private:
  friend struct Internals;
  std::unique_ptr<State> state_;
};

}  // namespace roikit
