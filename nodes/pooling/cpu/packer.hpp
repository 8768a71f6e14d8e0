// Packs a slab of the input into scratch: f32, [group][pixel][lane], for touched pixels only.
//
// A slab's lanes are mostly neighbours in the input, or whole planes, and one move packs them. But
// with channels last or in blocks, a group's lanes may lie scattered among other groups'. They then
// take a *detour*: a few pixels of all those channels are first turned into planes, in a small
// buffer, and each group's planes are packed from there.
#pragma once

#include "layouts/mover.hpp"
#include "nodes/pooling/cpu/touched.hpp"

namespace roikit {

class Packer {
 public:
  Packer() = default;
  Packer(Isa isa, const PoolShape& shape, const PoolProblem& problem, int lanes);

  /// Lanes from one pixel of a slab to the next.
  static int stride_for(int lanes) { return static_cast<int>(round_up(lanes, lanes <= 4 ? 4 : 8)); }
  /// Whether the lanes up to that stride hold zeros.
  static bool pads(const PoolShape& shape, const PoolProblem& problem) {
    return !detours(shape, problem);
  }
  /// Whether a group can be packed by itself without reading the others' cache lines.
  static bool packs_groups_singly(const PoolShape& shape, const PoolProblem& problem) {
    return shape.grouping == Grouping::per_bin && problem.layout == Layout::ncsp;
  }
  /// Whether the lanes are so interleaved with other channels that they go through planes first.
  static bool detours(const PoolShape& shape, const PoolProblem& problem);
  /// Floats of that detour's buffer.
  static int64_t detour_size(const PoolShape& shape, const PoolProblem& problem, int lanes);

  struct Work {
    const PoolProblem& problem;
    int64_t image, first_d;
    TouchedMap touched;
    float *slab, *detour;
  };
  /// Gets a group ready to be pooled; groups must come in order. One that is packed singly goes to
  /// the slab's first plane.
  void prepare(const Work& work, int group) const;

 private:
  void pack_all(const Work& work) const;
  Place slab_at(const Work& work, int64_t plane, int64_t pixel) const;
  void pack_plane(const Work& work, int group, int64_t plane) const;

  /// One turn of the detour: some pixels, of the groups whose channels lie among one another.
  struct Turn {
    int64_t first_group, groups, first_pixel, pixels;
  };
  void pack_by_detour(const Work& work, const Turn& turn) const;
  void blocks_to_planes(const Work& work, const Turn& turn, int64_t first_touched,
                        int64_t last_touched) const;

  PoolShape shape_{};
  int lanes_ = 0, strip_ = 0;  // a strip is the lanes that move together
  bool detours_ = false;
  Mover to_slab_, rest_to_slab_, to_detour_;
};

}  // namespace roikit
