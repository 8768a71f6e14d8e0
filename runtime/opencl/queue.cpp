#include "runtime/opencl/queue.hpp"

#include <array>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace roikit {
namespace opencl {
namespace {

constexpr std::array<std::size_t, 3> origin{};

// The first GPU or, failing that, the first device of any kind.
cl_device_id best_device() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  if (ROIKIT_CL(clGetPlatformIDs)(platforms.size(), platforms.data(), &count) != CL_SUCCESS)
    return nullptr;
  for (const cl_device_type kind :
       {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_uint i = 0; i < std::min<cl_uint>(count, platforms.size()); ++i) {
      cl_device_id device = nullptr;
      if (ROIKIT_CL(clGetDeviceIDs)(platforms[i], kind, 1, &device, nullptr) == CL_SUCCESS)
        return device;
    }
  }
  return nullptr;
}

template <class T, class Get, class Object>
T info_of(Get get, Object object, cl_uint what) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle
  check(get(object, what, sizeof(T), &value, nullptr), "a query of an OpenCL object");
  return value;
}

std::array<std::size_t, 3> image_size(const Shape& s) {
  return {static_cast<std::size_t>(ceil_div(s[1], 4) * s[3]), static_cast<std::size_t>(s[0] * s[2]),
          1};
}

cl_image_format image_format(DataType type) {
  return {CL_RGBA, static_cast<cl_channel_type>(type == DataType::f16 ? CL_HALF_FLOAT : CL_FLOAT)};
}

// Calls `body(in the planes, in the image)` with the address of each element.
template <class Body>
void for_texels(const TensorView& planes, char* image, Body body) {
  const Shape& s = planes.shape();
  const auto size = static_cast<int64_t>(size_of(planes.type())), width = ceil_div(s[1], 4) * s[3];
  for (int64_t i = 0; i < s.elements(); ++i) {
    const int64_t w = i % s[3], h = i / s[3] % s[2], c = i / s[3] / s[2] % s[1],
                  n = i / s[3] / s[2] / s[1];
    body(planes.data<char>() + i * size,
         image + (((n * s[2] + h) * width + c / 4 * s[3] + w) * 4 + c % 4) * size, size);
  }
}

}  // namespace

Queue::Queue(cl_command_queue queue) {
  if (queue == nullptr) {
    cl_device_id device = best_device();
    const std::shared_ptr<_cl_context> context(
        ROIKIT_CL_MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr),
        ROIKIT_CL(clReleaseContext));
    queue = ROIKIT_CL_MAKE(clCreateCommandQueue, context.get(), device, 0);
  } else {
    ROIKIT_CL_CALL(clRetainCommandQueue, queue);
  }
  queue_.reset(queue, ROIKIT_CL(clReleaseCommandQueue));
  const auto get = ROIKIT_CL(clGetCommandQueueInfo);
  if ((info_of<cl_bitfield>(get, queue, CL_QUEUE_PROPERTIES) &
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail("queue runs out of order; must be an in-order queue");
  }
  context_ = info_of<cl_context>(get, queue, CL_QUEUE_CONTEXT);
  device_ = info_of<cl_device_id>(get, queue, CL_QUEUE_DEVICE);
  std::array<int64_t, sizeof(Fault) / sizeof(int64_t) + 1> zeros{};
  cl_mem status =
      ROIKIT_CL_MAKE(clCreateBuffer, context_, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros.data());
  status_ = {{{zeros.size()}, DataType::i64},
             std::shared_ptr<_cl_mem>(status, ROIKIT_CL(clReleaseMemObject))};
}

