// Chooses the CUDA kernel for a pooling call. Each call is one launch, and needs no scratch.
#pragma once

#include "nodes/common/pooling/cuda/by_plane.cuh"
#include "nodes/common/pooling/cuda/channels_last.cuh"
#include "nodes/common/pooling/cuda/planar.cuh"
#include "nodes/common/pooling/ports.hpp"

namespace roikit {

template <class Geometry>
std::unique_ptr<Kernel> make_cuda_pool(const Geometry& geometry, const PoolSignature& signature,
                                       const std::string& label);

namespace cuda {

/// Where every bin reads the same channels.
template <Reduce reduce, class Geometry>
void launch_plain_pool(const Stream& stream, const PoolJob<Geometry>& job) {
  const PoolProblem& p = job.problem;
  // A plan and one row of staged bins must fit in shared memory.
  if (BoxTasks::taps_needed(job) > 1 << 11) return launch_by_element<reduce>(stream, job);
  with_type(p.type, [&](auto element) {
    using T = decltype(element);
    if (p.layout == Layout::ncsp) return launch_planar<reduce, T>(stream, job);
    if (p.channels % full_pack<T> == 0 && is_pack_aligned(p.x) && is_pack_aligned(p.y)) {
      return launch_channels_last<reduce, T, full_pack<T>>(stream, job);
    }
    launch_channels_last<reduce, T, 1>(stream, job);
  });
}

template <class Geometry>
void launch_position_sensitive_pool(const Stream& stream, const PoolJob<Geometry>& job) {
  with_type(job.problem.type, [&](auto element) {
    if (job.geometry.shape.grouping == Grouping::per_bin &&
        launch_by_plane<decltype(element)>(stream, job))
      return;
    launch_by_element<Reduce::sum>(stream, job);
  });
}

template <class Geometry>
class PoolKernel final : public Kernel {
 public:
  using Launch = void (*)(const Stream&, const PoolJob<Geometry>&);

  PoolKernel(const Geometry& geometry, const PoolSignature& signature, std::string label,
             Launch launch)
      : geometry_(geometry), signature_(signature), label_(std::move(label)), launch_(launch) {}

  void execute(const Call& call) const override {
    Stream& stream = Stream::of(call);
    const PoolProblem problem = signature_.problem(call.inputs, call.outputs);
    if (problem.boxes > 0)
      launch_(stream, {geometry_, problem, stream.fault(), stream.label_id(label_)});
  }

 private:
  Geometry geometry_;
  PoolSignature signature_;
  std::string label_;
  Launch launch_;
};

}  // namespace cuda
}  // namespace roikit
