#include "plugins/torch/call.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/types.hpp"
#include "plugins/torch/contexts.hpp"
#include "runtime/host/call.hpp"
#include "runtime/host/cut.hpp"
#include "runtime/host/types.hpp"

namespace roikit::torch {
namespace {

// A copy to integers would cut off fractions with no word.
void check_whole(Handle tensor, const Shape& shape) {
  const Tensor wide({shape, DataType::f64}, -1);
  wide.copy_from(tensor);
  const auto* const values = static_cast<const double*>(wide.data());
  for (const double value : std::span(values, shape.elements())) {
    if (value != std::floor(value) || std::abs(value) >= 0x1p63)
      fail("it holds {}; must hold whole numbers that fit int64", value);
  }
}

class TorchCall final : public host::AllocatingBinding {
 public:
  explicit TorchCall(const Request& request) : request_(request) {}

  // All that may be refused before anything runs.
  void prepare(const host::PrimitiveCache& cache) {
    const Node& node = cache.node();
    describe_inputs(node);
    Options options{.out_layout = request_.channels_last ? Layout::nspc : Layout::ncsp,
                    .optional_outputs = request_.optional_outputs};
    const std::vector<DataType> types = host::types_for(node, inputs_);
    const std::vector<TensorView> formats = host::formats_for(node, inputs_, types, options);
    const Primitive& primitive = primitive_.emplace(cache.get(formats, options));
    if (request_.declines_the_reference && primitive.name() == "ref") {
      fail_as(ErrorKind::unsupported, "roikit has only its reference for {} here",
              name(primitive.desc().precision));
    }
    if (primitive.desc().device == Device::cuda) on_gpu_.emplace(gpu_ = inputs_[0].gpu);
    const host::Target& target = target_.emplace(primitive);
    host::Call& call = call_.emplace(target, inputs_, *this);
    outputs_.resize(target.outputs());
    call.make_outputs(*this, !request_.optional_outputs);
    if (on_gpu_) on_gpu_->lend_scratch(call.scratch(on_gpu_->context()).bytes);
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): `prepare` has come first
  std::vector<Tensor> run() {
    Context& context = on_gpu_ ? on_gpu_->context() : cpu_context();
    call_->execute(context);
    context.trim();
    call_->finish();
    while (!request_.optional_outputs && target_->output(outputs_.size() - 1).is_internal)
      outputs_.pop_back();
    return std::move(outputs_);
  }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  void describe_inputs(const Node& node) {
    inputs_.reserve(request_.inputs.size() + 1);
    for (const Handle input : request_.inputs)
      inputs_.push_back(within(node.input(inputs_.size()).name, [&] { return describe(input); }));
    if (request_.map_shapes.empty()) return;
    constexpr std::int64_t rank = 4;
    const std::int64_t sizes = std::ssize(request_.map_shapes);
    const bool is_pyramid = node.inputs().back().name == "x_shapes" && sizes % rank == 0;
    const Shape shape = is_pyramid ? Shape{sizes / rank, rank} : Shape{sizes};
    inputs_.push_back(host::Foreign::of({request_.map_shapes.data(), shape}, Device::cpu));
  }

  TensorView adapt(std::size_t index, const host::Foreign& given,
                   const host::TargetPort& port) override {
    const PortDesc& wanted = port.format;
    if (given.device != wanted.device)
      fail("it is on {}; must be on {}", name(given.device), name(wanted.device));
    if (is_index(wanted.type) && !given.holds_integers())
      check_whole(request_.inputs[index], given.shape);
    const TensorDesc desc{given.shape, wanted.type, wanted.layout};
    const Tensor& copy = copies_.emplace_back(desc, gpu_);
    copy.copy_from(request_.inputs[index]);
    return {copy.data(), desc};
  }

  TensorView make_output(std::size_t index, const TensorDesc& desc, Device /*device*/) override {
    outputs_[index] = Tensor(desc, gpu_);
    return {outputs_[index].data(), desc};
  }

  std::int64_t read_count(std::size_t index) override {
    const Tensor count({{1}, DataType::i64}, -1);
    count.copy_from(outputs_[index].handle());
    return *static_cast<const std::int64_t*>(count.data());
  }

  // A copy, so that the rows do not keep the whole capacity alive.
  void keep_rows(std::size_t index, std::int64_t rows) override {
    const host::Foreign whole = describe(outputs_[index].handle());
    const Shape shape = host::with_rows(whole.shape, rows);
    Tensor kept({shape, whole.known_type()}, gpu_);
    kept.copy_from(outputs_[index].start_as(shape).handle());
    outputs_[index] = std::move(kept);
  }

  const Request& request_;
  int gpu_ = -1;
  std::vector<host::Foreign> inputs_;
  std::vector<Tensor> copies_, outputs_;
  std::optional<Primitive> primitive_;
  std::optional<OnGpu> on_gpu_;
  std::optional<host::Target> target_;
  std::optional<host::Call> call_;
};

}  // namespace

std::vector<Tensor> call(const host::PrimitiveCache& cache, const Request& request) {
  TorchCall call(request);
  declining([&] { call.prepare(cache); });
  return call.run();
}

std::string& why_declined() {
  thread_local std::string reason;
  return reason;
}

std::string& last_refusal() {
  thread_local std::string message;
  return message;
}

void raise(const Error& error) {
  if (error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::device)
    last_refusal() = error.what();
  throw std::runtime_error(error.what());
}

}  // namespace roikit::torch
