// Match on the CPU: the reference, and vector code that runs along the anchors.
#include "jit/x86/compiled.hpp"
#include "nodes/selection/match/rule.hpp"
#include "nodes/selection/pairwise_iou/stretch.hpp"
#include "runtime/parallel.hpp"

namespace roikit::match {
namespace {

using pairwise_iou::Stretch;

struct Lists {
  BoxLists truths, anchors;
  int64_t truth_count, anchor_count;
  int64_t* matches;

  // The anchors that have no truth, or are past their count, are settled here.
  explicit Lists(const Call& call)
      : truths(BoxLists::of(call.inputs[0])),
        anchors(BoxLists::of(call.inputs[1])),
        truth_count(truths.valid(0)),
        anchor_count(truth_count == 0 ? 0 : anchors.valid(0)),
        matches(call.outputs[0].data<int64_t>()) {
    std::fill(matches + anchor_count, matches + anchors.length, background);
  }
};

class Reference final : public Kernel {
 public:
  explicit Reference(const MatchParams& params) : p_(params) {}

  void execute(const Call& call) const override {
    const bool is_wide =
        call.inputs[0].type() == DataType::f64 || call.inputs[1].type() == DataType::f64;
    with_arithmetic(is_wide ? DataType::f64 : DataType::f32,
                    [&](auto zero) { run<decltype(zero)>(Lists(call)); });
  }

 private:
  // The first of the largest, where NaN is larger than any number.
  template <class Iou>
  static int64_t first_best(int64_t count, const Iou& iou) {
    int64_t best = 0;
    auto largest = iou(0);
    for (int64_t i = 1; i < count && !std::isnan(largest); ++i) {
      if (const auto value = iou(i); !(value <= largest)) {
        best = i;
        largest = value;
      }
    }
    return best;
  }

  template <class Real>
  void run(const Lists& lists) const {
    const auto iou = [&](int64_t truth, int64_t anchor) {
      return iou_of(box_of<Real>(lists.truths, truth), box_of<Real>(lists.anchors, anchor));
    };
    const auto best_truth = [&](int64_t anchor) {
      return first_best(lists.truth_count, [&](int64_t truth) { return iou(truth, anchor); });
    };
    for (int64_t anchor = 0; anchor < lists.anchor_count; ++anchor) {
      const int64_t truth = best_truth(anchor);
      lists.matches[anchor] = verdict(p_, truth, iou(truth, anchor));
    }
    if (p_.rescue == Rescue::none || lists.anchor_count == 0) return;
    for (int64_t truth = 0; truth < lists.truth_count; ++truth) {
      const int64_t best =
          first_best(lists.anchor_count, [&](int64_t anchor) { return iou(truth, anchor); });
      if (p_.rescue == Rescue::first_best) {
        lists.matches[best] = truth;
        continue;
      }
      const Real largest = iou(truth, best);
      for (int64_t anchor = 0; anchor < lists.anchor_count; ++anchor) {
        if (lists.matches[anchor] < 0 && iou(truth, anchor) == largest)
          lists.matches[anchor] = best_truth(anchor);
      }
    }
  }

  MatchParams p_;
};

// A task is a stretch of anchors. The first pass gives each anchor its verdict, and each truth its
// best anchor. The second, for low-quality matches, looks again at the weak truths alone.
class Vectors final : public Kernel {
 public:
  Vectors(const MatchParams& params, Isa isa) : p_(params), isa_(isa) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    Carver carver;
    lay_out(carver, inputs, threads);
    return carver.used();
  }

  void execute(const Call& call) const override {
    const Lists lists(call);
    if (lists.anchor_count == 0) return;
    Carver carver(call.scratch);
    const Memory memory = lay_out(carver, call.inputs, call.threads);
    const int64_t truths = lists.truth_count;
    const auto pairs = static_cast<double>(truths * lists.anchor_count);  // a cycle each
    const int workers = useful_threads(call.threads, pairs);
    const auto for_stretches = [&](const auto& body) {
      parallel_tasks(call.context, workers, ceil_div(lists.anchor_count, Stretch::longest),
                     [&](int64_t task, int worker) {
                       run_as(isa_, [&](auto /*width*/) {
                         body(Anchors(lists, task * Stretch::longest), worker);
                       });
                     });
    };
    for (int64_t i = 0; i < truths; ++i) memory.truths[i] = box_of<float>(lists.truths, i);
    std::fill_n(memory.bests, workers * truths, 0);
    for_stretches([&](const Anchors& anchors, int worker) {
      judge(lists, anchors, memory, memory.bests + worker * truths);
    });
    for (int64_t i = truths; i < workers * truths; ++i)
      memory.bests[i % truths] = std::max(memory.bests[i % truths], memory.bests[i]);
    const std::span bests(memory.bests, truths);
    if (p_.rescue == Rescue::first_best) {
      for (int64_t i = 0; i < truths; ++i) lists.matches[anchor_in(bests[i])] = i;
    } else if (p_.rescue == Rescue::low_quality &&
               std::ranges::any_of(bests, [&](Best best) { return is_weak(p_, best); })) {
      for_stretches(
          [&](const Anchors& anchors, int /*worker*/) { rescue(lists, anchors, memory); });
    }
  }

