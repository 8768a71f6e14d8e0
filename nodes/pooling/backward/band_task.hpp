// One task of a pooling gradient on the CPU. It owns a band of pixels of one slab of one image,
// adds that image's boxes to it in the order of their rows, and writes it out. So no two tasks
// meet, and a sum has the same order however the work is cut.
//
// Position-sensitive pooling has the planner's virtual map, in which the groups' planes follow one
// another. In planes, that is just how the gradient lies.
#pragma once

#include "jit/scatter.hpp"
#include "nodes/pooling/backward/filed_boxes.hpp"
#include "nodes/pooling/cpu/f32_slabs.hpp"
#include "nodes/pooling/reference.hpp"

namespace roikit {

/// What is generated for one descriptor.
struct BandCode {
  BandCode(Isa isa, const BackwardSignature& signature, const PrimitiveDesc& desc);

  PoolShape shape;
  F32Slabs slabs;
  int64_t most_packed_bins;  ///< At least a row of them.
  SlabMover pack_bins, pack_places, unpack;
  jit::Function<jit::TapScatterArgs> add_by_taps;
  jit::Function<jit::PlaceScatterArgs> add_by_places;
};

struct BandTask {
  const BandCode& code;
  const PoolProblem& p;
  const FiledBoxes& boxes;
  const PoolReference<float>& reference;
  std::optional<Places> places;
  int64_t image, slab;
  int worker;
  jit::Band band;
  float* packed_bins;
  int32_t* packed_places;

  void run() const;

 private:
  // `next` is the row of the box that will be packed after this one.
  void add_planned(const FiledBox& box, int64_t next) const;
  void add_unplanned(const FiledBox& box) const;
  void add_by_argmax(const FiledBox& box, int64_t next, const Places& argmax) const;
  Place all_bins() const {
    return {p.y, {p.out_type, p.out_layout}, p.depth, code.shape.bin_count()};
  }
  std::span<const jit::Tap> rows_in_band(const jit::Tap* header, const FiledBox& box) const;
  void pack(int64_t row, Window bins) const;
  void write() const;
  template <DataType type>
  void write_groups_together() const;
};

}  // namespace roikit
