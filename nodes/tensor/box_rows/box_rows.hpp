// The node that a graph puts between one that makes boxes and one that reads them. It gives the
// boxes the form that their reader takes. A row that holds no box becomes NaN on image 0, which
// pools to zeros and is never detected.
#pragma once

#include "base/counts.hpp"
#include "roikit/node.hpp"

namespace roikit {

struct BoxRowsParams {
  /// The inputs are `boxes [N, K, 4]`. Or else they are rows that end with their corners, and
  /// `images [R]`.
  bool by_image;
  bool image_first;  ///< Or else a second output holds the images.
  bool rotated;      ///< A box is written as its centre, its size and the angle 0.
};

NodePtr make_box_rows(const BoxRowsParams& params);

/// One call.
struct BoxRows {
  BoxRowsParams params;
  Reals boxes;
  int64_t rows, columns, rows_an_image;
  const void* images;
  DataType image_type;
  Count count;
  void* rois;
  int64_t* batch_indices;

  static BoxRows of(const BoxRowsParams& params, const Call& call);

  ROIKIT_HOST_DEVICE int out_columns() const {
    return 4 + (params.image_first ? 1 : 0) + (params.rotated ? 1 : 0);
  }

  template <class Real>
  ROIKIT_HOST_DEVICE void write(int64_t row) const {
    int64_t image = params.by_image ? row / rows_an_image : load_integer(images, image_type, row);
    if (params.by_image && row % rows_an_image >= rows_in(count, image, rows_an_image)) image = -1;
    // Rows past a count of the whole stay filler, since the count goes along with them.
    const bool is_filler = !params.by_image && row >= rows_in(count, 0, rows);
    Real c[4];
    for (int i = 0; i < 4; ++i)
      c[i] = is_filler ? 0 : image == -1 ? NAN : boxes.as<Real>((row + 1) * columns - 4 + i);
    if (is_filler || image == -1) image = 0;
    Real* out = static_cast<Real*>(rois) + row * out_columns();
    if (params.image_first) {
      *out++ = static_cast<Real>(image);
    } else {
      batch_indices[row] = is_filler ? -1 : image;
    }
    const Real turned[5] = {(c[0] + c[2]) / 2, (c[1] + c[3]) / 2, c[2] - c[0], c[3] - c[1], 0};
    for (int i = 0; i < (params.rotated ? 5 : 4); ++i) out[i] = params.rotated ? turned[i] : c[i];
  }
};

std::unique_ptr<Kernel> make_cuda_box_rows(const BoxRowsParams& params);

}  // namespace roikit
