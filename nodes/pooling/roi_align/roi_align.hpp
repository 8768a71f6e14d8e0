// RoiAlign, as the other files of this folder and PsRoiAlign see it.
#pragma once

#include "nodes/pooling/node.hpp"
#include "nodes/pooling/roi_align/geometry.hpp"

namespace roikit {

/// Checks the parameters.
RoiAlignGeometry geometry_of(const RoiAlignParams& params);
NodePtr make_roi_align(const RoiAlignParams& params, const std::string& label);
float reference_value(const RoiAlignGeometry& geometry, const OutputElement& element);

}  // namespace roikit
