// OpenCL's functions. The loader is opened at run time, so that no program depends on it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace roikit::opencl {

/// Null if there is no loader.
void* loader();
/// Refuses a name that the loader lacks.
void* symbol(const char* name);

/// Turns a failure into an Error that names `what`.
void check(cl_int status, const char* what);

}  // namespace roikit::opencl

/// The function of that name.
#define ROIKIT_CL(name)                                                                           \
  [] {                                                                                            \
    static const auto found = reinterpret_cast<decltype(&(name))>(roikit::opencl::symbol(#name)); \
    return found;                                                                                 \
  }()

/// Calls a function that returns a status, and checks it.
#define ROIKIT_CL_CALL(name, ...) roikit::opencl::check(ROIKIT_CL(name)(__VA_ARGS__), #name)

/// Calls a function whose last argument takes a status, and checks it.
#define ROIKIT_CL_MAKE(name, ...)                            \
  [&] {                                                      \
    cl_int status = CL_SUCCESS;                              \
    const auto made = ROIKIT_CL(name)(__VA_ARGS__, &status); \
    roikit::opencl::check(status, #name);                    \
    return made;                                             \
  }()
