// Loads and stores f32 vectors from and to any precision, whole or in part.
#pragma once

#include "base/types.hpp"
#include "jit/x86/generator.hpp"

namespace roikit::jit {

/// Walks a pixel's lanes, which lie together in blocks with a run-time stride between blocks.
/// Lanes must be asked for in rising order, because it advances `base`.
class LaneCursor {
 public:
  /// A `block` of 0 means that all lanes lie together.
  LaneCursor(Generator& g, const Xbyak::Reg64& base, DataType type, int block = 0,
             const Xbyak::Reg64& block_stride = Xbyak::Reg64())
      : g_(g), base_(base), block_stride_(block_stride), type_(type), block_(block) {}

  Xbyak::RegExp at(int lane);
  DataType type() const { return type_; }
  /// Whether `count` lanes from the start of a block span two blocks.
  bool splits(int count) const { return block_ != 0 && count > block_; }

 private:
  Generator& g_;
  Xbyak::Reg64 base_, block_stride_;
  DataType type_;
  int block_, base_block_ = 0;
};

/// No method touches a byte outside the lanes that it is given. Loads set the other lanes to zero,
/// and stores destroy the vector. They may use rax, k1 and the two spare vector registers.
class VecIo {
 public:
  VecIo(Generator& g, int spare0, int spare1) : g_(g), spare0_(spare0), spare1_(spare1) {}

  void load(const Vec& v, const Xbyak::RegExp& at, DataType type, int lanes);
  void load(const Vec& v, LaneCursor& from, int first, int lanes);
  /// `stream` needs a whole vector at an address aligned to its size.
  void store(const Xbyak::RegExp& at, const Vec& v, DataType type, int lanes, bool stream = false);
  void store(LaneCursor& to, int first, const Vec& v, int lanes);

  /// The bytes as they are, to or from the low end of a register of any width.
  void load_bytes(const Vec& v, const Xbyak::RegExp& at, int bytes);
  void store_bytes(const Xbyak::RegExp& at, const Vec& v, int bytes, bool stream = false);
  /// Piece `index` of a register that is cut into pieces of 16 or 32 bytes. Piece 0 moves as with
  /// the two above: it may have any size, and it alone is streamed.
  void load_piece(const Vec& v, const Xbyak::RegExp& at, int bytes, int index);
  void store_piece(const Xbyak::RegExp& at, const Vec& v, int bytes, int index, bool stream);

  /// From 16-bit values in `source`, a register of half the width or memory.
  void widen(const Vec& v, const Xbyak::Operand& source, DataType type);
  /// Returns the register that holds `v` in `type`: for 16 bits, the low half of `v`.
  Vec narrow(const Vec& v, DataType type);
  /// Packs lanes that are each below 2^16 into the low half of `v`, and returns that half.
  Vec pack_words(const Vec& v);
  /// Leaves the bf16 value in the high half of each lane, and garbage in the low half.
  void round_to_bf16(const Vec& v);

  /// Takes the lanes of two ymm registers by turns. The first eight go to `even`.
  void interleave(const Vec& even, const Vec& odd);
  /// Rounds both to bf16, and leaves them in `even` by turns. NaNs must have come from bf16.
  void interleave_as_bf16(const Vec& even, const Vec& odd, bool are_exact);
  /// The same, but all of `low` is followed by all of `high`. Both are ymm registers.
  void join_as_bf16(const Vec& low, const Vec& high, bool are_exact);

  /// While set, 16-bit values are moved as bits, with no conversion that could quiet a NaN.
  void keep_bits(bool keep) { keep_bits_ = keep; }

  /// Says that each NaN to be stored was widened from `type`, which makes rounding it cheaper.
  void expect_nans_of(DataType type) { nans_of_ = type; }

  static Vec half(const Vec& v) {
    return v.isZMM() ? Generator::ymm(v.getIdx()) : Generator::xmm(v.getIdx());
  }

 private:
  Vec narrow_to_bf16(const Vec& v);
  void set_word_mask(int bytes);
  void load_under_16(const Vec& v, const Xbyak::RegExp& at, int bytes);
  void store_under_16(const Xbyak::RegExp& at, const Vec& v, int bytes);

  Generator& g_;
  int spare0_, spare1_;
  bool keep_bits_ = false;
  DataType nans_of_ = DataType::f32;
};

}  // namespace roikit::jit
