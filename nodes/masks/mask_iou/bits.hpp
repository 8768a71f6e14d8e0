// MaskIou's masks as bits, for the CPU and the GPU.
#pragma once

#include <bit>

#include "base/carver.hpp"
#include "nodes/masks/plane.hpp"
#include "nodes/masks/rows.hpp"
#include "roikit/masks.hpp"

namespace roikit::masks {

using Word = unsigned long long;
constexpr int pixels_a_word = 64;

ROIKIT_HOST_DEVICE inline int ones_in(Word word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return std::popcount(word);
#endif
}

/// One input.
struct MaskBits {
  struct Summary {
    int64_t area;
    int64_t first, end;  ///< No other word has a one.
  };

  Pixels pixels;
  Rows rows;
  int64_t port, length, words_a_mask;  ///< `length` is in pixels.
  Word* words;
  Summary* summaries;

  MaskBits(Views inputs, int64_t index, Carver& carver)
      : pixels{inputs[index].data(), inputs[index].type()}, port(index) {
    const Shape& shape = inputs[index].shape();
    rows = {shape[0], shape[0], RowCounts(inputs.subspan(index, 1))};
    length = shape.rank() == 2 ? shape[1] : shape[1] * shape[2];
    words_a_mask = ceil_div(length, pixels_a_word);
    words = carver.take<Word>(rows.all * words_a_mask);
    summaries = carver.take<Summary>(rows.all);
  }

  ROIKIT_HOST_DEVICE Fault bad_pixel(int64_t mask, float value) const {
    return {Fault::mask_pixel, mask, bits_as<uint32_t>(value), port};
  }

  /// Calls `refuse(fault)` for a pixel that is neither 0 nor 1.
  template <class Refuse>
  ROIKIT_HOST_DEVICE Word packed(int64_t mask, int64_t word, const Refuse& refuse) const {
    const int64_t first = word * pixels_a_word;
    Word bits = 0;
    for (int i = 0; i < pixels_a_word && first + i < length; ++i) {
      const auto value = pixels.at<float>(mask * length + first + i);
      if (value != 0 && value != 1) refuse(bad_pixel(mask, value));
      bits |= Word{value != 0 ? 1U : 0U} << i;
    }
    return bits;
  }

  ROIKIT_HOST_DEVICE void summarise(int64_t mask) const {
    Summary own{0, words_a_mask, 0};
    for (int64_t i = 0; i < words_a_mask; ++i) {
      const Word word = words[mask * words_a_mask + i];
      if (word != 0) own = {own.area + ones_in(word), lesser(own.first, i), i + 1};
    }
    summaries[mask] = own;
  }
};

template <class Real>
ROIKIT_HOST_DEVICE Real iou_of(int64_t both, int64_t areas, double eps) {
  return static_cast<Real>(both) / (static_cast<Real>(areas - both) + static_cast<Real>(eps));
}

ROIKIT_HOST_DEVICE inline float iou_of(const MaskBits& first, const MaskBits& second, int64_t pair,
                                       double eps) {
  const int64_t i = pair / second.rows.all, j = pair % second.rows.all;
  if (!first.rows.is_valid(i) || !second.rows.is_valid(j)) return 0;
  const MaskBits::Summary a = first.summaries[i], b = second.summaries[j];
  int64_t both = 0;
  for (int64_t word = greater(a.first, b.first); word < lesser(a.end, b.end); ++word)
    both += ones_in(first.words[i * first.words_a_mask + word] &
                    second.words[j * first.words_a_mask + word]);
  return iou_of<float>(both, a.area + b.area, eps);
}

inline std::size_t scratch_for_bits(Views inputs) {
  Carver carver;
  for (const int64_t port : {0, 1}) [[maybe_unused]] const MaskBits measured(inputs, port, carver);
  return static_cast<std::size_t>(carver.used());
}

std::unique_ptr<Kernel> make_cpu_mask_iou(double eps, Isa isa);
std::unique_ptr<Kernel> make_cuda_mask_iou(double eps, const std::string& label);

}  // namespace roikit::masks
