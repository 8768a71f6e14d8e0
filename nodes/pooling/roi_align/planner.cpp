#include "nodes/pooling/roi_align/planner.hpp"

#include <array>

namespace roikit {
namespace {

// The bins of both axes are numbered together, rows first, and planned so many at a time: one
// vector of baseline x86-64. A comparison gives -1 in the lanes where it holds.
constexpr int together = 4;
using Floats [[gnu::vector_size(together * sizeof(float))]] = float;
using Ints [[gnu::vector_size(together * sizeof(int))]] = int;

Floats as_floats(Ints values) { return __builtin_convertvector(values, Floats); }
Floats where(Ints holds, Floats values) { return holds ? values : 0; }

// One sample of each bin: its lower pixel, and the weights of that and the next.
struct Samples {
  Ints low, inside;
  Floats of_low, of_high;
};

// As `bin_samples` and `sample_of`. A division by 1 or 2 is exact, wherever it comes.
class Bins {
 public:
  Bins(const RoiAlignGeometry& geometry, const Box& box, int first) {
    const AlignRuleOf<float>& rule = geometry.rule;
    const Ints numbers = Ints{0, 1, 2, 3} + first, is_x = numbers >= geometry.shape.bins[axis_y];
    const auto of_axis = [&](const auto* pair) { return is_x ? pair[axis_x] : pair[axis_y]; };
    const Floats start = (of_axis(box.low) + rule.before) * rule.scale + rule.after;
    Floats length = ((of_axis(box.high) + rule.before) * rule.scale + rule.after) - start;
    if (rule.at_least_one_pixel != 0) length = length < 1 ? 1 : length;
    const auto is_sane = [](Floats v) { return (v >= -0x1p26F) & (v <= 0x1p26F); };
    are_sane_ = is_sane(start) & is_sane(length);
    size_ = length / as_floats(of_axis(geometry.shape.bins));
    origin_ = start + as_floats(numbers - (is_x & geometry.shape.bins[axis_y])) * size_;
    pixels_ = as_floats(of_axis(box.pixels));
  }

  /// So many sizes into each bin. A box that is inside out has them in falling order.
  Samples at(float if_upright, float if_inside_out) const {
    const Floats t = origin_ + (size_ < 0 ? if_inside_out : if_upright) * size_;
    const Ints inside = are_sane_ & (t >= -1) & (t <= pixels_);
    const Floats on_map = where(inside & (t > 0), t < pixels_ - 1 ? t : pixels_ - 1);
    const Ints low = __builtin_convertvector(on_map, Ints);
    const Floats fraction = on_map - as_floats(low);
    return {
        .low = low, .inside = inside, .of_low = where(inside, 1 - fraction), .of_high = fraction};
  }

 private:
  Floats origin_, size_, pixels_;
  Ints are_sane_;
};

// One tap of each bin. Where its weight is 0, there is none.
struct Slot {
  Ints pixel;
  Floats weight;
};

// As TapMerger does: where the two share a pixel, its weight goes to the slot of the first.
template <int ratio>
auto slots_of(const Bins& bins) {
  if constexpr (ratio == 1) {
    const Samples a = bins.at(0.5F, 0.5F);
    return std::array{Slot{a.low, a.of_low}, Slot{a.low + 1, a.of_high}};
  } else {
    const Samples a = bins.at(0.25F, 0.75F), b = bins.at(0.75F, 0.25F);
    const Ints same = a.inside & (b.low == a.low), next = a.inside & (b.low == a.low + 1);
    return std::array{
        Slot{a.low, (a.of_low + where(same, b.of_low)) / 2},
        Slot{a.low + 1, (a.of_high + (where(same, b.of_high) + where(next, b.of_low))) / 2},
        Slot{b.low, where(~(same | next), b.of_low) / 2},
        Slot{b.low + 1, where(~same, b.of_high) / 2}};
  }
}

template <int ratio>
[[gnu::flatten]] Streams plan_in_vectors(const RoiAlignGeometry& geometry, const Box& box,
                                         jit::Tap* out) {
  const int rows = geometry.shape.bins[axis_y], columns = geometry.shape.bins[axis_x];
  const bool has_groups = geometry.shape.grouping == Grouping::per_bin;
  const int plane = has_groups ? box.pixels[axis_y] * box.pixels[axis_x] : 0;
  Streams streams{.y = out};
  for (int first = 0; first < rows + columns; first += together) {
    const auto slots = slots_of<ratio>(Bins(geometry, box, first));
#pragma GCC unroll 4
    for (int lane = 0; lane < together; ++lane) {
      const int bin = first + lane;
      if (bin == rows + columns) break;
      if (bin == rows) streams.x = out;
      // Unsigned, since a slot that is no tap may lie past the largest map.
      const uint32_t step = bin < rows ? box.pixels[axis_x] : 1,
                     base = plane * (bin < rows ? bin * columns : bin - rows);
      jit::Tap* const header = out++;
      for (const Slot& slot : slots) {
        *out = {static_cast<int32_t>(base + slot.pixel[lane] * step), slot.weight[lane]};
        out += bits_as<uint32_t>(slot.weight[lane]) != 0 ? 1 : 0;
      }
      *header = {static_cast<int32_t>(out - header - 1), 0};
    }
  }
  streams.end = out;
  return streams;
}

}  // namespace

RoiAlignPlanner::RoiAlignPlanner(const RoiAlignGeometry& geometry)
    : GeometryPlanner(geometry),
      plans_in_vectors_(shape.reduce == jit::Reduce::sum &&
                        (geometry.rule.sampling_ratio == 1 || geometry.rule.sampling_ratio == 2)) {}

// A slot is written before it is known to be a tap, so the last one needs room in any case.
int64_t RoiAlignPlanner::capacity(int axis, const int* pixels) const {
  return GeometryPlanner::capacity(axis, pixels) + (plans_in_vectors_ && axis == axis_x ? 1 : 0);
}

Streams RoiAlignPlanner::plan(const PoolProblem& problem, int64_t row, int of_class,
                              jit::Tap* out) const {
  if (!plans_in_vectors_) return GeometryPlanner::plan(problem, row, of_class, out);
  const Box box = problem.box(row);
  return geometry().rule.sampling_ratio == 1 ? plan_in_vectors<1>(geometry(), box, out)
                                             : plan_in_vectors<2>(geometry(), box, out);
}

}  // namespace roikit
