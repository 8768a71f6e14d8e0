// Each engine's prior box attributes, expanded to the list of boxes in a cell.
#include <algorithm>

#include "base/limits.hpp"
#include "nodes/decoding/prior_box/prior_box.hpp"
#include "runtime/attribute_reader.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

using Clip = PriorBoxParams::Clip;
using Step = PriorBoxParams::Step;
using Floats = std::vector<float>;

constexpr int longest_list = 1024;

Floats positives(const AttributeReader& read, std::string_view name, bool needed = false) {
  Floats values = read.finites(name, needed);
  if (values.size() > longest_list)
    fail("{} has {} entries; the limit is {}", name, values.size(), longest_list);
  for (const float value : values) check_positive(name, value);
  return values;
}

float not_negative(std::string_view name, float value) {
  if (value < 0) fail("{} is {}; must not be negative", name, value);
  return value;
}

void check_same_length(std::string_view name, const Floats& list, std::string_view other_name,
                       const Floats& other) {
  if (list.size() != other.size()) {
    fail("{} has {} entries; must have as many as {}, which has {}", name, list.size(), other_name,
         other.size());
  }
}

std::array<float, 4> four_variances(const Floats& given) {
  if (given.size() == 1) return {given[0], given[0], given[0], given[0]};
  if (given.size() != 4) fail("variance has {} entries; must have 1 or 4", given.size());
  return {given[0], given[1], given[2], given[3]};
}

// OpenVINO's model files store an empty list for the default.
Floats openvino_variance(const AttributeReader& read) {
  const Floats given = read.finites("variance");
  return given.empty() ? Floats{0.1F} : given;
}

