// Lets a node's boxes feed any reader of boxes, whatever form that takes them in.
#pragma once

#include "nodes/tensor/box_rows/box_rows.hpp"
#include "src/graph/model.hpp"

namespace roikit::graph {

/// Whether a value's rows are boxes that name their images.
inline bool carries_images(const Value& value) {
  const bool by_image = value.shape.rank() == 3 && value.shape[2] == 4 && is_real(value.type);
  return by_image || value.images != no_value;
}

/// The node that must stand between a reader's port and its source, if any. `sources` are the
/// values that the reader is given.
std::optional<BoxRowsParams> adapter_for(const Model& model, const Node& reader, std::size_t port,
                                         std::span<const int> sources);

/// The reader itself or, if it is given boxes of several images and has room for one alone, its
/// twin for any batch.
NodePtr reader_for(const Model& model, const NodePtr& reader, std::span<const int> sources);

}  // namespace roikit::graph
