// SoftNms: its node and its schema.
#include "nodes/selection/class_lists.hpp"
#include "nodes/selection/one_list.hpp"
#include "nodes/selection/soft_nms/walk.hpp"

namespace roikit {

using P = SoftNmsParams;

namespace reference {
template <class Real>
void run(const P& p, Views inputs, Views outputs, Workspace<Real>& room);
}

template <class Real>
DecayOf<Real> DecayOf<Real>::of(const P& p, Views inputs) {
  const auto just_above = [](Real value) { return std::nextafter(value, Real{INFINITY}); };
  DecayOf own{.form = p.form,
              .kind = p.decay,
              .centres = p.centres,
              .extra = p.inclusive ? Real{1} : 0,
              .least_iou = static_cast<Real>(p.iou_threshold),
              .sigma = static_cast<Real>(p.sigma),
              .least_score = static_cast<Real>(p.score_threshold)};
  if (p.form == Form::opencv) own.least_iou = just_above(own.least_iou);
  if (p.form != Form::openvino) return own;

  class_lists_of(inputs, true, true);
  const auto setting = [&](std::size_t port) {
    return inputs.size() > port ? reals_of(inputs[port]).as<Real>(0) : 0;
  };
  const Real threshold = setting(4), sigma = setting(5);
  if (!(sigma >= 0 && std::isfinite(sigma)))
    fail("soft_nms_sigma is {}; must be finite, and 0 or more", sigma);
  // A negative score would rise as it decays.
  if (sigma > 0 && threshold < 0)
    fail("score_threshold is {}; with soft_nms_sigma it must be 0 or more", threshold);
  own.removes = sigma == 0;
  own.kind = own.removes ? Kind::to_zero : Kind::gaussian;
  own.least_iou = setting(3);
  own.sigma = own.removes ? 1 : 2 * sigma;
  own.least_score = just_above(threshold);
  return own;
}
template struct DecayOf<float>;
template struct DecayOf<double>;

namespace {

constexpr OneList one_list{.numbers = 4, .with_boxes = true, .has_groups = false};

std::vector<Port> ports_of(const P& p) {
  if (p.form != P::Form::openvino) return one_list.inputs();
  std::vector<Port> ports = class_list_ports(true);
  ports.push_back(sigma_port());
  return ports;
}

class SoftNms final : public SelectionNode<SoftNmsTask, P> {
 public:
  SoftNms(const P& p, const std::string& label)
      : SelectionNode(p, "SoftNms", ports_of(p),
                      p.form == P::Form::openvino ? scored_row_ports() : one_list.outputs(),
                      label) {}

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    if (!per_class()) return one_list.example(sizes);
    std::vector<ExampleInput> all = class_list_example(sizes, 4);
    all.back().numbers = {0.001};
    all.push_back({.shape = {1}, .holds = ExampleInput::Holds::reals, .numbers = {0.25}});
    return all;
  }

 private:
  bool per_class() const { return params_.form == P::Form::openvino; }

  std::size_t engine_outputs() const override { return outputs().size() - 1; }

  void check(Views given) const override {
    if (per_class()) return check_class_lists(given, 4);
    one_list.check(*this, given);
  }
  void check_settings(Views given) const override { Decay::of(params_, given); }

  Shape output_shape(std::size_t port, Views given) const override {
    if (!per_class()) return one_list.output_shape(outputs()[port], given);
    return port < 2 ? Shape{class_lists_of(given, false).plan.rows, 3} : Shape{1};
  }
  DataType output_type(std::size_t port, const PrimitiveDesc& desc) const override {
    return per_class() && port % 2 == 0 ? params_.index_type : Operator::output_type(port, desc);
  }

  SoftNmsTask task(Views given, Views outputs) const override {
    SoftNmsTask task{per_class() ? class_lists_of(given, false)
                                 : one_list.task(given, outputs, {})};
    task.plan.suppresses = false;
    if (per_class()) {
      task.selected = selected_rows_of(outputs);
      task.plan.by_score = params_.by_score;
    } else if (params_.most > 0) {
      task.plan.kept = std::min<int64_t>(task.plan.kept, params_.most);
    }
    if (outputs.empty()) return task;
    task.decay = Decay::of(params_, given);
    task.least = params_.form == P::Form::mmcv ? -INFINITY : task.decay.least_score;
    return task;
  }

  ReferenceSizes reference_sizes(const Selection& plan) const override {
    return {.candidates = plan.lists * plan.kept + plan.candidates, .walked = 0, .kept = 0};
  }
};

struct Fields {
  Field<P> form{"form", &P::form, rule::up_to(P::Form::openvino)};
  Field<P> decay{"decay", &P::decay, rule::up_to(P::Decay::to_zero)};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> sigma{"sigma", &P::sigma, rule::positive()};
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite(0)};
  Field<P> most{"most", &P::most, rule::whole(0)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.form, f.decay, f.iou_threshold, f.sigma, f.score_threshold, f.most);
  check_index_type("index_type", p.index_type);
  return std::make_shared<SoftNms>(p, label);
}

}  // namespace

NodePtr make_node(const SoftNmsParams& params) {
  return entry_point("SoftNms", [&] { return make(params, "SoftNms"); });
}

[[gnu::cold]] OperatorSchema soft_nms_schema() {
  using enum P::Decay;
  const Fields f;
  const DialectOf<P> mmcv{
      .dialect = Dialect::mmcv,
      .operator_names = {"soft_nms"},
      .attributes = {{"iou_threshold", f.iou_threshold, {.fallback = 0.3}},
                     {"sigma", f.sigma, {.fallback = 0.5}},
                     {"min_score", f.score_threshold, {.fallback = 1e-3}},
                     {"method",
                      choice(&P::decay,
                             {{"linear", linear}, {"gaussian", gaussian}, {"naive", to_zero}}),
                      {.fallback = "linear"}},
                     {"offset", &P::inclusive, {.fallback = false}}},
      .make = make};
  // OpenCV's own names for the methods, and their numbers, work too.
  const Field<P> method = choice(&P::decay, {{"linear", linear},
                                             {"gaussian", gaussian},
                                             {"SOFTNMS_LINEAR", linear},
                                             {"SOFTNMS_GAUSSIAN", gaussian},
                                             {"1", linear},
                                             {"2", gaussian}});
  const DialectOf<P> opencv{
      .dialect = Dialect::opencv,
      .operator_names = {"softNMSBoxes"},
      .fixed = {.form = P::Form::opencv},
      .attributes = {{"score_threshold", f.score_threshold, {.example = 1e-3}},
                     {"nms_threshold", f.iou_threshold, {.fallback = 0.3}},
                     {"top_k", f.most, {.fallback = 0}},
                     {"sigma", f.sigma, {.fallback = 0.5}},
                     {"method", method, {.fallback = "gaussian"}}},
      .make = make};
  const DialectOf<P> openvino{
      .dialect = Dialect::openvino,
      .fixed = {.form = P::Form::openvino},
      .attributes = {{"box_encoding",
                      choice(&P::centres, {{"corner", false}, {"center", true}}),
                      {.fallback = "corner"}},
                     {"sort_result_descending", &P::by_score, {.fallback = true}},
                     {"output_type", index_type_by_name(&P::index_type), {.fallback = "i64"}}},
      .make = make};
  return {.name = "SoftNms",
          .dialects = {mmcv, opencv, openvino},
          .example = {Dialect::mmcv, {.boxes = 5000, .classes = 1}}};
}

}  // namespace roikit
