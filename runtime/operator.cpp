#include "runtime/operator.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.hpp"
#include "jit/isa.hpp"
#include "layouts/strides.hpp"

namespace roikit {
namespace {

// The values that one choice of a descriptor may take. An operator without it ignores the option.
template <class T>
std::vector<T> choices(bool applies, const std::optional<T>& wanted, List<T> all) {
  if (!applies) return {all.front()};
  if (!wanted) return {all.begin(), all.end()};
  return std::vector<T>(std::count(all.begin(), all.end(), *wanted), *wanted);
}

// f64 input gets f64 arithmetic. Feature maps decide that, and where an operator has none, its
// boxes and scores.
bool has_f64(const Node& node, Views given, bool typed) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const PortRole role = node.input(i).role;
    const bool decides = typed ? takes_precision(role) : may_decide_precision(role);
    if (decides && given[i].type() == DataType::f64) return true;
  }
  return false;
}

std::string what_it_takes(const Implementation& implementation, bool mixes_layouts) {
  std::vector<std::string_view> names;
  names.reserve(implementation.layouts.size());
  for (const Layout layout : implementation.layouts) names.push_back(name(layout));
  return fmt::format("its layouts are {}{}", fmt::join(names, ", "),
                     mixes_layouts ? "" : ", the same in and out");
}

}  // namespace

std::optional<DataType> out_precision_of(const Node& node, const PrimitiveDesc& desc) {
  for (std::size_t i = 0; i < std::min(desc.outputs.size(), node.outputs().size()); ++i) {
    if (node.outputs()[i].role == PortRole::features && desc.outputs[i].type != desc.precision)
      return desc.outputs[i].type;
  }
  return std::nullopt;
}

std::vector<Implementation> cpu_implementations(VectorCode code, const MakeForIsa& make,
                                                std::vector<Implementation> before) {
  const auto for_isa = [&](std::string_view name, Isa isa) {
    return Implementation{
        .name = name,
        .device = Device::cpu,
        .isa = isa,
        .make = [make, isa](const PrimitiveDesc& desc) { return make(isa, desc); },
        .code = code,
        .takes_f64 = isa == Isa::ref};
  };
  const bool jit = code == VectorCode::generated;
  before.push_back(for_isa(jit ? "jit_avx512" : "avx512", Isa::avx512));
  before.push_back(for_isa(jit ? "jit_avx2" : "avx2", Isa::avx2));
  before.push_back(for_isa("ref", Isa::ref));
  return before;
}

Implementation cuda_implementation(Make make) {
  return {.name = "cuda",
          .device = Device::cuda,
          .isa = Isa::ref,
          .make = std::move(make),
          .layouts = {Layout::ncsp, Layout::nspc}};
}

double device_cost(Device device, double bytes) {
  // An OpenCL device may be anything from a phone's GPU to the CPU itself, so it ranks low.
  return device == Device::cuda ? 5 + bytes / 1e6 : 100 + bytes / 200;
}

std::vector<Implementation> without_blocks(std::vector<Implementation> implementations) {
  for (Implementation& one : implementations) one.layouts = {Layout::ncsp, Layout::nspc};
  return implementations;
}

double activation_cost(const PrimitiveDesc& desc, Isa isa, double passes) {
  const auto elements =
      static_cast<double>(TensorDesc{desc.input_shapes[0], DataType::f32, desc.layout}.bytes()) /
      sizeof(float);
  if (desc.device != Device::cpu)
    return device_cost(desc.device,
                       elements * passes * static_cast<double>(size_of(desc.precision)));
  // For each element. The reference calls the C library for every one.
  const double nanoseconds = isa == Isa::ref ? 8 : 0.3 * jit::traits_of(isa).relative_time;
  return 1 + elements * passes * nanoseconds * (desc.precision == DataType::f32 ? 1 : 1.1) / 1e3;
}

int64_t Operator::needed_bytes(Views given, DataType precision) const {
  int64_t bytes = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const bool typed = takes_precision(input(i).role);
    bytes += given[i].shape().elements() *
             static_cast<int64_t>(size_of(typed ? precision : given[i].type()));
  }
  return bytes;
}

DataType Operator::output_type(std::size_t port, const PrimitiveDesc& desc) const {
  const PortRole role = outputs()[port].role;
  if (role == PortRole::any) return desc.inputs[0].type;
  if (role == PortRole::integers) return DataType::i64;
  return takes_precision(role) || desc.precision == DataType::f64 ? desc.precision : DataType::f32;
}

