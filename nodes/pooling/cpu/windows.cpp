// A task takes some boxes and some *groups* of channels. It makes the boxes' sets of windows once,
// and runs them on each group in turn. The sets lie in *lists*: one for each run of each row of
// bins, with a set for each box. So in position-sensitive pooling a list reads just a few planes,
// and the input is gone through once, from front to back.
#include "nodes/pooling/cpu/windows.hpp"

#include <numeric>

#include "base/carver.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

using jit::WindowSet;
using BoxWindows = std::array<Window, std::size_t{2} * WindowLanes::most_bins>;

// With so many groups, the sets are used often enough to be worth ordering.
constexpr int64_t many_groups = 4;

int steps_of(int length) { return static_cast<int>(ceil_div(length, WindowSet::step)); }

}  // namespace

class WindowRoute::Task {
 public:
  Task(const WindowRoute& route, const PoolProblem& problem, WindowSet* memory)
      : route_(route),
        p_(problem),
        shape_(route.rules_.shape),
        lanes_(route.lanes_),
        sets_(memory),
        input_(p_.x, {p_.type, Layout::ncsp}, p_.channels, p_.map_pixels()),
        output_(p_.y, {p_.out_type, Layout::ncsp}, p_.depth, shape_.bin_count()),
        channel_step_(p_.map_pixels() * shape_.group_count()),
        bin_step_(shape_.grouping == Grouping::per_bin ? p_.map_pixels() : 0) {
    for (int channel = 0, lane = 0; channel < lanes_.channels; ++channel) {
      for (int column = 0; column < lanes_.columns; ++column, ++lane) {
        column_of_[lane] = column;
        plane_of_[lane] = static_cast<uint32_t>(channel * channel_step_ + column * bin_step_);
      }
    }
  }

  /// The boxes are of one image.
  void pool(std::span<const OrderedBox> boxes, int64_t first_group, int64_t last_group) {
    const int64_t count = std::ssize(boxes);
    for (int64_t i = 0; i < count; ++i) make_sets(boxes[i].row, sets_ + i, count);
    const std::span all(sets_, count * route_.sets_a_box());
    if (last_group - first_group >= many_groups) {
      for (std::size_t first = 0; first < all.size(); first += count)
        order_by_top_row(all.subspan(first, count), all.data() + all.size());
    }
    for (int64_t group = first_group; group < last_group; ++group)
      pool_group(boxes[0].image, group, all);
  }

 private:
  // Writes a box's set of each list. Lists are `stride` sets long.
  void make_sets(int64_t row, WindowSet* out, int64_t stride) const {
    BoxWindows windows;  // NOLINT(cppcoreguidelines-pro-type-member-init): a hot path
    route_.planner_.windows(p_, row, windows.data());
    const int rows = shape_.bins[axis_y], columns = shape_.bins[axis_x];
    for (int run = 0; run < lanes_.sets_a_row; ++run) {
      const int first = std::min(run * lanes_.columns, columns - lanes_.columns);
      const Window* const across = &windows[rows + first];
      int longest = 1;
      for (int column = 0; column < lanes_.columns; ++column)
        longest = std::max(longest, length_of(across[column]));
      std::array<uint32_t, WindowSet::most_lanes> starts{};
      std::array<uint16_t, WindowSet::most_lanes> lengths{};
      for (int lane = 0; lane < WindowSet::most_lanes; ++lane) {
        starts[lane] = plane_of_[lane] + across[column_of_[lane]].low;
        lengths[lane] = static_cast<uint16_t>(length_of(across[column_of_[lane]]));
      }
      for (int y = 0; y < rows; ++y) {
        const int height = length_of(windows[y]), bin = y * columns + first;
        const auto top = static_cast<uint32_t>(
            bin * bin_step_ + (height > 0 ? windows[y].low * p_.pixels[axis_x] : 0));
        WindowSet& set = out[(y * lanes_.sets_a_row + run) * stride];
        for (int lane = 0; lane < WindowSet::most_lanes; ++lane)
          set.starts[lane] = starts[lane] + top;
        set.lengths = lengths;
        if (height == 0) set.lengths = {};
        set.rows = static_cast<uint16_t>(std::max(height, 1));
        set.steps = static_cast<uint16_t>(steps_of(longest));
        set.y_weight = divided(1.F, set.rows);
        set.dst = output_.bytes(row * output_.strides.image + bin);
      }
    }
  }

