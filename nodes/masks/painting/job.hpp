// PasteMasks, PrototypeMasks and ScaleMasks as one job, for the CPU, the GPU and the reference.
//
// Each mask has a small *plane* of values, which is resized linearly into a *window* of the
// picture. A *shade* then turns each value into a pixel. Outside its window a mask is zero, so
// nothing is worked out there. Every path mixes along a row first and then down, with no fused
// multiply-add, so all fall alike at a threshold.
#pragma once

#include <functional>

#include "nodes/masks/plane.hpp"
#include "nodes/masks/rows.hpp"
#include "roikit/masks.hpp"

namespace roikit::masks {

template <class Real>
ROIKIT_HOST_DEVICE Real mixed(Real low, Real high, Real share_of_high) {
  return (1 - share_of_high) * low + share_of_high * high;
}

/// How the pixels along one axis read a plane.
template <class Real>
struct Axis {
  struct Tap {
    int low, high;
    Real share_of_high;
  };

  Real origin, scale;  ///< The place of the plane's edge, and its pixels in one of ours.
  int least, most;     ///< Places are clamped to these,
  int shift;           ///< and then moved by so many pixels.

  /// `source` is stretched over `pixels`, whose first lies at `origin`.
  ROIKIT_HOST_DEVICE static Axis resizing(Range source, Real pixels, Real origin = 0) {
    return {origin, static_cast<Real>(source.size()) / pixels, 0, source.size() - 1, source.first};
  }

  ROIKIT_HOST_DEVICE Tap at(int pixel) const {
    const Real exact = scale * (static_cast<Real>(pixel) + Real{0.5} - origin) - Real{0.5};
    const Real place = lesser(greater(exact, static_cast<Real>(least)), static_cast<Real>(most));
    // `least` is at least -1, so this rounds down.
    const int low = place < 0 ? -1 : static_cast<int>(place);
    return {low + shift, lesser(low + 1, most) + shift, place - static_cast<Real>(low)};
  }

  /// The scale may be negative.
  ROIKIT_HOST_DEVICE Range read_by(Range pixels) const {
    const Tap first = at(pixels.first), last = at(pixels.end - 1);
    return {lesser(first.low, last.low), greater(first.high, last.high) + 1};
  }
};

template <class Real>
struct Resize {
  Axis<Real> x, y;

  ROIKIT_HOST_DEVICE static Resize from(const Window& source, Size to) {
    return {Axis<Real>::resizing(source.x, static_cast<Real>(to.width)),
            Axis<Real>::resizing(source.y, static_cast<Real>(to.height))};
  }
  ROIKIT_HOST_DEVICE Window read_by(const Window& window) const {
    return {x.read_by(window.x), y.read_by(window.y)};
  }

  /// `plane(row, column)` gives a value.
  template <class Plane>
  ROIKIT_HOST_DEVICE Real sample(int row, int column, const Plane& plane) const {
    const auto across = x.at(column), down = y.at(row);
    const auto in_row = [&](int own) {
      return mixed<Real>(plane(own, across.low), plane(own, across.high), across.share_of_high);
    };
    return mixed<Real>(in_row(down.low), in_row(down.high), down.share_of_high);
  }
};

template <class Real>
struct Placement {
  Window window;  ///< All zeros if it is empty.
  Resize<Real> resize;
};

struct Shade {
  enum class Kind {
    value,     ///< The output holds real numbers.
    reaching,  ///< 1 from `number` on.
    positive,  ///< 1 above 0.
    scaled,    ///< The whole part of the value times `number`, within a byte's range.
  };

  Kind kind;
  double number = 0;

