#include "runtime/cuda/stream.hpp"

#include "base/fail.hpp"
#include "runtime/context.hpp"

namespace roikit {
namespace cuda {
namespace {

std::shared_ptr<CUevent_st> recorded_event(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  std::shared_ptr<CUevent_st> owner(event, cudaEventDestroy);
  check(cudaEventRecord(event, stream), "cudaEventRecord");
  return owner;
}

}  // namespace

void while_capturing_too(const char* what, const std::function<cudaError_t()>& call) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
  const cudaError_t status = call();
  check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
  check(status, what);
}

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the host does not meet it again
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion ||
      status == cudaErrorJitCompilationDisabled || status == cudaErrorJitCompilerNotFound) {
    fail_as(ErrorKind::unsupported,
            "this build has no code for the GPU ({}); add it to CMAKE_CUDA_ARCHITECTURES",
            cudaGetErrorString(status));
  }
  fail_as(status == cudaErrorMemoryAllocation ? ErrorKind::out_of_memory : ErrorKind::device,
          "{} failed: {}", what, cudaGetErrorString(status));
}

Stream::Stream(cudaStream_t stream) : stream_(stream) {
  check(cudaGetDevice(&device_), "cudaGetDevice");
  const auto read = [&](int& value, cudaDeviceAttr attribute) {
    check(cudaDeviceGetAttribute(&value, attribute, device_), "cudaDeviceGetAttribute");
  };
  read(multiprocessors_, cudaDevAttrMultiProcessorCount);
  read(generation_, cudaDevAttrComputeCapabilityMajor);
  read(shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  read(reaches_host_, cudaDevAttrPageableMemoryAccess);
  // Loading code may allocate.
  while_capturing_too("loading the kernels", [&] {
    const cudaError_t status = find_device_code();
    return status == cudaErrorInvalidDeviceFunction ? cudaErrorNoKernelImageForDevice : status;
  });
}

Stream& Stream::of(const Call& call, HostInputs on_host) {
  auto& stream = static_cast<Stream&>(*state_of(call.context).backend);
  int current = 0;
  check(cudaGetDevice(&current), "cudaGetDevice");
  if (current != stream.device_) {
    fail("the current CUDA device is {}; the context was made for {}", current, stream.device_);
  }
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (i >= on_host.first && i < on_host.last) continue;
    if (call.inputs[i].shape().elements() > 0)
      stream.check_reach(call.inputs[i].data(), "input", i);
    if (call.inputs[i].count().data != nullptr)
      stream.check_reach(call.inputs[i].count().data, "the count of input", i);
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.outputs[i].shape().elements() > 0)
      stream.check_reach(call.outputs[i].data(), "output", i);
  }
  if (call.scratch != nullptr) stream.check_reach(call.scratch, "the scratch of context", 0);
  return stream;
}

void Stream::check_reach(const void* data, const char* kind, std::size_t port) const {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "cudaPointerGetAttributes");
  const bool is_plain_host_memory = attributes.type == cudaMemoryTypeUnregistered;
  if (is_plain_host_memory ? reaches_host_ == 0 : attributes.devicePointer == nullptr) {
    fail("{} {} is at {}; must be memory that CUDA device {} can reach", kind, port, data, device_);
  }
}

Tensor Stream::allocate(const TensorDesc& desc) {
  void* memory = nullptr;
  while_capturing_too("cudaMalloc", [&] { return cudaMalloc(&memory, desc.bytes()); });
  return {desc, std::shared_ptr<void>(memory, cudaFree)};
}

void Stream::upload(const TensorView& from, const TensorView& to) { download(from, to); }

void Stream::copy(const TensorView& from, const TensorView& to) {
  check(cudaMemcpyAsync(to.data(), from.data(), from.desc().bytes(), cudaMemcpyDefault, stream_),
        "cudaMemcpyAsync");
}

void Stream::download(const TensorView& from, const TensorView& to) {
  copy(from, to);
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

double Stream::seconds_of(const std::function<void()>& work) {
  const auto start = recorded_event(stream_);
  work();
  const auto end = recorded_event(stream_);
  check(cudaEventSynchronize(end.get()), "cudaEventSynchronize");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
  return milliseconds / 1e3;
}

Fault Stream::finish() {
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  return faults_.take();
}

}  // namespace cuda

DeviceInfo probe_cuda() {
  int device = 0;
  cudaDeviceProp properties{};
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties, device);
  if (status == cudaSuccess) return {Device::cuda, true, properties.name};
  cudaGetLastError();
  int driver = 0;
  const bool no_driver = cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0;
  return {Device::cuda, false,
          fmt::format("no CUDA device: {}",
                      no_driver ? "no driver is installed" : cudaGetErrorString(status))};
}

std::unique_ptr<Backend> make_cuda_backend(void* stream) {
  return std::make_unique<cuda::Stream>(static_cast<cudaStream_t>(stream));
}

}  // namespace roikit
