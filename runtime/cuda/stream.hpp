// The CUDA side of a context.
#pragma once

#include <cuda_runtime_api.h>

#include "roikit/node.hpp"
#include "runtime/backend.hpp"

namespace roikit::cuda {

/// Turns a failure into an Error that names `what`.
void check(cudaError_t status, const char* what);

/// Whether the current device can run this build's kernels.
cudaError_t find_device_code();

/// Where a kernel records a bad value. It is host memory, which the host can read without waiting.
struct FaultRecord {
  Fault* fault;
  std::int64_t label;

#ifdef __CUDACC__
  /// For one thread of a kernel. An earlier fault stays.
  __device__ void write(const Fault& found) const {
    volatile Fault& shared = *fault;
    if (shared.kind != Fault::none) return;
    shared.row = found.row;
    shared.value = found.value;
    shared.limit = found.limit;
    shared.label = label;
    __threadfence_system();  // the host takes the kind as the sign that the rest is there
    shared.kind = found.kind;
  }
#endif
};

class Stream final : public Backend {
 public:
  /// Allocated with the context. No core operator needs more, so none of their calls allocates.
  static constexpr std::int64_t standing_scratch = std::int64_t{32} << 20;

  explicit Stream(cudaStream_t stream);

  /// The stream of a call. It refuses a call on another device, or on memory that this one cannot
  /// reach, which would end the whole process's use of the GPU.
  /// Inputs after the first `device_inputs` are on the host.
  static Stream& of(const Call& call, std::size_t device_inputs = SIZE_MAX);

  cudaStream_t handle() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }
  /// The most shared memory that a block can opt into.
  int shared_bytes() const { return shared_bytes_; }
  /// Names the node whose kernels are launched next.
  void report_as(const std::string& label) { label_ = label_id(label); }
  FaultRecord fault_record() const { return {fault_.get(), label_}; }

  int device_id() const override { return device_; }
  void use_stream(void* stream) override { stream_ = static_cast<cudaStream_t>(stream); }
  std::size_t first_scratch_bytes() const override { return standing_scratch; }
  Tensor allocate(const TensorDesc& desc) override;
  void upload(const TensorView& from, const TensorView& to) override;
  void download(const TensorView& from, const TensorView& to) override;
  void copy(const TensorView& from, const TensorView& to) override;
  double seconds_of(const std::function<void()>& work) override;
  void read_and_write(const TensorView& from, const TensorView& to) override;

 private:
  Fault finish() override;
  void check_reach(const void* data, const char* kind, std::size_t port) const;

  cudaStream_t stream_;
  int device_ = 0, multiprocessors_ = 0, shared_bytes_ = 0, reaches_host_ = 0;
  std::shared_ptr<Fault> fault_;
  std::int64_t label_ = 0;
};

}  // namespace roikit::cuda