std::vector<PrimitiveDesc> Operator::formats(Views given, const Options& options,
                                             const std::vector<Layout>& layouts) const {
  const bool maps_in = has_role(inputs(), PortRole::features);
  const bool maps_out = has_role(outputs(), PortRole::features);
  const bool typed = has_precision(*this);
  const auto wanted_out = options.out_layout ? options.out_layout : options.layout;
  std::vector<PrimitiveDesc> all;
  PrimitiveDesc desc;
  for (const TensorView& input : given) desc.input_shapes.push_back(input.shape());
  std::vector<DataType> precisions = choices<DataType>(typed, options.precision, all_precisions);
  const bool is_asked = typed && options.precision;
  if (is_asked ? options.precision == DataType::f64 : has_f64(*this, given, typed))
    precisions = {DataType::f64};
  for (const DataType precision : precisions) {
    for (const Layout layout : choices<Layout>(maps_in, options.layout, layouts)) {
      for (const Layout out_layout : choices<Layout>(maps_out, wanted_out, layouts)) {
        if (maps_out && out_layout != layout && !mixes_layouts()) continue;
        desc.precision = precision;
        desc.layout = layout;
        desc.out_layout = out_layout;
        all.push_back(desc);
      }
    }
  }
  return all;
}

void Operator::fill_ports(PrimitiveDesc& desc, Views given, const Options& options) const {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const PortRole role = input(i).role;
    // Only OpenCL has other inputs than feature maps in a layout: boxes in an image.
    Layout layout = desc.device == Device::opencl ? given[i].layout() : Layout::ncsp;
    if (role == PortRole::features) layout = desc.layout;
    desc.inputs.push_back({.type = takes_precision(role) ? desc.precision : given[i].type(),
                           .layout = layout,
                           .device = stays_on_host(role) ? Device::cpu : desc.device});
  }
  for (std::size_t i = 0; i < outputs().size(); ++i) {
    if (outputs()[i].optional && !options.optional_outputs) break;
    const bool map = outputs()[i].role == PortRole::features;
    desc.outputs.push_back(
        {output_type(i, desc), map ? desc.out_layout : Layout::ncsp, desc.device});
  }
}

std::string Operator::set_out_precision(PrimitiveDesc& desc, DataType wanted) const {
  for (std::size_t i = 0; i < desc.outputs.size(); ++i) {
    if (outputs()[i].role != PortRole::features || desc.outputs[i].type == wanted) continue;
    if (!widens() || desc.device != Device::cpu) return "its precision is the same in and out";
    if (wanted != DataType::f32 || desc.precision == DataType::f64)
      return "out_precision may differ only as f32, from bf16 or f16";
    desc.outputs[i].type = wanted;
  }
  return "";
}

std::vector<PrimitiveDesc> Operator::offer(Views inputs, const Options& options,
                                           std::vector<std::string>& declined) const {
  const auto decline = [&](const Implementation& implementation, const std::string& why) {
    std::string line = fmt::format("{},{}", implementation.name, why);
    if (std::find(declined.begin(), declined.end(), line) == declined.end()) {
      declined.push_back(std::move(line));
    }
  };
  std::vector<PrimitiveDesc> offers;
  for (const Implementation& implementation : implementations()) {
    if (options.device && *options.device != implementation.device) continue;
    if (const std::string why =
            jit::why_not(implementation.isa, options.max_isa, implementation.code);
        !why.empty()) {
      decline(implementation, why);
      continue;
    }
    if (const std::string why = why_unusable(implementation.device); !why.empty()) {
      decline(implementation, why);
      continue;
    }
    const std::vector<PrimitiveDesc> wanted = formats(inputs, options, implementation.layouts);
    if (wanted.empty()) decline(implementation, what_it_takes(implementation, mixes_layouts()));
    for (PrimitiveDesc desc : wanted) {
      desc.implementation = implementation.name;
      desc.device = implementation.device;
      if (desc.precision == DataType::f64 && !implementation.takes_f64) {
        decline(implementation, "f64 has the reference alone, on the CPU");
        continue;
      }
      fill_ports(desc, inputs, options);
      std::string why =
          options.out_precision ? set_out_precision(desc, *options.out_precision) : "";
      if (why.empty() && implementation.why_not)
        why = implementation.why_not(desc, options.max_isa);
      if (!why.empty()) {
        decline(implementation, why);
        continue;
      }
      desc.cost = cost(desc, implementation.isa);
      offers.push_back(std::move(desc));
    }
  }
  return offers;
}

std::unique_ptr<Kernel> Operator::make_kernel(const PrimitiveDesc& desc) const {
  const std::vector<Implementation> all = implementations();
  return std::find_if(all.begin(), all.end(),
                      [&](const Implementation& one) { return one.name == desc.implementation; })
      ->make(desc);
}

}  // namespace roikit
