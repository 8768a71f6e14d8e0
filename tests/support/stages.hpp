// Calls of the stages at the sizes of a small detector.
#pragma once

#include "perf/cases/synthetic.hpp"
#include "tests/support/inputs.hpp"

namespace roikit::test {

/// One of each kind, on two images where a shape can say so. `map` is that of the finest level.
inline std::vector<cases::Case> stage_examples(const Shape& map) {
  std::vector<cases::Recipe> recipes{
      {.op = "Anchors", .shape = map},
      {.op = "DefaultBoxes", .shape = map},
      {.op = "Proposal", .attributes = {{"pre_nms_topn", 700}}, .shape = map},
      {.op = "Proposal",
       .attributes = {{"framework", "tensorflow"}, {"score_activation", true}, {"min_size", 100}},
       .shape = map},
      {.op = "Proposal",
       .dialect = "torchvision",
       .attributes = {{"pre_nms_top_n", 300}},
       .shape = map},
      {.op = "RoiDetections", .boxes = 300, .classes = 21}};
  for (const char* model : {"retinanet", "fcos", "ssdlite"})
    recipes.push_back({.op = "DenseDetections",
                       .attributes = {{"model", model}, {"topk_candidates", 50}},
                       .shape = map,
                       .classes = 11});
  std::vector<cases::Case> all(recipes.size());
  std::ranges::transform(recipes, all.begin(), cases::make_workload);
  return all;
}

}  // namespace roikit::test
