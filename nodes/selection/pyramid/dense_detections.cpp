// DenseDetections' schema.
#include "nodes/selection/node.hpp"
#include "nodes/selection/pyramid/rules.hpp"
#include "roikit/stages.hpp"

namespace roikit {
namespace {

using P = DenseDetectionsParams;

struct Fields {
  Field<P> model{"model", &P::model, rule::up_to(P::Model::ssd)};
  Field<P> score_threshold{"score_threshold", &P::score_threshold, rule::finite(0, 1)};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> before{"before", &P::before, rule::whole(1)}, most{"most", &P::most, rule::whole(1)};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.model, f.score_threshold, f.iou_threshold, f.before, f.most);
  const PyramidModel model = p.model == P::Model::ssd    ? PyramidModel::ssd
                             : p.model == P::Model::fcos ? PyramidModel::fcos
                                                         : PyramidModel::retinanet;
  return make_pyramid_node(
      {model, p.score_threshold, p.iou_threshold, p.before, p.most, 0, p.rectifies}, label);
}

// The model sets torchvision's defaults for it, which the later attributes may change.
Field<P> model_with_defaults() {
  return {rule::word({"retinanet", "fcos", "ssd", "ssdlite"}), [](P& p, Numbers place) {
            constexpr std::array<P, 4> defaults{{{P::Model::retinanet, 0.05, 0.5, 1000, 300},
                                                 {P::Model::fcos, 0.2, 0.6, 1000, 100},
                                                 {P::Model::ssd, 0.01, 0.45, 400, 200},
                                                 {P::Model::ssd, 0.001, 0.55, 300, 300}}};
            p = defaults.at(static_cast<std::size_t>(place[0]));
          }};
}

}  // namespace

NodePtr make_node(const DenseDetectionsParams& params) {
  return entry_point("DenseDetections", [&] { return make(params, "DenseDetections"); });
}

[[gnu::cold]] OperatorSchema dense_detections_schema() {
  const Fields f;
  const DialectOf<P> torchvision{
      .dialect = Dialect::torchvision,
      .attributes = {{"model", model_with_defaults(), {.example = "retinanet"}},
                     {"score_thresh", f.score_threshold, {.optional = true}},
                     {"nms_thresh", f.iou_threshold, {.optional = true}},
                     {"topk_candidates", f.before, {.optional = true}},
                     {"detections_per_img", f.most, {.optional = true}},
                     {"relu", &P::rectifies, {.optional = true}}},
      .make = make};
  return {.name = "DenseDetections",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.map = {1, 9, 50, 76}, .classes = 91}}};
}

}  // namespace roikit
