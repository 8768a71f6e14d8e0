#include "nodes/pooling/backward/filed_boxes.hpp"

#include "jit/x86/compiled.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

// 8 MiB, which is over a thousand plans at the least, and ten thousand usual ones.
constexpr int64_t most_stored_taps = int64_t{1} << 20;

// Of the taps of so many bins.
Window range_of(const jit::Tap* header, int bins) {
  Window range{INT32_MAX, 0};
  for (int bin = 0; bin < bins; ++bin, header = next_bin(header)) {
    for (const jit::Tap& tap : taps_of(header))
      range = {std::min(range.low, tap.index), std::max(range.high, tap.index + 1)};
  }
  return range;
}

// Of the places that are not -1. Empty if one is no pixel.
template <class Integer>
std::optional<Window> range_of(std::span<const Integer> places, int64_t pixels) {
  // As an unsigned number -1 is the largest, and one more than it the least.
  using Unsigned = std::make_unsigned_t<Integer>;
  Unsigned low = INT32_MAX, high = 0;
  for (const Integer place : places) {
    low = std::min(low, static_cast<Unsigned>(place));
    high = std::max<Unsigned>(high, static_cast<Unsigned>(place) + 1);
  }
  if (high > static_cast<Unsigned>(pixels)) return std::nullopt;
  return Window{static_cast<int>(low), static_cast<int>(high)};
}

std::optional<Window> range_of(const Places& places, int64_t row, int64_t pixels) {
  const auto of_type = [&](const auto* all) {
    return range_of(std::span(all + row * places.of_a_box, places.of_a_box), pixels);
  };
  return places.type == DataType::i32 ? of_type(static_cast<const int32_t*>(places.data))
                                      : of_type(static_cast<const int64_t*>(places.data));
}

}  // namespace

FiledBoxes::FiledBoxes(Carver& carver, const Planner* planner, const PoolProblem& p, int threads)
    : planner_(planner), p_(p), boxes_(carver.take<FiledBox>(p.boxes)) {
  if (planner != nullptr && p.boxes > 0)
    room_of_a_plan_ = planner->capacity(axis_y, p.pixels) + planner->capacity(axis_x, p.pixels);
  room_ = std::min(p.boxes * room_of_a_plan_, most_stored_taps);
  stored_ = carver.take<jit::Tap>(room_);
  of_workers_ = carver.take<jit::Tap>(threads * room_of_a_plan_);
}

bool FiledBoxes::file(const Call& call, Isa isa, float scale) {
  constexpr double cycles_a_plan = 500;
  constexpr int64_t boxes_a_task = 32;
  list_in_order(live_rows(p_), scale);
  if (planner_ != nullptr) place_plans();
  std::atomic<bool> are_places_valid{true};
  const auto look_at = [&](FiledBox& box, int worker) {
    if (planner_ != nullptr) return plan(box, worker);
    std::optional<Window> range;
    run_as(isa, [&](auto /*width*/) {
      range = range_of(Places(call.inputs), box.row, p_.map_pixels());
    });
    box.pixels = range.value_or(Window{});
    if (!range) are_places_valid = false;
  };
  parallel_tasks(call.context,
                 useful_threads(call.threads, cycles_a_plan * static_cast<double>(size_)),
                 ceil_div(size_, boxes_a_task), [&](int64_t task, int worker) {
                   const int64_t end = std::min(size_, (task + 1) * boxes_a_task);
                   for (int64_t i = task * boxes_a_task; i < end; ++i) look_at(boxes_[i], worker);
                 });
  return are_places_valid;
}

void FiledBoxes::list_in_order(int64_t live, float scale) {
  for (int64_t row = 0; row < live; ++row) {
    if (const int64_t image = p_.image_of(p_.box(row), scale); image >= 0)
      boxes_[size_++] = {static_cast<int32_t>(image), static_cast<int32_t>(row)};
  }
  const std::span all(boxes_, size_);
  if (!std::ranges::is_sorted(all, {}, &FiledBox::image))
    std::ranges::sort(all, {}, [](const FiledBox& box) { return std::pair(box.image, box.row); });
}

void FiledBoxes::place_plans() {
  const int64_t y_room = planner_->capacity(axis_y, p_.pixels);
  int64_t used = 0;
  for (FiledBox& filed : std::span(boxes_, size_)) {
    const Box box = p_.box(filed.row);
    if (planner_->is_too_large(box)) continue;
    const int64_t room = y_room + planner_->x_room(box);
    filed.plan = used + room <= room_ ? FiledBox::Plan::stored : FiledBox::Plan::made_again;
    if (filed.plan == FiledBox::Plan::made_again) continue;
    filed.streams.y = stored_ + used;
    used += room;
  }
}

void FiledBoxes::plan(FiledBox& box, int worker) const {
  if (box.plan == FiledBox::Plan::none) {
    box.pixels = {0, static_cast<int>(p_.map_pixels())};
    return;
  }
  if (box.plan == FiledBox::Plan::stored)
    box.streams = planner_->plan(p_, box.row, 0, box.streams.y);
  const Streams streams = plan_of(box, worker);
  const Window y_taps = range_of(streams.y, planner_->stream_bins(axis_y));
  box.x_taps = range_of(streams.x, planner_->stream_bins(axis_x));
  if (length_of(y_taps) > 0 && length_of(box.x_taps) > 0)
    box.pixels = {y_taps.low + box.x_taps.low, y_taps.high - 1 + box.x_taps.high};
}

Streams FiledBoxes::plan_of(const FiledBox& box, int worker) const {
  if (box.plan == FiledBox::Plan::stored) return box.streams;
  return planner_->plan(p_, box.row, 0, of_workers_ + worker * room_of_a_plan_);
}

std::span<const FiledBox> FiledBoxes::of_image(int64_t image) const {
  const std::span<const FiledBox> all(boxes_, size_);
  return {std::ranges::lower_bound(all, image, {}, &FiledBox::image),
          std::ranges::upper_bound(all, image, {}, &FiledBox::image)};
}

}  // namespace roikit
