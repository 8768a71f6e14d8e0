// Compiles only if abi.hpp agrees with ONNX Runtime's own header. scripts/test fetches that.
#if __has_include(<onnxruntime_c_api.h>)
#include <onnxruntime_c_api.h>

#include "plugins/onnxruntime/abi.hpp"

namespace roikit::ort {
namespace {

template <class Result, class... Arguments>
constexpr std::size_t arguments_of(Result (*OrtApi::*)(Arguments...) noexcept) {
  return sizeof...(Arguments);
}
template <class Result, class... Arguments>
constexpr std::size_t arguments_of(Result (*OrtApi::*)(Arguments...)) {
  return sizeof...(Arguments);
}

#define SAME_ENTRY(f) \
  static_assert(offsetof(OrtApi, f) == (f).offset && arguments_of(&OrtApi::f) == (f).arguments)
#define SAME_PLACE(theirs, ours) \
  static_assert(offsetof(OrtCustomOp, theirs) == offsetof(CustomOp, ours))

SAME_ENTRY(CreateStatus);
SAME_ENTRY(GetErrorMessage);
SAME_ENTRY(CreateCustomOpDomain);
SAME_ENTRY(CustomOpDomain_Add);
SAME_ENTRY(AddCustomOpDomain);
SAME_ENTRY(GetTensorMutableData);
SAME_ENTRY(GetDimensionsCount);
SAME_ENTRY(GetDimensions);
SAME_ENTRY(GetTensorTypeAndShape);
SAME_ENTRY(KernelInfoGetAttribute_float);
SAME_ENTRY(KernelInfoGetAttribute_int64);
SAME_ENTRY(KernelInfoGetAttribute_string);
SAME_ENTRY(KernelContext_GetInputCount);
SAME_ENTRY(KernelContext_GetInput);
SAME_ENTRY(KernelContext_GetOutput);
SAME_ENTRY(ReleaseStatus);
SAME_ENTRY(ReleaseTensorTypeAndShapeInfo);
SAME_ENTRY(KernelInfoGetAttributeArray_int64);
SAME_ENTRY(GetSessionConfigEntry);
SAME_ENTRY(KernelContext_ParallelFor);

SAME_PLACE(GetName, name);
SAME_PLACE(GetExecutionProviderType, provider);
SAME_PLACE(GetInputType, input_type);
SAME_PLACE(GetInputTypeCount, inputs);
SAME_PLACE(GetOutputType, output_type);
SAME_PLACE(GetOutputTypeCount, outputs);
SAME_PLACE(KernelDestroy, destroy);
SAME_PLACE(GetInputCharacteristic, input_presence);
SAME_PLACE(GetOutputCharacteristic, output_presence);
SAME_PLACE(GetInputMemoryType, input_memory);
SAME_PLACE(CreateKernelV2, create);
SAME_PLACE(KernelComputeV2, compute);
SAME_PLACE(GetStartVersion, first_opset);
SAME_PLACE(GetEndVersion, last_opset);

static_assert(static_cast<int>(Code::failure) == ORT_FAIL);
static_assert(static_cast<int>(Code::invalid_argument) == ORT_INVALID_ARGUMENT);
static_assert(static_cast<int>(Element::f32) == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
static_assert(static_cast<int>(Element::f16) == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16);
static_assert(static_cast<int>(Element::i32) == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32);
static_assert(static_cast<int>(Element::i64) == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
static_assert(static_cast<int>(Presence::optional) == INPUT_OUTPUT_OPTIONAL);

}  // namespace
}  // namespace roikit::ort
#endif
