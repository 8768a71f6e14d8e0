// HeatmapKeypoints' CUDA kernel: a block takes a map, and a thread a row of its box.
#include "nodes/keys.cuh"
#include "nodes/masks/heatmap_keypoints/job.hpp"

namespace roikit::masks {
namespace {

constexpr int threads = 128;

// One block, of which the thread with the first bad box records it.
__global__ void record_first_fault(const KeypointJob job, const cuda::FaultRecord record) {
  Key own = 0;
  cuda::for_threads(job.rows.all, [&](int64_t box) {
    if (own == 0 && job.fault_of(box).kind != Fault::none)
      own = key_of(0, static_cast<uint32_t>(box));
  });
  if (cuda::highest_in_block(own) == own && own != 0) record.write(job.fault_of(index_of(own)));
}

__global__ void __launch_bounds__(threads) find_keypoints(const __grid_constant__ KeypointJob job) {
  cuda::for_blocks(job.rows.all * job.keypoints, [&](int64_t plane) {
    const int64_t box = plane / job.keypoints;
    if (!job.is_sound<float>(box) || job.fault_of(box).kind != Fault::none) {
      if (threadIdx.x == 0) job.write<float>(plane, 0, 0, 0, 0);
      return;
    }
    // A NaN has the highest key, so it can stand for any value that is not tame.
    Key peak = 0;
    for (int64_t i = threadIdx.x; i < job.map.pixels(); i += threads) {
      const float value = job.maps[plane * job.map.pixels() + i];
      peak = greater(key_of(is_tame(value) ? value : NAN, static_cast<uint32_t>(i)), peak);
    }
    peak = cuda::highest_in_block(peak);
    const auto axes = job.axes_of<float>(box);
    Key best = job.key_near(plane, axes, index_of(peak));
    for (int row = static_cast<int>(threadIdx.x); row < axes.y.pixels; row += threads) {
      const auto down = axes.y.at(row);
      const auto line = [&](int column) { return job.line_at<float>(plane, down, column); };
      best = search_row(axes.x, row, line, best, is_tame(score_of(peak)));
    }
    best = cuda::highest_in_block(best);
    if (threadIdx.x == 0) job.write(plane, axes, index_of(best), score_of(best));
  });
}

class OnCuda final : public Kernel {
 public:
  explicit OnCuda(std::string label) : label_(std::move(label)) {}

  void execute(const Call& call) const override {
    const KeypointJob job = KeypointJob::of(call.inputs, call.outputs);
    cuda::Stream& stream = cuda::Stream::of(call);
    stream.report_as(label_);
    cuda::launch(record_first_fault, stream, {1, threads}, job, stream.fault_record());
    cuda::launch(find_keypoints, stream, {job.rows.all * job.keypoints, threads}, job);
  }

 private:
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_keypoints(const std::string& label) {
  return std::make_unique<OnCuda>(label);
}

}  // namespace roikit::masks
