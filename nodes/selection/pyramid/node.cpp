// The node of the stages that read a pyramid.
#include "nodes/selection/heads/shortlists_on_cpu.hpp"
#include "nodes/selection/packed_ports.hpp"
#include "nodes/selection/pyramid/rules.hpp"
#include "nodes/selection/pyramid/task.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const PyramidRules& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using Model = PyramidModel;

// The least logit whose sigmoid reaches a score, by bisection over the floats in their order.
float least_logit(float score) {
  Key low = key_of(-INFINITY, 0) >> 32, high = key_of(INFINITY, 0) >> 32;
  while (low < high) {
    const Key middle = (low + high) / 2;
    if (same_sigmoid(score_of(middle << 32)) >= score) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return score_of(low << 32);
}

template <class Task>
class PyramidNode : public SelectionNode<Task, PyramidRules> {
 public:
  PyramidNode(const PyramidRules& p, const std::string& label)
      : SelectionNode<Task, PyramidRules>(
            p, p.model == Model::rpn ? "Proposal" : "DenseDetections", PyramidInputs::ports(),
            p.model == Model::rpn ? proposal_ports() : detection_ports(), label),
        least_score_(p.model == Model::rpn ? static_cast<float>(p.score_threshold)
                                           : least_above(p.score_threshold)) {}

  int64_t needed_bytes(Views given, DataType precision) const override {
    std::vector<Shape> shapes;
    for (const TensorView& input : given) shapes.push_back(input.shape());
    return rules().inputs().score_bytes(shapes, precision, Layout::ncsp);
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    const Model model = rules().model;
    const double passing = model == Model::retinanet ? 0.001 : 0.01;
    // A threshold of 0 passes all, and then these are simply low scores.
    const double threshold = std::clamp(rules().score_threshold, 0.001, 0.5);
    const ExampleInput logits{.holds = ExampleInput::Holds::logits,
                              .classes = model == Model::ssd ? sizes.classes : 0,
                              .numbers = {std::log(threshold / (1 - threshold)), passing}};
    return rules().inputs().example(sizes.map, model == Model::rpn ? 1 : sizes.classes, logits);
  }

 protected:
  const PyramidRules& rules() const { return this->params_; }

  // Sets what both tasks have.
  void add_boxes(Task& task, Views given, Views outputs) const {
    const auto [centre, size] = rules().divisors();
    const Shape& anchors = given[1].shape();
    task.anchors = {reals_of(given[1]), anchors.rank() == 3 ? 4 * anchors[1] : 0};
    task.coder = {{centre, centre, size, size}, image_facts_of(given[0], Fault::image_sizes)};
    task.rows = packed_rows_of(outputs, images_of(given));
  }

  const float least_score_;

 private:
  static int64_t images_of(Views given) { return given[PyramidInputs::first_map].shape()[0]; }

  std::size_t engine_outputs() const override { return this->outputs().size() - own_packed_ports; }
  void check(Views given) const override { rules().inputs().check(given); }
  Shape output_shape(std::size_t port, Views given) const override {
    return packed_shape(this->outputs()[port], images_of(given), this->task(given, {}).plan.rows);
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    // Against one plain read. A softmax gathers its tiles from any layout but the planar one.
    const double passes = rules().model != Model::ssd ? 1 : desc.layout == Layout::ncsp ? 2 : 3;
    return stage_cost(desc, isa,
                      rules().inputs().score_bytes(desc.input_shapes, desc.precision, desc.layout),
                      passes);
  }
};

class SigmoidNode final : public PyramidNode<SigmoidTask> {
 public:
  using PyramidNode::PyramidNode;

 private:
  SigmoidTask task(Views given, Views outputs) const override {
    SigmoidTask task{};
    task.maps = rules().inputs().maps_of(given);
    task.least = least_rank_;
    task.plan_for(rules().before, rules().after, {rounded_down(rules().iou_threshold)});
    task.plan.rows = task.maps.images * task.plan.kept;
    if (least_score_ > 1) task.plan.kept = 0;  // which no bar on a logit could say
    task.makes_proposals = rules().model == Model::rpn;
    task.is_fcos = rules().model == Model::fcos;
    task.least_distance = rules().rectifies ? 0 : -INFINITY;
    task.min_size = static_cast<float>(rules().min_size);
    add_boxes(task, given, outputs);
    return task;
  }

  // A level's candidates are cut whenever they are twice too many.
  ReferenceSizes reference_sizes(const Selection& plan) const override {
    return {.candidates = 2 * plan.candidates, .walked = plan.walked, .kept = plan.kept};
  }

  const float least_rank_ = rules().model == Model::fcos ? least_score_ : least_logit(least_score_);
};

class SsdNode final : public PyramidNode<SsdTask> {
 public:
  using PyramidNode::PyramidNode;

 private:
  SsdTask task(Views given, Views outputs) const override {
    SsdTask task{};
    task.tiles = SoftmaxTiles::of(rules().inputs().maps_of(given), least_score_);
    add_boxes(task, given, outputs);
    const HeadMaps& maps = task.tiles.maps;
    const int64_t classes = maps.classes, walked = std::min<int64_t>(rules().before, maps.anchors),
                  kept = std::min<int64_t>(rules().after, walked);
    // One empty list stands in for no image, so that the count is still written.
    task.plan = maps.images == 0
                    ? Selection{.lists = 1}
                    : Selection{.lists = maps.images * classes,
                                .candidates = maps.anchors,
                                .lists_a_unit = classes,
                                .scanned = task.tiles.image_size(),
                                .walked = walked,
                                .kept = kept,
                                .rule = {rounded_down(rules().iou_threshold)},
                                .lists_a_merge = classes,
                                .cut = rules().after,
                                .by_score = true,
                                .rows = maps.images *
                                        std::min<int64_t>(rules().after, (classes - 1) * kept)};
    return task;
  }

  // All classes of an image are suppressed in one walk.
  ReferenceSizes reference_sizes(const Selection& plan) const override {
    return {.candidates = plan.lists_a_unit * plan.candidates,
            .walked = plan.lists_a_unit * plan.walked,
            .kept = std::min(plan.cut, plan.lists_a_unit * plan.walked)};
  }
};

}  // namespace

NodePtr make_pyramid_node(const PyramidRules& rules, const std::string& label) {
  if (rules.model == Model::ssd) return std::make_shared<SsdNode>(rules, label);
  return std::make_shared<SigmoidNode>(rules, label);
}

}  // namespace roikit
