// One head's part of the tensors, and the generated code that goes through its channels.
//
// In `value` a head's pixels lie a power of two apart, so they fall into an eighth of the caches'
// sets. Where they are read many times, a worker first packs them together, in f32.
#pragma once

#include "jit/corners.hpp"
#include "jit/move.hpp"
#include "nodes/sampling/problem.hpp"

namespace roikit::sampling {

/// Of a tensor `[..., M, length]`: its item `first`, and the same head's further ones.
inline jit::Strided head_of(const Problem& p, Reals tensor, int64_t first, int64_t length) {
  const int64_t bytes = length * static_cast<int64_t>(size_of(tensor.type));
  return {static_cast<std::byte*>(const_cast<void*>(tensor.data)) + first * bytes, p.heads * bytes};
}

/// Of `value`, or of a tensor like it.
inline jit::Strided pixels_of(const Problem& p, const void* tensor, int64_t image, int64_t head) {
  return head_of(p, {tensor, p.type}, image * p.pixels * p.heads + head, p.channels);
}

inline jit::Strided packed_in(const Problem& p, float* memory) {
  return {reinterpret_cast<std::byte*>(memory), p.channels * int64_t{sizeof(float)}};
}

/// Whether each pixel of a head is read often enough, by one of so many tasks, to pay for packing.
inline bool is_dense(const Problem& p, int64_t tasks = 1) {
  constexpr int64_t reads = 6;
  return p.queries * p.points * corner_count >= reads * p.pixels * tasks;
}

/// Cycles for a forward pass, at 16 for a point of one slab.
inline double cycles_of(const Problem& p) {
  return 16.0 * static_cast<double>(p.rows() * p.points) *
         static_cast<double>(ceil_div(p.channels, jit::CornerConfig::most_lanes));
}

/// A kernel takes a *slab* of channels. This has the code for a whole slab and for the last one.
template <class Args>
class BySlabs {
 public:
  /// `make(lanes)` generates it.
  template <class Make>
  BySlabs(int64_t channels, const Make& make)
      : last_start_((channels - 1) / slab * slab),
        last_(make(static_cast<int>(channels - last_start_))),
        whole_(last_start_ > 0 ? make(slab) : last_) {}

  /// `args_at(channel)` gives the arguments for the slab that starts there.
  template <class ArgsAt>
  void operator()(const ArgsAt& args_at) const {
    for (int64_t channel = 0; channel <= last_start_; channel += slab) {
      Args args = args_at(channel);
      (channel == last_start_ ? last_ : whole_)(args);
    }
  }

 private:
  static constexpr int slab = jit::CornerConfig::most_lanes;

  int64_t last_start_;
  jit::Function<Args> last_, whole_;
};

inline jit::Strided from_channel(jit::Strided items, DataType type, int64_t channel) {
  return items.from(0, channel * static_cast<int64_t>(size_of(type)));
}

/// Copies a head's pixels, and converts them.
class HeadCopy {
 public:
  HeadCopy(Isa isa, int64_t channels, DataType from, DataType to)
      : from_(from), to_(to), code_(channels, [&](int lanes) {
          return jit::make_copy({isa, from, to, 0, 0, lanes, lanes});
        }) {}

  void operator()(jit::Strided from, jit::Strided to, int64_t pixels) const {
    code_([&](int64_t channel) {
      return jit::CopyArgs{from_channel(from, from_, channel).start,
                           from_channel(to, to_, channel).start,
                           pixels,
                           from.stride,
                           to.stride,
                           0,
                           0};
    });
  }

 private:
  DataType from_, to_;
  BySlabs<jit::CopyArgs> code_;
};

/// A kernel of jit/corners.hpp, for pixels of one type.
class OverCorners {
 public:
  using Make = jit::Function<jit::CornerArgs> (*)(const jit::CornerConfig&);

  OverCorners(Make make, Isa isa, int64_t channels, DataType pixel_type, DataType row_type)
      : pixel_type_(pixel_type), row_type_(row_type), code_(channels, [&](int lanes) {
          return make({isa, pixel_type, row_type, lanes});
        }) {}

  void operator()(const jit::CornerArgs& all) const {
    code_([&](int64_t channel) {
      jit::CornerArgs args = all;
      args.pixels = from_channel(all.pixels, pixel_type_, channel);
      args.rows = from_channel(all.rows, row_type_, channel);
      if (all.dots != nullptr) args.sums = from_channel(all.sums, DataType::f32, channel);
      return args;
    });
  }

 private:
  DataType pixel_type_, row_type_;
  BySlabs<jit::CornerArgs> code_;
};

}  // namespace roikit::sampling
