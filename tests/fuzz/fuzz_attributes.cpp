// Through the C API, any attributes and shapes give a status that is not an internal error. An
// input is lines: the operator, the dialect, the attributes, and then each input's type and sizes.
#include <sstream>
#include <string>
#include <vector>

#include "roikit/roikit.h"

namespace {

bool succeeded(roikit_status status) {
  if (status == ROIKIT_INTERNAL_ERROR) std::abort();
  return status == ROIKIT_OK;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::istringstream text(std::string(data, size));
  std::string op, dialect, attributes;
  std::getline(std::getline(std::getline(text, op), dialect), attributes);
  roikit_node* node = nullptr;
  if (!succeeded(roikit_node_create(op.c_str(), dialect.c_str(), attributes.c_str(), &node)))
    return 0;

  std::vector<roikit_tensor_desc> inputs;
  for (std::string line; std::getline(text, line);) {
    std::istringstream numbers(line);
    roikit_tensor_desc& desc = inputs.emplace_back(ROIKIT_INIT(roikit_tensor_desc));
    numbers >> desc.type;
    while (desc.rank < 8 && numbers >> desc.dims[desc.rank]) ++desc.rank;
  }
  roikit_descriptors* descriptors = nullptr;
  roikit_primitive* primitive = nullptr;
  if (succeeded(
          roikit_descriptors_create(node, inputs.data(), inputs.size(), nullptr, &descriptors)))
    succeeded(roikit_primitive_create(descriptors, size % roikit_descriptors_count(descriptors),
                                      &primitive));
  roikit_primitive_destroy(primitive);
  roikit_descriptors_destroy(descriptors);
  roikit_node_destroy(node);
  return 0;
}
