#include "nodes/pooling/ports.hpp"

#include <algorithm>

#include "base/limits.hpp"

namespace roikit {
namespace {

bool is_5_in_4d(const Shape& rois) {
  return rois.rank() == 4 && std::count(rois.begin() + 1, rois.end(), 1) == 2 &&
         std::count(rois.begin() + 1, rois.end(), 5) == 1;
}

bool leads_with_index(BoxFormat format) {
  return format == BoxFormat::index_first || format == BoxFormat::index_first_4d;
}

void check_boxes(BoxFormat format, int columns, Views inputs) {
  const Shape& rois = inputs[1].shape();

  const bool any_4d = format == BoxFormat::index_first_4d;
  if (!(rois.rank() == 2 && rois[1] == columns) && !(any_4d && is_5_in_4d(rois))) {
    fail("rois has shape {}; must be [R, {}]{}", to_string(rois), columns,
         any_4d ? ", [R, 5, 1, 1], [R, 1, 5, 1] or [R, 1, 1, 5]" : "");
  }
  check_range("the number of rois", rois[0], 0, max_boxes);
  if (format == BoxFormat::separate_indices &&
      (inputs[2].shape().rank() != 1 || inputs[2].shape()[0] != rois[0])) {
    fail("batch_indices has shape {}; must be [{}], one for each of the rois",
         to_string(inputs[2].shape()), rois[0]);
  }
}

void check_offsets(const Shape& offsets, int64_t boxes, int parts, int64_t depth) {
  if (offsets.rank() != 4 || offsets[0] != boxes || offsets[1] < 2 || offsets[1] % 2 != 0 ||
      offsets[2] != parts || offsets[3] != parts) {
    fail("offsets has shape {}; must be [R, 2 * classes, part_size, part_size] = [{}, 2K, {}, {}]",
         to_string(offsets), boxes, parts, parts);
  }
  if (depth % (offsets[1] / 2) != 0) {
    fail("offsets has shape {}, so {} classes; they must divide output_dim = {}",
         to_string(offsets), offsets[1] / 2, depth);
  }
}

}  // namespace

int PoolSignature::columns() const {
  return 4 + (leads_with_index(boxes) ? 1 : 0) + (rotated_rows > 0 ? 1 : 0);
}

std::vector<Port> PoolSignature::input_ports() const {
  check_range("boxes", static_cast<int>(boxes), 0, static_cast<int>(BoxFormat::no_index));
  check_range("bad_index", static_cast<int>(bad_index), 0, static_cast<int>(BadIndex::zero_row));
  std::vector<Port> ports{{"x", PortRole::features},
                          {.name = "rois",
                           .role = PortRole::boxes,
                           .images_in = boxes == BoxFormat::separate_indices ? 2 : -1,
                           .image_first = leads_with_index(boxes),
                           .rotated = rotated_rows > 0}};
  if (boxes == BoxFormat::separate_indices)
    ports.push_back(
        {.name = "batch_indices", .role = PortRole::integers, .takes_whole_count = true});
  // The number of classes shapes the generated code.
  if (parts > 0)
    ports.push_back({.name = "offsets",
                     .role = PortRole::reals,
                     .optional = true,
                     .takes_whole_count = true,
                     .bound_axes = {1}});
  return ports;
}

void PoolSignature::check(Views inputs) const {
  const Shape& x = inputs[0].shape();
  check_feature_map("x", x);
  const int64_t groups = shape.group_count();
  if (depth == 0 && x[1] % groups != 0) {
    fail("x has {} channels; must be a multiple of output_size's {} * {} = {}", x[1],
         shape.groups[axis_y], shape.groups[axis_x], groups);
  }
  // Deformable pooling ignores spare channels.
  if (depth > 0 && (parts > 0 ? x[1] < depth * groups : x[1] != depth * groups)) {
    fail("x has {} channels; must have {}output_dim * {} = {} * {} * {} = {}", x[1],
         parts > 0 ? "at least " : "",
         shape.grouping == Grouping::per_cell ? "spatial_bins_y * spatial_bins_x"
                                              : "group_size * group_size",
         depth, shape.groups[axis_y], shape.groups[axis_x], depth * groups);
  }
  if (groups * x[2] * x[3] > max_map_pixels) {
    fail("x has shape {}; the limit is 2^31 - 1 for H * W times the {} groups", to_string(x),
         groups);
  }
  check_boxes(boxes, columns(), inputs);
  if (inputs.size() > (boxes == BoxFormat::separate_indices ? 3U : 2U)) {
    check_offsets(inputs.back().shape(), inputs[1].shape()[0], parts, depth);
  }
}

Shape PoolSignature::output_shape(int64_t rows, int64_t channels) const {
  const int height = rotated_rows > 0 ? rotated_rows : shape.bins[axis_y];
  return {rows, depth_for(channels), height, shape.bin_count() / height};
}

PoolProblem PoolSignature::problem(Views inputs, Views outputs) const {
  const TensorView &x = inputs[0], &rois = inputs[1];
  PoolProblem p{};
  p.x = x.data();
  p.type = x.type();
  p.layout = x.layout();
  p.batch = x.shape()[0];
  p.channels = x.shape()[1];
  p.pixels[axis_y] = static_cast<int>(x.shape()[2]);
  p.pixels[axis_x] = static_cast<int>(x.shape()[3]);
  p.depth = depth_for(p.channels);
  p.rois = {rois.data(), rois.type()};
  p.boxes = rois.shape()[0];
  p.counts = RowCounts(inputs.subspan(1));
  p.bad_index = bad_index;
  p.columns = columns();
  p.rotated = rotated_rows > 0;
  p.index_first = leads_with_index(boxes);
  if (boxes == BoxFormat::separate_indices) {
    p.indices = inputs[2].data();
    p.index_type = inputs[2].type();
  }
  if (inputs.size() > (boxes == BoxFormat::separate_indices ? 3U : 2U)) {
    p.offsets = {inputs.back().data(), inputs.back().type()};
    p.classes = static_cast<int>(inputs.back().shape()[1] / 2);
  }
  if (!outputs.empty()) {
    p.y = outputs[0].data();
    p.out_type = outputs[0].type();
    p.out_layout = outputs[0].layout();
  }
  return p;
}

PoolProblem PoolSignature::problem(const PrimitiveDesc& desc) const {
  std::vector<TensorView> views;
  views.reserve(desc.inputs.size());
  for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
    views.emplace_back(
        nullptr, TensorDesc{desc.input_shapes[i], desc.inputs[i].type, desc.inputs[i].layout});
  }
  PoolProblem p = problem(views);
  p.out_type = desc.outputs[0].type;
  p.out_layout = desc.out_layout;
  return p;
}

void PoolKernel::check_values(Views inputs) const { live_rows(signature_.problem(inputs)); }

int64_t live_rows(const PoolProblem& p) {
  const int64_t rows = p.counts.rows(0, p.boxes);
  if (p.bad_index == BadIndex::zero_row) return rows;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t index = p.batch_index(row);
    if (index >= 0 && index < p.batch) continue;
    if (index == -1 && p.bad_index == BadIndex::minus_one_ends_list) return row;
    refuse(p.index_fault(row));
  }
  return rows;
}

}  // namespace roikit