cl_kernel Queue::kernel(const std::string& source, const std::string& name) {
  Program& built = programs_[source];
  if (!built.program) {
    const char* text = source.c_str();
    std::shared_ptr<_cl_program> program(
        ROIKIT_CL_MAKE(clCreateProgramWithSource, context_, 1, &text, nullptr),
        ROIKIT_CL(clReleaseProgram));
    if (ROIKIT_CL(clBuildProgram)(program.get(), 1, &device_, "-w", nullptr, nullptr) !=
        CL_SUCCESS) {
      std::string log(1 << 16, '\0');
      ROIKIT_CL_CALL(clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG,
                     log.size(), log.data(), nullptr);
      fail_as(ErrorKind::device, "the OpenCL program did not build: {}", log.c_str());
    }
    built.program = std::move(program);
  }
  std::shared_ptr<_cl_kernel>& kernel = built.kernels[name];
  if (!kernel)
    kernel.reset(ROIKIT_CL_MAKE(clCreateKernel, built.program.get(), name.c_str()),
                 ROIKIT_CL(clReleaseKernel));
  return kernel.get();
}

std::size_t Queue::largest_group(cl_kernel kernel) const {
  std::size_t items = 0;
  ROIKIT_CL_CALL(clGetKernelWorkGroupInfo, kernel, device_, CL_KERNEL_WORK_GROUP_SIZE, sizeof items,
                 &items, nullptr);
  // A device has at least three axes, and none is known to have more.
  const auto axes = info_of<std::array<std::size_t, 8>>(ROIKIT_CL(clGetDeviceInfo), device_,
                                                        CL_DEVICE_MAX_WORK_ITEM_SIZES);
  return std::min(items, axes[0]);
}

cl_mem Queue::memory_of(const TensorView& view, std::string_view port) const {
  auto* const memory = view.data<_cl_mem>();
  if (view.shape().elements() == 0 && view.layout() != Layout::rgba) return status();  // never read
  const auto get = ROIKIT_CL(clGetMemObjectInfo);
  const auto get_image = ROIKIT_CL(clGetImageInfo);
  const bool image = view.layout() == Layout::rgba;
  if (memory == nullptr || info_of<cl_context>(get, memory, CL_MEM_CONTEXT) != context_ ||
      info_of<cl_uint>(get, memory, CL_MEM_TYPE) !=
          (image ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_BUFFER)) {
    fail("{} has layout {}; must be {} of the queue's context", port, name(view.layout()),
         image ? "a 2-D image" : "a buffer");
  }
  if (!image) {
    const auto bytes = info_of<std::size_t>(get, memory, CL_MEM_SIZE);
    if (bytes < view.desc().bytes())
      fail("{} is a buffer of {} bytes; must have {}", port, bytes, view.desc().bytes());
    return memory;
  }
  const auto width = info_of<std::size_t>(get_image, memory, CL_IMAGE_WIDTH),
             height = info_of<std::size_t>(get_image, memory, CL_IMAGE_HEIGHT);
  const auto format = info_of<cl_image_format>(get_image, memory, CL_IMAGE_FORMAT),
             wanted = image_format(view.type());
  const auto size = image_size(view.shape());
  if (width < size[0] || height < size[1] || std::memcmp(&format, &wanted, sizeof format) != 0) {
    fail("{} is an image of {} by {}; must be RGBA in {}, and at least {} by {}", port, width,
         height, name(view.type()), size[0], size[1]);
  }
  return memory;
}