// Starts with 1.
Floats ratio_list(const AttributeReader& read, bool flip) {
  Floats ratios{1};
  for (const float ratio : positives(read, "aspect_ratio")) {
    if (std::any_of(ratios.begin(), ratios.end(),
                    [&](float r) { return std::abs(ratio - r) < 1e-6F; }))
      continue;
    ratios.push_back(ratio);
    if (flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// Collects a cell's boxes, and refuses too many before they can fill the memory.
struct Cell {
  std::vector<Prior> priors;

  void add(const Prior& prior) {
    if (std::ssize(priors) == max_priors) {
      fail("the sizes, ratios, densities and offsets give a cell over {} boxes, the limit",
           max_priors);
    }
    priors.push_back(prior);
  }
  void add_ratios(float size, std::span<const float> ratios) {
    for (const float ratio : ratios) add({size * std::sqrt(ratio), size / std::sqrt(ratio)});
  }
  void add_sizes(const Floats& least, const Floats& most, const Floats& ratios, bool max_first) {
    for (std::size_t k = 0; k < least.size(); ++k) {
      add({least[k], least[k]});
      if (!max_first) add_ratios(least[k], std::span(ratios).subspan(1));
      if (k < most.size()) add({std::sqrt(least[k] * most[k]), std::sqrt(least[k] * most[k])});
      if (max_first) add_ratios(least[k], std::span(ratios).subspan(1));
    }
  }
  void add_explicit(const AttributeReader& read) {
    const Floats widths = positives(read, "width", true), heights = positives(read, "height", true);
    if (widths.empty()) fail("width is empty; must have at least one entry");
    check_same_length("height", heights, "width", widths);
    for (std::size_t k = 0; k < widths.size(); ++k) add({widths[k], heights[k]});
  }
  // Each shape, `density` by `density` times over a square of side `size`.
  void add_dense(const Cell& shapes, float size, float density) {
    const int count = static_cast<int>(std::clamp(density, 1.F, static_cast<float>(max_priors)));
    const float pitch = std::trunc(size / static_cast<float>(count));
    const auto shift = [&](int j) {
      return pitch / 2 + static_cast<float>(j) * pitch - std::trunc(size) / 2;
    };
    for (const Prior& shape : shapes.priors) {
      for (int y = 0; y < count; ++y) {
        for (int x = 0; x < count; ++x) {
          add({.width = shape.width,
               .height = shape.height,
               .shift_x = shift(x),
               .shift_y = shift(y)});
        }
      }
    }
  }
  // Every box once for each pair of offsets.
  std::vector<Prior> placed(const Floats& xs, const Floats& ys) const {
    Cell all;
    for (Prior prior : priors) {
      for (std::size_t i = 0; i < xs.size(); ++i) {
        prior.offset_x = xs[i];
        prior.offset_y = ys[i];
        all.add(prior);
      }
    }
    return all.priors;
  }
};

Cell fixed_size_cell(const AttributeReader& read, const Floats& sizes, const Floats& densities,
                     const Floats& ratios) {
  const Floats fixed_ratios = positives(read, "fixed_ratio");
  if (!fixed_ratios.empty()) {
    check_same_length("fixed_ratio", fixed_ratios, "the list of 1 and each aspect_ratio", ratios);
  }
  Cell cell;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    Cell shapes;
    if (fixed_ratios.empty()) shapes.add({std::trunc(sizes[k]), std::trunc(sizes[k])});
    shapes.add_ratios(sizes[k], fixed_ratios.empty() ? std::span(ratios).subspan(1) : fixed_ratios);
    cell.add_dense(shapes, sizes[k], densities[k]);
  }
  return cell;
}

PriorBoxParams from_openvino(const Attributes& attributes) {
  const AttributeReader read(
      attributes,
      {"min_size", "max_size", "aspect_ratio", "flip", "clip", "step", "offset", "variance",
       "scale_all_sizes", "min_max_aspect_ratios_order", "fixed_size", "fixed_ratio", "density"});
  const Floats least = positives(read, "min_size"), most = positives(read, "max_size");
  const Floats fixed = positives(read, "fixed_size"), densities = positives(read, "density");
  const Floats ratios = ratio_list(read, read.flag("flip", false));
  const bool absolute = read.flag("scale_all_sizes", true);
  const bool max_first = read.flag("min_max_aspect_ratios_order", true);
  if (least.empty() == fixed.empty()) {
    fail("min_size has {} entries and fixed_size {}; exactly one of them must have any",
         least.size(), fixed.size());
  }
  if (most.size() > (absolute ? least.size() : 0)) {
    fail(
        "max_size has {} entries; must have no more than min_size's {}, and none unless "
        "scale_all_sizes is set",
        most.size(), least.size());
  }
  check_same_length("density", densities, "fixed_size", fixed);

  Cell cell;
  if (!fixed.empty()) {
    cell = fixed_size_cell(read, fixed, densities, ratios);
  } else if (absolute) {
    cell.add_sizes(least, most, ratios, max_first);
  } else {
    cell.add_sizes(least, {}, {1}, true);
    cell.add_ratios(least[0], std::span(ratios).subspan(1));
  }

  PriorBoxParams p;
  const float step = read.finite("step", 0), given_offset = read.finite("offset", 0);
  if (!absolute && step == -1) {
    p.step = Step::height_ratio;
  } else if (not_negative("step", step) > 0) {
    p.step = absolute ? Step::given : Step::relative;
    p.step_x = p.step_y = step;
  }
  const float offset = p.step == Step::automatic ? 0.5F : given_offset;
  p.priors = cell.placed({offset}, {offset});
  p.relative_sizes = !absolute && fixed.empty();
  p.clip = read.flag("clip", false) ? Clip::all : fixed.empty() ? Clip::none : Clip::outer;
  p.variance = four_variances(openvino_variance(read));
  for (const float variance : p.variance) not_negative("variance", variance);
  return p;
}

Cell opencv_cell(const AttributeReader& read) {
  const Floats least = positives(read, "min_size"), most = positives(read, "max_size");
  const Floats ratios = ratio_list(read, read.flag("flip", true));
  Cell cell;
  if (!read.finites("width").empty() || !read.finites("height").empty()) {
    if (!least.empty() || !most.empty() || ratios.size() > 1) {
      fail("width and height cannot be combined with min_size, max_size or an aspect_ratio but 1");
    }
    cell.add_explicit(read);
    return cell;
  }
  if (least.empty()) fail("min_size is missing; it is required unless width and height are given");
  if (!most.empty()) check_same_length("max_size", most, "min_size", least);
  for (std::size_t k = 0; k < most.size(); ++k) {
    if (most[k] <= least[k])
      fail("max_size[{0}] is {1}; must be larger than min_size[{0}], {2}", k, most[k], least[k]);
  }
  cell.add_sizes(least, most, ratios, true);
  return cell;
}

PriorBoxParams from_opencv(const Attributes& attributes) {
  const AttributeReader read(attributes, {"min_size", "max_size", "aspect_ratio", "width", "height",
                                          "flip", "clip", "variance", "step", "step_h", "step_w",
                                          "offset", "offset_h", "offset_w", "normalized_bbox"});
  PriorBoxParams p;
  Floats xs{read.finite("offset", 0.5F)}, ys = xs;
  if (read.has("offset_h") || read.has("offset_w")) {
    if (read.has("offset")) fail("offset cannot be combined with offset_h and offset_w");
    xs = read.finites("offset_w", true);
    ys = read.finites("offset_h", true);
    if (xs.empty()) fail("offset_w is empty; must have at least one entry");
    check_same_length("offset_h", ys, "offset_w", xs);
  }
  p.priors = opencv_cell(read).placed(xs, ys);
  const bool by_axis = read.has("step_h") || read.has("step_w");
  if (by_axis && read.has("step")) fail("step cannot be combined with step_h or step_w");
  if (by_axis || read.has("step")) {
    p.step = Step::given;
    p.step_x = read.positive(by_axis ? "step_w" : "step");
    p.step_y = read.positive(by_axis ? "step_h" : "step");
  }
  p.clip = read.flag("clip", true) ? Clip::all : Clip::none;
  p.normalized = read.flag("normalized_bbox", true);
  p.variance = four_variances(positives(read, "variance", true));
  p.batch_axis = true;
  return p;
}

PriorBoxParams clustered_from_openvino(const Attributes& attributes) {
  const AttributeReader read(
      attributes, {"width", "height", "clip", "step", "step_h", "step_w", "offset", "variance"});
  Cell cell;
  cell.add_explicit(read);
  const float offset = read.finite("offset", 0),
              step = not_negative("step", read.finite("step", 0));
  const auto step_of = [&](std::string_view name) {
    const float own = not_negative(name, read.finite(name, 0));
    return own == 0 ? step : own;
  };
  PriorBoxParams p;
  p.priors = cell.placed({offset}, {offset});
  p.step_x = step_of("step_w");
  p.step_y = step_of("step_h");
  p.step = p.step_x == 0 && p.step_y == 0 ? Step::automatic : Step::given;
  p.clip = read.flag("clip", true) ? Clip::all : Clip::none;
  p.variance = four_variances(openvino_variance(read));
  return p;
}

}  // namespace

OperatorEntry prior_box_entry() {
  return {"PriorBox",
          {Dialect::openvino, Dialect::opencv},
          [](Dialect dialect, const Attributes& attributes, const std::string& label) {
            return make_prior_box(
                "PriorBox",
                dialect == Dialect::opencv ? from_opencv(attributes) : from_openvino(attributes),
                label);
          }};
}

OperatorEntry prior_box_clustered_entry() {
  return {"PriorBoxClustered",
          {Dialect::openvino},
          [](Dialect, const Attributes& attributes, const std::string& label) {
            return make_prior_box("PriorBoxClustered", clustered_from_openvino(attributes), label);
          }};
}

}  // namespace roikit
