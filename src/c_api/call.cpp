#include "src/c_api/call.hpp"

#include "runtime/context.hpp"

namespace roikit::c_api {
namespace {

// C converts nothing. It only copies what has other strides.
class CopyingBinding final : public host::Binding {
  TensorView adapt(std::size_t /*index*/, const host::Foreign& given,
                   const host::TargetPort& port) override {
    return copies_.emplace_back(host::dense_copy(given, port));
  }

  std::vector<Tensor> copies_;
};

void read_all(const char* list, const DLTensor* tensors, std::size_t count,
              std::pmr::vector<host::Foreign>& all) {
  if (count > 0) given(tensors, list);
  for (std::size_t i = 0; i < count; ++i) {
    try {
      all.push_back(host::Foreign::of(tensors[i]));
    } catch (const Error& error) {
      fail_as(error.kind(), "{}[{}]: {}", list, i, error.what());
    }
  }
}

template <class Body>
auto with_inputs(const host::Target& target, const roikit_call* raw, bool shapes_only, Body body) {
  Tensors tensors(raw);
  CopyingBinding binding;
  host::Call call(target, tensors.inputs(), binding, shapes_only);
  if (raw->counts != nullptr) call.count_inputs(raw->counts);
  return body(call, tensors);
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the stack memory is the pool's
Tensors::Tensors(const roikit_call* call) : call_(checked(call, "call")) {
  read_all("call.inputs", call_.inputs, call_.input_count, inputs_);
}

std::span<const host::Foreign> Tensors::read_outputs() {
  read_all("call.outputs", call_.outputs, call_.output_count, outputs_);
  return outputs_;
}

TensorDesc output_desc(const host::Target& target, const roikit_call* call, std::size_t port) {
  return with_inputs(target, call, true,
                     [&](host::Call& bound, Tensors&) { return bound.output_desc(port); });
}

CompiledGraph::Scratch scratch(const host::Target& target, const roikit_call* call,
                               roikit_context* context) {
  return with_inputs(target, call, true, [&](host::Call& bound, Tensors&) {
    return bound.scratch(given(context, "context").context);
  });
}

void execute(const host::Target& target, const roikit_call* call, roikit_context* context) {
  with_inputs(target, call, false, [&](host::Call& bound, Tensors& tensors) {
    Context& own = given(context, "context").context;
    bound.write_to(tensors.read_outputs());
    if (own.device() == Device::cuda && bound.gpu() >= 0 &&
        bound.gpu() != state_of(own).backend->device_id())
      fail("the tensors have device_id {}; must have {}, the context's", bound.gpu(),
           state_of(own).backend->device_id());
    bound.execute(own);
    bound.finish();
  });
}

}  // namespace roikit::c_api