Tensor Queue::allocate(const TensorDesc& desc) {
  cl_mem memory = nullptr;
  if (desc.layout == Layout::rgba) {
    const auto size = image_size(desc.shape);
    const auto get = ROIKIT_CL(clGetDeviceInfo);
    const auto widest = info_of<std::size_t>(get, device_, CL_DEVICE_IMAGE2D_MAX_WIDTH),
               highest = info_of<std::size_t>(get, device_, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    if (size[0] > widest || size[1] > highest) {
      fail_as(ErrorKind::unsupported,
              "{} needs an image of {} by {}; the device's limit is {} by {}", to_string(desc),
              size[0], size[1], widest, highest);
    }
    const cl_image_format format = image_format(desc.type);
    cl_image_desc image{};
    image.image_type = CL_MEM_OBJECT_IMAGE2D;
    image.image_width = size[0];
    image.image_height = std::max<std::size_t>(size[1], 1);
    memory = ROIKIT_CL_MAKE(clCreateImage, context_, CL_MEM_READ_WRITE, &format, &image, nullptr);
  } else {
    memory = ROIKIT_CL_MAKE(clCreateBuffer, context_, CL_MEM_READ_WRITE,
                            std::max<std::size_t>(desc.bytes(), 1), nullptr);
  }
  return {desc, std::shared_ptr<_cl_mem>(memory, ROIKIT_CL(clReleaseMemObject))};
}

void Queue::upload(const TensorView& from, const TensorView& to) {
  if (from.shape().elements() == 0) return;
  if (to.layout() != Layout::rgba) {
    return ROIKIT_CL_CALL(clEnqueueWriteBuffer, handle(), to.data<_cl_mem>(), CL_TRUE, 0,
                          to.desc().bytes(), from.data(), 0, nullptr, nullptr);
  }
  std::vector<char> texels(to.desc().bytes());
  for_texels(from, texels.data(),
             [](char* plane, char* texel, int64_t size) { std::memcpy(texel, plane, size); });
  ROIKIT_CL_CALL(clEnqueueWriteImage, handle(), to.data<_cl_mem>(), CL_TRUE, origin.data(),
                 image_size(to.shape()).data(), 0, 0, texels.data(), 0, nullptr, nullptr);
}

void Queue::download(const TensorView& from, const TensorView& to) {
  if (from.shape().elements() == 0) return;
  if (from.layout() != Layout::rgba) {
    return ROIKIT_CL_CALL(clEnqueueReadBuffer, handle(), from.data<_cl_mem>(), CL_TRUE, 0,
                          to.desc().bytes(), to.data(), 0, nullptr, nullptr);
  }
  std::vector<char> texels(from.desc().bytes());
  ROIKIT_CL_CALL(clEnqueueReadImage, handle(), from.data<_cl_mem>(), CL_TRUE, origin.data(),
                 image_size(to.shape()).data(), 0, 0, texels.data(), 0, nullptr, nullptr);
  for_texels(to, texels.data(),
             [](char* plane, char* texel, int64_t size) { std::memcpy(plane, texel, size); });
}

void Queue::copy(const TensorView& from, const TensorView& to) {
  if (from.shape().elements() == 0) return;
  cl_mem source = memory_of(from, "a copy's source"), target = memory_of(to, "a copy's target");
  if (from.layout() == Layout::rgba) {
    return ROIKIT_CL_CALL(clEnqueueCopyImage, handle(), source, target, origin.data(),
                          origin.data(), image_size(to.shape()).data(), 0, nullptr, nullptr);
  }
  ROIKIT_CL_CALL(clEnqueueCopyBuffer, handle(), source, target, 0, 0, to.desc().bytes(), 0, nullptr,
                 nullptr);
}

double Queue::seconds_of(const std::function<void()>& work) {
  ROIKIT_CL_CALL(clFinish, handle());
  return host_seconds_of([&] {
    work();
    ROIKIT_CL_CALL(clFinish, handle());
  });
}

Fault Queue::finish() {
  Fault fault{};
  const Fault none{};
  ROIKIT_CL_CALL(clEnqueueReadBuffer, handle(), status(), CL_TRUE, 0, sizeof fault, &fault, 0,
                 nullptr, nullptr);
  if (fault.kind != Fault::none) {
    ROIKIT_CL_CALL(clEnqueueWriteBuffer, handle(), status(), CL_TRUE, 0, sizeof none, &none, 0,
                   nullptr, nullptr);
  }
  return fault;
}

}  // namespace opencl

DeviceInfo probe_opencl() {
  if (opencl::loader() == nullptr)
    return {Device::opencl, false, "no OpenCL loader (libOpenCL.so.1)"};
  cl_device_id device = opencl::best_device();
  if (device == nullptr) return {Device::opencl, false, "no OpenCL device"};
  return {
      Device::opencl, true,
      opencl::info_of<std::array<char, 1024>>(ROIKIT_CL(clGetDeviceInfo), device, CL_DEVICE_NAME)
          .data()};
}

std::unique_ptr<Backend> make_opencl_backend(void* queue) {
  return std::make_unique<opencl::Queue>(static_cast<cl_command_queue>(queue));
}

}  // namespace roikit
