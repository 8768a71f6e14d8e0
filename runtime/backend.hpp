// What a context needs of a GPU, whichever its API.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fault.hpp"
#include "roikit/system.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

/// ROIKIT_IF_CUDA(call) is a kernel's factory that only a build with CUDA has to link.
#ifdef ROIKIT_HAS_CUDA
constexpr bool with_cuda = true;
#define ROIKIT_IF_CUDA(call) [=](const PrimitiveDesc&) { return (call); }
#else
constexpr bool with_cuda = false;
#define ROIKIT_IF_CUDA(call) nullptr
#endif

#ifdef ROIKIT_HAS_OPENCL
constexpr bool with_opencl = true;
#else
constexpr bool with_opencl = false;
#endif

/// One queue of one device.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The number of a CUDA device.
  virtual int device_id() const { return 0; }
  /// Only a CUDA stream can be exchanged.
  virtual void use_stream(void* /*stream*/) {}
  virtual Tensor allocate(const TensorDesc& desc) = 0;
  std::shared_ptr<void> allocate_bytes(std::size_t bytes);
  /// Both take their turn in the queue, and return once the host's memory is free or ready. The
  /// formats are equal, but that the host has an image as planes.
  virtual void upload(const TensorView& from, const TensorView& to) = 0;
  virtual void download(const TensorView& from, const TensorView& to) = 0;

  /// Within the device, and without waiting.
  virtual void copy(const TensorView& from, const TensorView& to) = 0;

  /// Waits, and refuses the first fault that a kernel recorded.
  void synchronize();
  /// Refuses a fault that the host can already see, without waiting.
  void refuse_known_fault();
  /// Stands for a node's label in a Fault.
  std::int64_t label_id(const std::string& label);

  /// The time that the device takes for what `work` enqueues.
  virtual double seconds_of(const std::function<void()>& work) = 0;

 private:
  /// Waits, and returns and clears the recorded fault.
  virtual Fault finish() = 0;
  /// The same without waiting, where the device can do that.
  virtual Fault take_known_fault() { return {}; }
  void report(const Fault& fault) const;

  std::vector<std::string> labels_;
};

/// Only the first call for a GPU starts its driver.
const DeviceInfo& device_info(Device device);
/// Empty for a usable device.
std::string why_unusable(Device device);
/// `queue` is a cudaStream_t or a cl_command_queue.
std::unique_ptr<Backend> make_backend(Device device, void* queue);

double host_seconds_of(const std::function<void()>& work);

}  // namespace roikit
