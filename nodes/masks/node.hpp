// The base of this family's nodes, and the checks that they share.
#pragma once

#include "base/limits.hpp"
#include "nodes/masks/plane.hpp"
#include "runtime/operator.hpp"
#include "runtime/schema.hpp"

namespace roikit::masks {

/// Each has a reference, a loop that is compiled for each ISA, and CUDA.
class MaskOperator : public Operator {
 protected:
  using Operator::Operator;

  virtual std::unique_ptr<Kernel> cpu_kernel(Isa isa) const = 0;
  /// Write it as ROIKIT_IF_CUDA(a call into a .cu file).
  virtual Make cuda_kernel() const = 0;
  /// About how many bytes a call with such inputs reads and writes.
  virtual double bytes_moved(std::span<const Shape> inputs) const = 0;

 private:
  std::vector<Implementation> implementations() const final;
  double cost(const PrimitiveDesc& desc, Isa isa) const final;
};

/// The last two axes of `shape`, which must be within a map's limits.
Size plane_of(std::string_view port, const Shape& shape);

/// For a port that holds a height and a width. The first reads no data.
void check_size_shape(std::string_view port, const TensorView& given);
Size size_in(std::string_view port, const TensorView& given);
ExampleInput example_size(double height, double width);

/// Refuses a count that is not of the rows: axis 1 in a batch, and otherwise axis 0.
void check_count(std::string_view port, const TensorView& given, bool is_batch);

}  // namespace roikit::masks
