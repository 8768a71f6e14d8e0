// Nms in plain loops.
#include "nodes/selection/reference.hpp"

#include "nodes/selection/class_list_reference.hpp"
#include "roikit/heads.hpp"

namespace roikit::reference {

void run(const NmsParams& p, Views inputs, Views outputs, Workspace& room) {
  const auto read = [&](int64_t index) {
    const Box box = box_at(inputs[0], 4 * index);
    if (p.encoding == NmsParams::Encoding::centre) return from_centre(box);
    return p.encoding == NmsParams::Encoding::any_corners ? with_sorted_corners(box) : box;
  };
  int64_t rows = 0;
  if (p.per_class) {
    const int64_t classes = inputs[1].shape()[1];
    const auto overlap = [](const Box& a, const Box& b) { return iou(a, b); };
    suppress_each_class(inputs, room, read, overlap, [&](Candidates kept) {
      for (const Candidate& one : kept) {
        put_integer(outputs[0], 3 * rows, one.first / classes);
        put_integer(outputs[0], 3 * rows + 1, one.first % classes);
        put_integer(outputs[0], 3 * rows + 2, one.second);
        ++rows;
      }
      room.resize(0);
    });
  } else {
    for (int32_t box = 0; box < inputs[1].shape()[0]; ++box)
      room.push({at(inputs[1], box), 0, box});
    rank(room.from(0));
    const auto enter = [&](const Candidate& one) {
      if (inputs.size() < 3) return Entrant{read(one.second)};
      return Entrant{read(one.second),
                     load_integer(inputs[2].data(), inputs[2].type(), one.second)};
    };
    const auto overlaps = [&](const Box& a, const Box& b) { return iou(a, b) > p.iou_threshold; };
    for (const Candidate& one : room.suppress(room.from(0), INT64_MAX, enter, overlaps))
      put_integer(outputs[0], rows++, one.second);
  }
  if (room.filler == Filler::written) fill_from(outputs[0], rows);
  put_integer(outputs[1], 0, rows);
}

}  // namespace roikit::reference
