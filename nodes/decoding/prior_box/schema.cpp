// The schemas of PriorBox and PriorBoxClustered.
#include "runtime/schema.hpp"

#include "nodes/decoding/prior_box/cell.hpp"

namespace roikit {
namespace {

using Clip = PriorBoxParams::Clip;
using Step = PriorBoxParams::Step;

// The attributes of all three dialects. A list that is not given is empty.
struct Given {
  Floats min_size, max_size, aspect_ratio, fixed_size, fixed_ratio, density, width, height,
      variance;
  Floats step, step_h, step_w, offset, offset_h, offset_w;
  bool flip, clip, scale_all_sizes, max_size_first, normalized;
};

// An optional list.
AttributeOf<Given> list(std::string_view name, Floats Given::*member,
                        const Rule& rule = rule::positive(),
                        std::optional<Attribute> example = {}) {
  constexpr int longest = 1024;
  return {name, {member, rule.list(0, longest)}, {.optional = true, .example = std::move(example)}};
}

std::array<float, 4> four_variances(const Floats& given) {
  if (given.empty()) return PriorBoxParams().variance;  // as OpenVINO's files store the default
  if (given.size() == 1) return {given[0], given[0], given[0], given[0]};
  if (given.size() != 4) fail("variance has {} entries; must have 1 or 4", given.size());
  return {given[0], given[1], given[2], given[3]};
}

// Starts with 1.
Floats ratio_list(const Given& a) {
  Floats ratios{1};
  for (const float ratio : a.aspect_ratio) {
    if (std::ranges::any_of(ratios, [&](float r) { return std::abs(ratio - r) < 1e-6F; })) continue;
    ratios.push_back(ratio);
    if (a.flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

Cell fixed_size_cell(const Given& a, const Floats& ratios) {
  const bool has_own_ratios = !a.fixed_ratio.empty();
  if (has_own_ratios)
    check_same_length("fixed_ratio", a.fixed_ratio, "the list of 1 and each aspect_ratio", ratios);
  Cell cell;
  for (std::size_t k = 0; k < a.fixed_size.size(); ++k) {
    const float size = a.fixed_size[k];
    Cell shapes;
    if (!has_own_ratios) shapes.add({std::trunc(size), std::trunc(size)});
    shapes.add_ratios(size,
                      has_own_ratios ? std::span(a.fixed_ratio) : std::span(ratios).subspan(1));
    cell.add_dense(shapes, size, a.density[k]);
  }
  return cell;
}

Cell openvino_cell(const Given& a) {
  if (a.min_size.empty() == a.fixed_size.empty()) {
    fail("min_size has {} entries and fixed_size {}; exactly one of them must have any",
         a.min_size.size(), a.fixed_size.size());
  }
  if (a.max_size.size() > (a.scale_all_sizes ? a.min_size.size() : 0)) {
    fail(
        "max_size has {} entries; must have no more than min_size's {}, and none unless "
        "scale_all_sizes is set",
        a.max_size.size(), a.min_size.size());
  }
  check_same_length("density", a.density, "fixed_size", a.fixed_size);
  const Floats ratios = ratio_list(a);
  if (!a.fixed_size.empty()) return fixed_size_cell(a, ratios);
  Cell cell;
  if (a.scale_all_sizes) {
    cell.add_sizes(a.min_size, a.max_size, ratios, a.max_size_first);
  } else {
    cell.add_sizes(a.min_size, {}, {1}, true);
    cell.add_ratios(a.min_size[0], std::span(ratios).subspan(1));
  }
  return cell;
}

NodePtr from_openvino(const Given& a, const std::string& label) {
  const Cell cell = openvino_cell(a);
  const float step = a.step[0];
  PriorBoxParams p;
  if (!a.scale_all_sizes && step == -1) {
    p.step = Step::height_ratio;
  } else if (step < 0) {
    fail("step is {}; must be 0 or more", step);
  } else if (step > 0) {
    p.step = a.scale_all_sizes ? Step::given : Step::relative;
    p.step_x = p.step_y = step;
  }
  const Floats offset = p.step == Step::automatic ? Floats{0.5F} : a.offset;
  p.priors = cell.placed(offset, offset);
  p.relative_sizes = !a.scale_all_sizes && a.fixed_size.empty();
  if (!a.fixed_size.empty()) p.clip = Clip::outer;
  if (a.clip) p.clip = Clip::all;
  p.variance = four_variances(a.variance);
  return make_prior_box("PriorBox", p, label);
}

Cell opencv_cell(const Given& a) {
  const Floats ratios = ratio_list(a);
  Cell cell;
  if (!a.width.empty() || !a.height.empty()) {
    if (!a.min_size.empty() || !a.max_size.empty() || ratios.size() > 1) {
      fail("width and height cannot be combined with min_size, max_size or an aspect_ratio but 1");
    }
    cell.add_explicit(a.width, a.height);
    return cell;
  }
  if (a.min_size.empty())
    fail("min_size is missing; it is required unless width and height are given");
  if (!a.max_size.empty()) check_same_length("max_size", a.max_size, "min_size", a.min_size);
  for (std::size_t k = 0; k < a.max_size.size(); ++k) {
    if (a.max_size[k] <= a.min_size[k])
      fail("max_size[{0}] is {1}; must be larger than min_size[{0}], {2}", k, a.max_size[k],
           a.min_size[k]);
  }
  cell.add_sizes(a.min_size, a.max_size, ratios, true);
  return cell;
}

// OpenCV takes one value for both axes, or one for each.
std::pair<Floats, Floats> for_x_and_y(std::string_view name, const Floats& both, const Floats& x,
                                      const Floats& y) {
  if (x.empty() && y.empty()) return {both, both};
  if (!both.empty()) fail("{0} cannot be combined with {0}_h or {0}_w", name);
  check_same_length(fmt::format("{}_h", name), y, fmt::format("{}_w", name), x);
  return {x, y};
}

NodePtr from_opencv(const Given& a, const std::string& label) {
  PriorBoxParams p{.clip = a.clip ? Clip::all : Clip::none,
                   .normalized = a.normalized,
                   .variance = four_variances(a.variance),
                   .batch_axis = true};
  auto [xs, ys] = for_x_and_y("offset", a.offset, a.offset_w, a.offset_h);
  if (xs.empty()) xs = ys = {0.5F};
  p.priors = opencv_cell(a).placed(xs, ys);
  if (const auto [across, down] = for_x_and_y("step", a.step, a.step_w, a.step_h);
      !across.empty()) {
    p.step = Step::given;
    p.step_x = across[0];
    p.step_y = down[0];
  }
  return make_prior_box("PriorBox", p, label);
}

NodePtr from_openvino_clustered(const Given& a, const std::string& label) {
  Cell cell;
  cell.add_explicit(a.width, a.height);
  PriorBoxParams p{.priors = cell.placed(a.offset, a.offset),
                   .step_x = a.step_w[0] == 0 ? a.step[0] : a.step_w[0],
                   .step_y = a.step_h[0] == 0 ? a.step[0] : a.step_h[0],
                   .clip = a.clip ? Clip::all : Clip::none,
                   .variance = four_variances(a.variance)};
  p.step = p.step_x == 0 && p.step_y == 0 ? Step::automatic : Step::given;
  return make_prior_box("PriorBoxClustered", p, label);
}

// The grid of SSD300's finest head.
Example example() { return {Dialect::openvino, {.map = {1, 1, 38, 38}}}; }

}  // namespace

// Caffe's layer can be told the image's size. Both engines take it from their second input alone.
[[gnu::cold]] OperatorSchema prior_box_schema() {
  using A = Given;
  const AttributeOf<A> min_size = list("min_size", &A::min_size, rule::positive(), 30),
                       max_size = list("max_size", &A::max_size, rule::positive(), 60),
                       aspect_ratio = list("aspect_ratio", &A::aspect_ratio, rule::positive(), 2);
  const DialectOf<A> openvino{
      .dialect = Dialect::openvino,
      .attributes = {min_size,
                     max_size,
                     aspect_ratio,
                     list("fixed_size", &A::fixed_size),
                     list("fixed_ratio", &A::fixed_ratio),
                     list("density", &A::density),
                     list("variance", &A::variance, rule::finite(0)),
                     {"flip", &A::flip, {.fallback = false, .example = true}},
                     {"clip", &A::clip, {.fallback = false}},
                     {"step", {&A::step, rule::finite()}, {.fallback = 0}},
                     {"offset", {&A::offset, rule::finite()}, {.fallback = 0}},
                     {"scale_all_sizes", &A::scale_all_sizes, {.fallback = true}},
                     {"min_max_aspect_ratios_order", &A::max_size_first, {.fallback = true}}},
      .ignored = {"img_size", "img_h", "img_w", "step_h", "step_w", "width", "height"},
      .make = from_openvino};
  const DialectOf<A> opencv{
      .dialect = Dialect::opencv,
      .attributes = {min_size,
                     max_size,
                     aspect_ratio,
                     list("width", &A::width),
                     list("height", &A::height),
                     {"variance", {&A::variance, rule::positive().list(1)}, {.example = 0.1}},
                     {"flip", &A::flip, {.fallback = true}},
                     {"clip", &A::clip, {.fallback = true}},
                     {"step", {&A::step, rule::positive()}, {.optional = true}},
                     {"step_h", {&A::step_h, rule::positive()}, {.optional = true}},
                     {"step_w", {&A::step_w, rule::positive()}, {.optional = true}},
                     {"offset", {&A::offset, rule::finite()}, {.optional = true}},
                     {"offset_h", {&A::offset_h, rule::finite().list(1)}, {.optional = true}},
                     {"offset_w", {&A::offset_w, rule::finite().list(1)}, {.optional = true}},
                     {"normalized_bbox", &A::normalized, {.fallback = true}}},
      .ignored = {"img_size", "img_h", "img_w"},
      .make = from_opencv};
  return {.name = "PriorBox", .dialects = {openvino, opencv}, .example = example()};
}

[[gnu::cold]] OperatorSchema prior_box_clustered_schema() {
  using A = Given;
  const Rule sizes = rule::positive().list(1, max_priors);
  const DialectOf<A> openvino{
      .dialect = Dialect::openvino,
      .attributes = {{"width", {&A::width, sizes}, {.example = Attribute{10, 20, 40}}},
                     {"height", {&A::height, sizes}, {.example = Attribute{20, 20, 30}}},
                     list("variance", &A::variance, rule::finite()),
                     {"clip", &A::clip, {.fallback = true}},
                     {"step", {&A::step, rule::finite(0)}, {.fallback = 0}},
                     {"step_h", {&A::step_h, rule::finite(0)}, {.fallback = 0}},
                     {"step_w", {&A::step_w, rule::finite(0)}, {.fallback = 0}},
                     {"offset", {&A::offset, rule::finite()}, {.fallback = 0}}},
      .ignored = {"flip", "img_size", "img_h", "img_w"},
      .make = from_openvino_clustered};
  return {.name = "PriorBoxClustered", .dialects = {openvino}, .example = example()};
}

}  // namespace roikit
