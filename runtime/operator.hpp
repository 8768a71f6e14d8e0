// The base of roikit's own nodes: it turns an ordered list of implementations into descriptors.
#pragma once

#include <functional>
#include <string_view>

#include "base/arithmetic.hpp"
#include "base/roles.hpp"
#include "jit/isa.hpp"
#include "layouts/strides.hpp"
#include "roikit/node.hpp"
#include "runtime/backend.hpp"
#include "runtime/example.hpp"

namespace roikit {

inline bool has_role(const std::vector<Port>& ports, PortRole role) {
  return std::ranges::count(ports, role, &Port::role) > 0;
}

/// Whether a descriptor's precision means anything to the node.
inline bool has_precision(const Node& node) {
  return has_role(node.inputs(), PortRole::features) || has_role(node.inputs(), PortRole::values) ||
         has_role(node.outputs(), PortRole::values);
}

/// That of the output maps, if it is not the descriptor's own.
std::optional<DataType> out_precision_of(const Node& node, const PrimitiveDesc& desc);

inline bool is_reference(const PrimitiveDesc& desc) { return desc.implementation == "ref"; }

using jit::VectorCode;

using Make = std::function<std::unique_ptr<Kernel>(const PrimitiveDesc&)>;

struct Implementation {
  std::string_view name;
  Device device;
  Isa isa;  ///< What it needs of the CPU.
  Make make;
  /// Why it declines a descriptor, or nothing. Without this it takes all.
  std::function<std::string(const PrimitiveDesc&, Isa cap)> why_not{};
  std::vector<Layout> layouts{all_layouts.begin(), all_layouts.end()};  ///< Of feature maps.
  VectorCode code = VectorCode::generated;
  bool takes_f64 = false;  ///< The reference does.
};

using MakeForIsa = std::function<std::unique_ptr<Kernel>(Isa, const PrimitiveDesc&)>;

/// The AVX-512 and AVX2 implementations and the reference, best first, after those in `before`.
std::vector<Implementation> cpu_implementations(VectorCode code, const MakeForIsa& make,
                                                std::vector<Implementation> before = {});

/// In planes and with channels last. Write `make` as ROIKIT_IF_CUDA(a call into a .cu file).
Implementation cuda_implementation(Make make);

/// Estimated microseconds for a GPU to move so many bytes.
double device_cost(Device device, double bytes);

/// The same, in planes and with channels last alone.
std::vector<Implementation> without_blocks(std::vector<Implementation> implementations);

/// Estimated microseconds for `passes` of the sigmoid over input 0.
double activation_cost(const PrimitiveDesc& desc, Isa isa, double passes);

class Operator : public Node {
 public:
  /// The bytes that the answer depends on, for the memory floor. `inputs` are planar, on the host,
  /// and have been accepted by a call; their feature maps count as if they were in `precision`.
  virtual int64_t needed_bytes(Views inputs, DataType precision) const;

  /// What a call of those sizes is given in a usual detector.
  virtual std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const = 0;

  /// If its boxes must all be on one image: a node that is alike but for taking `rois [R, 5]`.
  virtual NodePtr for_any_batch() const { return nullptr; }

  /// Its gradient node, whose errors open with `label`. Null if the operator has none.
  virtual NodePtr backward(const std::string& /*label*/) const { return nullptr; }

 protected:
  using Node::Node;

  /// Best first. Descriptors, selection, tests and benchmarks all follow this list.
  virtual std::vector<Implementation> implementations() const = 0;
  /// Estimated microseconds. `desc` is complete but for its cost.
  virtual double cost(const PrimitiveDesc& desc, Isa isa) const = 0;
  /// Whether an output's layout may differ from the input's.
  virtual bool mixes_layouts() const { return false; }
  /// Whether, on the CPU, it can write f32 maps from bf16 or f16 ones.
  virtual bool widens() const { return false; }
  /// By default it follows from the port's role. `desc` has its precision and its inputs.
  virtual DataType output_type(std::size_t port, const PrimitiveDesc& desc) const;

 private:
  std::vector<PrimitiveDesc> offer(Views inputs, const Options& options,
                                   std::vector<std::string>& declined) const final;
  std::unique_ptr<Kernel> make_kernel(const PrimitiveDesc& desc) const final;

  std::vector<PrimitiveDesc> formats(Views inputs, const Options& options,
                                     const std::vector<Layout>& layouts) const;
  void fill_ports(PrimitiveDesc& desc, Views inputs, const Options& options) const;
  /// Gives the output maps that precision, or says why they cannot have it.
  std::string set_out_precision(PrimitiveDesc& desc, DataType wanted) const;
};

}  // namespace roikit
