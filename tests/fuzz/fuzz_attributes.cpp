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

// Sizes are worked out from shapes alone, so the tensors need no memory.
void ask_for_sizes(const roikit_node* node, std::vector<roikit_tensor_desc>& inputs) {
  std::vector<DLTensor> tensors;
  for (roikit_tensor_desc& desc : inputs) {
    const DLDataType type = desc.type == ROIKIT_I64   ? DLDataType{kDLInt, 64, 1}
                            : desc.type == ROIKIT_I32 ? DLDataType{kDLInt, 32, 1}
                                                      : DLDataType{kDLFloat, 32, 1};
    tensors.push_back({nullptr, {kDLCPU, 0}, desc.rank, type, desc.dims, nullptr, 0});
  }
  const roikit_call call{sizeof(call), tensors.data(), tensors.size()};
  roikit_primitive* primitive = nullptr;
  roikit_context* context = nullptr;
  if (!succeeded(roikit_primitive_prepare(node, &call, nullptr, &primitive))) return;
  const auto no_loop = [](void*, int, void (*)(void*, int), void*) {};
  succeeded(roikit_context_create_with_executor(no_loop, nullptr, 4096, &context));
  roikit_tensor_desc output = ROIKIT_INIT(roikit_tensor_desc);
  std::size_t bytes = 0;
  succeeded(roikit_primitive_output(primitive, &call, 0, &output));
  if (succeeded(roikit_primitive_scratch(primitive, context, &call, &bytes)) && bytes > PTRDIFF_MAX)
    std::abort();
  roikit_context_destroy(context);
  roikit_primitive_destroy(primitive);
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
  ask_for_sizes(node, inputs);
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
