// COCO's run lengths: a mask goes column by column, as runs of zeros and of ones in turn.
#pragma once

#include <bit>

#include "nodes/masks/plane.hpp"

namespace roikit::masks {

/// A run under 16 takes one character, and a longer one adds fewer than it has pixels to itself and
/// to the one that is written against it. Only the first run may be empty.
inline int64_t longest_text(Size picture) { return picture.pixels() + 1; }

/// Writes runs as COCO's compressed text. With no memory it only measures.
class RunWriter {
 public:
  ROIKIT_HOST_DEVICE explicit RunWriter(std::uint8_t* text) : text_(text) {}

  ROIKIT_HOST_DEVICE void end_run_at(int64_t place) {
    const int64_t run = place - place_;
    // From the fourth on, a run is written as its difference from the one two before.
    write(runs_++ > 2 ? run - two_before_ : run);
    two_before_ = one_before_;
    one_before_ = run;
    place_ = place;
  }
  ROIKIT_HOST_DEVICE int64_t length() const { return length_; }

 private:
  // Five bits a character, lowest first, counted from '0'. A sixth says that more follow.
  ROIKIT_HOST_DEVICE void write(int64_t number) {
    constexpr int bits = 5, sign = 1 << (bits - 1), more_follow = 1 << bits;
    for (bool more = true; more; ++length_) {
      const auto digit = static_cast<int>(number & (more_follow - 1));
      number >>= bits;
      more = number != ((digit & sign) != 0 ? -1 : 0);
      if (text_ != nullptr)
        text_[length_] = static_cast<std::uint8_t>('0' + digit + (more ? more_follow : 0));
    }
  }

  std::uint8_t* text_;
  int64_t length_ = 0, runs_ = 0, place_ = 0, one_before_ = 0, two_before_ = 0;
};

/// A window's pixels as bits. A word holds 32 rows of one column, so rows fill words in vectors,
/// and a column's runs are found a word at a time. Words lie by rows.
struct ColumnBits {
  static constexpr int rows_a_word = 32;

  uint32_t* words;
  Window window;

  ROIKIT_HOST_DEVICE static int64_t words_for(const Window& window) {
    return ceil_div(window.y.size(), rows_a_word) * window.x.size();
  }

  /// Returns the text's length.
  ROIKIT_HOST_DEVICE int64_t encode(Size picture, std::uint8_t* text) const {
    RunWriter writer(text);
    // A change waits for the next, since ones at a column's foot may go on at the next one's head.
    constexpr int64_t none = -1;
    int64_t waiting = none;
    const auto change_at = [&](int64_t place) {
      if (waiting != none && waiting != place) writer.end_run_at(waiting);
      waiting = waiting == place ? none : place;
    };
    const int width = window.x.size(), height = window.y.size();
    for (int column = 0; column < width; ++column) {
      const int64_t top = int64_t{window.x.first + column} * picture.height + window.y.first;
      uint32_t above = 0;
      for (int row = 0; row < height; row += rows_a_word) {
        const uint32_t word = words[int64_t{row / rows_a_word} * width + column];
        for (uint32_t changes = word ^ (word << 1 | above); changes != 0; changes &= changes - 1)
          change_at(top + row + lowest_bit(changes));
        above = word >> (rows_a_word - 1);
      }
      if (above != 0) change_at(top + height);
    }
    if (waiting != none && waiting != picture.pixels()) writer.end_run_at(waiting);
    writer.end_run_at(picture.pixels());
    return writer.length();
  }

 private:
  ROIKIT_HOST_DEVICE static int lowest_bit(uint32_t word) {
#ifdef __CUDA_ARCH__
    return __ffs(static_cast<int>(word)) - 1;
#else
    return std::countr_zero(word);
#endif
  }
};

}  // namespace roikit::masks
