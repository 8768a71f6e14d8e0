// Contexts, in C.
#include "src/c_api/boundary.hpp"

using namespace roikit;         // NOLINT(google-build-using-namespace)
using namespace roikit::c_api;  // NOLINT(google-build-using-namespace)

namespace {

template <class Make>
roikit_status create(roikit_context** context, Make make) {
  return guarded([&] {
    roikit_context*& result = given(context, "context");
    result = new roikit_context{make()};
  });
}

}  // namespace

roikit_status roikit_context_create(int threads, roikit_context** context) {
  return create(context, [&] { return threads == 0 ? Context() : Context::with_threads(threads); });
}

roikit_status roikit_context_create_with_executor(roikit_parallel_for parallel_for, void* pool,
                                                  int threads, roikit_context** context) {
  return create(context, [&] {
    given(parallel_for, "parallel_for");
    return Context::with_executor(
        [=](int count, Task task) { parallel_for(pool, count, task.function, task.data); },
        threads);
  });
}

roikit_status roikit_context_create_on_device(int32_t device, void* queue,
                                              roikit_context** context) {
  return create(context, [&] {
    if (device == ROIKIT_CUDA) return Context::for_cuda(static_cast<CUstream_st*>(queue));
    if (device == ROIKIT_OPENCL) return Context::for_opencl(static_cast<_cl_command_queue*>(queue));
    fail("device is {}; must be ROIKIT_CUDA or ROIKIT_OPENCL", device);
  });
}

roikit_status roikit_context_set_host(roikit_context* context, roikit_context* host) {
  return guarded([&] {
    Context& outer = given(context, "context").context;
    if (outer.device() == Device::cpu || given(host, "host").context.device() != Device::cpu) {
      fail("context must be for a GPU, and host for the CPU");
    }
    outer.host() = std::move(host->context);
    delete host;
  });
}

roikit_status roikit_context_use_scratch(roikit_context* context, void* memory, size_t bytes) {
  return guarded([&] { given(context, "context").context.use_scratch(memory, bytes); });
}

roikit_status roikit_context_synchronize(roikit_context* context) {
  return guarded([&] { given(context, "context").context.synchronize(); });
}

void roikit_context_destroy(roikit_context* context) { delete context; }
