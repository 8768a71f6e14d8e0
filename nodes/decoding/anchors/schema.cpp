// The schemas of Anchors and DefaultBoxes: torchvision's AnchorGenerator and DefaultBoxGenerator.
#include "runtime/schema.hpp"

#include "base/fail.hpp"
#include "nodes/decoding/anchors/geometry.hpp"

namespace roikit {
namespace {

using Level = AnchorsParams::Level;

struct Given {
  std::vector<double> sizes, aspect_ratios;  // as a nested rule reads them
  std::vector<double> cell_sizes;            // likewise
  std::vector<double> scales, steps;
  double min_ratio, max_ratio;
  bool clip;
};

// A plain list has one number for each level.
std::vector<Numbers> by_level(Numbers given) {
  std::vector<Numbers> levels = inner_lists(given);
  if (!levels.empty()) return levels;
  for (std::size_t i = 0; i < given.size(); ++i) levels.push_back(given.subspan(i, 1));
  return levels;
}

// Where the boxes of each level's cells are given, those that were worked out give way.
AnchorsParams with_cell_sizes(AnchorsParams p, const Given& a) {
  if (a.cell_sizes.empty()) return p;
  const std::vector<Numbers> levels = inner_lists(a.cell_sizes);
  if (levels.size() != p.levels.size()) {
    fail("cell_sizes has {} inner lists; must have {}, one for each level", levels.size(),
         p.levels.size());
  }
  for (std::size_t k = 0; k < levels.size(); ++k) {
    if (levels[k].size() % 2 != 0)
      fail("cell_sizes[{}] has {} numbers; must be widths and heights", k, levels[k].size());
    p.levels[k].sizes.clear();
    for (std::size_t i = 0; i < levels[k].size(); i += 2) {
      p.levels[k].sizes.push_back(
          {static_cast<float>(levels[k][i]), static_cast<float>(levels[k][i + 1])});
    }
  }
  return p;
}

// torchvision works in f32, and rounds each half of a side to an even number on a tie.
NodePtr from_generator(const Given& a, const std::string& label) {
  const std::vector<Numbers> sizes = by_level(a.sizes);
  std::vector<Numbers> ratios = inner_lists(a.aspect_ratios);
  if (ratios.empty()) ratios.assign(sizes.size(), a.aspect_ratios);
  if (ratios.size() != sizes.size())
    fail("aspect_ratios has {} levels; must have the {} of sizes", ratios.size(), sizes.size());
  const auto rounded = [](float side) { return 2 * std::nearbyint(side / 2); };
  AnchorsParams p;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Level& level = p.levels.emplace_back();
    for (const double ratio : ratios[i]) {
      const float tall = std::sqrt(static_cast<float>(ratio)), wide = 1 / tall;
      for (const double given : sizes[i]) {
        const auto size = static_cast<float>(given);
        level.sizes.push_back({rounded(wide * size), rounded(tall * size)});
      }
    }
  }
  return make_anchors("Anchors", with_cell_sizes(p, a), label);
}

// One for each level, and one more.
std::vector<double> scales_of(const Given& a, std::size_t levels) {
  if (!a.scales.empty()) {
    if (a.scales.size() <= levels) {
      fail("scales has {} entries; must have {}, one more than the levels of aspect_ratios",
           a.scales.size(), levels + 1);
    }
    return a.scales;
  }
  if (levels == 1) return {a.min_ratio, a.max_ratio};
  std::vector<double> scales(levels + 1, 1);
  for (std::size_t k = 0; k < levels; ++k) {
    scales[k] = a.min_ratio + (a.max_ratio - a.min_ratio) * static_cast<double>(k) /
                                  static_cast<double>(levels - 1);
  }
  return scales;
}

NodePtr from_default_boxes(const Given& a, const std::string& label) {
  const std::vector<Numbers> ratios = by_level(a.aspect_ratios);
  if (!a.steps.empty() && a.steps.size() != ratios.size())
    fail("steps has {} entries; must have {}, one for each level of aspect_ratios", a.steps.size(),
         ratios.size());
  const std::vector<double> scales = scales_of(a, ratios.size());
  AnchorsParams p{.grid = AnchorsParams::Grid::centres};
  for (std::size_t k = 0; k < ratios.size(); ++k) {
    Level& level = p.levels.emplace_back(Level{.step = a.steps.empty() ? 0 : a.steps[k]});
    const auto add = [&](double width, double height) {
      const double most = a.clip ? 1 : INFINITY;
      level.sizes.push_back(
          {static_cast<float>(std::min(width, most)), static_cast<float>(std::min(height, most))});
    };
    const double scale = scales[k], between = std::sqrt(scale * scales[k + 1]);
    add(scale, scale);
    add(between, between);
    for (const double ratio : ratios[k]) {
      add(scale * std::sqrt(ratio), scale / std::sqrt(ratio));
      add(scale / std::sqrt(ratio), scale * std::sqrt(ratio));
    }
  }
  return make_anchors("DefaultBoxes", with_cell_sizes(p, a), label);
}

Rule for_each_level(std::size_t fewest) {
  return rule::positive().list(fewest, max_cell_anchors).nested();
}

AttributeOf<Given> cell_sizes() {
  return {"cell_sizes",
          {&Given::cell_sizes, rule::finite(0).list(2, 2 * max_cell_anchors).nested()},
          {.optional = true}};
}

}  // namespace

[[gnu::cold]] OperatorSchema anchors_schema() {
  const DialectOf<Given> torchvision{.dialect = Dialect::torchvision,
                                     .operator_names = {"AnchorGenerator"},
                                     .attributes = {{"sizes",
                                                     {&Given::sizes, for_each_level(1)},
                                                     {.fallback = "[[128, 256, 512]]",
                                                      .example = Attribute{32, 64, 128, 256, 512}}},
                                                    {"aspect_ratios",
                                                     {&Given::aspect_ratios, for_each_level(1)},
                                                     {.fallback = Attribute{0.5, 1, 2}}},
                                                    cell_sizes()},
                                     .make = from_generator};
  return {.name = "Anchors",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.map = {1, 3, 200, 304}}}};
}

[[gnu::cold]] OperatorSchema default_boxes_schema() {
  const DialectOf<Given> torchvision{
      .dialect = Dialect::torchvision,
      .operator_names = {"DefaultBoxGenerator"},
      .attributes = {{"aspect_ratios",
                      {&Given::aspect_ratios, for_each_level(0)},
                      {.example = "[[2], [2, 3], [2, 3], [2, 3], [2], [2]]"}},
                     {"min_ratio", {&Given::min_ratio, rule::positive()}, {.fallback = 0.15}},
                     {"max_ratio", {&Given::max_ratio, rule::positive()}, {.fallback = 0.9}},
                     {"scales", {&Given::scales, rule::positive().list()}, {.optional = true}},
                     {"steps", {&Given::steps, rule::positive().list()}, {.optional = true}},
                     {"clip", &Given::clip, {.fallback = true}},
                     cell_sizes()},
      .make = from_default_boxes};
  return {.name = "DefaultBoxes",
          .dialects = {torchvision},
          .example = {Dialect::torchvision, {.map = {1, 4, 38, 38}}}};
}

}  // namespace roikit
