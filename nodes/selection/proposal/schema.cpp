// Proposal's schema. In torchvision it reads a pyramid, and elsewhere one map.
#include "nodes/selection/node.hpp"
#include "nodes/selection/proposal/node.hpp"
#include "nodes/selection/pyramid/rules.hpp"

namespace roikit {
namespace {

using P = ProposalParams;

struct Fields {
  Field<P> form{"form", &P::form, rule::up_to(P::Form::opencv)};
  Field<P> ratios{"ratios", &P::ratios, rule::positive().list(1)};
  Field<P> scales{"scales", &P::scales, rule::positive().list(1)};
  Field<P> base_size{"base_size", &P::base_size, rule::whole(1)};
  Field<P> stride{"stride", &P::stride, rule::whole(1)};
  Field<P> before{"before", &P::before, rule::whole(1)}, after{"after", &P::after, rule::whole(1)};
  Field<P> iou_threshold{"iou_threshold", &P::iou_threshold, iou_rule()};
  Field<P> min_size{"min_size", &P::min_size, rule::finite(0)};
  Field<P> centre_divisor{"centre_divisor", &P::centre_divisor, rule::positive()};
  Field<P> size_divisor{"size_divisor", &P::size_divisor, rule::positive()};
  AttributeOf<P> ratio{"ratio", ratios, {.example = Attribute{0.5, 1, 2}}};
  AttributeOf<P> scale{"scale", scales, {.example = Attribute{8, 16, 32}}};
  AttributeOf<P> score_activation{"score_activation", &P::logits, {.fallback = false}};
};

NodePtr make(const P& p, const std::string& label) {
  const Fields f;
  check_fields(p, f.form, f.ratios, f.scales, f.base_size, f.stride, f.before, f.after,
               f.iou_threshold, f.min_size, f.centre_divisor, f.size_divisor);
  return make_map_proposal(p, label);
}

DialectSchema openvino(const Fields& f) {
  const Field<P> framework = choice(
      &P::form,
      {{"caffe", P::Form::caffe}, {"tensorflow", P::Form::tensorflow}, {"", P::Form::caffe}});
  return DialectOf<P>{.dialect = Dialect::openvino,
                      .attributes = {{"base_size", f.base_size, {.example = 16}},
                                     {"feat_stride", f.stride, {.example = 16}},
                                     f.ratio,
                                     f.scale,
                                     {"pre_nms_topn", f.before, {.example = 6000}},
                                     {"post_nms_topn", f.after, {.example = 300}},
                                     {"nms_thresh", f.iou_threshold, {.example = 0.7}},
                                     {"min_size", f.min_size, {.example = 16}},
                                     {"clip_before_nms", &P::clip_before, {.fallback = true}},
                                     {"clip_after_nms", &P::clip_after, {.fallback = false}},
                                     {"normalize", &P::normalize, {.fallback = false}},
                                     {"box_coordinate_scale", f.centre_divisor, {.fallback = 1}},
                                     {"box_size_scale", f.size_divisor, {.fallback = 1}},
                                     {"framework", framework, {.fallback = "caffe"}},
                                     f.score_activation},
                      .ignored = {"for_deformable", "infer_probs"},
                      .make = make};
}

DialectSchema opencv(const Fields& f) {
  return DialectOf<P>{.dialect = Dialect::opencv,
                      .fixed = {.form = P::Form::opencv},
                      .attributes = {{"base_size", f.base_size, {.fallback = 16}},
                                     {"feat_stride", f.stride, {.fallback = 16}},
                                     f.ratio,
                                     f.scale,
                                     {"pre_nms_topn", f.before, {.fallback = 6000}},
                                     {"post_nms_topn", f.after, {.fallback = 300}},
                                     {"nms_thresh", f.iou_threshold, {.fallback = 0.7}},
                                     f.score_activation},
                      .ignored = {"min_size"},
                      .make = make};
}

using Rpn = PyramidProposalParams;

struct RpnFields {
  Field<Rpn> before{"before", &Rpn::before, rule::whole(1)};
  Field<Rpn> after{"after", &Rpn::after, rule::whole(1)};
  Field<Rpn> iou_threshold{"iou_threshold", &Rpn::iou_threshold, iou_rule()};
  Field<Rpn> score_threshold{"score_threshold", &Rpn::score_threshold, rule::finite(0, 1)};
  Field<Rpn> min_size{"min_size", &Rpn::min_size, rule::finite(0)};
};

NodePtr make_rpn(const Rpn& p, const std::string& label) {
  const RpnFields f;
  check_fields(p, f.before, f.after, f.iou_threshold, f.score_threshold, f.min_size);
  return make_pyramid_node(
      {PyramidModel::rpn, p.score_threshold, p.iou_threshold, p.before, p.after, p.min_size},
      label);
}

// The other spellings are those of FasterRCNN's arguments.
DialectSchema torchvision(const RpnFields& f) {
  return DialectOf<Rpn>{
      .dialect = Dialect::torchvision,
      .operator_names = {"RegionProposalNetwork"},
      .attributes =
          {{"pre_nms_top_n", f.before, {.fallback = 1000, .spellings = {"rpn_pre_nms_top_n_test"}}},
           {"post_nms_top_n",
            f.after,
            {.fallback = 1000, .spellings = {"rpn_post_nms_top_n_test"}}},
           {"nms_thresh", f.iou_threshold, {.fallback = 0.7, .spellings = {"rpn_nms_thresh"}}},
           {"score_thresh", f.score_threshold, {.fallback = 0, .spellings = {"rpn_score_thresh"}}},
           {"min_size", f.min_size, {.fallback = 1e-3}}},
      .make = make_rpn};
}

}  // namespace

NodePtr make_node(const ProposalParams& params) {
  return entry_point("Proposal", [&] { return make(params, "Proposal"); });
}

NodePtr make_node(const PyramidProposalParams& params) {
  return entry_point("Proposal", [&] { return make_rpn(params, "Proposal"); });
}

[[gnu::cold]] OperatorSchema proposal_schema() {
  return {.name = "Proposal",
          .dialects = {openvino({}), opencv({}), torchvision({})},
          .example = {Dialect::openvino, {.map = {1, 9, 50, 76}}}};
}

}  // namespace roikit
