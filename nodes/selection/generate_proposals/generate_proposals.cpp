// GenerateProposals: its node and its schema.
#include "nodes/selection/generate_proposals/task.hpp"
#include "nodes/selection/packed_ports.hpp"

namespace roikit {

namespace reference {
template <class Real>
void run(const GenerateProposalsParams& p, Views inputs, Views outputs, Workspace<Real>& room);
}

namespace {

using P = GenerateProposalsParams;

class GenerateProposals final : public SelectionNode<ProposalTask, P> {
 public:
  GenerateProposals(const P& p, const std::string& label)
      : SelectionNode(p, "GenerateProposals",
                      {{"im_info", PortRole::reals},
                       {"anchors", PortRole::reals},
                       {"deltas", PortRole::reals},
                       {"scores", PortRole::reals}},
                      proposal_ports(), label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    using Holds = ExampleInput::Holds;
    constexpr int stride = 16;
    const Shape& map = sizes.map;
    const auto height = static_cast<double>(stride * map[2]),
               width = static_cast<double>(stride * map[3]);
    return {{.shape = {map[0], 3}, .holds = Holds::reals, .numbers = {height, width, 1}},
            {.shape = {map[2], map[3], map[1], 4},
             .holds = Holds::corners,
             .height = height,
             .width = width},
            {{map[0], 4 * map[1], map[2], map[3]}, Holds::deltas},
            {map, Holds::scores}};
  }

 private:
  std::size_t engine_outputs() const override { return 3; }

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
    if (given[1].shape() != Shape{s[2] * s[3] * s[1], 4})  // as Anchors gives them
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
            .rule = {static_cast<float>(params_.iou_threshold), params_.inclusive ? 1.F : 0.F},
            .rows = scores[0] * kept};
  }

  Shape output_shape(std::size_t port, Views given) const override {
    const Shape& scores = given[3].shape();
    return packed_shape(outputs()[port], scores[0], plan_for(scores).rows);
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return port == 2 ? params_.count_type : Operator::output_type(port, desc);
  }

  ProposalTask task(Views given, Views outputs) const override {
    const Shape& s = given[3].shape();
    return {.plan = plan_for(s),
            .min_size = static_cast<float>(params_.min_size),
            .info = reals_of(given[0]),
            .anchors = reals_of(given[1]),
            .deltas = reals_of(given[2]),
            .scores = reals_of(given[3]),
            .anchor_count = static_cast<uint32_t>(s[1]),
            .pixels = static_cast<uint32_t>(s[2] * s[3]),
            .info_size = static_cast<int>(given[0].shape()[1]),
            .rows = packed_rows_of(outputs, s[0])};
  }
};

struct Fields {
  Field<P> min_size{"min_size", &P::min_size, rule::at_least(0)};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> before{"before", &P::before, rule::whole(1)}, after{"after", &P::after, rule::whole(1)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.min_size, f.iou_threshold, f.before, f.after);
  check_index_type("count_type", p.count_type);
  return std::make_shared<GenerateProposals>(p, label);
}

}  // namespace

NodePtr make_node(const GenerateProposalsParams& params) {
  return entry_point("GenerateProposals", [&] { return make(params, "GenerateProposals"); });
}

[[gnu::cold]] OperatorSchema generate_proposals_schema() {
  const Fields f;
  const Field<P> normalized{rule::flag(), [](P& p, Numbers flag) { p.inclusive = flag[0] == 0; }};
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .attributes = {{"min_size", f.min_size, {.example = 0}},
                     {"nms_threshold", f.iou_threshold, {.example = 0.7}},
                     {"pre_nms_count", f.before, {.example = 6000}},
                     {"post_nms_count", f.after, {.example = 1000}},
                     {"normalized", normalized, {.fallback = true}},
                     // The engine refuses any other value too.
                     {"nms_eta", only_checked<P>(rule::finite(1, 1)), {.fallback = 1}},
                     {"roi_num_type", index_type_by_name(&P::count_type), {.fallback = "i64"}}},
      .make = make};
  return {.name = "GenerateProposals",
          .dialects = {openvino},
          .example = {Dialect::openvino, {.map = {1, 15, 50, 76}}}};
}

}  // namespace roikit
