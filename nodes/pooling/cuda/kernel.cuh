// Chooses the CUDA kernel for a pooling call. A call is one launch, or two if it packs.
#pragma once

#include "nodes/pooling/cuda/by_bin.cuh"
#include "nodes/pooling/cuda/by_plane.cuh"
#include "nodes/pooling/cuda/channels_last.cuh"
#include "nodes/pooling/cuda/planar.cuh"
#include "nodes/pooling/ports.hpp"
#include "runtime/cuda/reorder.hpp"

namespace roikit {

namespace cuda {

/// A larger packed map would no longer stay in the L2 cache.
constexpr int64_t most_packed_bytes = int64_t{32} << 20;

inline int64_t pixel_bytes(const PoolProblem& p) {
  return static_cast<int64_t>(size_of(p.type)) * p.channels;
}

/// Whether the call is long enough for a second launch, and a pixel fills whole loads and lines.
inline bool may_pack(const PoolShape& shape, const PoolProblem& p) {
  return p.layout == Layout::ncsp && shape.grouping == Grouping::none && pixel_bytes(p) % 16 == 0 &&
         pixel_bytes(p) >= 128 && p.boxes * shape.bin_count() * p.channels > 1 << 21;
}

/// Whether planar input is first turned channels-last in scratch. That pays for a small map which
/// the boxes read many times over.
inline bool packs_first(const PoolShape& shape, const PoolProblem& p) {
  const int64_t pixels = p.batch * p.map_pixels();
  return may_pack(shape, p) && pixels > 0 &&
         pixels * pixel_bytes(p) < most_packed_bytes - cache_line &&
         2 * p.boxes * shape.bin_count() > pixels;
}

/// Where every bin reads the same channels.
template <Reduce reduce, class Geometry>
void launch_plain_pool(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  if (!BoxTasks::fits(job)) return launch_by_element<reduce>(stream, job);
  with_type(p.type, [&](auto element) {
    using T = decltype(element);
    if (p.layout == Layout::ncsp) return launch_planar<reduce, T>(stream, job);
    if (p.channels % full_pack<T> == 0 && is_pack_aligned(p.x) && is_pack_aligned(p.y)) {
      return launch_channels_last<reduce, T, full_pack<T>>(stream, job);
    }
    launch_channels_last<reduce, T, 1>(stream, job);
  });
}

/// Where each bin has channels and taps of its own.
template <class Geometry>
void launch_position_sensitive_pool(const Stream& stream, const PoolJob<Geometry>& job) {
  if (launch_by_bin(stream, job) || launch_by_plane(stream, job)) return;
  launch_by_element<Reduce::sum>(stream, job);
}

template <class Geometry>
class CudaPool final : public PoolKernel {
 public:
  using Launch = void (*)(const Stream&, const PoolJob<Geometry>&);

  CudaPool(const Geometry& geometry, const PoolSignature& signature, std::string label,
           Launch launch)
      : PoolKernel(signature), geometry_(geometry), label_(std::move(label)), launch_(launch) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    // A smaller map may be packed where this one is not, and what is asked for here must do for it.
    const PoolProblem p = signature_.problem(inputs);
    if (!may_pack(signature_.shape, p)) return 0;
    const int64_t pixels =
        std::min(p.batch * p.map_pixels(), 2 * p.boxes * signature_.shape.bin_count());
    return std::min(pixels * pixel_bytes(p), most_packed_bytes - cache_line);
  }

  void run(const Call& call, const PoolProblem& given) const override {
    Stream& stream = Stream::of(call);
    PoolProblem p = given;
    if (packs_first(signature_.shape, p)) {
      const Shape map{p.batch, p.channels, p.pixels[axis_y], p.pixels[axis_x]};
      enqueue_reorder(stream, {p.x, {map, p.type}}, {call.scratch, {map, p.type, Layout::nspc}});
      p.x = call.scratch;
      p.layout = Layout::nspc;
    }
    stream.report_as(label_);
    if (p.boxes > 0)
      launch_(stream, {geometry_, p, stream.fault_record(), p.level > 0 && p.x == given.x});
  }

 private:
  Geometry geometry_;
  std::string label_;
  Launch launch_;
};

}  // namespace cuda
}  // namespace roikit
