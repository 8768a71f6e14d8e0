#include "python/core/call.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/fail.hpp"
#include "base/types.hpp"
#include "python/core/contexts.hpp"
#include "roikit/reorder.hpp"
#include "runtime/host/types.hpp"

namespace roikit::python {
namespace {

class PythonCall final : public host::AllocatingBinding {
 public:
  PythonCall(const nb::tuple& inputs, const Request& request)
      : request_(request), inputs_(inputs) {}

  // Exports the inputs. `name_of(index)` is for errors.
  template <class NameOf>
  void import_inputs(NameOf name_of) {
    held_.reserve(inputs_.size() + 1);
    tensors_.reserve(inputs_.size());
    for (const nb::handle x : inputs_) {
      const Library& library = library_of(x);
      literals_.push_back(library.is_literal);
      tensors_.push_back(hold(library.export_array(x), name_of(tensors_.size()), false));
    }
  }

  std::span<const host::Foreign> tensors() const { return tensors_; }
  const std::vector<bool>& literals() const { return literals_; }

  // For f64, which only the CPU has: a GPU's arrays go there, and the results come back.
  void go_by_the_host() { goes_by_the_host_ = request_.stream.has_value(); }

  nb::list run(const host::Target& target) {
    device_ = target.device();
    if (device_ == Device::opencl) fail("the device is opencl; from Python it must be cpu or cuda");
    host::Call call(target, tensors_, *this);
    std::vector<host::Foreign> given;
    if (request_.out.is_none()) {
      made_.resize(target.outputs());
      call.make_outputs(*this, request_.only_results);
    } else {
      for (const nb::handle y : request_.out)
        given.push_back(hold(library_of(y).export_array(y), "an entry of out", true));
      call.write_to(given);
    }
    execute(
        device_, call.gpu(), [&](Context& context) { return call.scratch(context).bytes; },
        [&](Context& context) { call.execute(context); });
    call.finish();
    if (!request_.out.is_none()) return nb::list(request_.out);

    nb::list results;
    for (std::size_t i = 0; i < made_.size(); ++i) {
      if (request_.only_results && target.output(i).is_internal) continue;
      results.append(goes_by_the_host_
                         ? request_.library.self.attr("to_device_of")(request_.like, made_[i])
                         : made_[i]);
    }
    return results;
  }

 private:
  const Library& library_of(nb::handle x) {
    if (x.type().is(request_.like.type()) && !request_.stream) return request_.library;
    return nb::cast<const Library&>(
        libraries_.emplace_back(request_.library.library_of(x).attr("core")));
  }

  host::Foreign hold(const nb::object& exported, std::string_view what, bool writable) {
    return held_.emplace_back(exported, what, writable).tensor;
  }

  void refuse_to_convert(const host::Foreign& given, const host::TargetPort& port) const {
    const PortDesc& wanted = port.format;
    if (port.is_map) host::map_type("it", given);
    const std::optional<DataType> own = given.type();
    const bool is_number = given.holds_integers() || (own && is_real(*own));
    // Which of two narrow precisions to work in is the caller's choice.
    const bool changes_precision = own && is_real(*own) && is_real(wanted.type) &&
                                   own != DataType::f64 && wanted.type != DataType::f64;
    if (own != wanted.type && (!is_number || changes_precision))
      fail_as(ErrorKind::invalid_type, "it has type {}; the descriptor takes {}",
              own ? std::string(name(*own)) : given.type_name(), name(wanted.type));
    const bool may_come_to_the_host =
        wanted.device == Device::cpu && (device_ != Device::cpu || goes_by_the_host_);
    if (given.device != wanted.device && !may_come_to_the_host)
      fail("it is on {}; must be on {}", name(given.device), name(wanted.device));
  }

  TensorView adapt(std::size_t index, const host::Foreign& given,
                   const host::TargetPort& port) override {
    refuse_to_convert(given, port);
    const PortDesc& wanted = port.format;
    const auto layout_of = [&](const host::Foreign& one) {
      return one.blocked_layout(port.channels).value_or(one.likely_layout());
    };
    host::Foreign tensor = given;
    const bool keeps_type = given.type() == wanted.type;
    if (!keeps_type || given.device != wanted.device || !given.is_aligned() ||
        !given.lies_as(layout_of(given)) || (port.channels == 0 && !given.lies_as(Layout::ncsp))) {
      const nb::object x = inputs_[index];
      const nb::object copy = library_of(x).self.attr("converted")(
          x, port.name, keeps_type ? std::nullopt : std::optional(name(wanted.type)),
          given.device != wanted.device);
      tensor = hold(library_of(copy).export_array(copy), port.name, false);
    }
    const Layout layout = layout_of(tensor);
    const TensorView view(tensor.data,
                          {tensor.shape_in(layout, port.channels), wanted.type, layout});
    if (layout == wanted.layout) return view;
    // In blocks, a few channels too many or too few would no longer show.
    if (view.shape().rank() != 4 ||
        (block_of(wanted.layout) != 0 && view.shape()[1] != port.channels)) {
      fail("it has shape {}; must be a feature map of the {} channels that {} was chosen for",
           to_string(tensor.shape), port.channels, name(wanted.layout));
    }
    return reordered(view, wanted, tensor.gpu);
  }

