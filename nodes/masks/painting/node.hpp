// What the nodes of PasteMasks, PrototypeMasks and ScaleMasks share: their outputs and kernels.
#pragma once

#include "nodes/masks/node.hpp"
#include "nodes/masks/painting/job.hpp"

namespace roikit::masks {

class PaintingNode : public MaskOperator {
 protected:
  /// Full masks follow the rows of the input `rows_of`. The inputs that hold sizes come last.
  PaintingNode(std::string op, std::vector<Port> inputs, int rows_of, MaskOutput output,
               Shade shade, const std::string& label);

  /// A call's job, but for its shade and its outputs. It refuses bad sizes.
  virtual Job sources_of(Views inputs) const = 0;
  /// Those of full masks that come before the height and the width.
  virtual Shape leading_axes(Views inputs) const = 0;
  virtual DataType pixel_type(const PrimitiveDesc& desc) const = 0;

  const Shade& shade() const { return shade_; }

 private:
  Job job_of(Views inputs, Views outputs) const;

  std::size_t engine_outputs() const final { return output_ == MaskOutput::full ? 1 : 2; }
  Shape output_shape(std::size_t port, Views inputs) const final;
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const final;
  std::unique_ptr<Kernel> cpu_kernel(Isa isa) const final;
  Make cuda_kernel() const final;
  double bytes_moved(std::span<const Shape> inputs) const final;

  MaskOutput output_;
  Shade shade_;
  int rows_of_;
};

/// For an input that has a row for each mask.
Port row_port(std::string name, PortRole role = PortRole::reals);

template <class Params>
AttributeOf<Params> output_attribute() {
  return {"output",
          choice(&Params::output, {{"full", MaskOutput::full},
                                   {"cropped", MaskOutput::cropped},
                                   {"rle", MaskOutput::run_lengths}}),
          {.fallback = "full"}};
}

}  // namespace roikit::masks
