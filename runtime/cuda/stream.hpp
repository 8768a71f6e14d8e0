// The CUDA side of a context.
#pragma once

#include <cuda_runtime_api.h>

#include "roikit/node.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/fault_slots.hpp"

namespace roikit::cuda {

/// Turns a failure into an Error that names `what`.
void check(cudaError_t status, const char* what);

/// Whether the current device can run this build's kernels.
cudaError_t find_device_code();

/// Checks a call that may allocate, and lets it do so even while a stream is being captured.
void while_capturing_too(const char* what, const std::function<cudaError_t()>& call);

/// The inputs [first, last) of a call, which stay on the host.
struct HostInputs {
  std::size_t first = SIZE_MAX, last = SIZE_MAX;
};

class Stream final : public Backend {
 public:
  explicit Stream(cudaStream_t stream);

  /// The stream of a call. It refuses a call on another device, or on memory that this one cannot
  /// reach, which would end the whole process's use of the GPU.
  static Stream& of(const Call& call, HostInputs on_host = {});

  cudaStream_t handle() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }
  /// The major number of the compute capability.
  int generation() const { return generation_; }
  /// The most shared memory that a block can opt into.
  int shared_bytes() const { return shared_bytes_; }
  /// Names the node whose kernels are launched next.
  void report_as(const std::string& label) { label_ = label_id(label); }
  FaultRecord fault_record() const { return faults_.record(label_); }

  int device_id() const override { return device_; }
  void use_stream(void* stream) override { stream_ = static_cast<cudaStream_t>(stream); }
  Tensor allocate(const TensorDesc& desc) override;
  void upload(const TensorView& from, const TensorView& to) override;
  void download(const TensorView& from, const TensorView& to) override;
  void copy(const TensorView& from, const TensorView& to) override;
  double seconds_of(const std::function<void()>& work) override;

 private:
  Fault finish() override;
  Fault take_known_fault() override { return faults_.take(); }
  void check_reach(const void* data, const char* kind, std::size_t port) const;

  cudaStream_t stream_;
  int device_ = 0, multiprocessors_ = 0, generation_ = 0, shared_bytes_ = 0, reaches_host_ = 0;
  BorrowedFaultSlot faults_;
  std::int64_t label_ = 0;
};

}  // namespace roikit::cuda