  TensorView reordered(const TensorView& view, const PortDesc& format, int gpu) {
    const Primitive primitive =
        make_reorder(view.desc(), format.type, format.layout, {.device = format.device});
    const TensorDesc desc = primitive.output_desc(0, {view});
    const TensorView target = format.device == Device::cpu
                                  ? TensorView(temporaries_.emplace_back(desc))
                                  : allocate(desc, format.device).second;
    execute(
        format.device, gpu, [](Context&) { return std::size_t{0}; },
        [&](Context& context) { primitive.execute(context, {view}, {target}); });
    return target;
  }

  std::pair<nb::object, TensorView> allocate(const TensorDesc& desc, Device device) {
    const Shape shape = host::Foreign::of(TensorView(nullptr, desc), device).shape;
    nb::object y = request_.library.empty(request_.like, tuple_of(shape), name(desc.type),
                                          desc.layout == Layout::nspc, device == Device::cpu);
    const host::Foreign tensor = hold(library_of(y).export_array(y), "an output", true);
    if (tensor.device != device)
      fail("an output is on {}; an input must then be there too", name(device));
    return {std::move(y), TensorView(tensor.data, desc)};
  }

  TensorView make_output(std::size_t index, const TensorDesc& desc, Device device) override {
    auto [y, view] = allocate(desc, device);
    made_[index] = std::move(y);
    return view;
  }

  std::optional<TensorView> make_zeros(std::size_t index, const TensorDesc& desc) override {
    nb::object y =
        request_.library.self.attr("untouched_zeros")(tuple_of(desc.shape), name(desc.type));
    if (y.is_none()) return std::nullopt;
    const host::Foreign tensor = hold(library_of(y).export_array(y), "an output", true);
    made_[index] = std::move(y);
    return TensorView(tensor.data, desc);
  }

  std::int64_t read_count(std::size_t index) override {
    return nb::cast<std::int64_t>(nb::int_(made_[index][nb::int_(0)]));
  }

  void keep_rows(std::size_t index, std::int64_t rows) override {
    made_[index] = request_.library.self.attr("first_rows")(made_[index], rows);
  }

  template <class ScratchBytes, class Work>
  void execute(Device device, int gpu, ScratchBytes scratch_bytes, Work work) {
    const auto run_in = [&](Context& context) {
      const nb::gil_scoped_release released;
      work(context);
      context.trim();
      // With no array on the GPU, the caller has no stream to wait on.
      if (!request_.stream) context.synchronize();
    };
    if (device == Device::cpu) {
      run_in(cpu_context(request_.threads));
    } else {
      const std::shared_ptr<Context> context =
          cuda_context(std::max(gpu, 0), request_.stream.value_or(0), request_.threads);
      // The library's allocator orders memory by stream, and knows of graph captures.
      const auto words =
          static_cast<std::int64_t>(request_.stream ? (scratch_bytes(*context) + 3) / 4 : 0);
      const TensorView lent =
          words == 0 ? TensorView() : allocate({{words}, DataType::i32}, Device::cuda).second;
      context->use_scratch(lent.data(), 4 * words);
      run_in(*context);
    }
  }

  const Request& request_;
  const nb::tuple& inputs_;
  Device device_ = Device::cpu;
  bool goes_by_the_host_ = false;
  std::vector<host::Foreign> tensors_;
  std::vector<bool> literals_;
  std::vector<nb::object> made_;  // for each output
  // These only keep things alive until the call is over.
  std::vector<Array> held_;
  std::vector<nb::object> libraries_;
  std::vector<Tensor> temporaries_;
};

}  // namespace

nb::list call(const host::PrimitiveCache& cache, Options options, const nb::tuple& inputs,
              const Request& request) {
  const Node& node = cache.node();
  PythonCall call(inputs, request);
  call.import_inputs([&](std::size_t i) -> std::string_view { return node.input(i).name; });
  const std::vector<DataType> types = host::types_for(node, call.tensors(), call.literals());
  if (options.precision == DataType::f64 || host::works_in_f64(node, types)) {
    options.device = Device::cpu;
    call.go_by_the_host();
  }
  const std::vector<TensorView> formats = host::formats_for(node, call.tensors(), types, options);
  const Primitive primitive = cache.get(formats, options);
  return call.run(host::Target(primitive));
}

nb::list call(const host::Target& target, const nb::tuple& inputs, const Request& request) {
  PythonCall call(inputs, request);
  call.import_inputs(
      [&](std::size_t i) { return i < target.inputs() ? target.input(i).name : "an input"; });
  return call.run(target);
}

nb::list reorder(Layout layout, std::optional<DataType> precision,
                 std::optional<std::int64_t> channels, const Request& request) {
  const nb::tuple inputs = nb::make_tuple(request.like);
  PythonCall call(inputs, request);
  call.import_inputs([](std::size_t) { return "input"; });
  const host::Foreign& x = call.tensors()[0];
  const DataType own = host::map_type("input", x), from = call.literals()[0] ? DataType::f32 : own;
  Layout source = x.likely_layout();
  if (x.shape.rank() == 5) {
    source = x.shape[4] == 8 ? Layout::nChw8c : Layout::nChw16c;
    if (!channels) channels = x.shape[1] * x.shape[4];
  }
  const Shape shape = within("input", [&] { return x.shape_in(source, channels.value_or(0)); });
  const bool has_f64 = from == DataType::f64 || precision == DataType::f64;
  if (has_f64) call.go_by_the_host();
  const Primitive primitive = make_reorder({shape, from, source}, precision.value_or(from), layout,
                                           {.device = has_f64 ? Device::cpu : x.device});
  return call.run(host::Target(primitive));
}

}  // namespace roikit::python
