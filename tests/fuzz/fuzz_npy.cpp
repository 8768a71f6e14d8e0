// Any bytes are refused with an Error, or give a tensor that survives being written and read.
#include <sstream>

#include "src/files/npy.hpp"
#include "tests/support/run.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace roikit;  // NOLINT(google-build-using-namespace)
  std::stringstream given(std::string(data, size)), written;
  Tensor tensor;
  try {
    tensor = files::read_npy(given);
  } catch (const Error&) {
    return 0;
  }
  files::write_npy(written, tensor);
  if (!test::same_bits(files::read_npy(written), tensor)) std::abort();
  return 0;
}
