#include "nodes/common/operator.hpp"

#include <algorithm>

#include "jit/base/fail.hpp"
#include "jit/isa.hpp"
#include "layouts/strides.hpp"

namespace roikit {
namespace {

bool has(const std::vector<Port>& ports, PortRole role) {
  return std::any_of(ports.begin(), ports.end(), [&](const Port& p) { return p.role == role; });
}

// The values that one choice of a descriptor may take. An operator without it ignores the option.
template <class T, std::size_t N>
std::vector<T> choices(bool applies, const std::optional<T>& wanted, const std::array<T, N>& all) {
  if (!applies) return {all.front()};
  if (wanted) return {*wanted};
  return {all.begin(), all.end()};
}

}  // namespace

std::vector<Implementation> cpu_implementations(VectorCode code, const MakeForIsa& make) {
  const auto for_isa = [&](std::string_view name, Isa isa) {
    return Implementation{name, Device::cpu, isa,
                          [make, isa](const PrimitiveDesc& desc) { return make(isa, desc); }};
  };
  const bool jit = code == VectorCode::generated;
  return {for_isa(jit ? "jit_avx512" : "avx512", Isa::avx512),
          for_isa(jit ? "jit_avx2" : "avx2", Isa::avx2), for_isa("ref", Isa::ref)};
}

int64_t Operator::needed_bytes(Views given, DataType precision) const {
  int64_t bytes = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const bool typed = takes_precision(inputs()[i].role);
    bytes += given[i].shape().elements() *
             static_cast<int64_t>(size_of(typed ? precision : given[i].type()));
  }
  return bytes;
}

DataType Operator::output_type(std::size_t /*port*/, DataType precision) const { return precision; }

std::vector<PrimitiveDesc> Operator::formats(Views given, const Options& options) const {
  const bool maps_in = has(inputs(), PortRole::features);
  const bool maps_out = has(outputs(), PortRole::features);
  const bool typed = maps_in || has(inputs(), PortRole::values) || has(outputs(), PortRole::values);
  const auto wanted_out = options.out_layout ? options.out_layout : options.layout;
  std::vector<PrimitiveDesc> all;
  PrimitiveDesc desc;
  for (const TensorView& input : given) desc.input_shapes.push_back(input.shape());
  for (const DataType precision : choices(typed, options.precision, all_precisions)) {
    for (const Layout layout : choices(maps_in, options.layout, all_layouts)) {
      for (const Layout out_layout : choices(maps_out, wanted_out, all_layouts)) {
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

void Operator::fill_ports(PrimitiveDesc& desc, Views given) const {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const PortRole role = inputs()[i].role;
    const bool map = role == PortRole::features;
    desc.inputs.push_back({takes_precision(role) ? desc.precision : given[i].type(),
                           map ? desc.layout : Layout::ncsp,
                           role == PortRole::sizes ? Device::cpu : desc.device});
  }
  for (std::size_t i = 0; i < outputs().size(); ++i) {
    const bool map = outputs()[i].role == PortRole::features;
    desc.outputs.push_back(
        {output_type(i, desc.precision), map ? desc.out_layout : Layout::ncsp, desc.device});
  }
}

std::vector<PrimitiveDesc> Operator::offer(Views inputs, const Options& options,
                                           std::vector<std::string>& declined) const {
  const auto decline = [&](const Implementation& implementation, const std::string& why) {
    std::string line = fmt::format("{},{}", implementation.name, why);
    if (std::find(declined.begin(), declined.end(), line) == declined.end()) {
      declined.push_back(std::move(line));
    }
  };
  const std::vector<PrimitiveDesc> wanted = formats(inputs, options);
  if (wanted.empty()) declined.emplace_back("all,the output's layout must be the input's");
  std::vector<PrimitiveDesc> offers;
  for (const Implementation& implementation : implementations()) {
    if (options.device && *options.device != implementation.device) continue;
    if (const std::string why = jit::why_not(implementation.isa, options.max_isa); !why.empty()) {
      decline(implementation, why);
      continue;
    }
    for (PrimitiveDesc desc : wanted) {
      desc.implementation = implementation.name;
      desc.device = implementation.device;
      fill_ports(desc, inputs);
      const std::string why =
          implementation.why_not ? implementation.why_not(desc, options.max_isa) : "";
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