  // Roughly from the top down, so that the rows in use stay in the first cache.
  void order_by_top_row(std::span<WindowSet> list, WindowSet* spare) const {
    constexpr int buckets = 32;
    const auto pixels = static_cast<uint32_t>(p_.map_pixels());
    const auto bucket_of = [&](const WindowSet& set) {
      return set.starts[0] % pixels / (pixels / buckets + 1);
    };
    std::array<int, buckets + 1> places{};
    for (const WindowSet& set : list) ++places[bucket_of(set) + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (const WindowSet& set : list) spare[places[bucket_of(set)]++] = set;
    std::copy_n(spare, list.size(), list.begin());
  }

  void pool_group(int64_t image, int64_t group, std::span<const WindowSet> sets) const {
    const int64_t first_d = group * lanes_.channels;
    const auto channels = static_cast<int>(std::min<int64_t>(lanes_.channels, p_.depth - first_d));
    const int64_t first = input_.strides.at(image, first_d * shape_.group_count(), 0),
                  elements_left = p_.batch * input_.strides.image - first;
    jit::WindowArgs args;  // NOLINT(cppcoreguidelines-pro-type-member-init): partly a work area
    args.src = input_.data + input_.bytes(first);
    args.dst = output_.at(0, first_d, 0).data;
    args.row_bytes = input_.bytes(p_.pixels[axis_x]);
    set_prefetching(args, std::ssize(sets));
    const auto pool_sets = [&](const WindowSet* begin, const WindowSet* end) {
      args.sets = begin;
      args.end = end;
      if (begin != end) (channels == lanes_.channels ? route_.whole_ : route_.rest_)(args);
    };
    // The kernel reads whole steps, and so past a window's end. Past the tensor's it must not.
    const WindowSet *begin = sets.data(), *end = begin + sets.size();
    const int lanes = channels * lanes_.columns;
    if (elements_left < channels * channel_step_ + p_.pixels[axis_x] + WindowSet::step) {
      for (const WindowSet& set : sets) {
        const int64_t last_start =
            *std::max_element(set.starts.begin(), set.starts.begin() + lanes);
        if (last_start + int64_t{set.rows - 1} * p_.pixels[axis_x] + set.steps * WindowSet::step <=
            elements_left)
          continue;
        pool_sets(std::exchange(begin, &set + 1), &set);
        for (int lane = 0; lane < lanes; ++lane) pool_by_plain_loops(args, set, lane);
      }
    }
    pool_sets(begin, end);
  }

  // While one list is pooled, the planes of the next come from memory, whole and in order. That
  // pays only if the boxes read a good part of them.
  void set_prefetching(jit::WindowArgs& args, int64_t sets) const {
    constexpr int64_t most_bytes_a_set = 16 * cache_line;
    const int64_t group_bytes = input_.bytes(lanes_.channels * channel_step_);
    const bool lists_have_own_planes = shape_.grouping == Grouping::per_bin && lanes_.channels == 1;
    args.ahead = lists_have_own_planes ? group_bytes / route_.sets_a_box() : group_bytes;
    args.ahead_step = group_bytes / sets;
    if (args.ahead_step > most_bytes_a_set || route_.groups() == 1) args.ahead_step = 0;
  }

  // In the kernel's order.
  void pool_by_plain_loops(const jit::WindowArgs& args, const WindowSet& set, int lane) const {
    const bool is_mean = shape_.reduce == jit::Reduce::sum;
    const float neutral = is_mean ? 0 : shape_.lowest;
    const auto combined = [=](auto total, float more) -> decltype(total) {
      if (is_mean) return total + more;
      return more > total ? more : total;
    };
    const int length = set.lengths[lane];
    double total = neutral;
    for (int band = 0; band < set.rows; band += jit::band_rows) {
      for (int run = 0; run < length; run += jit::longest_run) {
        float part = neutral;
        for (int x = run; x < std::min(run + jit::longest_run, length); ++x) {
          float column = neutral;
          for (int64_t y = band; y < std::min<int>(band + jit::band_rows, set.rows); ++y)
            column = combined(
                column, load_real(args.src, p_.type, set.starts[lane] + y * p_.pixels[axis_x] + x));
          part = combined(part, column);
        }
        total = combined(total, part);
      }
    }
    auto value = static_cast<float>(length == 0 ? 0 : total);
    if (is_mean && length > 0) value *= divided(1.F, length) * set.y_weight;
    store_real(static_cast<std::byte*>(args.dst) + set.dst, p_.out_type,
               lane / lanes_.columns * shape_.bin_count() + lane % lanes_.columns, value);
  }

  const WindowRoute& route_;
  const PoolProblem& p_;
  const PoolShape& shape_;
  const WindowLanes lanes_;
  WindowSet* const sets_;
  const Place input_, output_;
  const int64_t channel_step_;  // elements of the input, from one output channel to the next
  const int64_t bin_step_;      // and from one bin to the next
  // Of each lane. Spare lanes repeat the first.
  std::array<int, WindowSet::most_lanes> column_of_{};
  std::array<uint32_t, WindowSet::most_lanes> plane_of_{};
};

WindowRoute::WindowRoute(const RouteRules& rules, const Planner& planner)
    : rules_(rules), planner_(planner), lanes_(rules.window_lanes.value()) {
  const auto code_for = [&](int64_t channels) {
    return jit::make_windows({.isa = rules.isa,
                              .reduce = rules.shape.reduce,
                              .from = rules.type,
                              .to = rules.out_type,
                              .channels = static_cast<int>(channels),
                              .columns = lanes_.columns,
                              .channel_stride = rules.shape.bin_count(),
                              .lowest = rules.shape.lowest});
  };
  whole_ = code_for(lanes_.channels);
  if (const int64_t rest = rules.class_depth % lanes_.channels; rest > 0) rest_ = code_for(rest);
}

bool WindowRoute::fits(const PoolProblem& p) const {
  return std::max(p.pixels[axis_y], p.pixels[axis_x]) <= UINT16_MAX &&
         p.map_pixels() * rules_.shape.group_count() * lanes_.channels <= UINT32_MAX;
}

Demand WindowRoute::demand(const PoolProblem& p, int64_t live) const {
  const PoolShape& shape = rules_.shape;
  const Demand all = sampled_demand(live, [&](int64_t row) {
    if (p.image_of(p.box(row), planner_.scale) < 0) return Demand{};
    BoxWindows windows;  // NOLINT(cppcoreguidelines-pro-type-member-init): a hot path
    planner_.windows(p, row, windows.data());
    const std::span ys(windows.data(), shape.bins[axis_y]),
        xs(ys.data() + ys.size(), shape.bins[axis_x]);
    Extent y{0, static_cast<double>(ys.back().high - ys.front().low)},
        x{0, static_cast<double>(xs.back().high - xs.front().low)};
    int longest = 1;
    double bands = 0;
    for (const Window& window : ys) {
      y.taps += length_of(window);
      bands += static_cast<double>(ceil_div(std::max(length_of(window), 1), jit::band_rows));
    }
    for (const Window& window : xs) {
      x.taps += length_of(window);
      longest = std::max(longest, length_of(window));
    }
    return Demand{.boxes = 1,
                  .taps = y.taps * x.taps,
                  .reach = reach_of(shape, y, x, shape.bins[axis_x]),
                  .steps = bands * steps_of(longest),
                  .step_rows = y.taps * steps_of(longest)};
  });
  return Demand().add(all, 1 / static_cast<double>(std::clamp<int64_t>(p.batch, 1, live)));
}

// The input is read once for each task's boxes, so with many groups a task takes as many as the
// second cache holds the sets of. With few, the sets had better stay in the first.
int64_t WindowRoute::most_boxes_a_task(const PoolProblem& p) const {
  const int64_t bytes = groups() >= many_groups ? 256 << 10 : 16 << 10;
  return std::clamp<int64_t>(bytes / int64_t{sizeof(WindowSet)} / sets_a_box(), 1, p.boxes);
}

// One more list is the room to order one in.
int64_t WindowRoute::sets_a_worker(const PoolProblem& p) const {
  return most_boxes_a_task(p) * (sets_a_box() + 1);
}

int64_t WindowRoute::scratch_bytes(const PoolProblem& p, int threads) const {
  Carver carver;
  carver.take<OrderedBox>(p.boxes);
  carver.take<WindowSet>(threads * sets_a_worker(p));
  return carver.used();
}

void WindowRoute::run(const Call& call, const PoolProblem& p, int64_t live, double cycles) const {
  Carver carver(call.scratch);
  OrderedBox* const order = carver.take<OrderedBox>(p.boxes);
  WindowSet* const memory = carver.take<WindowSet>(call.threads * sets_a_worker(p));
  const int64_t boxes = order_boxes(p, planner_, live, false, order);
  const int workers = useful_threads(call.threads, cycles);
  // Threads that share the groups each make all sets, but read just their part of the input.
  const int64_t shares = std::clamp<int64_t>(groups() / many_groups, 1, workers);
  const int64_t turns = ceil_div(workers, shares);
  const int64_t parts = std::min(round_up(ceil_div(boxes, most_boxes_a_task(p)), turns), boxes);
  parallel_tasks(call.context, workers, parts * shares, [&](int64_t index, int worker) {
    Task task(*this, p, memory + worker * sets_a_worker(p));
    const int64_t part = index / shares, share = index % shares;
    const OrderedBox* const end = order + boxes * (part + 1) / parts;
    for (const OrderedBox *first = order + boxes * part / parts, *last = first; first != end;
         first = last) {
      while (last != end && last->image == first->image) ++last;
      if (first->image != OrderedBox::no_image) {
        task.pool({first, last}, groups() * share / shares, groups() * (share + 1) / shares);
      } else if (share == 0) {
        clear_boxes(p, rules_.shape, {first, last});
      }
    }
  });
}

}  // namespace roikit
