// What every CUDA pooling kernel is given, and which of its boxes count.
#pragma once

#include "nodes/pooling/problem.hpp"
#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {

using jit::Reduce;
using jit::Tap;

template <class Geometry>
struct PoolJob {
  Geometry geometry;
  PoolProblem problem;
  FaultRecord faults;
  /// It is a later level of a pyramid, and reads nothing that the launch before it writes.
  bool is_independent = false;

  /// Whether large boxes cost little more than small ones.
  bool bins_are_alike() const { return geometry.max_taps(axis_x, 1 << 20) < 1 << 20; }

  /// A block that must look for the end of the list reads all indices, so few should.
  int64_t most_blocks() const {
    return problem.bad_index == BadIndex::minus_one_ends_list && problem.boxes > 2048 ? 4096
                                                                                      : 1 << 30;
  }

  /// The rows before the count or the end of the list. The whole block must call it. The first
  /// block also records what the CPU would refuse. For a bad count it is -1.
  __device__ int64_t live_rows() const {
    const PoolProblem& p = problem;
    int64_t rows = p.counts.rows(0, p.boxes);
    if (rows < 0 || rows > p.boxes) {
      record({Fault::count, 0, rows, p.boxes});
      return -1;
    }
    if (p.bad_index == BadIndex::minus_one_ends_list) {
      rows = first_row(rows, [](int64_t index) { return index == -1; });
    }
    if (is_first_block() && p.bad_index != BadIndex::zero_row) {
      const int64_t bad =
          first_row(rows, [&](int64_t index) { return index < 0 || index >= p.batch; });
      if (bad < rows) record(p.index_fault(bad));
    }
    return rows;
  }

  /// A copy in which the compiler knows the reduction, and so drops the code of the others.
  template <Reduce reduce>
  __device__ Geometry geometry_for() const {
    Geometry known = geometry;
    known.shape.reduce = reduce;
    return known;
  }

  /// The image that a box pools from, or -1 if its output is zeros.
  __device__ int64_t image_of(const Box& box, int64_t live) const {
    const int64_t image = problem.image_of(box, geometry.scale);
    return box.row < live ? image : -1;
  }

  /// For a box with no image: whether the CPU would have refused it. Its output is then NaN.
  __device__ bool is_refused(int64_t row, int64_t live) const {
    if (row >= live || problem.bad_index == BadIndex::zero_row) return live < 0;
    const int64_t index = problem.batch_index(row);
    return index < 0 || index >= problem.batch;
  }

  /// What such a box gives.
  __device__ float unpooled(int64_t row, int64_t live) const {
    return is_refused(row, live) ? NAN : 0;
  }

 private:
  // Every level of a pyramid sees the same indices, and a fault must be recorded once.
  __device__ bool is_first_block() const {
    return blockIdx.x == 0 && blockIdx.y == 0 && problem.level == 0;
  }

  __device__ void record(const Fault& found) const {
    if (is_first_block() && thread_rank() == 0) faults.write(found);
  }

  template <class Test>
  __device__ int64_t first_row(int64_t rows, Test test) const {
    auto mine = static_cast<unsigned>(rows);
#pragma unroll 4
    for (unsigned row = thread_rank(); row < rows; row += block_threads()) {
      if (test(problem.batch_index(row))) mine = min(mine, row);
    }
    if (__syncthreads_and(mine == rows) != 0) return rows;
    __shared__ unsigned first;
    if (thread_rank() == 0) first = mine;
    __syncthreads();
    atomicMin(&first, mine);
    __syncthreads();
    return first;
  }
};

}  // namespace roikit::cuda
