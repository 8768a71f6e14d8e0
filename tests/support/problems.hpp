// Draws small calls of every operator, with awkward values, for the property tests and the fuzzer.
#pragma once

#include <functional>

#include "tests/support/inputs.hpp"

namespace roikit::test {

/// Gives a whole number in [least, most].
using Choose = std::function<int(int least, int most)>;

struct Problem {
  NodePtr node;
  Inputs inputs;
  /// The inputs that have a row for each row of the output. Only pooling has any.
  std::vector<std::size_t> box_ports{};
  /// Whether it ranks and suppresses, which every implementation must do to the bit.
  bool exact = false;
  /// If the node takes a maximum of samples, one that averages the same samples.
  NodePtr averaging{};
};

Problem draw_pooling(const Choose& choose);
Problem draw_selection(const Choose& choose);
/// Anchors, proposals, and the detections of one-stage and two-stage detectors.
Problem draw_stage(const Choose& choose);
/// Prior boxes, and the YOLO operators.
Problem draw_decoding(const Choose& choose);

/// How a descriptor's outputs differ from the reference's; empty if they do not.
std::string difference_from_reference(const Problem& problem, const PrimitiveDesc& desc,
                                      const std::vector<Tensor>& outputs);

}  // namespace roikit::test
