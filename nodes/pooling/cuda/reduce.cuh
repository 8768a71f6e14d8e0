// How a bin combines its pixels, for N channels at once.
#pragma once

#include "nodes/pooling/cuda/job.cuh"

namespace roikit::cuda {

template <Reduce reduce>
__device__ float merged(float a, float b) {
  return reduce == Reduce::sum ? a + b : fmaxf(a, b);
}

template <Reduce reduce, int N>
struct Total {
  float values[N];

  /// A bin with no taps is 0. `lowest` is the shape's.
  __device__ explicit Total(bool has_taps = true, float lowest = -INFINITY) {
    constexpr bool from_lowest = reduce == Reduce::max || reduce == Reduce::weighted_max;
#pragma unroll
    for (float& value : values) value = from_lowest && has_taps ? lowest : 0;
  }

  __device__ float operator[](int i) const { return values[i]; }

  template <class Pixel>
  __device__ void add(float weight, const Pixel& pixel) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      values[i] = reduce == Reduce::sum   ? fmaf(weight, pixel[i], values[i])
                  : reduce == Reduce::max ? fmaxf(values[i], pixel[i])
                                          : fmaxf(values[i], weight * pixel[i]);
    }
  }

  /// The taps that a kernel must take together.
  static constexpr int step = reduce == Reduce::sample_max ? 2 : 1;

  /// Adds `step` x taps by `step` y taps. `read(index)` gives a pixel.
  template <class Read>
  __device__ void add_sample(const Tap* y, const Tap* x, Read read) {
    Total<Reduce::sum, N> sample;
#pragma unroll
    for (int corner = 0; corner < step * step; ++corner) {
      const Tap row = y[corner / step], column = x[corner % step];
      if (step == 1) return add(row.weight * column.weight, read(row.index + column.index));
      sample.add(row.weight * column.weight, read(row.index + column.index));
    }
    add(1, sample);
  }

  /// Adds `step` x taps by all y taps. A column is summed by itself, so that the rounding error of
  /// a bin grows with its side and not with its area.
  template <int unroll, class Read>
  __device__ void add_column(const Tap* y, int rows, const Tap* x, Read read) {
    Total column;
#pragma unroll unroll
    for (int row = 0; row < rows; row += step) column.add_sample(y + row, x, read);
    add(1, column);
  }
};

/// Combines the parts of a bin that has thousands of them, which f32 could not sum closely enough.
template <Reduce reduce>
struct LongTotal {
  std::conditional_t<reduce == Reduce::sum, double, float> value = Total<reduce, 1>()[0];

  __device__ void add(float part) {
    if constexpr (reduce == Reduce::sum) {
      value += part;
    } else {
      value = fmaxf(value, part);
    }
  }
};

}  // namespace roikit::cuda
