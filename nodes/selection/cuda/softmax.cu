// The softmax on the GPU. A thread takes one anchor, and adds its classes in the CPU's order.
#include "nodes/selection/heads/softmax.hpp"
#include "runtime/context.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit {
namespace cuda {
namespace {

// A stage has a few thousand anchors, and small blocks spread them over the GPU.
constexpr int threads = 32;
constexpr int lanes = SoftmaxTiles::lanes;

__global__ void score_anchors(const __grid_constant__ SoftmaxTiles all) {
  const HeadMaps& maps = all.maps;
  for_threads(maps.images * all.tiles() * lanes, [&](int64_t item) {
    const int64_t tile = item / lanes, image = tile / all.tiles();
    const AnchorPlace place = all.place_of(static_cast<uint32_t>(tile % all.tiles()));
    const HeadLevel& level = maps.levels[place.level];
    const uint32_t pixel = place.pixel + item % lanes, classes = maps.classes;
    float* const scores = all.scores + tile * all.tile_size() + item % lanes;
    const auto logit = [&](uint32_t c) {
      return level.scores.at(image, int64_t{place.in_cell} * classes + c, pixel);
    };
    float highest = -INFINITY, scale = NAN;
    if (pixel < level.pixels) {
#pragma unroll 8
      for (uint32_t c = 1; c < classes; ++c) highest = greater(logit(c), highest);
      if (highest - logit(0) >= all.least_gap) {
        highest = greater(logit(0), highest);
        float sum = 0;
#pragma unroll 8
        for (uint32_t c = 0; c < classes; ++c) sum += exp_of_gap(logit(c) - highest);
        scale = 1 / sum;
      }
    }
    scores[0] = NAN;
#pragma unroll 8
    for (uint32_t c = 1; c < classes; ++c)
      scores[int64_t{c} * lanes] = std::isnan(scale) ? NAN : exp_of_gap(logit(c) - highest) * scale;
  });
}

}  // namespace
}  // namespace cuda

void take_softmaxes_on_cuda(const SoftmaxTiles& tiles, Context& context) {
  const int64_t anchors = tiles.maps.images * tiles.tiles() * cuda::lanes;
  cuda::launch(cuda::score_anchors, static_cast<const cuda::Stream&>(*state_of(context).backend),
               {ceil_div(anchors, cuda::threads), cuda::threads}, tiles);
}

}  // namespace roikit
