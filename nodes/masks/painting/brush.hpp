// Works out one mask's window on the CPU, row by row, in loops that the compiler turns into
// vectors.
#pragma once

#include <algorithm>

#include "base/carver.hpp"
#include "nodes/masks/painting/job.hpp"

namespace roikit::masks {

/// One worker's memory, and what it does there.
class Brush {
 public:
  /// Rows in scratch are padded to so many pixels, a vector of bytes, so that loops have no tails.
  static constexpr int chunk = 64;

  /// `prototypes` are the job's, in f32.
  Brush(const Job& job, const float* prototypes, Carver& carver)
      : job_(job), prototypes_(prototypes) {
    // A sampled mask is read up to a pixel past its edges.
    const int border = 2 * std::max(job.padding, 1);
    const Size plane = job.plane;
    const Size fine{job.most_refinement * plane.height, job.most_refinement * plane.width};
    coarse_ = carver.take<float>(int64_t{plane.height + border} * (plane.width + border));
    fine_ = carver.take<float>(job.most_refinement > 1 ? fine.pixels() : 0);
    const int64_t longest = round_up(std::max(job.picture.width, fine.width), chunk);
    lows_ = carver.take<int>(longest);
    highs_ = carver.take<int>(longest);
    shares_ = carver.take<float>(longest);
    for (float*& row : mixed_rows_) row = carver.take<float>(longest);
    values_ = carver.take<float>(longest);
    bytes_ = carver.take<std::uint8_t>(longest);
  }

  /// Calls `take(row of the window, its pixels)`: floats if the shade is the value, or else bytes.
  template <class Take>
  void paint(int64_t mask, const Placement<float>& placement, const Take& take) {
    const Window read = placement.resize.read_by(placement.window);
    Patch patch{coarse_, read};
    if (job_.refinement == 1) {
      load(mask, patch);
    } else {
      const Resize<float> refining = job_.refining<float>();
      const Patch coarse{coarse_, refining.read_by(read)};
      load(mask, coarse);
      patch.values = fine_;
      resize(coarse, {read, refining},
             [&](int row) { std::copy_n(values_, read.x.size(), patch.row(read.y.first + row)); });
    }
    const auto padded = static_cast<int>(round_up(placement.window.x.size(), chunk));
    resize(patch, placement, [&](int row) { take(row, shaded(padded)); });
  }

 private:
  // A window of a plane, dense.
  struct Patch {
    float* values;
    Window window;

    float* row(int own) const { return values + int64_t{own - window.y.first} * window.x.size(); }
  };

  void load(int64_t mask, const Patch& patch) const {
    const auto [x, y] = patch.window;
    const Range inside{std::max(x.first, 0), std::min(x.end, job_.plane.width)};
    for (int row = y.first; row < y.end; ++row) {
      std::fill_n(patch.row(row), x.size(), 0.F);
      if (row < 0 || row >= job_.plane.height || inside.size() <= 0) continue;
      float* const to = patch.row(row) + (inside.first - x.first);
      const int64_t pixel = int64_t{row} * job_.plane.width + inside.first;
      if (job_.source == Job::Source::prototypes) {
        add_prototypes(mask, pixel, inside.size(), to);
        continue;
      }
      const Pixels planes = job_.planes;
      const int64_t first = mask * job_.plane.pixels() + pixel;
      if (is_byte(planes.type)) {
        std::copy_n(static_cast<const std::uint8_t*>(planes.data) + first, inside.size(), to);
      } else {
        for (int i = 0; i < inside.size(); ++i) to[i] = planes.at<float>(first + i);
      }
    }
  }

  void add_prototypes(int64_t mask, int64_t pixel, int count, float* __restrict sums) const {
    constexpr int lanes = 16;
    const int64_t step = job_.plane.pixels(), channels = job_.channels;
    const float* const first = prototypes_ + mask / job_.rows.of_an_image * channels * step + pixel;
    if (count < lanes) {
      for (int64_t c = 0; c < channels; ++c) {
        const float weight = job_.coefficients[mask * channels + c];
        for (int i = 0; i < count; ++i) sums[i] += weight * first[c * step + i];
      }
      return;
    }
    // The last vector overlaps the one before it.
    for (int start = 0; start < count; start += lanes) {
      const int at = std::min(start, count - lanes);
      std::array<float, lanes> own{};
      for (int64_t c = 0; c < channels; ++c) {
        const float weight = job_.coefficients[mask * channels + c];
#pragma GCC unroll 1
        for (int i = 0; i < lanes; ++i) own[i] += weight * first[c * step + at + i];
      }
      std::copy_n(own.data(), lanes, sums + at);
    }
  }

  // Leaves each row of the window in `values_`, and calls `take(its number)`.
  template <class Take>
  void resize(const Patch& patch, const Placement<float>& placement, const Take& take) {
    const Range x = placement.window.x, y = placement.window.y;
    const auto padded = static_cast<int>(round_up(x.size(), chunk));
    for (int i = 0; i < x.size(); ++i) {
      const Axis<float>::Tap tap = placement.resize.x.at(x.first + i);
      lows_[i] = tap.low - patch.window.x.first;
      highs_[i] = tap.high - patch.window.x.first;
      shares_[i] = tap.share_of_high;
    }
    for (float* row : mixed_rows_) std::fill(row + x.size(), row + padded, 0.F);
    // Two neighbouring rows of the patch are one even and one odd, so each has a place of its own.
    std::array<int, 2> held{INT32_MIN, INT32_MIN};
    const auto mixed_row = [&](int row) {
      if (held[row & 1] != row) mix_along(patch.row(row), x.size(), mixed_rows_[row & 1]);
      held[row & 1] = row;
      return mixed_rows_[row & 1];
    };
    for (int row = 0; row < y.size(); ++row) {
      const Axis<float>::Tap tap = placement.resize.y.at(y.first + row);
      const float *const upper = mixed_row(tap.low), *const lower = mixed_row(tap.high);
      float* __restrict const values = values_;
      for (int i = 0; i < padded; ++i) values[i] = mixed(upper[i], lower[i], tap.share_of_high);
      take(row);
    }
  }

  void mix_along(const float* __restrict row, int count, float* __restrict to) const {
    const int *const lows = lows_, *const highs = highs_;
    const float* const shares = shares_;
    for (int i = 0; i < count; ++i) to[i] = mixed(row[lows[i]], row[highs[i]], shares[i]);
  }

  const void* shaded(int count) const {
    switch (job_.shade.kind) {
      case Shade::Kind::reaching: return bytes_as<Shade::Kind::reaching>(count);
      case Shade::Kind::positive: return bytes_as<Shade::Kind::positive>(count);
      case Shade::Kind::scaled: return bytes_as<Shade::Kind::scaled>(count);
      case Shade::Kind::value: break;
    }
    return values_;
  }

  template <Shade::Kind kind>
  const void* bytes_as(int count) const {
    const auto number = static_cast<float>(job_.shade.number);
    const float* __restrict const values = values_;
    std::uint8_t* __restrict const bytes = bytes_;
    for (int i = 0; i < count; ++i)
      bytes[i] = static_cast<std::uint8_t>(Shade::byte_as<kind>(values[i], number));
    return bytes;
  }

  const Job& job_;
  const float* prototypes_;
  float *coarse_, *fine_;
  int *lows_, *highs_;  // each column's taps
  float *shares_, *values_;
  std::array<float*, 2> mixed_rows_{};  // rows of the patch, resized along themselves
  std::uint8_t* bytes_;
};

}  // namespace roikit::masks
