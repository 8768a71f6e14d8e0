#include "nodes/pooling/cpu/scratch.hpp"

#include "nodes/pooling/cpu/compact.hpp"

namespace roikit {
namespace {

// With the slab's budget these keep a call on one thread under 16 MiB, unless one row of
// bins or one box's taps alone need more.
constexpr int64_t plan_budget = int64_t{5} << 19;
constexpr int64_t one_box_stage_budget = int64_t{256} << 10,
                  all_boxes_stage_budget = int64_t{4} << 20;
// What a bin of a rotated box with adaptive samples mostly needs.
constexpr int64_t usual_taps_a_bin = 32;

constexpr int64_t tap_bytes = sizeof(jit::Tap);

// The most pixels that one box reads.
double most_reads(const Planner& planner, const PoolProblem& p) {
  const double pairs = static_cast<double>(planner.capacity(axis_y, p.pixels)) *
                       static_cast<double>(planner.capacity(axis_x, p.pixels));
  return planner.shape.bins_apart ? pairs / planner.shape.bin_count() : pairs;
}

}  // namespace

PoolScratch::PoolScratch(const RouteRules& rules, const Planner& planner, const PoolProblem& p)
    : boxes_(p.boxes), images_(p.batch) {
  const PoolShape& shape = rules.shape;
  const auto element_bytes = static_cast<int64_t>(size_of(rules.out_type));
  const auto lanes = static_cast<int>(
      std::min<int64_t>(std::max(rules.unpacked_width, rules.widest_packed), rules.class_depth));
  const int rows = shape.bins[axis_y];
  const int64_t staged_row_bytes =
      rules.is_channels_last ? 0 : shape.bins[axis_x] * element_bytes * Packer::stride_for(lanes);

  if (shape.grouping == Grouping::per_bin) {
    // The boxes take turns at each bin, so the stage holds all of a chunk's.
    const int64_t box_bytes = rows * staged_row_bytes;
    size_plans(planner, p, all_boxes_stage_budget / (box_bytes + int64_t{sizeof(jit::PoolItem)}));
    staged_rows_ = rows;
    items_ = longest_chunk_;
    stage_bytes_ = longest_chunk_ * box_bytes;
  } else {
    size_plans(planner, p, INT64_MAX);
    staged_rows_ = static_cast<int>(std::clamp<int64_t>(
        one_box_stage_budget / std::max<int64_t>(staged_row_bytes, 1), 1, rows));
    stage_bytes_ = staged_rows_ * staged_row_bytes;
  }

  // A spare line lets a buffer start where its place in the output does within a cache line.
  constexpr int largest_block = 16;
  ready_bytes_ =
      round_up(round_up(lanes, largest_block) * shape.bin_count() * element_bytes, cache_line) +
      cache_line;
  if (!rules.is_channels_last && staged_rows_ == rows) ready_buffers_ = 1;
  if (rules.out_block != 0) ready_buffers_ = 2;

  size_copies(rules, planner, p);
  most_traffic_bytes_ = static_cast<double>(p.boxes) * static_cast<double>(p.depth) *
                        sizeof(float) * (most_reads(planner, p) + shape.bin_count());
}

void PoolScratch::size_plans(const Planner& planner, const PoolProblem& p,
                             int64_t most_staged_boxes) {
  const int64_t longest = planner.capacity(axis_y, p.pixels) + planner.capacity(axis_x, p.pixels);
  const int64_t usual =
      planner.varies() ? std::min(longest, usual_taps_a_bin * planner.shape.bin_count()) : longest;
  const auto boxes_that_fit = [&](int64_t taps) {
    const int64_t planned = plan_budget / (taps * tap_bytes + int64_t{sizeof(Streams)});
    return std::clamp<int64_t>(std::min(planned, most_staged_boxes), 1, p.boxes);
  };
  // Chunks are of equal size, since each packs the map anew.
  chunk_ = ceil_div(p.boxes, ceil_div(p.boxes, boxes_that_fit(usual)));
  // Buffers are sized for the longest chunk that any map could have. A smaller map has shorter
  // plans, but each has a header for every bin.
  longest_chunk_ = boxes_that_fit(planner.stream_bins(axis_y) + planner.stream_bins(axis_x));
  taps_ = std::max(std::min(longest_chunk_ * usual, plan_budget / tap_bytes), longest);
}

void PoolScratch::size_copies(const RouteRules& rules, const Planner& planner,
                              const PoolProblem& p) {
  packed_width_ = rules.packed_width(p);
  slab_bytes_ = std::min(rules.slab_bytes(p, rules.widest_packed), rules.slab_budget);
  // On a map past the budget, a box's own taps are mostly far fewer than the narrowest slab.
  if (packed_width_ == 0 && rules.unpacked == Access::compacted) {
    const int64_t narrowest = rules.slab_bytes(p, rules.narrowest_packed);
    const int64_t compacted = compacted_bytes(planner, p, rules.unpacked_width);
    if (narrowest < compacted) packed_width_ = rules.narrowest_packed;
    slab_bytes_ = std::max(slab_bytes_, std::min(narrowest, compacted));
  }
  const int64_t pixel_bytes = rules.slab_bytes(p, rules.narrowest_packed) / p.map_pixels();
  const int64_t most_packed_pixels = std::min(p.map_pixels(), slab_bytes_ / pixel_bytes);
  touched_bytes_ = TouchedMap::bytes(most_packed_pixels * rules.shape.group_count());
  const auto lanes = static_cast<int>(std::min<int64_t>(rules.widest_packed, rules.class_depth));
  // With very many groups no map is small enough to pack, and a detour would be enormous.
  if (pixel_bytes <= rules.slab_budget || rules.unpacked == Access::compacted)
    detour_floats_ = Packer::detour_size(rules.shape, p, lanes);
}

SharedMemory PoolScratch::carve_shared(Carver& carver) const {
  return {.order = carver.take<OrderedBox>(boxes_),
          .taps = carver.take<jit::Tap>(taps_ + jit::PoolArgs::tap_slack),
          .streams = carver.take<Streams>(longest_chunk_),
          // One for each image, and one for the boxes that have none.
          .jobs = carver.take<Job>(std::min(longest_chunk_, images_ + 1))};
}

WorkerMemory PoolScratch::carve_worker(Carver& carver, bool copies) const {
  WorkerMemory memory{.stage = carver.take<std::byte>(stage_bytes_),
                      .ready = carver.take<std::byte>(ready_buffers_ * ready_bytes_),
                      .items = carver.take<jit::PoolItem>(items_),
                      .marked = carver.take<int64_t>(1)};
  if (!copies) return memory;
  memory.touched = carver.take<unsigned char>(touched_bytes_);
  memory.detour = carver.take<float>(detour_floats_);
  memory.slab = reinterpret_cast<float*>(carver.take<std::byte>(slab_bytes_));
  return memory;
}

int64_t PoolScratch::shared_bytes() const {
  Carver carver;
  carve_shared(carver);
  return carver.used();
}

int64_t PoolScratch::worker_bytes(bool copies) const {
  Carver carver;
  carve_worker(carver, copies);
  return carver.used();
}

// A few boxes have no use for a slab on each of many threads.
int64_t PoolScratch::all_workers_bytes(int threads) const {
  const auto one = static_cast<double>(worker_bytes(true));
  return static_cast<int64_t>(std::clamp(most_traffic_bytes_, one, threads * one));
}

SharedMemory PoolScratch::shared(std::byte* scratch) const {
  Carver carver(scratch);
  return carve_shared(carver);
}

WorkerMemory PoolScratch::of_worker(std::byte* scratch, int worker, bool copies) const {
  Carver carver(scratch + shared_bytes() + worker * worker_bytes(copies));
  return carve_worker(carver, copies);
}

}  // namespace roikit
