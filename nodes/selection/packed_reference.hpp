// How a reference writes the ports of packed_ports.hpp.
#pragma once

#include "nodes/selection/reference.hpp"

namespace roikit::reference {

class PackedWriter {
 public:
  explicit PackedWriter(Views outputs) : outputs_(outputs), counts_(outputs.size() - 3) {}

  template <class Real>
  void write(int64_t image, const Box<Real>& box, Real score, int64_t label = 0) {
    put_box(outputs_[0], 4 * rows_, box);
    put(outputs_[1], rows_, score);
    if (counts_ > 2) put_integer(outputs_[2], rows_, label);
    put_integer(outputs_[counts_ + 1], rows_++, image);
  }
  void end_image(int64_t image) {
    put_integer(outputs_[counts_], image, rows_ - rows_before_);
    rows_before_ = rows_;
  }
  void end(Filler filler) const {
    put_integer(outputs_[counts_ + 2], 0, rows_);
    if (filler != Filler::written) return;
    for (std::size_t port = 0; port < counts_; ++port) fill_from(outputs_[port], rows_);
    fill_from(outputs_[counts_ + 1], rows_);
  }

 private:
  Views outputs_;
  std::size_t counts_;  // the port, which `batch_indices` and `count` follow
  int64_t rows_ = 0, rows_before_ = 0;
};

}  // namespace roikit::reference
