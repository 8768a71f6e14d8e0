#include "runtime/backend.hpp"

#include <algorithm>
#include <chrono>

#include "base/fail.hpp"
#include "jit/isa.hpp"

namespace roikit {

// In the folders cuda and opencl, which a build may lack.
DeviceInfo probe_cuda(), probe_opencl();
std::unique_ptr<Backend> make_cuda_backend(void*stream), make_opencl_backend(void*queue);

std::shared_ptr<void> Backend::allocate_bytes(std::size_t bytes) {
  const auto tensor =
      std::make_shared<Tensor>(allocate({{static_cast<std::int64_t>(bytes + 3) / 4}}));
  return {tensor, tensor->data()};
}

void Backend::synchronize() { report(finish()); }

void Backend::refuse_known_fault() { report(take_known_fault()); }

void Backend::report(const Fault& fault) const {
  if (fault.kind != Fault::none) within(labels_.at(fault.label), [&] { refuse(fault); });
}

std::int64_t Backend::label_id(const std::string& label) {
  const auto found = std::find(labels_.begin(), labels_.end(), label);
  if (found != labels_.end()) return found - labels_.begin();
  labels_.push_back(label);
  return std::ssize(labels_) - 1;
}

const DeviceInfo& device_info(Device device) {
  if (device == Device::cuda) {
    static const DeviceInfo info = [] {
      if constexpr (with_cuda) return probe_cuda();
      return DeviceInfo{Device::cuda, false, "this build has no CUDA"};
    }();
    return info;
  }
  if (device == Device::opencl) {
    static const DeviceInfo info = [] {
      if constexpr (with_opencl) return probe_opencl();
      return DeviceInfo{Device::opencl, false, "this build has no OpenCL"};
    }();
    return info;
  }
  static const DeviceInfo cpu{Device::cpu, true, jit::cpu_name()};
  return cpu;
}

std::string why_unusable(Device device) {
  return device_info(device).usable ? "" : device_info(device).about;
}

std::unique_ptr<Backend> make_backend(Device device, [[maybe_unused]] void* queue) {
  if constexpr (with_cuda) {
    if (device == Device::cuda && device_info(device).usable) return make_cuda_backend(queue);
  }
  if constexpr (with_opencl) {
    if (device == Device::opencl && device_info(device).usable) return make_opencl_backend(queue);
  }
  fail_as(ErrorKind::unsupported, "device {} cannot be used: {}", name(device),
          device_info(device).about);
}

double host_seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace roikit
