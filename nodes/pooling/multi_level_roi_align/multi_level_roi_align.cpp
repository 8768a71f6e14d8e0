// MultiLevelRoiAlign: its node and its dialects.
#include "base/limits.hpp"
#include "nodes/pooling/cpu/driver.hpp"
#include "nodes/pooling/cpu/footprint.hpp"
#include "nodes/pooling/multi_level_roi_align/kernel.hpp"
#include "nodes/pooling/roi_align/roi_align.hpp"
#include "runtime/attribute_reader.hpp"

namespace roikit {
namespace {

using Params = MultiLevelRoiAlignParams;

std::vector<Port> outputs_of(const Params& p) {
  std::vector<Port> ports{{"y"}};
  if (p.copies_boxes) ports.push_back({"rois_out", PortRole::any});
  return ports;
}

class MultiLevelRoiAlign final : public Operator {
 public:
  MultiLevelRoiAlign(const Params& p, const std::string& label)
      : Operator("MultiLevelRoiAlign",
                 {{"rois", PortRole::boxes}, {.name = "levels", .repeats = true}}, outputs_of(p),
                 label),
        params_(p) {
    check_enum("rule", p.rule, Params::Rule::place_in_list);
    check_range("the number of scales", std::ssize(p.scales), 1, LevelRule::most_levels);
    check_positive("canonical_size", p.canonical_size);
    if (p.copies_boxes && p.indexed) fail("copies_boxes is set; it needs boxes with no index");
    for (std::size_t i = 0; i < p.scales.size(); ++i) {
      int exponent = 0;
      if (p.rule == Params::Rule::octave_of_scale && p.scales.size() > 1 &&
          (std::frexp(p.scales[i], &exponent) != 0.5F ||
           (i > 0 && p.scales[i] >= p.scales[i - 1]))) {
        fail("scales[{}] is {}; the scales must be falling powers of two", i, p.scales[i]);
      }
      RoiAlignGeometry geometry = geometry_of(
          {p.out_h, p.out_w, p.scales[i], p.sampling_ratio,
           p.shifted ? RoiAlignParams::Alignment::shifted : RoiAlignParams::Alignment::plain});
      geometry.rule.at_least_one_pixel = 1;
      levels_.push_back(
          define_pool(op(), label,
                      {geometry.shape, p.indexed ? BoxFormat::index_first : BoxFormat::no_index,
                       BadIndex::refuse},
                      geometry));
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

 private:
  LevelRule rule_for(std::size_t levels) const {
    LevelRule rule{params_.rule,
                   static_cast<int>(levels),
                   {},
                   params_.canonical_size,
                   static_cast<float>(params_.canonical_level)};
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
               ? given[0].shape()
               : Shape{given[0].shape()[0], given[1].shape()[1], params_.out_h, params_.out_w};
  }
  bool mixes_layouts() const override { return true; }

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

Params from_torchvision(const Attributes& attributes) {
  const AttributeReader read(attributes, {"output_size", "sampling_ratio", "scales",
                                          "canonical_scale", "canonical_level"});
  const auto [out_h, out_w] = read.size_pair("output_size", max_bins);
  const std::vector<float> scales = read.finites("scales", true);
  for (const float scale : scales) check_positive("an entry of scales", scale);
  return {out_h,
          out_w,
          std::max(read.integer("sampling_ratio", INT32_MIN, max_samples), 0),
          scales,
          Params::Rule::octave_of_scale,
          read.positive("canonical_scale", 224),
          read.integer("canonical_level", -128, 128, 4)};
}

Params from_openvino(const Attributes& attributes) {
  const AttributeReader read(attributes,
                             {"output_size", "sampling_ratio", "pyramid_scales", "aligned"});
  const int size = read.integer("output_size", 1, max_bins);
  std::vector<float> scales;
  for (const int stride : read.integers("pyramid_scales", 1, INT32_MAX))
    scales.push_back(1 / static_cast<float>(stride));
  return {size,
          size,
          read.integer("sampling_ratio", 0, max_samples),
          scales,
          Params::Rule::place_in_list,
          224,
          2,
          read.flag("aligned", false),
          false,
          true};
}

}  // namespace

NodePtr make_node(const MultiLevelRoiAlignParams& params) {
  return entry_point("MultiLevelRoiAlign",
                     [&] { return std::make_shared<MultiLevelRoiAlign>(params, ""); });
}

OperatorEntry multi_level_roi_align_entry() {
  return {"MultiLevelRoiAlign",
          {Dialect::torchvision, Dialect::openvino},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) -> NodePtr {
            return std::make_shared<MultiLevelRoiAlign>(dialect == Dialect::openvino
                                                            ? from_openvino(attributes)
                                                            : from_torchvision(attributes),
                                                        label);
          }};
}

}  // namespace roikit
