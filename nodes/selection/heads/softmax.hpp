// A first step: the softmax of each anchor's logits, whose class 0 is the background.
//
// Scores are kept in *tiles* of 16 neighbouring pixels that share their place in the cell, as
// `[image][tile][class][16]`, so that vectors run across anchors in every layout. What can be no
// candidate scores NaN: the background, the lanes past a map's end, and the anchors that are turned
// down before any exp is taken.
#pragma once

#include "nodes/selection/heads/maps.hpp"
#include "nodes/selection/plan.hpp"

namespace roikit {

struct SoftmaxTiles {
  static constexpr int lanes = 16;

  HeadMaps maps;
  uint32_t first_tiles[HeadMaps::most_levels + 1];  ///< Of each level, and then of none.
  float least;                                      ///< No lower score is a candidate.
  /// A logit that is further than this below its anchor's highest cannot score `least`.
  float least_gap;
  float* scores;

  static SoftmaxTiles of(const HeadMaps& maps, float least) {
    constexpr float rounding = 1e-3F;  // far more than that of the exp and the logarithm
    SoftmaxTiles all{.maps = maps,
                     .least = least,
                     .least_gap = least > 0 ? std::log(least) - rounding : -INFINITY};
    for (int i = 0; i < maps.level_count; ++i)
      all.first_tiles[i + 1] =
          all.first_tiles[i] + maps.levels[i].cell_anchors * all.tiles_a_map(i);
    return all;
  }

  ROIKIT_HOST_DEVICE uint32_t tiles() const { return first_tiles[maps.level_count]; }
  ROIKIT_HOST_DEVICE int64_t tile_size() const { return int64_t{maps.classes} * lanes; }
  ROIKIT_HOST_DEVICE int64_t image_size() const { return tiles() * tile_size(); }

  /// Of its first lane.
  ROIKIT_HOST_DEVICE AnchorPlace place_of(uint32_t tile) const {
    int level = 0;
    while (first_tiles[level + 1] <= tile) ++level;
    const uint32_t within = tile - first_tiles[level];
    return {level, within % tiles_a_map(level) * lanes, within / tiles_a_map(level)};
  }

  ROIKIT_HOST_DEVICE Scan scan(int64_t image) const {
    return {{scores}, image * image_size(), 1, least};
  }
  struct Scored {
    uint32_t anchor, of_class;
  };
  /// What an element of that scan is the score of.
  ROIKIT_HOST_DEVICE Scored scored_at(uint32_t element) const {
    const AnchorPlace place = place_of(element / lanes / maps.classes);
    const HeadLevel& level = maps.levels[place.level];
    return {
        level.first_anchor + (place.pixel + element % lanes) * level.cell_anchors + place.in_cell,
        element / lanes % maps.classes};
  }

 private:
  ROIKIT_HOST_DEVICE uint32_t tiles_a_map(int level) const {
    return (maps.levels[level].pixels + lanes - 1) / lanes;
  }
};

void take_softmaxes(Isa isa, const SoftmaxTiles& tiles, Context& context, int threads);
void take_softmaxes_on_cuda(const SoftmaxTiles& tiles, Context& context);

/// For a task that has a member `SoftmaxTiles tiles`.
template <Device device>
class SoftmaxStep {
 public:
  template <class Task>
  SoftmaxStep(Isa isa, Task& task, Carver& carver, int threads)
      : isa_(isa), tiles_(task.tiles), threads_(threads) {
    task.tiles.scores = carver.take<float>(tiles_.maps.images * tiles_.image_size());
  }

  void run(Context& context) const {
    if constexpr (device == Device::cpu) {
      take_softmaxes(isa_, tiles_, context, threads_);
    } else {
      take_softmaxes_on_cuda(tiles_, context);
    }
  }

 private:
  Isa isa_;
  const SoftmaxTiles& tiles_;
  int threads_;
};

}  // namespace roikit
