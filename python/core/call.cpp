#include "python/core/call.hpp"

#include <nanobind/stl/string_view.h>
#include <sys/mman.h>

#include "base/fail.hpp"
#include "python/core/contexts.hpp"
#include "runtime/host/reused_tensors.hpp"

namespace roikit::python {
namespace {

std::int64_t channels_of(const Shape& shape) { return shape.rank() == 4 ? shape[1] : 0; }

// A new array has no pages yet, and faulting small ones in takes longer than pooling into them.
void ask_for_huge_pages(const TensorView& output) {
  constexpr std::size_t page = 4096, worthwhile = std::size_t{4} << 20;
  if (output.desc().bytes() < worthwhile) return;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(output.data()) % page;
  madvise(output.data<char>() + skip, (output.desc().bytes() - skip) / page * page, MADV_HUGEPAGE);
}

// Whether an array is a feature map of so many channels, in blocks.
bool is_blocked(const Array& array, std::int64_t channels) {
  const Shape& s = array.shape;
  return s.rank() == 5 && (s[4] == 8 || s[4] == 16) && s[1] == (channels + s[4] - 1) / s[4] &&
         channels > 0;
}

}  // namespace

Call::Call(const plugins::PrimitiveCache& cache, const nb::list& exported, Options options)
    : node_(&cache.node()) {
  ports_.reserve(exported.size());
  for (std::size_t i = 0; i < exported.size(); ++i) ports_.push_back({node_->input(i).name});
  take_inputs(exported);
  // The first feature map sets the layout of all, and the first input that can be on a GPU sets the
  // device.
  std::optional<Layout> layout;
  std::vector<TensorView> descs;
  descs.reserve(arrays_.size());
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const Array& array = arrays_[i];
    const PortRole role = node_->input(i).role;
    const bool map = role == PortRole::features && array.shape.rank() == 4;
    if (map && !layout) {
      const bool last = !array.lies_as(Layout::ncsp) && array.lies_as(Layout::nspc);
      layout = last ? Layout::nspc : Layout::ncsp;
    }
    if (!options.device && role != PortRole::sizes && role != PortRole::settings)
      options.device = array.device;
    descs.emplace_back(nullptr, TensorDesc{array.shape, array.type, map ? *layout : Layout::ncsp});
  }
  const PrimitiveDesc& desc = target_.emplace<Primitive>(cache.get(descs, options)).desc();
  device_ = desc.device;
  for (std::size_t i = 0; i < ports_.size(); ++i) ports_[i].format = desc.inputs[i];
}

Call::Call(Primitive primitive, const Node* node, const nb::list& exported)
    : target_(std::move(primitive)), node_(node) {
  const PrimitiveDesc& desc = std::get<Primitive>(target_).desc();
  device_ = desc.device;
  for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
    const bool is_map = node == nullptr || node->input(i).role == PortRole::features;
    ports_.push_back({node == nullptr ? std::string_view("input") : node->input(i).name,
                      desc.inputs[i], is_map ? channels_of(desc.input_shapes[i]) : 0});
  }
  take_inputs(exported);
}

Call::Call(CompiledGraph graph, const nb::list& exported) : target_(std::move(graph)) {
  const CompiledGraph& own = std::get<CompiledGraph>(target_);
  device_ = own.device();
  for (const GraphPort& port : own.inputs())
    ports_.push_back({port.name, port.format, channels_of(port.shape)});
  take_inputs(exported);
}

void Call::take_inputs(const nb::list& exported) {
  if (exported.size() != ports_.size())
    fail("{} inputs were given; must be {}", exported.size(), ports_.size());
  if (device_ == Device::opencl) fail("the device is opencl; from Python it must be cpu or cuda");
  arrays_.reserve(ports_.size());
  for (const nb::handle one : exported) arrays_.emplace_back(one, ports_[arrays_.size()].name);
}

