#include "perf/floor/devices.hpp"
#include "runtime/opencl/queue.hpp"

namespace roikit::perf {

// A copy of half their sum moves as many bytes, or as many of them as fit.
void read_and_write_on_opencl(Backend& backend, const TensorView& from, const TensorView& to) {
  cl_command_queue queue = static_cast<opencl::Queue&>(backend).handle();
  const std::size_t half = (from.desc().bytes() + to.desc().bytes()) / 2;
  const TensorView& larger = from.desc().bytes() > to.desc().bytes() ? from : to;
  const std::size_t bytes = std::min(half, larger.desc().bytes() / 2);
  ROIKIT_CL_CALL(clEnqueueCopyBuffer, queue, larger.data<_cl_mem>(), larger.data<_cl_mem>(), 0,
                 bytes, bytes, 0, nullptr, nullptr);
  if (bytes < half) {
    const TensorView& smaller = &larger == &from ? to : from;
    ROIKIT_CL_CALL(clEnqueueCopyBuffer, queue, smaller.data<_cl_mem>(), smaller.data<_cl_mem>(), 0,
                   half - bytes, half - bytes, 0, nullptr, nullptr);
  }
}

}  // namespace roikit::perf
