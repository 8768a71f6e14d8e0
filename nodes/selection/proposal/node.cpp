#include "nodes/selection/proposal/node.hpp"

#include "nodes/selection/heads/inputs.hpp"
#include "nodes/selection/heads/shortlists_on_cpu.hpp"
#include "nodes/selection/node.hpp"
#include "nodes/selection/proposal/anchors.hpp"
#include "nodes/selection/proposal/task.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const ProposalParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = ProposalParams;

class MapProposal final : public SelectionNode<MapProposalTask, P> {
 public:
  MapProposal(const P& p, const std::string& label)
      : SelectionNode(p, "Proposal", {{"scores"}, {"deltas"}, {"im_info", PortRole::reals}},
                      {{.name = "rois", .role = PortRole::boxes, .images_in = 3},
                       {.name = "roi_scores", .role = PortRole::reals},
                       {.name = "counts", .role = PortRole::integers},
                       {.name = "batch_indices", .role = PortRole::integers}},
                      label) {
    const std::size_t anchors = p.ratios.size() * p.scales.size();
    check_range("the number of ratios times that of scales", static_cast<int64_t>(anchors), 1,
                MapProposalTask::most_cell_anchors);
    for (std::size_t i = 0; i < anchors; ++i)
      first_cell_.push_back(first_cells_anchor<float>(p, i));
  }

  int64_t needed_bytes(Views given, DataType precision) const override {
    const int64_t scores = given[0].shape().elements() / (params_.logits ? 1 : 2);
    return scores * static_cast<int64_t>(size_of(precision));
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    const Shape& map = sizes.map;
    const auto side = [&](int axis) { return static_cast<double>(map[axis] * params_.stride); };
    return {{{map[0], 2 * cell_anchors(), map[2], map[3]}, Holds::scores},
            {{map[0], 4 * cell_anchors(), map[2], map[3]}, Holds::deltas},
            {.shape = {3}, .holds = Holds::reals, .numbers = {side(2), side(3), 1}}};
  }

 private:
  int64_t cell_anchors() const { return std::ssize(first_cell_); }
  bool is_opencv() const { return params_.form == P::Form::opencv; }

  std::size_t engine_outputs() const override { return 2; }

  void check(Views given) const override {
    const Shape& s = given[0].shape();
    check_feature_map("scores", s);
    if (s[1] != 2 * cell_anchors()) {
      fail("scores has shape {}; must have {} channels, two for each of {} ratios times {} scales",
           to_string(s), 2 * cell_anchors(), params_.ratios.size(), params_.scales.size());
    }
    if (const Shape deltas{s[0], 2 * s[1], s[2], s[3]}; given[1].shape() != deltas) {
      fail("deltas has shape {}; must be [N, A * 4, H, W] = {}", to_string(given[1].shape()),
           to_string(deltas));
    }
    check_image_facts("im_info", given[2].shape(), s[0], is_opencv() ? 2 : 3, 4);
    check_score_places(score_places(s), s[0]);
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const int64_t images = given[0].shape()[0], rows = images * params_.after;
    const std::array<Shape, 4> shapes{
        {{rows, 5}, is_opencv() ? Shape{rows, 1} : Shape{rows}, {images}, {rows}}};
    return shapes.at(port);
  }

  MapProposalTask task(Views given, Views outputs) const override {
    const Shape& s = given[0].shape();
    const auto anchors = static_cast<uint32_t>(cell_anchors()),
               pixels = static_cast<uint32_t>(s[2] * s[3]);
    MapProposalTask task{};
    task.maps = {.levels = {{.scores = head_map_of(given[0]),
                             .deltas = head_map_of(given[1]),
                             .channels = 2 * anchors,
                             .pixels = pixels,
                             .cell_anchors = anchors}},
                 .level_count = 1,
                 .layout = given[0].layout(),
                 .images = s[0],
                 .classes = 1,
                 .anchors = anchors * pixels};
    task.first_channel = anchors;
    task.least = is_opencv() && !params_.logits ? least_above(0) : -INFINITY;
    const float extra = params_.form == P::Form::tensorflow ? 0 : 1;
    task.plan_for(params_.before, params_.after,
                  {static_cast<float>(params_.iou_threshold), extra});
    task.plan.rows = s[0] * params_.after;
    task.plan.packed = false;
    std::ranges::copy(first_cell_, task.first_cell);
    task.form = params_.form;
    task.width = static_cast<uint32_t>(s[3]);
    task.stride = params_.stride;
    task.min_size = is_opencv() ? 0 : static_cast<float>(params_.min_size);
    task.centre_divisor = static_cast<float>(params_.centre_divisor);
    task.size_divisor = static_cast<float>(params_.size_divisor);
    task.logits = params_.logits;
    task.clip_before = params_.clip_before;
    task.clip_after = params_.clip_after;
    task.normalize = params_.normalize;
    task.info = image_facts_of(given[2], Fault::im_info);
    task.rois = data_of<float>(outputs, 0);
    task.roi_scores = data_of<float>(outputs, 1);
    task.counts = data_of<int64_t>(outputs, 2);
    task.batch_indices = data_of<int64_t>(outputs, 3);
    return task;
  }

  // The candidates are cut whenever they are twice too many.
  ReferenceSizes reference_sizes(const Selection& plan) const override {
    return {.candidates = 2 * plan.candidates, .walked = plan.walked, .kept = plan.kept};
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const TensorDesc scores{desc.input_shapes[0], desc.precision, desc.layout};
    // With channels last, the background's scores cannot be passed over in vectors.
    return stage_cost(desc, isa, static_cast<int64_t>(scores.bytes()),
                      desc.layout == Layout::nspc ? 4 : 1);
  }

  std::vector<Corners> first_cell_;
};

}  // namespace

NodePtr make_map_proposal(const ProposalParams& params, const std::string& label) {
  return std::make_shared<MapProposal>(params, label);
}

}  // namespace roikit
