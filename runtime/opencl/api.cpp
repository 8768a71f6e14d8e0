#include "runtime/opencl/api.hpp"

#include <dlfcn.h>

#include "base/fail.hpp"

namespace roikit::opencl {

void* loader() {
  static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return library;
}

void* symbol(const char* name) {
  void* found = loader() == nullptr ? nullptr : dlsym(loader(), name);
  if (found == nullptr) fail_as(ErrorKind::unsupported, "the OpenCL loader lacks {}", name);
  return found;
}

void check(cl_int status, const char* what) {
  if (status == CL_SUCCESS) return;
  const bool memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail_as(memory ? ErrorKind::out_of_memory : ErrorKind::device, "{} failed with OpenCL status {}",
          what, status);
}

}  // namespace roikit::opencl
