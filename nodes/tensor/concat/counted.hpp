// Concat of parts that have counts, for the CPU and the GPU alike.
//
// A count runs along one axis: 0 for a count of the whole, or 1 for counts by image. Seen from
// there a tensor is [images, rows, bytes of a row], with one "image" for a count of the whole. What
// Concat does depends on the axis that it joins along:
//
//   before the counted one   The images follow one another, and so do their counts.
//   the counted one          Each image's valid rows are packed together, and the counts add up.
//   after it                 Rows lie side by side, and are valid where all parts' are.
//
// A GPU alone can read its counts, so the work is a series of *steps*, each a loop over independent
// items. Scratch holds the output's count for each image, which the steps work out in turn.
#pragma once

#include <numeric>

#include "base/counts.hpp"
#include "roikit/node.hpp"

namespace roikit::counted_concat {

enum class Join { images, rows, columns };

/// The kind of count that the parts have, if any has one.
inline Count::Kind kind_among(Views parts) {
  const auto has_one = [](const TensorView& part) {
    return part.count().kind != Count::Kind::none;
  };
  const auto found = std::ranges::find_if(parts, has_one);
  return found == parts.end() ? Count::Kind::none : found->count().kind;
}

struct Rows {
  std::byte* data;
  int64_t images, rows, row_bytes;
  Count count;

  static Rows of(const TensorView& tensor, Count::Kind kind) {
    const Shape& shape = tensor.shape();
    const int axis = kind == Count::Kind::per_image ? 1 : 0;
    const auto bytes = static_cast<int64_t>(size_of(tensor.type()));
    return {.data = tensor.data<std::byte>(),
            .images = axis == 0 ? 1 : shape[0],
            .rows = shape[axis],
            .row_bytes =
                std::accumulate(shape.begin() + axis + 1, shape.end(), bytes, std::multiplies()),
            .count = tensor.count()};
  }

  /// A bad count, which only a GPU meets here, gives none.
  ROIKIT_HOST_DEVICE int64_t valid(int64_t image) const {
    const int64_t given = rows_in(count, image, rows);
    return given < 0 || given > rows ? 0 : given;
  }
  ROIKIT_HOST_DEVICE std::byte* at(int64_t image, int64_t row) const {
    return data + (image * rows + row) * row_bytes;
  }
};

/// An item is an image of the part.
struct AddToTotals {
  Rows part;
  Join join;
  bool is_first;
  int64_t* totals;

  ROIKIT_HOST_DEVICE int64_t items() const { return part.images; }
  ROIKIT_HOST_DEVICE void operator()(int64_t image) const {
    const int64_t valid = part.valid(image);
    if (join == Join::images || is_first) {
      totals[image] = valid;
    } else {
      totals[image] = join == Join::rows ? totals[image] + valid : std::min(totals[image], valid);
    }
  }
};

/// An item is `piece` bytes of one image's rows.
struct Pieces {
  Rows tensor;
  int64_t piece;

  ROIKIT_HOST_DEVICE int64_t in_an_image() const {
    return ceil_div(tensor.rows * tensor.row_bytes, piece);
  }
  ROIKIT_HOST_DEVICE int64_t items() const { return tensor.images * in_an_image(); }
  ROIKIT_HOST_DEVICE int64_t image_of(int64_t item) const { return item / in_an_image(); }
  /// The bytes of an item that lie in the rows [first_row, end_row) of its image.
  struct Span {
    int64_t start, size;
  };
  ROIKIT_HOST_DEVICE Span within(int64_t item, int64_t first_row, int64_t end_row) const {
    const int64_t own = item % in_an_image() * piece,
                  start = std::max(own, first_row * tensor.row_bytes);
    return {start, std::min(own + piece, end_row * tensor.row_bytes) - start};
  }
};

/// Copies a part's valid rows to just after those that are there.
struct PackRows : Pieces {
  Rows joined;
  const int64_t* totals;  ///< Null for the first part.

  ROIKIT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t image = image_of(item);
    const Span span = within(item, 0, tensor.valid(image));
    if (span.size > 0)
      memcpy(joined.at(image, totals == nullptr ? 0 : totals[image]) + span.start,
             tensor.at(image, 0) + span.start, span.size);
  }
};

struct WriteFiller : Pieces {
  const int64_t* totals;
  unsigned char filler;

  ROIKIT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t image = image_of(item);
    const Span span = within(item, totals[image], tensor.rows);
    if (span.size > 0) memset(tensor.at(image, 0) + span.start, filler, span.size);
  }
};

/// The output's counts go straight to the optional output, if the call has that.
inline std::size_t scratch_bytes(Views parts) {
  if (kind_among(parts) == Count::Kind::none) return 0;
  int64_t images = 1;
  for (const TensorView& part : parts) images += Rows::of(part, kind_among(parts)).images;
  return images * sizeof(int64_t);
}

/// `device` has `copy_parts()`, a plain Concat; `run(step)`; and the size of a `piece`.
template <class OnDevice>
void concat(const Call& call, int axis, const OnDevice& device) {
  const Count::Kind found = kind_among(call.inputs);
  if (found == Count::Kind::none && call.outputs.size() == 1) return device.copy_parts();

  const Count::Kind kind = found == Count::Kind::none ? Count::Kind::whole : found;
  const int counted_axis = kind == Count::Kind::per_image ? 1 : 0;
  Join join = axis < counted_axis ? Join::images : Join::columns;
  if (axis == counted_axis) join = Join::rows;
  const Rows joined = Rows::of(call.outputs[0], kind);
  int64_t* const totals = call.outputs.size() > 1 ? call.outputs[1].data<int64_t>()
                                                  : reinterpret_cast<int64_t*>(call.scratch);

  if (join != Join::rows) device.copy_parts();
  int64_t images_before = 0;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Rows part = Rows::of(call.inputs[i], kind);
    if (join == Join::rows)
      device.run(PackRows{{part, device.piece}, joined, i == 0 ? nullptr : totals});
    device.run(AddToTotals{
        .part = part, .join = join, .is_first = i == 0, .totals = totals + images_before});
    if (join == Join::images) images_before += part.images;
  }
  device.run(WriteFiller{{joined, device.piece}, totals, filler_byte(call.outputs[0].type())});
}

}  // namespace roikit::counted_concat
