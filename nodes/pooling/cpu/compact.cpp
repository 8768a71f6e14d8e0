#include "nodes/pooling/cpu/compact.hpp"

namespace roikit {
namespace {

// Copies a stream, in which tap k then names pixel `k * step`. Headers are counted too.
jit::Tap* renumber(const jit::Tap* first, const jit::Tap* end, int32_t step, jit::Tap* out) {
  for (const jit::Tap* header = first; header != end; header = next_bin(header)) {
    *out++ = *header;
    for (const jit::Tap& tap : taps_of(header))
      *out++ = {static_cast<int32_t>(&tap - first) * step, tap.weight};
  }
  return out;
}

// Calls `body(place in the stream, pixel)` for each tap.
template <class Body>
void for_taps(const jit::Tap* first, const jit::Tap* end, const Body& body) {
  for (const jit::Tap* header = first; header != end; header = next_bin(header)) {
    for (const jit::Tap& tap : taps_of(header)) body(&tap - first, tap.index);
  }
}

}  // namespace

int64_t compacted_bytes(const Planner& planner, const PoolProblem& problem, int width) {
  const int64_t rows = planner.capacity(axis_y, problem.pixels),
                columns = planner.capacity(axis_x, problem.pixels);
  if (rows * columns > INT32_MAX) return INT64_MAX;  // a tap could not name its pixel
  return rows * columns * Packer::stride_for(width) * int64_t{sizeof(float)} +
         (rows + columns + jit::PoolArgs::tap_slack) * int64_t{sizeof(jit::Tap)};
}

jit::PoolItem compact(const Planner& planner, const Streams& streams, const Packer::Work& work,
                      int lanes) {
  const PoolProblem& p = work.problem;
  const Strides strides = Strides::of(p.layout, p.channels, p.map_pixels());
  const int64_t rows = streams.x - streams.y, columns = streams.end - streams.x;
  const int stride = Packer::stride_for(lanes);
  for_taps(streams.y, streams.x, [&](int64_t row, int64_t y) {
    for_taps(streams.x, streams.end, [&](int64_t column, int64_t x) {
      const int64_t group = (y + x) / p.map_pixels(), pixel = (y + x) % p.map_pixels();
      float* const out = work.slab + (row * columns + column) * stride;
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t channel = input_channel(planner.shape, p.depth, work.first_d + lane, group);
        out[lane] = load_real(p.x, p.type, strides.at(work.image, channel, pixel));
      }
    });
  });
  auto* const y = reinterpret_cast<jit::Tap*>(work.slab + rows * columns * stride);
  jit::Tap* const x = renumber(streams.y, streams.x, static_cast<int32_t>(columns), y);
  renumber(streams.x, streams.end, 1, x);
  return {.y = y, .x = x};
}

}  // namespace roikit
