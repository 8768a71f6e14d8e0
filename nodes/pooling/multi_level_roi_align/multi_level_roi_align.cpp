// MultiLevelRoiAlign: its node and its schema.
#include "nodes/pooling/cpu/driver.hpp"
#include "nodes/pooling/cpu/footprint.hpp"
#include "nodes/pooling/define.hpp"
#include "nodes/pooling/multi_level_roi_align/kernel.hpp"
#include "nodes/pooling/roi_align/planner.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"

namespace roikit {
namespace {

using Params = MultiLevelRoiAlignParams;

std::vector<Port> outputs_of(const Params& p) {
  std::vector<Port> ports{{.name = "y", .rows_of = 0}};
  if (p.copies_boxes) ports.push_back({.name = "rois_out", .role = PortRole::any, .rows_of = 0});
  return ports;
}

template <class Real>
RoiAlignGeometryOf<Real> geometry_of_level(const Params& p, std::size_t level) {
  using Alignment = RoiAlignParams::Alignment;
  auto geometry =
      geometry_of<Real>({.out_h = p.out_h,
                         .out_w = p.out_w,
                         .scale = p.scales[level],
                         .sampling_ratio = p.sampling_ratio,
                         .alignment = p.shifted ? Alignment::shifted : Alignment::plain});
  geometry.rule.at_least_one_pixel = 1;
  return geometry;
}

class MultiLevelRoiAlign final : public Operator {
 public:
  MultiLevelRoiAlign(const Params& p, const std::string& label)
      : Operator("MultiLevelRoiAlign",
                 {{.name = "rois", .role = PortRole::boxes, .image_first = p.indexed},
                  {.name = "levels", .repeats = true}},
                 outputs_of(p), label),
        params_(p) {
    for (std::size_t i = 0; i < p.scales.size(); ++i) {
      int exponent = 0;
      if (p.rule == Params::Rule::octave_of_scale && p.scales.size() > 1 &&
          (std::frexp(p.scales[i], &exponent) != 0.5F ||
           (i > 0 && p.scales[i] > p.scales[i - 1]))) {
        fail("scales[{}] is {}; the scales must be powers of two that never rise", i, p.scales[i]);
      }
      const RoiAlignGeometry geometry = geometry_of_level<float>(p, i);
      const PoolSignature signature{geometry.shape,
                                    p.indexed ? BoxFormat::index_first : BoxFormat::no_index,
                                    BadIndex::refuse};
      levels_.push_back(define_pool<RoiAlignGeometryOf, RoiAlignPlanner>(
          op(), label, signature, geometry, geometry_of_level<double>(p, i)));
    }
  }

  int64_t needed_bytes(Views given, DataType precision) const override {
    const LevelRule rule = rule_for(given.size() - 1);
    std::vector<signed char> assigned(given[0].shape()[0]);
    auto bytes = static_cast<int64_t>(given[0].desc().bytes());
    for (int level = 0; level < rule.levels; ++level) {
      PoolProblem p = levels_[level].signature.problem({given[level + 1], given[0]});
      for (int64_t row = 0; row < p.boxes; ++row)
        assign_level(rule, p, row, assigned.data(), nullptr);
      p.levels = assigned.data();
      p.level = level;
      bytes += elements_read(*levels_[level].planner, p) * static_cast<int64_t>(size_of(precision));
    }
    return bytes;
  }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    const Shape& map = sizes.map;
    std::vector<ExampleInput> inputs{{.shape = {sizes.boxes, params_.indexed ? 5 : 4},
                                      .holds = ExampleInput::Holds::corners,
                                      .height = static_cast<double>(map[2]) / params_.scales[0],
                                      .width = static_cast<double>(map[3]) / params_.scales[0],
                                      .images = params_.indexed ? map[0] : 0}};
    for (std::size_t level = 0; level < levels_.size(); ++level)
      inputs.push_back(
          {{map[0], map[1], ceil_div(map[2], 1 << level), ceil_div(map[3], 1 << level)}});
    return inputs;
  }

