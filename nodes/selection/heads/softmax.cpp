// The softmax on the CPU. The compiler turns each loop over a tile's lanes into vectors.
#include "nodes/selection/heads/softmax.hpp"

#include <array>
#include <utility>

#include "jit/x86/compiled.hpp"
#include "jit/x86/tile.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

constexpr int lanes = SoftmaxTiles::lanes;
using Lanes = std::array<float, lanes>;

template <DataType type>
void load_logits(const HeadMaps& maps, int64_t image, const AnchorPlace& place,
                 std::span<Lanes> tile) {
  const HeadLevel& level = maps.levels[place.level];
  const void* const data = level.scores.values.data;
  const Strides strides = level.scores.strides;
  const int64_t classes = maps.classes, first_channel = place.in_cell * classes;
  const auto used = static_cast<int>(std::min<uint32_t>(lanes, level.pixels - place.pixel));
  if (used < lanes) {
    for (Lanes& row : tile) row.fill(NAN);
  }
  if (maps.layout == Layout::nspc && type == DataType::f32 && used == lanes &&
      classes >= tile_side) {
    const float* const first =
        static_cast<const float*>(data) + strides.at(image, first_channel, place.pixel);
    for (int i = 0; i < lanes; i += tile_side) {
      // The last classes overlap those before them.
      for (int64_t start = 0; start < classes; start += tile_side) {
        const int64_t c = std::min(start, classes - tile_side);
        transpose_tile(first + i * strides.pixel + c, strides.pixel, &tile[c][i], lanes);
      }
    }
    return;
  }
  if (maps.layout == Layout::nspc) {
    for (int i = 0; i < used; ++i) {
      const int64_t first = strides.at(image, first_channel, place.pixel + i);
#pragma GCC unroll 4
      for (int64_t c = 0; c < classes; ++c) tile[c][i] = load_real(data, type, first + c);
    }
    return;
  }
  for (int64_t c = 0; c < classes; ++c) {
    const int64_t first = strides.at(image, first_channel + c, place.pixel);
    if (used == lanes && strides.pixel == 1) {
#pragma GCC unroll 1
      for (int i = 0; i < lanes; ++i) tile[c][i] = load_real(data, type, first + i);
    } else {
      for (int i = 0; i < used; ++i) tile[c][i] = load_real(data, type, first + i * strides.pixel);
    }
  }
}

// A line of the next tile's logits for each class. The exps take long enough to hide their way from
// memory. It may point past the map, which a prefetch does not mind.
struct Ahead {
  std::uintptr_t line, step;

  static Ahead of(const HeadMaps& maps, int64_t image, const AnchorPlace& place) {
    const HeadMap& map = maps.levels[place.level].scores;
    const auto bytes = static_cast<int64_t>(size_of(map.values.type));
    const int64_t first =
        map.strides.at(image, int64_t{place.in_cell} * maps.classes, place.pixel + lanes);
    const int64_t step = maps.layout == Layout::ncsp ? map.strides.channel(1) : lanes;
    return {reinterpret_cast<std::uintptr_t>(map.values.data) + first * bytes,
            static_cast<std::uintptr_t>(step * bytes)};
  }
};

void turn_into_scores(std::span<Lanes> tile, float least_gap, Ahead ahead) {
  Lanes highest = tile[1];
  for (const Lanes& row : tile.subspan(2)) {
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) highest[i] = greater(row[i], highest[i]);
  }
  int hopeful = 0;
#pragma GCC unroll 1
  for (int i = 0; i < lanes; ++i) {
    hopeful += highest[i] - tile[0][i] >= least_gap ? 1 : 0;
    highest[i] = greater(tile[0][i], highest[i]);
  }
  if (hopeful == 0) {
    for (Lanes& row : tile) row.fill(NAN);
    return;
  }
  Lanes sums{};
  for (Lanes& row : tile) {
    const auto line = std::exchange(ahead.line, ahead.line + ahead.step);
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
    __builtin_prefetch(&row + tile.size(), 1);
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) {
      row[i] = exp_of_gap(row[i] - highest[i]);
      sums[i] += row[i];
    }
  }
  for (float& sum : sums) sum = 1 / sum;
  for (Lanes& row : tile) {
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) row[i] *= sums[i];
  }
  tile[0].fill(NAN);
}

void score_tile(const SoftmaxTiles& all, int64_t index) {
  const int64_t image = index / all.tiles();
  const AnchorPlace place = all.place_of(static_cast<uint32_t>(index % all.tiles()));
  const std::span tile(reinterpret_cast<Lanes*>(all.scores + index * all.tile_size()),
                       all.maps.classes);
  const DataType type = all.maps.levels[0].scores.values.type;
  if (type == DataType::f32) {
    load_logits<DataType::f32>(all.maps, image, place, tile);
  } else if (type == DataType::bf16) {
    load_logits<DataType::bf16>(all.maps, image, place, tile);
  } else {
    load_logits<DataType::f16>(all.maps, image, place, tile);
  }
  turn_into_scores(tile, all.least_gap, Ahead::of(all.maps, image, place));
}

}  // namespace

void take_softmaxes(Isa isa, const SoftmaxTiles& tiles, Context& context, int threads) {
  constexpr double cycles_a_score = 2;
  const int64_t count = tiles.maps.images * tiles.tiles();
  parallel_ranges({.context = context, .threads = threads}, count,
                  cycles_a_score * static_cast<double>(count * tiles.tile_size()),
                  [&](int64_t first, int64_t last) {
                    run_as(isa, [&](auto /*width*/) {
                      for (int64_t index = first; index < last; ++index) score_tile(tiles, index);
                    });
                  });
}

}  // namespace roikit