bool Call::fits(std::size_t index) const {
  const Array& array = arrays_[index];
  const PortDesc& format = ports_[index].format;
  if (format.device == Device::cpu && array.device != Device::cpu && on_cuda()) return false;
  if (is_blocked(array, ports_[index].channels) && array.shape[4] != block_of(format.layout))
    return false;
  // A wrong rank is left for the node to refuse.
  if (format.layout == Layout::nspc && array.shape.rank() != 4) return true;
  if (block_of(format.layout) != 0 && array.shape.rank() == 4) return false;
  return array.lies_as(format.layout);
}

nb::list Call::misfits() const {
  nb::list all;
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    const PortDesc& format = ports_[i].format;
    if (fits(i)) continue;
    const Array& array = arrays_[i];
    const std::int64_t channels = ports_[i].channels;
    // In blocks, a few channels too many or too few would no longer show.
    if (block_of(format.layout) != 0 && array.shape.rank() == 4 && array.shape[1] != channels) {
      fail("{} has shape {}; must have the {} channels that {} was chosen for", ports_[i].name,
           to_string(array.shape), channels, name(format.layout));
    }
    const bool blocked = is_blocked(array, channels);
    const bool is_map = blocked || array.shape.rank() == 4;
    all.append(nb::make_tuple(i, format.device == Device::cpu && on_cuda(),
                              name(is_map ? format.layout : Layout::ncsp), blocked ? channels : 0));
  }
  return all;
}

void Call::replace(std::size_t index, nb::handle exported) {
  arrays_.at(index) = Array(exported, ports_.at(index).name);
  views_.clear();
  outputs_.clear();
}

void Call::check_device(const Array& array, const Port& port) {
  if (array.device != port.format.device)
    fail("{} is on {}; must be on {}", port.name, name(array.device), name(port.format.device));
  if (array.device != Device::cuda) return;
  if (gpu_ < 0) gpu_ = array.memory.device_id();
  if (gpu_ != array.memory.device_id())
    fail("{} is on cuda:{}; must be on cuda:{}", port.name, array.memory.device_id(), gpu_);
}

const std::vector<TensorView>& Call::views() {
  if (views_.size() == ports_.size()) return views_;
  views_.clear();
  views_.reserve(ports_.size());
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    const Port& port = ports_[i];
    check_device(arrays_[i], port);
    if (!fits(i)) fail("{} has gaps; must be dense in {}", port.name, name(port.format.layout));
    views_.push_back(arrays_[i].view(port.format.layout, port.channels, port.name));
  }
  return views_;
}

const std::vector<TensorDesc>& Call::output_descs() {
  if (!outputs_.empty()) return outputs_;
  std::vector<TensorDesc> descs;
  if (const auto* primitive = std::get_if<Primitive>(&target_)) {
    for (std::size_t i = 0; i < primitive->desc().outputs.size(); ++i)
      descs.push_back(primitive->output_desc(i, views()));
  } else {
    const CompiledGraph& graph = std::get<CompiledGraph>(target_);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      descs.push_back(graph.output_desc(i, views()));
  }
  return outputs_ = std::move(descs);
}

Call::Port Call::output_port(std::size_t index) const {
  const std::int64_t channels = channels_of(outputs_[index].shape);
  if (const auto* primitive = std::get_if<Primitive>(&target_)) {
    return {node_ == nullptr ? std::string_view("output") : node_->outputs()[index].name,
            primitive->desc().outputs[index], channels};
  }
  const GraphPort& port = std::get<CompiledGraph>(target_).outputs()[index];
  return {port.name, port.format, channels};
}

nb::list Call::outputs() {
  nb::list all;
  for (const TensorDesc& desc : output_descs()) {
    const bool on_host = on_cuda() && output_port(all.size()).format.device == Device::cpu;
    all.append(nb::make_tuple(array_shape(desc), static_cast<int>(desc.type),
                              desc.layout == Layout::nspc, on_host));
  }
  return all;
}

