// HeatmapKeypoints: its node and its schema.
#include "nodes/masks/heatmap_keypoints/job.hpp"
#include "nodes/masks/node.hpp"

namespace roikit {
namespace masks {
namespace {

class HeatmapKeypoints final : public MaskOperator {
 public:
  explicit HeatmapKeypoints(const std::string& label)
      : MaskOperator("HeatmapKeypoints",
                     {{.name = "maps", .role = PortRole::reals, .takes_whole_count = true},
                      {.name = "rois", .role = PortRole::reals, .takes_whole_count = true}},
                     {{.name = "keypoints", .role = PortRole::reals, .rows_of = 1},
                      {.name = "scores", .role = PortRole::reals, .rows_of = 1}},
                     label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr int64_t joints = 17, side = 56;  // as in Keypoint R-CNN
    return {{{sizes.boxes, joints, side, side}},
            {.shape = {sizes.boxes, 4},
             .holds = ExampleInput::Holds::corners,
             .height = example_height,
             .width = example_width}};
  }

 private:
  void check(Views given) const override {
    const Shape &maps = given[0].shape(), &rois = given[1].shape();
    if (maps.rank() != 4) fail("maps has shape {}; must be [R, K, h, w]", to_string(maps));
    plane_of("maps", maps);
    check_range("the number of maps' rows", maps[0], 0, max_boxes);
    if (rois != Shape{maps[0], 4})
      fail("rois has shape {}; must be [{}, 4], one for each row of maps", to_string(rois),
           maps[0]);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const Shape& maps = given[0].shape();
    return port == 0 ? Shape{maps[0], maps[1], 3} : Shape{maps[0], maps[1]};
  }

  std::unique_ptr<Kernel> cpu_kernel(Isa isa) const override { return make_cpu_keypoints(isa); }
  Make cuda_kernel() const override {
    [[maybe_unused]] const std::string own_label = label();
    return ROIKIT_IF_CUDA(make_cuda_keypoints(own_label));
  }
  double bytes_moved(std::span<const Shape> given) const override {
    constexpr double passes = 4;  // a box has about so many rows for each of its map's
    return passes * sizeof(float) * static_cast<double>(given[0].elements());
  }
};

NodePtr make(const HeatmapKeypointsParams& /*params*/, const std::string& label) {
  return std::make_shared<HeatmapKeypoints>(label);
}

}  // namespace
}  // namespace masks

NodePtr make_node(const HeatmapKeypointsParams& params) {
  return masks::make(params, "HeatmapKeypoints");
}

[[gnu::cold]] OperatorSchema heatmap_keypoints_schema() {
  const DialectOf<HeatmapKeypointsParams> torchvision{.dialect = Dialect::torchvision,
                                                      .operator_names = {"heatmaps_to_keypoints"},
                                                      .make = masks::make};
  return {.name = "HeatmapKeypoints",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.boxes = 100}}};
}

}  // namespace roikit