  template <Kind known, class Real>
  ROIKIT_HOST_DEVICE static int byte_as(Real value, Real number) {
    if constexpr (known == Kind::reaching) return value >= number ? 1 : 0;
    if constexpr (known == Kind::positive) return value > 0 ? 1 : 0;
    return static_cast<int>(lesser(greater(value * number, 0), 255));
  }
  template <class Real>
  ROIKIT_HOST_DEVICE std::uint8_t byte_of(Real value) const {
    const auto own = static_cast<Real>(number);
    return static_cast<std::uint8_t>(kind == Kind::reaching   ? byte_as<Kind::reaching>(value, own)
                                     : kind == Kind::positive ? byte_as<Kind::positive>(value, own)
                                                              : byte_as<Kind::scaled>(value, own));
  }
};

struct Job {
  enum class Source { on_whole_pixels, sampled, prototypes, whole_masks };

  Source source;
  Shade shade;
  MaskOutput output;
  Rows rows;
  Size plane, picture;
  Pixels planes;  ///< One for each mask, or `channels` prototypes for each image.
  Reals boxes, coefficients;
  int channels = 0, padding = 0;
  double box_scale_x = 1, box_scale_y = 1;
  /// A plane is first made so many times as large. `content` is the part of that which is the
  /// picture. These two are for prototypes and whole masks.
  int refinement = 1;
  Window content;
  /// Scratch has room for this refinement, since a smaller picture may need a higher one.
  int most_refinement = 1;

  /// The pixels, or the text. Beside cropped masks lie their windows, and beside text its lengths.
  void* out = nullptr;
  DataType out_type;
  int64_t *beside = nullptr, *count = nullptr;

  /// Off the plane it is 0.
  template <class Real>
  ROIKIT_HOST_DEVICE Real plane_at(int64_t mask, int row, int column) const {
    if (row < 0 || row >= plane.height || column < 0 || column >= plane.width) return 0;
    const int64_t pixel = int64_t{row} * plane.width + column;
    if (source != Source::prototypes) return planes.at<Real>(mask * plane.pixels() + pixel);
    const int64_t first = mask / rows.of_an_image * channels;
    Real sum = 0;
    for (int c = 0; c < channels; ++c) {
      sum += coefficients.as<Real>(mask * channels + c) *
             planes.at<Real>((first + c) * plane.pixels() + pixel);
    }
    return sum;
  }

  template <class Real>
  ROIKIT_HOST_DEVICE Resize<Real> refining() const {
    return Resize<Real>::from(Window::all_of(plane),
                              {refinement * plane.height, refinement * plane.width});
  }

  /// Of a pixel in the window. `values(row, column)` is as `plane_at`.
  template <class Real, class Values>
  ROIKIT_HOST_DEVICE Real value_at(const Resize<Real>& resize, int row, int column,
                                   const Values& values) const {
    if (refinement == 1) return resize.sample(row, column, values);
    const Resize<Real> first = refining<Real>();
    return resize.sample(row, column, [&](int y, int x) { return first.sample(y, x, values); });
  }

  template <class Real>
  ROIKIT_HOST_DEVICE void store(int64_t index, Real value) const {
    if (shade.kind == Shade::Kind::value) return store_real<Real>(out, out_type, index, value);
    static_cast<std::uint8_t*>(out)[index] = shade.byte_of(value);
  }

  ROIKIT_HOST_DEVICE void write_window(int64_t mask, const Window& window) const {
    const int corners[4] = {window.x.first, window.y.first, window.x.end, window.y.end};
    for (int i = 0; i < 4; ++i) beside[4 * mask + i] = corners[i];
  }
};

/// Makes a call's job, and refuses bad sizes. With no outputs only its sizes count.
using JobSource = std::function<Job(Views inputs, Views outputs)>;

std::unique_ptr<Kernel> make_reference_painter(JobSource source);
std::unique_ptr<Kernel> make_cpu_painter(JobSource source, Isa isa);
/// Inputs after the first `device_inputs` are on the host.
std::unique_ptr<Kernel> make_cuda_painter(JobSource source, std::size_t device_inputs,
                                          const std::string& label);

}  // namespace roikit::masks