std::size_t Call::scratch_bytes(std::uintptr_t stream) {
  const Views inputs = views();
  const nb::gil_scoped_release released;
  const CudaContext context(std::max(gpu_, 0), stream);
  if (const auto* primitive = std::get_if<Primitive>(&target_))
    return primitive->scratch_bytes(*context, inputs);
  return std::get<CompiledGraph>(target_).scratch(*context, inputs).bytes;
}

void Call::run(const nb::list& exported, int threads, std::uintptr_t stream, nb::handle scratch,
               bool fills) {
  const Views inputs = views();
  if (exported.size() != output_descs().size())
    fail("out has {} arrays; must have {}", exported.size(), outputs_.size());
  std::vector<Array> held;
  std::vector<TensorView> outputs;
  for (const nb::handle one : exported) {
    const Port port = output_port(outputs.size());
    const Array& array = held.emplace_back(one, port.name, true);
    check_device(array, port);
    if (!array.lies_as(port.format.layout)) {
      fail("output {} has shape {} and other strides; must be dense in {}", port.name,
           to_string(array.shape), name(port.format.layout));
    }
    outputs.push_back(array.view(port.format.layout, port.channels, port.name));
    if (array.device == Device::cpu && fills) ask_for_huge_pages(outputs.back());
  }
  TensorView lent;
  if (!scratch.is_none()) lent = held.emplace_back(scratch, "scratch", true).view({}, 0, "scratch");

  const nb::gil_scoped_release released;
  const auto execute = [&](Context& context) {
    if (const auto* primitive = std::get_if<Primitive>(&target_)) {
      primitive->execute(context, inputs, outputs, fills ? Filler::written : Filler::skipped);
    } else {
      std::get<CompiledGraph>(target_).execute(context, inputs, outputs);
    }
    context.trim();
  };
  if (!on_cuda()) return execute(cpu_context(threads));
  const CudaContext context(std::max(gpu_, 0), stream);
  if (std::holds_alternative<CompiledGraph>(target_)) (*context).host() = lone_cpu_context(threads);
  (*context).use_scratch(lent.data(), lent.desc().bytes());
  execute(*context);
}

nb::object Call::run_directly(const Library& library, nb::handle lead, int threads) {
  if (on_cuda()) return nb::none();
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    if (!fits(i)) return nb::none();
  }
  const Primitive& primitive = std::get<Primitive>(target_);
  const std::vector<roikit::Port>& ports = node_->outputs();
  nb::list made;
  const auto make = [&](const TensorDesc& desc) {
    if (!library.adopt.is_none()) {
      const Tensor y(desc);
      made.append(library.adopt(capsule_of(y)));
      return TensorView(y);
    }
    const nb::object y = library.empty(lead, array_shape(desc), static_cast<int>(desc.type),
                                       desc.layout == Layout::nspc, false);
    made.append(y);
    return TensorView(Array(library.export_array(y), "an output", true).memory.data(), desc);
  };
  std::vector<TensorView> outputs;
  if (std::none_of(ports.begin(), ports.end(), [](const auto& port) { return port.extra; })) {
    for (const TensorDesc& desc : output_descs()) outputs.push_back(make(desc));
    const nb::gil_scoped_release released;
    Context& context = cpu_context(threads);
    primitive.execute(context, views_, outputs);
    context.trim();
  } else {
    const Views inputs = views();
    // Allocating may run any Python code, and so another call on this thread.
    plugins::ReusedTensors reused;
    {
      const nb::gil_scoped_release released;
      outputs = reused.execute(primitive, cpu_context(threads), inputs);
    }
    for (std::size_t i = 0; i < ports.size() && !ports[i].extra; ++i) {
      const TensorView y = make({plugins::valid_shape(ports, outputs, i), outputs[i].type()});
      std::copy_n(outputs[i].data<char>(), y.desc().bytes(), y.data<char>());
    }
  }
  return made.size() == 1 ? nb::object(made[0]) : nb::tuple(made);
}

}  // namespace roikit::python
