// How a tensor gets from the format that it is made in to those that it is read in.
#pragma once

#include "roikit/node.hpp"

namespace roikit::graph {

/// The format from which one move makes `format`. These moves form a tree whose root is `origin`,
/// so readers share them, and no reader gets values that another's precision has rounded.
PortDesc made_from(const PortDesc& format, const PortDesc& origin);

/// A reorder on one device, or a copy to or from another.
class Move {
 public:
  Move(const Shape& shape, const PortDesc& from, const PortDesc& to, Isa max_isa);

  /// Empty for a copy.
  const std::optional<Primitive>& reorder() const { return reorder_; }
  /// With an estimated cost.
  const PrimitiveDesc& desc() const { return desc_; }
  void execute(Context& context, const TensorView& from, const TensorView& to) const;

 private:
  std::optional<Primitive> reorder_;
  PrimitiveDesc desc_;
};

}  // namespace roikit::graph
