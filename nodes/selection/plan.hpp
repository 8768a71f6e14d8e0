// The pipeline that every selecting operator shares:
//
//   scan scores -> offer candidates to lists -> rank each list -> suppress within it -> merge lists
//   -> write rows
//
// A *list* holds the candidates that may suppress one another. A *unit* is a run of lists that one
// scan fills. A *merge* is a run of lists whose survivors compete for the same rows of output.
//
//   Operator           A list is            A unit is   A merge is     Its cut
//   Nms, torchvision   all boxes            a list      a list         none
//   Nms, onnx          a class of an image  a list      all lists      none
//   NmsRotated         a class of an image  a list      all lists      none, but maybe sorted
//   DetectionOutput    a class of an image  an image    an image       keep_top_k
//   GenerateProposals  an image             a list      a list         none
//   SelectDetections   an image             a list      a list         none
//   TopDetections      an image             a list      a list         none
//   SoftNms            as in Nms
//   Proposal           an image             a list      a list         none
//   RoiDetections      an image             a list      a list         none
//   DenseDetections    an image             a list      a list         none
//     for SSD          a class of an image  an image    an image       detections_per_img
//
// Where one list holds several classes, each box has a *group*, and only boxes of a group meet.
//
// An operator adds a *task*: a trivially copyable struct for one call, with these members.
//   Selection plan;
//   Scan scan(int64_t unit) const;
//   // For a value that passed the scan, calls `emit(list in the unit, index, score)` for each
//   // candidate that it makes, or `emit.refuse(fault)` if the value is bad.
//   void offer(int64_t unit, uint32_t element, float value, Emit emit) const;
//   bool decode(int64_t list, uint32_t index, Box& box) const;  // false drops the candidate
//   void write(int64_t row, int64_t list, uint32_t index, float score) const;
//   void fill(int64_t row, bool first) const;                   // a row that is left over
//   void finish(int64_t merge, int64_t count, int64_t total) const;
// `Box` is Upright, or another type with its members and a `suppresses` of its own.
#pragma once

#include "base/carver.hpp"
#include "base/counts.hpp"
#include "nodes/boxes.hpp"
#include "nodes/keys.hpp"
#include "roikit/context.hpp"

namespace roikit {

/// `Selection::scanned` values, of which only those from `least` on are offered. With `least` NaN,
/// all are.
struct Scan {
  Reals values;
  int64_t first, step;
  float least;
  float suspect_below = -INFINITY;  ///< Values under it are offered too, to be refused.

  ROIKIT_HOST_DEVICE float operator[](int64_t i) const { return values[first + i * step]; }
  ROIKIT_HOST_DEVICE bool passes(float value) const {
    return value >= least || std::isnan(least) || value < suspect_below;
  }
};

/// It follows from a call's shapes and limits alone.
struct Selection {
  int64_t lists = 0;
  int64_t candidates = 0;  ///< The most in a list.
  /// A unit is a run of lists whose candidates come from one scan.
  int64_t lists_a_unit = 1, scanned = 0;
  /// Of each list, the first `walked` candidates are looked at, until `kept` of them are kept.
  int64_t walked = 0, kept = 0;
  OverlapRule rule{};
  bool suppresses = true;

  /// A merge is a run of lists, of whose kept boxes the best `cut` are written.
  int64_t lists_a_merge = 1, cut = INT64_MAX;
  bool by_score = false;           ///< Or else by list, and then by rank.
  bool index_breaks_ties = false;  ///< Before the list does.
  /// Rows of output. Merges follow one another with no gap or, if not `packed`, share them equally.
  int64_t rows = 0;
  bool packed = true;
  bool fills = true;  ///< Whether the rows that are left over must be written.

  ROIKIT_HOST_DEVICE int64_t merges() const { return lists / lists_a_merge; }
  ROIKIT_HOST_DEVICE bool ranks_across_lists() const {
    return lists_a_merge > 1 && (by_score || cut / lists_a_merge < kept);
  }

  /// A kept box's key among all of its merge.
  ROIKIT_HOST_DEVICE Key merge_key(Key key, int64_t list) const {
    const int64_t index = index_of(key), within = list % lists_a_merge;
    const auto tie = static_cast<uint32_t>(index_breaks_ties ? index * lists_a_merge + within
                                                             : within * candidates + index);
    return (key & ~Key{UINT32_MAX}) | ~tie;
  }
};

/// What suppression leaves, in scratch.
struct Kept {
  Key* keys;
  int* counts;
  /// Where each list's keys start. If it is null, each list has `Selection::kept` places.
  int64_t* starts = nullptr;

  ROIKIT_HOST_DEVICE Key* of(const Selection& plan, int64_t list) const {
    return keys + (starts == nullptr ? list * plan.kept : starts[list]);
  }
};

/// A task may have two steps before its own. First, for each of `lists_with_ends()`, `live` is set
/// to the first index at which `ends_list(list, index)`. Then `gate()`, another task, is run up to
/// its merges, and what it kept is left in `gated`.
template <class Task>
concept Gated = requires(Task task) {
  task.gate();
};

/// For a task's `offer`: whether a box comes before its image's count.
template <class Emit>
ROIKIT_HOST_DEVICE bool is_counted_in(const RowCounts& counts, int64_t image, int64_t box,
                                      int64_t boxes, Emit& emit) {
  if (counts.size == 0) return true;
  const int64_t rows = counts.rows(image, boxes);
  if (rows >= 0 && rows <= boxes) return box < rows;
  emit.refuse({Fault::count, 0, rows, boxes});
  return false;
}

/// A task's *first step* turns a network's maps into the values that it scans. It is a class for
/// each device, which lays out its memory and tells the task where its results will lie.
struct NoFirstStep {
  template <class Task>
  NoFirstStep(Isa /*isa*/, Task& /*task*/, Carver& /*carver*/, int /*threads*/) {}
  void run(Context& /*context*/) const {}
};

/// The elements [first, end) of a scan.
struct ScanRange {
  int64_t first = 0, end = INT64_MAX;
};

/// Stands for each device's greedy suppression.
struct Greedy {
  Greedy(Carver& /*carver*/, const Selection& /*plan*/) {}
};

/// What a task need not define.
struct TaskDefaults {
  using Box = Upright;
  using FirstStepOnCpu = NoFirstStep;
  using FirstStepOnGpu = NoFirstStep;
  /// A *walk* goes through a list's candidates, and leaves the keys of those that it keeps, best
  /// first. A task may have its own for each device, in place of greedy suppression. Its plan then
  /// does not `suppress`. `GreedyWalk` shows the members of one for the CPU. One for the GPU has
  /// the same constructor, and `run(stream, task, sorted lists, kept, refused)` for all lists.
  using WalkOnCpu = Greedy;
  using WalkOnGpu = Greedy;

  /// Values that are refused before anything runs, if they are bad.
  ROIKIT_HOST_DEVICE int64_t checks() const { return 0; }
  ROIKIT_HOST_DEVICE Fault fault_of(int64_t /*check*/) const { return {}; }
  /// No value outside it makes a candidate, so the CPU need not look.
  ScanRange useful_range(int64_t /*unit*/) const { return {}; }
  ROIKIT_HOST_DEVICE void finish(int64_t /*merge*/, int64_t /*count*/, int64_t /*total*/) const {}
};

}  // namespace roikit
