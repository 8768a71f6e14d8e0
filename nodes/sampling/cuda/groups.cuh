// How deformable attention is shared out on a GPU. A *group* of a few lanes has one row, and each
// lane 16 bytes of its channels. The lanes work out one point each, and pass them round. A
// block has neighbouring queries of one head, which read the same pixels.
#pragma once

#include <bit>

#include "nodes/sampling/kernels.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::sampling {

constexpr int most_threads = 256;
/// The loop over a group's points takes so many at once, to have their loads in flight together.
constexpr int least_group = 4;

struct Job {
  Problem p;
  cuda::FaultRecord faults;
  int group_lanes, tiles;  ///< `tiles` blocks cover an image's queries in a head.

  /// For lanes that take `pack` channels each.
  cuda::Grid share_out(const cuda::Stream& stream, int pack) {
    const auto packs = static_cast<unsigned>(p.channels / pack);
    group_lanes = std::clamp<int>(std::bit_ceil(packs), least_group, cuda::warp_size);
    // A decoder has too few rows to give each multiprocessor some large blocks.
    const bool is_small =
        p.rows() * group_lanes < int64_t{4} * most_threads * stream.multiprocessors();
    const int threads = is_small ? 2 * cuda::warp_size : most_threads;
    tiles = static_cast<int>(ceil_div(p.queries, threads / group_lanes));
    return {p.images * tiles * p.heads, dim3(threads)};
  }
};

inline cuda::HostInputs shapes_on_host(const Params& params, Pass pass) {
  const std::size_t shapes = pass == Pass::forward ? 1 : 2;
  return params.has_starts ? cuda::HostInputs{} : cuda::HostInputs{shapes, shapes + 1};
}

/// `inputs` are the forward node's.
inline Job job_for(const Params& params, Views inputs, cuda::Stream& stream,
                   const std::string& label) {
  stream.report_as(label);
  Job job{.p = Problem::of(params, inputs), .faults = stream.fault_record()};
  if (!params.has_starts) job.p.read_levels();
  return job;
}

/// Calls `body(a value of the element type, the channels that a lane takes)`.
template <class Body>
void with_pack(const Problem& p, bool are_aligned, const Body& body) {
  cuda::with_type(p.type, [&]<class T>(T zero) {
    constexpr int full = cuda::full_pack<T>;
    if (are_aligned && p.channels % full == 0)
      return body(zero, std::integral_constant<int, full>());
    body(zero, std::integral_constant<int, 1>());
  });
}

/// One thread's place. All lanes of a warp go through every exchange, whether they have work or
/// not.
class Lane {
 public:
  __device__ Lane(const Job& job, const LevelOfPoints* levels, unsigned turn)
      : job_(job), levels_(levels), place(threadIdx.x & (job.group_lanes - 1)) {
    const Problem& p = job.p;
    const auto heads = static_cast<unsigned>(p.heads);
    const unsigned head = turn % heads, tile = turn / heads % job.tiles,
                   image = turn / heads / job.tiles;
    const int shift = __ffs(job.group_lanes) - 1;  // in place of divisions
    const unsigned query = tile * (blockDim.x >> shift) + (threadIdx.x >> shift);
    has_row = query < p.queries;
    row = p.row_of(image, query, head);
    first_element = p.element_of(image, 0, head);
  }

  __device__ bool has_point(int k) const { return has_row && k < job_.p.points; }

  /// If there is no such point, one that adds nothing.
  __device__ Point<float> point(int k) const {
    if (!has_point(k)) return {{off_the_map, off_the_map, off_the_map, off_the_map}};
    Point<float> found = job_.p.point<float>(levels_, row, k);
    if (levels_[0].level.start < 0) {  // see `for_lanes`
      for (int32_t& pixel : found.pixels) pixel = off_the_map;
      found.nan_of_location = found.nan_of_point = NAN;
    }
    return found;
  }

  /// `first` is the lane's channels in pixel 0, of a tensor like `value`.
  template <class T>
  __device__ T* at(T* first, int32_t pixel) const {
    return cuda::advanced(first, pixel,
                          static_cast<unsigned>(job_.p.heads * job_.p.channels * sizeof(T)));
  }

 private:
  const Job& job_;
  const LevelOfPoints* levels_;

 public:
  const int place;  ///< In its group.
  bool has_row;
  int64_t row, first_element;
};

/// Calls `body(lane)` for each of the block's turns. If levels that are on the GPU do not fit, that
/// is recorded as a fault, nothing is read from `value`, and every point gives NaN.
template <class Body>
__device__ void for_lanes(const Job& job, Body body) {
  __shared__ LevelOfPoints levels[max_levels];
  const Problem& p = job.p;
  const auto read = [&](int i, Level& level) {
    return p.level_inputs.read(i, p.level_inputs.start_of(i), p.pixels, level);
  };
  bool is_bad = false;
  for (int i = threadIdx.x; i < p.level_count; i += blockDim.x) {
    levels[i] = p.levels[i];
    if (p.level_inputs.starts != nullptr) is_bad |= read(i, levels[i].level).kind != Fault::none;
  }
  if (__syncthreads_or(is_bad)) {
    if (threadIdx.x == 0) {
      Fault fault{};
      for (int i = 0; fault.kind == Fault::none && i < p.level_count; ++i)
        fault = read(i, levels[i].level);
      if (blockIdx.x == 0) job.faults.write(fault);
      levels[0].level.start = -1;
    }
    __syncthreads();
  }
  cuda::for_blocks(static_cast<unsigned>(p.images * job.tiles * p.heads),
                   [&](unsigned turn) { body(Lane(job, levels, turn)); });
}

}  // namespace roikit::sampling