  NodePtr for_any_batch() const override {
    if (params_.indexed) return nullptr;
    Params twin = params_;
    twin.indexed = true;
    return std::make_shared<MultiLevelRoiAlign>(twin, label());
  }

  NodePtr backward(const std::string& label) const override {
    if constexpr (is_built::MultiLevelRoiAlignBackward) {
      const BackwardSignature signature{.forward = levels_[0].signature,
                                        .pyramid = rule_for(levels_.size())};
      std::vector<RoiAlignGeometry> geometries;
      geometries.reserve(levels_.size());
      for (std::size_t level = 0; level < levels_.size(); ++level)
        geometries.push_back(geometry_of_level<float>(params_, level));
      return make_backward_node(op(),
                                {label, signature, levels_,
                                 ROIKIT_IF_CUDA(make_cuda_backward(geometries, signature, label))});
    }
    refuse_left_out("MultiLevelRoiAlignBackward");
  }

 private:
  LevelRule rule_for(std::size_t levels) const {
    LevelRule rule{.rule = params_.rule,
                   .levels = static_cast<int>(levels),
                   .canonical_size = params_.canonical_size,
                   .canonical_level = static_cast<float>(params_.canonical_level)};
    std::copy(params_.scales.begin(), params_.scales.end(), rule.scales);
    return rule;
  }

  void check(Views given) const override {
    const std::size_t count = given.size() - 1;
    const bool exact = params_.rule == Params::Rule::octave_of_scale;
    if (exact ? count != levels_.size() : count > levels_.size()) {
      fail("{} levels were given; {} has {} entries, one for each", count,
           exact ? "scales" : "pyramid_scales", levels_.size());
    }
    const Shape& first = given[1].shape();
    for (std::size_t level = 0; level < count; ++level) {
      const Shape& shape = given[level + 1].shape();
      if (shape.rank() != 4 || shape[0] != (params_.indexed ? first[0] : 1) ||
          shape[1] != first[1]) {
        fail("levels[{}] has shape {}; must be [{}, C, H, W], with the C of levels[0]", level,
             to_string(shape), params_.indexed ? first[0] : 1);
      }
      levels_[level].signature.check({given[level + 1], given[0]});
    }
  }

  Shape output_shape(std::size_t port, Views given) const override {
    return port == 1
               ? Shape{given[0].shape()[0], 4}
               : Shape{given[0].shape()[0], given[1].shape()[1], params_.out_h, params_.out_w};
  }
  bool mixes_layouts() const override { return true; }
  bool widens() const override { return true; }

  static PrimitiveDesc for_level(PrimitiveDesc desc, std::size_t level) {
    desc.inputs = {desc.inputs[level + 1], desc.inputs[0]};
    desc.input_shapes = {desc.input_shapes[level + 1], desc.input_shapes[0]};
    return desc;
  }

  std::vector<Implementation> implementations() const override {
    std::vector<Implementation> all = implementations_of(levels_[0]);
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i].make = [this, i](const PrimitiveDesc& desc) {
        std::vector<std::unique_ptr<PoolKernel>> kernels;
        for (std::size_t level = 0; level + 1 < desc.inputs.size(); ++level) {
          kernels.emplace_back(static_cast<PoolKernel*>(
              implementations_of(levels_[level])[i].make(for_level(desc, level)).release()));
        }
        const LevelRule rule = rule_for(kernels.size());
        return std::make_unique<PyramidKernel>(rule, std::move(kernels));
      };
    }
    return all;
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    double sum = 0;
    for (std::size_t level = 0; level + 1 < desc.inputs.size(); ++level) {
      PrimitiveDesc share = for_level(desc, level);
      const Shape boxes = share.input_shapes[1];
      share.input_shapes[1] = {boxes[0] / std::ssize(desc.inputs) + 1, boxes[1]};
      sum += cost_of(levels_[level], share, isa);
    }
    return sum;
  }

  Params params_;
  std::vector<PoolDefinition> levels_;
};

