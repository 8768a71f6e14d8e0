// torchvision's stages that read a pyramid: its region proposal network, RetinaNet, FCOS and SSD.
// They differ in little, so one node serves Proposal in that dialect and DenseDetections.
#pragma once

#include "nodes/selection/heads/inputs.hpp"

namespace roikit {

enum class PyramidModel { rpn, retinanet, fcos, ssd };

struct PyramidRules {
  PyramidModel model;
  double score_threshold;  ///< A proposal must reach it, and a detection be above it.
  double iou_threshold;
  int before, after;      ///< The most of a level, or in SSD of a class; and the most of an image.
  double min_size = 0;    ///< Of a proposal.
  bool rectifies = true;  ///< FCOS's deltas go through a ReLU.

  PyramidInputs inputs() const {
    return {.maps_a_level = model == PyramidModel::fcos ? 3 : 2,
            .fewest_classes = model == PyramidModel::ssd ? 2 : 1,
            .most_classes = model == PyramidModel::rpn ? 1 : INT64_MAX};
  }
  /// Of the deltas that move a box's centre, and of those for its size.
  std::array<float, 2> divisors() const {
    return model == PyramidModel::ssd ? std::array{10.F, 5.F} : std::array{1.F, 1.F};
  }
};

NodePtr make_pyramid_node(const PyramidRules& rules, const std::string& label);

}  // namespace roikit
