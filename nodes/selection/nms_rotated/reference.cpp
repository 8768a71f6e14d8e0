// NmsRotated in plain loops.
#include "nodes/selection/reference.hpp"

#include "nodes/selection/class_list_reference.hpp"
#include "nodes/selection/nms_rotated/overlap.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {

void run(const NmsRotatedParams& p, Views inputs, Views outputs, Workspace& room) {
  const auto read = [&](int64_t index) {
    Box box = box_at(inputs[0], 5 * index);
    box[4] = (p.clockwise ? 1 : -1) * at(inputs[0], 5 * index + 4);
    return box;
  };
  // The common area is shared with the fast path, since another way to it would round otherwise.
  const auto overlap = [](const Box& a, const Box& b) {
    const auto reach = [](const Box& c) { return c[2] + c[3]; };
    if (std::hypot(a[0] - b[0], a[1] - b[1]) > reach(a) + reach(b)) return Real{0};
    return rotated_iou(Rotated::of(a[0], a[1], a[2], a[3], a[4]),
                       Rotated::of(b[0], b[1], b[2], b[3], b[4]));
  };
  const int64_t classes = inputs[1].shape()[1];
  int64_t rows = 0;
  const auto write = [&](Candidates kept) {
    for (const Candidate& one : kept) {
      const std::array<int64_t, 3> place{one.first / classes, one.first % classes, one.second};
      for (int i = 0; i < 3; ++i) {
        put_integer(outputs[0], 3 * rows + i, place[i]);
        put(outputs[1], 3 * rows + i, i < 2 ? static_cast<Real>(place[i]) : one.score);
      }
      ++rows;
    }
    room.resize(0);
  };
  suppress_each_class(inputs, room, read, overlap, [&](Candidates kept) {
    if (!p.by_score) write(kept);
  });
  rank(room.from(0));
  write(room.from(0));
  if (room.filler == Filler::written) {
    fill_from(outputs[0], rows);
    fill_from(outputs[1], rows);
  }
  put_integer(outputs[2], 0, rows);
  put_integer(outputs[3], 0, rows);
}

}  // namespace roikit::reference