struct Fields {
  Field<Params> ratio = pool_field::sampling_ratio<Params>();
  Field<Params> scales{"scales", &Params::scales, rule::positive().list(1, LevelRule::most_levels)};
  Field<Params> level_rule{"rule", &Params::rule, rule::up_to(Params::Rule::place_in_list)};
  Field<Params> canonical_size{"canonical_size", &Params::canonical_size, rule::positive()};
  Field<Params> canonical_level{"canonical_level", &Params::canonical_level,
                                rule::whole(-128, 128)};
};

NodePtr make(const Params& p, const std::string& label) {
  const Fields f;
  check_fields(p, pool_field::out_h<Params>(), pool_field::out_w<Params>(), f.ratio, f.scales,
               f.level_rule, f.canonical_size, f.canonical_level);
  return std::make_shared<MultiLevelRoiAlign>(p, label);
}

DialectSchema torchvision(const Fields& f) {
  return DialectOf<Params>{
      .dialect = Dialect::torchvision,
      .operator_names = {"MultiScaleRoIAlign"},
      .attributes = {{"output_size", pool_field::out_size<Params>(), {.example = 7}},
                     {"sampling_ratio",
                      pool_field::signed_sampling_ratio<Params>(),
                      {.example = 2}},
                     {"scales", f.scales, {.example = Attribute{0.25, 0.125, 0.0625, 0.03125}}},
                     {"canonical_scale", f.canonical_size, {.fallback = 224}},
                     {"canonical_level", f.canonical_level, {.fallback = 4}}},
      .make = make};
}

// OpenVINO's "scales" are the levels' strides.
DialectSchema openvino(const Fields& f) {
  const Field<Params> strides{rule::whole(1).list(1, LevelRule::most_levels),
                              [](Params& p, Numbers all) {
                                for (const double stride : all)
                                  p.scales.push_back(1 / static_cast<float>(stride));
                              }};
  const CommonName from_scales{"scales", [](const Attribute& given) {
                                 std::vector<double> all =
                                     rule::positive().list().read("scales", given);
                                 for (double& scale : all) scale = 1 / scale;
                                 return all;
                               }};
  return DialectOf<Params>{
      .dialect = Dialect::openvino,
      .operator_names = {"ExperimentalDetectronROIFeatureExtractor"},
      .fixed = {.rule = Params::Rule::place_in_list,
                .canonical_level = 2,
                .indexed = false,
                .copies_boxes = true},
      .attributes =
          {{"output_size",
            pool_field::out_size<Params>(pool_field::bins()),
            {.example = 7, .common = common::square()}},
           {"sampling_ratio", f.ratio, {.example = 2, .common = common::sampling_ratio()}},
           {"pyramid_scales", strides, {.example = Attribute{4, 8, 16, 32}, .common = from_scales}},
           {"aligned", &Params::shifted, {.fallback = false}}},
      .ignored = {"distribute_rois_between_levels", "preserve_rois_order", "image_id"},
      .make = make};
}

}  // namespace

NodePtr make_node(const MultiLevelRoiAlignParams& params) {
  return entry_point("MultiLevelRoiAlign", [&] { return make(params, "MultiLevelRoiAlign"); });
}

[[gnu::cold]] OperatorSchema multi_level_roi_align_schema() {
  const Fields f;
  return {.name = "MultiLevelRoiAlign",
          .dialects = {torchvision(f), openvino(f)},
          .example = {Dialect::torchvision, {.map = {1, 256, 200, 304}, .boxes = 1000}}};
}

[[gnu::cold]] OperatorSchema multi_level_roi_align_backward_schema() {
  return backward_of(multi_level_roi_align_schema(), "MultiLevelRoiAlignBackward");
}

}  // namespace roikit
