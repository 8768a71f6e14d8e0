// GenerateProposals: its node and its dialect.
#include "nodes/selection/generate_proposals/task.hpp"
#include "nodes/selection/node.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {

namespace reference {
void run(const GenerateProposalsParams& p, Views inputs, Views outputs, Workspace& room);
}

namespace {

class GenerateProposals final : public SelectionNode<ProposalTask> {
 public:
  GenerateProposals(const GenerateProposalsParams& p, const std::string& label)
      : SelectionNode(
            "GenerateProposals",
            {{"im_info", PortRole::reals},
             {"anchors", PortRole::reals},
             {"deltas", PortRole::reals},
             {"scores", PortRole::reals}},
            {{.name = "rois", .role = PortRole::boxes, .counted_by = 4},
             {.name = "roi_scores", .role = PortRole::reals, .counted_by = 4},
             {.name = "counts", .role = PortRole::integers},
             {.name = "batch_indices", .role = PortRole::integers, .counted_by = 4, .extra = true},
             {.name = "count", .role = PortRole::integers, .extra = true}},
            label),
        params_(p) {
    if (!(p.min_size >= 0)) fail("min_size is {}; must be 0 or more", p.min_size);
    check_iou_threshold("nms_threshold", p.iou_threshold);
    check_range("pre_nms_count", p.before, 1, INT32_MAX);
    check_range("post_nms_count", p.after, 1, INT32_MAX);
    check_integer_type("count_type", p.count_type);
  }

 private:
  void check(Views given) const override {
    const Shape &info = given[0].shape(), &s = given[3].shape();
    check_shape("scores", s, {-1, -1, -1, -1}, "[N, A, H, W]");
    if (info != Shape{s[0], 3} && info != Shape{s[0], 4})
      fail("im_info has shape {0}; must be [{1}, 3] or [{1}, 4]", to_string(info), s[0]);
    const auto match = [&](std::size_t port, const Shape& wanted, const char* rule) {
      if (given[port].shape() != wanted)
        fail("{} has shape {}; must be {} = {}", input(port).name, to_string(given[port].shape()),
             rule, to_string(wanted));
    };
    match(1, {s[2], s[3], s[1], 4}, "[H, W, A, 4]");
    match(2, {s[0], 4 * s[1], s[2], s[3]}, "[N, A * 4, H, W]");
    check_score_count("scores", s, s[0]);
  }

  Selection plan_for(const Shape& scores) const {
    const int64_t all = scores[0] == 0 ? 0 : scores.elements() / scores[0],
                  walked = std::min<int64_t>(all, params_.before),
                  kept = std::min<int64_t>(walked, params_.after);
    // One empty list stands in for no image, so that the count is still written.
    return {.lists = std::max<int64_t>(scores[0], 1),
            .candidates = all,
            .scanned = all,
            .walked = walked,
            .kept = kept,
            .rule = {params_.iou_threshold, params_.inclusive ? 1.F : 0.F},
            .rows = scores[0] * kept};
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const int64_t rows = plan_for(given[3].shape()).rows;
    return port == 0 ? Shape{rows, 4}
                     : Shape{port == 2   ? given[3].shape()[0]
                             : port == 4 ? 1
                                         : rows};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return port == 2 ? params_.count_type : Operator::output_type(port, desc);
  }

  ProposalTask task(Views given, Views outputs) const override {
    const Shape& s = given[3].shape();
    return {{},
            plan_for(s),
            params_,
            reals_of(given[0]),
            reals_of(given[1]),
            reals_of(given[2]),
            reals_of(given[3]),
            static_cast<uint32_t>(s[1]),
            static_cast<uint32_t>(s[2] * s[3]),
            static_cast<int>(given[0].shape()[1]),
            data_of<float>(outputs, 0),
            data_of<float>(outputs, 1),
            s[0] == 0 ? nullptr : data_of<void>(outputs, 2),
            data_of<int64_t>(outputs, 3),
            data_of<int64_t>(outputs, 4)};
  }

  void run_reference(Views given, Views outputs, reference::Workspace& room) const override {
    reference::run(params_, given, outputs, room);
  }

  GenerateProposalsParams params_;
};

GenerateProposalsParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(
      attributes, {"min_size", "nms_threshold", "pre_nms_count", "post_nms_count", "normalized",
                   "nms_eta", "roi_num_type"});
  if (const float eta = read.finite("nms_eta", 1); eta != 1) fail("nms_eta is {}; must be 1", eta);
  return {read.finite("min_size"),
          read.finite("nms_threshold"),
          read.integer("pre_nms_count", 1, INT32_MAX),
          read.integer("post_nms_count", 1, INT32_MAX),
          !read.flag("normalized", true),
          read.integer_type("roi_num_type")};
}

}  // namespace

NodePtr make_node(const GenerateProposalsParams& params) {
  return entry_point("GenerateProposals",
                     [&] { return std::make_shared<GenerateProposals>(params, ""); });
}

OperatorEntry generate_proposals_entry() {
  return {"GenerateProposals",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<GenerateProposals>(from_openvino(attributes), label);
          }};
}

}  // namespace roikit
