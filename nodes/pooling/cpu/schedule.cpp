#include "nodes/pooling/cpu/schedule.hpp"

#include <tuple>

namespace roikit {
namespace {

// Bands of rows, walked to the right and to the left in turn.
uint32_t place_of(const Box& box, float scale) {
  constexpr float band_rows = 24, last = 0xffff;
  const auto centre = [&](int axis, float unit) {
    const float middle = (box.low[axis] * scale + box.high[axis] * scale) * (0.5F / unit);
    return static_cast<uint32_t>(std::clamp(middle, 0.F, last));
  };
  const uint32_t band = centre(axis_y, band_rows), x = centre(axis_x, 1);
  return band << 16 | (band % 2 == 0 ? x : 0xffff - x);
}

// The distance between the first and the last tap of a stream, as an estimate of its span.
double span_of(const jit::Tap* header, const jit::Tap* end) {
  const jit::Tap *first = nullptr, *last = nullptr;
  for (; header != end; header = next_bin(header)) {
    if (header->index == 0) continue;
    if (first == nullptr) first = header + 1;
    last = header + header->index;
  }
  return first == nullptr ? 0 : std::abs(last->index - first->index);
}

Demand demand_of(const Planner& planner, const PoolProblem& problem, int64_t row,
                 const Streams& streams) {
  const auto [ys, xs, x_end] = streams;
  const int rows = planner.stream_bins(axis_y), columns = planner.stream_bins(axis_x);
  // Streams of separate bins pair up one to one, not each with each.
  const double pairing = planner.shape.bins_apart ? 1.0 / rows : 1;
  const auto y_taps = static_cast<double>(xs - ys - rows),
             x_taps = static_cast<double>(x_end - xs - columns);
  Demand demand{.boxes = 1};
  demand.taps = y_taps * x_taps * pairing;
  if (problem.rotated) {
    const Box source = problem.box(row);
    demand.reach = std::min<double>(x_taps * TouchedMap::tile,
                                    (std::abs(source.size(axis_y)) * planner.scale + 2) *
                                        (std::abs(source.size(axis_x)) * planner.scale + 12));
    return demand;
  }
  demand.reach =
      pairing * reach_of(planner.shape, {y_taps, span_of(ys, xs) / problem.pixels[axis_x]},
                         {x_taps, span_of(xs, x_end)}, columns);
  return demand;
}

}  // namespace

// Not if the map stays in the cache anyway, or if sorting a box takes longer than pooling it.
bool place_matters(const PoolProblem& p, const Planner& planner) {
  constexpr double cached_values = 128 << 10, few_reads = 1024;
  const auto lanes = static_cast<double>(p.depth);
  return lanes * static_cast<double>(p.map_pixels()) > cached_values &&
         lanes * static_cast<double>(planner.capacity(axis_y, p.pixels)) *
                 static_cast<double>(planner.capacity(axis_x, p.pixels)) >
             few_reads;
}

[[gnu::flatten]] int64_t order_boxes(const PoolProblem& problem, const Planner& planner,
                                     int64_t live, bool by_place, OrderedBox* order) {
  const float scale = planner.scale;
  const bool may_be_too_large =
      planner.capacity(axis_x, problem.pixels) == Planner::most_varying_taps;
  OrderedBox* end = order;
  for (int64_t row = 0; row < problem.boxes; ++row) {
    if (!problem.takes(row)) continue;
    OrderedBox& entry = *end++ = {OrderedBox::no_image, static_cast<uint32_t>(row), 0};
    if (row >= live) continue;
    Box box = problem.box(row);
    const int64_t image = problem.image_of(box, scale);
    if (image < 0) continue;
    if (may_be_too_large && planner.is_too_large(box)) {
      entry.place = OrderedBox::too_large;
      continue;
    }
    if (problem.rotated) std::copy_n(box.low, 2, box.high);
    entry.image = static_cast<uint32_t>(image);
    if (by_place) entry.place = place_of(box, scale);
  }
  const auto before = [](const OrderedBox& a, const OrderedBox& b) {
    return std::tie(a.image, a.place, a.row) < std::tie(b.image, b.place, b.row);
  };
  if (!std::is_sorted(order, end, before)) std::sort(order, end, before);
  return end - order;
}

void clear_boxes(const PoolProblem& p, const PoolShape& shape, std::span<const OrderedBox> boxes) {
  const Place output(p.y, {p.out_type, p.out_layout}, p.depth, shape.bin_count());
  for (const OrderedBox& box : boxes)
    std::memset(output.at(box.row, 0, 0).data, 0, output.bytes(output.strides.image));
}

int64_t Plans::place(const Planner& planner, const PoolProblem& problem, int64_t count,
                     int64_t room) const {
  const bool varies = planner.varies();
  const int64_t y_capacity = planner.capacity(axis_y, problem.pixels),
                fixed = planner.capacity(axis_x, problem.pixels);
  for (int64_t box = 0, used = 0; box < count; ++box) {
    streams[box].y = taps + used;
    if (boxes[box].image != OrderedBox::no_image)
      used += y_capacity + (varies ? planner.x_room(problem.box(boxes[box].row)) : fixed);
    if (used > room) return box;
  }
  return count;
}

void Plans::make(const Planner& planner, const PoolProblem& problem, int of_class, int64_t first,
                 int64_t last) const {
  jit::Tap* out = streams[first].y;
  for (int64_t box = first; box < last && boxes[box].image != OrderedBox::no_image; ++box) {
    streams[box] = planner.plan(problem, boxes[box].row, of_class, out);
    out = streams[box].end;
  }
}

Demand Plans::demand(const Planner& planner, const PoolProblem& problem, int64_t first,
                     int64_t last) const {
  return sampled_demand(last - first, [&](int64_t box) {
    return demand_of(planner, problem, boxes[first + box].row, streams[first + box]);
  });
}

int64_t share_out(std::span<Job> jobs, int workers) {
  double total = 0;
  for (const Job& job : jobs) total += job.cycles;
  int64_t tasks = 0;
  for (Job& job : jobs) {
    // Each part of a packed job packs for itself, so those are cut sparingly.
    const double tasks_a_worker = job.route->access == Access::packed ? 2 : 8;
    const double wanted =
        workers * tasks_a_worker * job.cycles / total / static_cast<double>(job.route->slabs);
    job.parts =
        workers == 1 ? 1 : std::clamp<int64_t>(std::llround(wanted), 1, job.last - job.first);
    job.first_task = tasks;
    tasks += job.parts * job.route->slabs;
  }
  return tasks;
}

// A job's tasks go part by part, and within a part slab by slab.
SlabTask task_of(std::span<const Job> jobs, int64_t index, int64_t first_d) {
  const Job& job = *std::prev(std::ranges::upper_bound(jobs, index, {}, &Job::first_task));
  const Route& route = *job.route;
  const int64_t part = (index - job.first_task) / route.slabs,
                slab = (index - job.first_task) % route.slabs;
  const auto start_of = [&](int64_t i) {
    return job.first + (job.last - job.first) * i / job.parts;
  };
  return {.job = job,
          .first = start_of(part),
          .last = start_of(part + 1),
          .run_id = index - slab,
          .first_d = first_d + slab * route.width,
          .code = route.code(slab)};
}

}  // namespace roikit