 private:
  struct Memory {
    Box<float>* truths;
    Best* bests;           // of each truth, for each worker
    int32_t* best_truths;  // of each anchor
  };

  struct Anchors {
    int64_t first;
    int count;
    Stretch boxes;
    Box<float> around{INFINITY, INFINITY, -INFINITY, -INFINITY};
    bool have_areas = true;

    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `count` boxes are read
    Anchors(const Lists& lists, int64_t its_first)
        : first(its_first),
          count(static_cast<int>(std::min(Stretch::longest, lists.anchor_count - first))) {
      for (int j = 0; j < count; ++j) {
        const Box<float> box = box_of<float>(lists.anchors, first + j);
        boxes.set(j, box);
        around = {lesser(box.x1, around.x1), lesser(box.y1, around.y1), greater(box.x2, around.x2),
                  greater(box.y2, around.y2)};
        have_areas &= has_area(box);
      }
    }

    // Whether every IoU with it is sure to be 0. Anchors come by rows, so that is the usual case.
    bool miss(const Box<float>& truth) const {
      return have_areas && has_area(truth) &&
             (truth.x2 <= around.x1 || truth.x1 >= around.x2 || truth.y2 <= around.y1 ||
              truth.y1 >= around.y2);
    }

    // Without one, or with an infinite one, an IoU may be NaN.
    static bool has_area(const Box<float>& box) {
      return box.x2 > box.x1 && box.area > 0 && box.area < INFINITY;
    }
  };

  static Memory lay_out(Carver& carver, Views inputs, int threads) {
    const int64_t truths = inputs[0].shape()[0];
    return {carver.take<Box<float>>(truths), carver.take<Best>(threads * truths),
            carver.take<int32_t>(inputs[1].shape()[0])};
  }

  void judge(const Lists& lists, const Anchors& anchors, const Memory& memory, Best* bests) const {
    const int count = anchors.count;
    std::array<Rank, Stretch::longest> highest{}, ranks{};
    std::array<int32_t, Stretch::longest> best_truths{};
    for (int32_t i = 0; i < lists.truth_count; ++i) {
      const Box<float> truth = memory.truths[i];
      if (anchors.miss(truth)) {
        bests[i] = std::max(bests[i], best_of(0, anchors.first));
        continue;
      }
      Rank top = 0;
      for (int j = 0; j < count; ++j) {
        ranks[j] = rank_of(iou_of(truth, anchors.boxes[j]));
        best_truths[j] = ranks[j] > highest[j] ? i : best_truths[j];
        highest[j] = std::max(highest[j], ranks[j]);
        top = std::max(top, ranks[j]);
      }
      if (best_of(top, anchors.first) > bests[i]) {
        const int64_t place = std::ranges::find(ranks, top) - ranks.begin();
        bests[i] = std::max(bests[i], best_of(top, anchors.first + place));
      }
    }
    for (int j = 0; j < count; ++j) {
      memory.best_truths[anchors.first + j] = best_truths[j];
      lists.matches[anchors.first + j] = verdict(p_, best_truths[j], bits_as<float>(highest[j]));
    }
  }

  void rescue(const Lists& lists, const Anchors& anchors, const Memory& memory) const {
    const int count = anchors.count;
    std::array<int32_t, Stretch::longest> is_rescued{};
    for (int64_t i = 0; i < lists.truth_count; ++i) {
      const Box<float> truth = memory.truths[i];
      const Rank top = rank_in(memory.bests[i]);
      if (!is_weak(p_, memory.bests[i]) || (top > 0 && anchors.miss(truth))) continue;
      for (int j = 0; j < count; ++j)
        is_rescued[j] |= rank_of(iou_of(truth, anchors.boxes[j])) == top ? 1 : 0;
    }
    for (int j = 0; j < count; ++j) {
      if (is_rescued[j] != 0)
        lists.matches[anchors.first + j] = memory.best_truths[anchors.first + j];
    }
  }

  MatchParams p_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_kernel(const MatchParams& params, Isa isa) {
  if (isa == Isa::ref) return std::make_unique<Reference>(params);
  return std::make_unique<Vectors>(params, isa);
}

}  // namespace roikit::match
