// A case's inputs, whose shapes are checked before their values are read or made.
#pragma once

#include <filesystem>

#include "roikit/node.hpp"
#include "src/files/npy.hpp"

namespace roikit::cases {

/// An input this small costs nothing to make before the check. Those whose values set a shape, and
/// which the check therefore reads, are all smaller.
constexpr std::int64_t small_input = 1024;

/// Refuses what the node would for the inputs' types and shapes, and for its outputs' sizes. Only
/// the small inputs need to have data.
void check_shapes(const Node& node, const std::vector<Tensor>& inputs);

/// An entry of a case's `inputs`.
struct Source {
  std::filesystem::path file;  ///< Empty for seeded random values.
  files::NpyContents contents;
};

/// Each input in the kind of number that its port takes: integer boxes become f32, and whole floats
/// become integers.
std::vector<Tensor> read_inputs(const Node& node, const std::vector<Source>& sources);

/// Reads again, as f64, the inputs that f32 has rounded.
void restore_f64(const std::vector<Source>& sources, std::vector<Tensor>& inputs);

}  // namespace roikit::cases
