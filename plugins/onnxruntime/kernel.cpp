#include "plugins/onnxruntime/kernel.hpp"

#include "roikit/roikit.hpp"
#include "runtime/host/cut.hpp"
#include "runtime/host/node_text.hpp"
#include "runtime/host/reused_tensors.hpp"

namespace roikit::ort {
namespace {

std::optional<std::string> read_text(const Api* api, const KernelInfo* info, const char* name) {
  size_t size = 0;
  if (!succeeded(api, KernelInfoGetAttribute_string(api, info, name, nullptr, &size)))
    return std::nullopt;
  std::vector<char> text(size + 1);
  check(api, KernelInfoGetAttribute_string(api, info, name, text.data(), &size));
  return text.data();
}

// Those that a node lacks are left to the dialect's defaults.
Attributes read_attributes(const Api* api, const KernelInfo* info) {
  Attributes found;
  for (const char* name : {"output_height", "output_width", "sampling_ratio", "center_point_box"}) {
    if (int64_t value = 0; succeeded(api, KernelInfoGetAttribute_int64(api, info, name, &value)))
      found[name] = value;
  }
  if (float value = 0;
      succeeded(api, KernelInfoGetAttribute_float(api, info, "spatial_scale", &value)))
    found["spatial_scale"] = value;
  for (const char* name : {"mode", "coordinate_transformation_mode"}) {
    if (const std::optional<std::string> text = read_text(api, info, name)) found[name] = *text;
  }
  if (size_t size = 0; succeeded(
          api, KernelInfoGetAttributeArray_int64(api, info, "pooled_shape", nullptr, &size))) {
    std::vector<int64_t> sizes(size);
    check(api, KernelInfoGetAttributeArray_int64(api, info, "pooled_shape", sizes.data(), &size));
    found["pooled_shape"] = sizes;
  }
  return found;
}

std::string stage_text(const Api* api, const KernelInfo* info) {
  return read_text(api, info, "attributes").value_or("");
}

// A thread's context, whose loop goes through the call that the thread is in.
Context& context_for(const Api* api, KernelContext* call, int threads) {
  thread_local struct {
    const Api* api;
    KernelContext* call;
    std::optional<Context> context;
  } own;
  own.api = api;
  own.call = call;
  if (own.context && own.context->threads() == threads) return *own.context;
  return own.context.emplace(Context::with_executor(
      [](int count, Task task) {
        const auto run = [](void* data, size_t i) {
          (*static_cast<Task*>(data))(static_cast<int>(i));
        };
        check(own.api, KernelContext_ParallelFor(own.api, own.call, run, count, 0, &task));
      },
      threads));
}

}  // namespace

void check(const Api* api, Status* status) {
  if (status == nullptr) return;
  const std::string message = GetErrorMessage(api, status);
  ReleaseStatus(api, status);
  throw Error(ErrorKind::unsupported, message);
}

bool succeeded(const Api* api, Status* status) {
  if (status != nullptr) ReleaseStatus(api, status);
  return status == nullptr;
}

Kernel::Kernel(const Api* api, const KernelInfo* info, const Signature& signature, int threads)
    : api_(api),
      signature_(signature),
      threads_(threads),
      primitives_(signature.is_onnxs
                      ? make_node(signature.name, Dialect::onnx, read_attributes(api, info))
                      : host::node_from_text(signature.name, stage_text(api, info))),
      watched_(read_text(api, info, "roikit_name").value_or(""),
               signature.is_onnxs ? read_attributes(api, info)
                                  : host::attributes_in(stage_text(api, info))) {}

std::vector<TensorView> Kernel::inputs_of(KernelContext* call) const {
  // One of NonMaxSuppression's optional inputs may be left out before another that is given, and
  // its default is then 0.
  static constexpr int64_t zero = 0;
  size_t count = 0, given = 0;
  check(api_, KernelContext_GetInputCount(api_, call, &count));
  std::vector<TensorView> inputs;
  for (size_t i = 0; i < count; ++i) {
    Value* value = nullptr;
    check(api_, KernelContext_GetInput(api_, call, i, &value));
    if (value == nullptr) {
      inputs.emplace_back(&zero, TensorDesc{{1}, signature_.inputs.at(i)});
      continue;
    }
    ShapeInfo* info = nullptr;
    check(api_, GetTensorTypeAndShape(api_, value, &info));
    const std::shared_ptr<ShapeInfo> owner(
        info, [this](ShapeInfo* held) { ReleaseTensorTypeAndShapeInfo(api_, held); });
    size_t rank = 0;
    check(api_, GetDimensionsCount(api_, info, &rank));
    std::vector<int64_t> sizes(rank);
    check(api_, GetDimensions(api_, info, sizes.data(), rank));
    void* data = nullptr;
    check(api_, GetTensorMutableData(api_, value, &data));
    inputs.emplace_back(data, TensorDesc{Shape(sizes), signature_.inputs.at(i)});
    given = i + 1;
  }
  inputs.resize(given);
  return inputs;
}

TensorView Kernel::output_of(KernelContext* call, std::size_t port, const TensorDesc& desc) const {
  Value* value = nullptr;
  check(api_,
        KernelContext_GetOutput(api_, call, port, desc.shape.begin(), desc.shape.rank(), &value));
  void* data = nullptr;
  check(api_, GetTensorMutableData(api_, value, &data));
  return {data, desc};
}

void Kernel::compute(KernelContext* call) const {
  const std::vector<TensorView> inputs = inputs_of(call);
  const Primitive primitive = primitives_.get(inputs);
  watched_.report(primitives_.node(), inputs);
  Context& context = context_for(api_, call, threads_);
  const std::vector<Port>& ports = primitives_.node().outputs();
  const std::size_t wanted = signature_.outputs.size();
  for (std::size_t i = 0; i < wanted; ++i) {
    if (i >= primitive.desc().outputs.size() ||
        primitive.desc().outputs[i].type != signature_.outputs[i])
      throw Error(ErrorKind::invalid_type, "the attributes give " + primitives_.node().op() +
                                               " other outputs than it has in ONNX Runtime");
  }
  if (primitive.desc().outputs.size() == wanted) {
    std::vector<TensorView> outputs;
    outputs.reserve(wanted);
    for (std::size_t i = 0; i < wanted; ++i)
      outputs.push_back(output_of(call, i, primitive.output_desc(i, inputs)));
    primitive.execute(context, inputs, outputs);
    context.trim();
  } else {
    host::ReusedTensors reused;
    const std::vector<TensorView> found = reused.execute(primitive, context, inputs);
    for (std::size_t i = 0; i < wanted; ++i) {
      const TensorView rows = host::valid_rows(found, i, ports[i].counted_by);
      std::copy_n(rows.data<char>(), rows.desc().bytes(),
                  output_of(call, i, rows.desc()).data<char>());
    }
  }
  ++calls;
}

}  // namespace roikit::ort
