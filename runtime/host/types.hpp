// The types that a node is asked to take a binding's arrays in.
#pragma once

#include "roikit/node.hpp"
#include "runtime/host/foreign.hpp"

namespace roikit::host {

/// Each array keeps its type where its port takes that. Otherwise boxes in integers become reals,
/// and ids in reals become i64. Python's own floats have no width of their own: they are f32,
/// unless the call is in f64. `literals` says which inputs are such numbers, if any are.
std::vector<DataType> types_for(const Node& node, std::span<const Foreign> inputs,
                                const std::vector<bool>& literals = {});

/// Whether inputs of those types make a node work in f64.
bool works_in_f64(const Node& node, List<DataType> types);

/// Refuses an array that is no feature map's type.
DataType map_type(std::string_view name, const Foreign& map);

}  // namespace roikit::host
