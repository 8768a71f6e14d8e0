// Match's CUDA kernels. A thread has one anchor, and the truths pass through shared memory. Atomics
// only take maxima of integers, whose result is the same in any order.
#include "base/carver.hpp"
#include "nodes/selection/match/rule.hpp"
#include "nodes/selection/pairwise_iou/counts.cuh"

namespace roikit::match {
namespace {

constexpr int threads = 256;

struct Job {
  MatchParams p;
  BoxLists truths, anchors;
  int64_t* matches;
  Best* bests;           // of each truth
  int32_t* best_truths;  // of each anchor
  cuda::FaultRecord faults;

  __device__ int64_t truth_count() const { return checked_count(truths, 0, faults); }
  __device__ int64_t anchor_count() const {
    return truth_count() == 0 ? 0 : checked_count(anchors, 0, faults);
  }
};

__global__ void __launch_bounds__(threads) judge(const __grid_constant__ Job job) {
  __shared__ Box<float> truths[threads];
  __shared__ Best bests[threads];
  const int64_t truth_count = job.truth_count(), anchor_count = job.anchor_count();
  const int64_t first_anchor = int64_t{blockIdx.x} * threads, place = first_anchor + threadIdx.x;
  if (place >= anchor_count && place < job.anchors.length) job.matches[place] = background;
  if (first_anchor >= anchor_count) return;
  const Box<float> anchor = box_of<float>(job.anchors, min(place, anchor_count - 1));
  Rank highest = 0;
  int best_truth = 0;
  for (int64_t first = 0; first < truth_count; first += threads) {
    const auto count = static_cast<int>(min(int64_t{threads}, truth_count - first));
    if (threadIdx.x < count) truths[threadIdx.x] = box_of<float>(job.truths, first + threadIdx.x);
    bests[threadIdx.x] = best_of(0, first_anchor);
    __syncthreads();
    for (int i = 0; i < count && place < anchor_count; ++i) {
      const Rank rank = rank_of(iou_of(truths[i], anchor));
      if (rank > highest) best_truth = static_cast<int>(first) + i;
      highest = max(highest, rank);
      // Most pairs do not touch.
      if (rank > 0 && job.p.rescue != Rescue::none) atomicMax(&bests[i], best_of(rank, place));
    }
    __syncthreads();
    const bool may_be_best = rank_in(bests[threadIdx.x]) > 0 || blockIdx.x == 0;
    if (threadIdx.x < count && may_be_best && job.p.rescue != Rescue::none)
      atomicMax(&job.bests[first + threadIdx.x], bests[threadIdx.x]);
  }
  if (place >= anchor_count) return;
  job.best_truths[place] = best_truth;
  job.matches[place] = verdict(job.p, best_truth, bits_as<float>(highest));
}

__global__ void __launch_bounds__(threads) rescue_low_quality(const __grid_constant__ Job job) {
  __shared__ Box<float> truths[threads];
  __shared__ Best bests[threads];
  const int64_t truth_count = job.truth_count(), anchor_count = job.anchor_count();
  const int64_t place = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (anchor_count == 0) return;
  const Box<float> anchor = box_of<float>(job.anchors, min(place, anchor_count - 1));
  bool is_rescued = false;
  for (int64_t first = 0; first < truth_count; first += threads) {
    const auto count = static_cast<int>(min(int64_t{threads}, truth_count - first));
    if (threadIdx.x < count) {
      truths[threadIdx.x] = box_of<float>(job.truths, first + threadIdx.x);
      bests[threadIdx.x] = job.bests[first + threadIdx.x];
    }
    __syncthreads();
    for (int i = 0; i < count; ++i) {
      if (is_weak(job.p, bests[i]))
        is_rescued |= rank_of(iou_of(truths[i], anchor)) == rank_in(bests[i]);
    }
    __syncthreads();
  }
  if (is_rescued && place < anchor_count) job.matches[place] = job.best_truths[place];
}

// One block. Of the truths that want one anchor, the last gets it.
__global__ void __launch_bounds__(threads) rescue_first_best(const __grid_constant__ Job job) {
  const int64_t truth_count = job.anchor_count() == 0 ? 0 : job.truth_count();
  auto* const matches = reinterpret_cast<long long*>(job.matches);
  cuda::for_threads(truth_count, [&](int64_t i) { matches[anchor_in(job.bests[i])] = background; });
  __syncthreads();
  cuda::for_threads(truth_count,
                    [&](int64_t i) { atomicMax(&matches[anchor_in(job.bests[i])], i); });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(const MatchParams& params, std::string label) : p_(params), label_(std::move(label)) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    Carver carver;
    job_for(carver, inputs);
    return carver.used();
  }

  void execute(const Call& call) const override {
    cuda::Stream& stream = cuda::Stream::of(call);
    stream.report_as(label_);
    Carver carver(call.scratch);
    Job job = job_for(carver, call.inputs);
    job.matches = call.outputs[0].data<int64_t>();
    job.faults = stream.fault_record();
    if (p_.rescue != Rescue::none) {
      cuda::check(cudaMemsetAsync(job.bests, 0, job.truths.length * sizeof(Best), stream.handle()),
                  "cudaMemsetAsync");
    }
    const cuda::Grid grid{ceil_div(job.anchors.length, threads), threads};
    cuda::launch(judge, stream, grid, job);
    if (p_.rescue == Rescue::low_quality) cuda::launch(rescue_low_quality, stream, grid, job);
    if (p_.rescue == Rescue::first_best) cuda::launch(rescue_first_best, stream, {1, threads}, job);
  }

 private:
  Job job_for(Carver& carver, Views inputs) const {
    return {.p = p_,
            .truths = BoxLists::of(inputs[0]),
            .anchors = BoxLists::of(inputs[1]),
            .bests = carver.take<Best>(inputs[0].shape()[0]),
            .best_truths = carver.take<int32_t>(inputs[1].shape()[0])};
  }

  MatchParams p_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_kernel(const MatchParams& params, const std::string& label) {
  return std::make_unique<OnCuda>(params, label);
}

}  // namespace roikit::match
