// One call of RotatedIou, for the CPU and the GPU.
#pragma once

#include "base/carver.hpp"
#include "base/counts.hpp"
#include "nodes/selection/rotated_overlap.hpp"
#include "roikit/heads.hpp"

namespace roikit {

struct RotatedIouJob {
  struct List {
    Reals values;
    Count count;
    int64_t length;  ///< In one image.
    Rotated* boxes;  ///< In scratch, so that each sine is taken once.
  };

  List lists[2];
  int64_t images;
  double radians;
  bool over_first, aligned;

  RotatedIouJob(const RotatedIouParams& p, Views inputs, Carver& carver)
      : radians(to_radians(p.in_degrees, p.clockwise)),
        over_first(p.over_first),
        aligned(p.aligned) {
    images = inputs[0].shape().rank() == 3 ? inputs[0].shape()[0] : 1;
    for (int i = 0; i < 2; ++i) {
      const Shape& shape = inputs[i].shape();
      const int64_t length = shape[shape.rank() - 2];
      lists[i] = {{inputs[i].data(), inputs[i].type()},
                  inputs[i].count(),
                  length,
                  carver.take<Rotated>(images * length)};
    }
  }

  /// `row` goes through all images. A box past its count has no area.
  template <class Real>
  ROIKIT_HOST_DEVICE RotatedOf<Real> box_at(const List& list, int64_t row) const {
    // The engines take a smaller box for none.
    constexpr double least_area = 1e-14;
    const auto c = CornersOf<Real>::at(list.values, 5 * row);
    auto box =
        RotatedOf<Real>::of(c.x1, c.y1, c.x2, c.y2, radians * list.values.as<Real>(5 * row + 4));
    if (box.area < least_area ||
        row % list.length >= rows_in(list.count, row / list.length, list.length))
      box.area = 0;
    return box;
  }

  /// The rows of the two lists that an element of the output is for.
  struct Pair {
    int64_t first, second;
  };
  ROIKIT_HOST_DEVICE Pair pair_at(int64_t element) const {
    if (aligned) return {element, element};
    const int64_t first = element / lists[1].length;
    return {first, first / lists[0].length * lists[1].length + element % lists[1].length};
  }
  ROIKIT_HOST_DEVICE float iou_of(Pair pair) const {
    return rotated_iou(lists[0].boxes[pair.first], lists[1].boxes[pair.second], over_first);
  }
};

std::unique_ptr<Kernel> make_cpu_rotated_iou(const RotatedIouParams& params, Isa isa);
std::unique_ptr<Kernel> make_cuda_rotated_iou(const RotatedIouParams& params,
                                              const std::string& label);

}  // namespace roikit
