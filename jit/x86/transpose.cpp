// Generates the transpose. A tile is 16 bytes from each of 16 rows, so that in f32 it fills whole
// cache lines. Loads put the rows into 128-bit lanes, and one 4x4 transpose within lanes finishes
// the job. Where a size is no multiple of the tile, the last tile moves back over the one before.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/move.hpp"
#include "jit/x86/vec_io.hpp"

namespace roikit::jit {
namespace {

using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::RegExp;

constexpr int tile_rows = TransposeConfig::free_size;

class Transpose final : public Generator {
 public:
  Transpose(const TransposeConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        config_(config),
        io_(*this, 14, 15),
        src_size_(static_cast<int>(size_of(config.from))),
        dst_size_(static_cast<int>(size_of(config.to))),
        tile_columns_(std::min(16 / src_size_, config.columns)) {
    io_.keep_bits(config.from == config.to);
    io_.expect_nans_of(config.from);
  }

 private:
  void body() override {
    mov(src_stride_, field(offsetof(TransposeArgs, src_stride)));
    mov(dst_stride_, field(offsetof(TransposeArgs, dst_stride)));
    lea(src_stride3_, ptr[src_stride_ + src_stride_ * 2]);
    lea(dst_stride3_, ptr[dst_stride_ + dst_stride_ * 2]);
    xor_(row_, row_);
    if (config_.rows < tile_rows)
      return strip(config_.rows, std::max(config_.rows, config_.stored_rows));

    Label next, done;
    L(next);
    strip(tile_rows, tile_rows);
    add(row_, tile_rows);
    mov(rax, field(offsetof(TransposeArgs, rows)));
    sub(rax, row_);
    jz(done);
    cmp(rax, tile_rows);
    jge(next);
    lea(row_, ptr[row_ + rax - tile_rows]);
    cmp(rax, tile_rows / 2);
    jg(next);
    add(row_, tile_rows / 2);
    strip(tile_rows / 2, tile_rows / 2);
    L(done);
  }

  // All columns of `rows` rows from `row_` on, which become `stored` lanes.
  void strip(int rows, int stored) {
    const int quads = (rows + 3) / 4;
    mov(quad_[0], row_);
    imul(quad_[0], src_stride_);
    add(quad_[0], field(offsetof(TransposeArgs, src)));
    for (int q = 1; q < quads; ++q) lea(quad_[q], ptr[quad_[q - 1] + src_stride_ * 4]);
    mov(dst_, field(offsetof(TransposeArgs, dst)));
    lea(dst_, ptr[dst_ + row_ * dst_size_]);
    if (tile_columns_ * src_size_ < 16) return tile(rows, stored);

    Label next, done;
    mov(columns_left_, field(offsetof(TransposeArgs, columns)));
    L(next);
    tile(rows, stored);
    if (config_.prefetches) prefetch(quads);
    for (int q = 0; q < quads; ++q) add(quad_[q], 16);
    sub(columns_left_, tile_columns_);
    cmp(columns_left_, tile_columns_);
    jge(next);
    test(columns_left_, columns_left_);
    jz(done);
    lea(rax, ptr[columns_left_ - tile_columns_]);
    for (int q = 0; q < quads; ++q) lea(quad_[q], ptr[quad_[q] + rax * src_size_]);
    imul(rax, dst_stride_);
    add(dst_, rax);
    mov(columns_left_, tile_columns_);
    jmp(next);
    L(done);
  }

  // A tile is a quarter of a cache line, so each prefetches for one row in four.
  void prefetch(int quads) {
    mov(eax, quad_[0].cvt32());
    shr(eax, 4);
    and_(eax, 3);
    imul(rax, src_stride_);
    add(rax, field(offsetof(TransposeArgs, read_ahead)));
    for (int q = 0; q < quads; ++q) prefetcht1(ptr[quad_[q] + rax]);
  }

  static RegExp nth(const Reg64& base, const Reg64& stride, const Reg64& stride3, int n) {
    return n == 0 ? RegExp(base) : n == 3 ? base + stride3 : base + stride * n;
  }

  // Fills the 128-bit lanes with rows `first`, `first + 4` and so on.
  void load_rows(const Vec& v, int first, int rows) {
    const int bytes = tile_columns_ * src_size_;
    if (first >= rows) zero(v);
    for (int row = first, q = 0; row < rows && q < lanes_of(v) / 4; row += 4, ++q) {
      const RegExp at = nth(quad_[row / 4], src_stride_, src_stride3_, row % 4);
      if (q == 0) {
        io_.load_bytes(v, at, bytes);
      } else if (bytes == 16) {
        insert_quarter(v, ptr[at], q);
      } else {
        io_.load_bytes(xmm(12), at, bytes);
        insert_quarter(v, xmm(12), q);
      }
    }
  }

  // A column takes one vector, or two on AVX2. Each has four registers of half-done transpose.
  void tile(int rows, int stored) {
    const bool keeps_words = config_.from == config_.to && src_size_ == 2;
    if (keeps_words && tile_columns_ == 8 && rows == stored && rows % 8 == 0)
      return tile_of_words(rows);
    const auto v = [&](int index) { return vec(index, std::min(stored, lanes())); };
    const auto half_done = [&](int first_row, int k) { return v(4 + first_row / 2 + k); };
    for (int first = 0; first < stored; first += lanes()) {
      for (int k = 0; k < 4; ++k) load_rows(v(k), first + k, rows);
      for (int k = 0; k < 4; ++k)
        vshufps(half_done(first, k), v(k % 2 * 2), v(k % 2 * 2 + 1), k < 2 ? 0x44 : 0xee);
    }
    const int per_word = 4 / src_size_;
    for (int column = 0; column < tile_columns_; ++column) {
      const int word = column / per_word;
      for (int first = 0; first < stored; first += lanes()) {
        const Vec words = v(first / 8);
        if (column % per_word == 0) {
          vshufps(words, half_done(first, word / 2 * 2), half_done(first, word / 2 * 2 + 1),
                  word % 2 == 0 ? 0x88 : 0xdd);
        }
        const Vec value = per_word == 1 ? words : from_pair(v(2), words, column % 2 == 1);
        io_.store(nth(dst_, dst_stride_, dst_stride3_, column % 4) + first * dst_size_, value,
                  config_.to, std::min(lanes(), stored - first));
      }
      if (column % 4 == 3) lea(dst_, ptr[dst_ + dst_stride_ * 4]);
    }
  }

  // Eight columns of 8 or 16 rows, which stay 16 bits wide. Each 128-bit lane is an 8x8 transpose,
  // in three rounds that interleave words, pairs and quadruples.
  void tile_of_words(int rows) {
    const auto sized = [&](int index) { return rows == 16 ? ymm(index) : xmm(index); };
    const auto row = [&](int k) {
      return ptr[nth(quad_[k / 4], src_stride_, src_stride3_, k % 4)];
    };
    std::array at{0, 1, 2, 3, 4, 5, 6, 7};  // the register that holds each vector
    int spare = 8;
    for (int k = 0; k < 8; ++k) {
      vmovups(xmm(k), row(k));
      if (rows == 16) vinsertf128(Xbyak::Ymm(k), Xbyak::Ymm(k), row(k + 8), 1);
    }
    for (const int distance : {1, 2, 4}) {
      for (int k = 0; k < 8; ++k) {
        if ((k & distance) != 0) continue;
        const Vec a = sized(at[k]), b = sized(at[k + distance]);
        interleave(sized(spare), a, b, distance, false);
        interleave(b, a, b, distance, true);
        std::swap(at[k], spare);
      }
    }
    // Each round has picked a half of the columns, so a column's place has its bits reversed.
    constexpr std::array place_of_column{0, 4, 2, 6, 1, 5, 3, 7};
    for (int column = 0; column < 8; ++column) {
      vmovups(ptr[nth(dst_, dst_stride_, dst_stride3_, column % 4)],
              sized(at[place_of_column[column]]));
      if (column % 4 == 3) lea(dst_, ptr[dst_ + dst_stride_ * 4]);
    }
  }

  // Takes `words` words of `a` and of `b` in turn, from the low or the high half of each lane.
  void interleave(const Vec& out, const Vec& a, const Vec& b, int words, bool high) {
    if (words == 1) return high ? vpunpckhwd(out, a, b) : vpunpcklwd(out, a, b);
    if (words == 2) return high ? vpunpckhdq(out, a, b) : vpunpckldq(out, a, b);
    return high ? vpunpckhqdq(out, a, b) : vpunpcklqdq(out, a, b);
  }

  // 16-bit columns travel through the transpose two to a lane. This takes one of them out.
  Vec from_pair(const Vec& v, const Vec& pair, bool high) {
    const bool converts = config_.from != config_.to;
    if (converts && config_.from == DataType::bf16) {
      if (high) {
        vandps(v, pair, constant(0xffff0000U));
      } else {
        vpslld(v, pair, 16);
      }
    } else if (converts && pair.isYMM()) {
      // Sorts the pairs once, so that each column is a half of the register.
      const Xbyak::Ymm both(pair.getIdx());
      if (high) {
        vextracti128(VecIo::half(pair), both, 1);
      } else {
        vpshufb(both, both, pattern({0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15}));
        vpermq(both, both, 0xd8);
      }
      io_.widen(v, VecIo::half(pair), config_.from);
    } else {
      if (high) {
        vpsrld(v, pair, 16);
      } else {
        vandps(v, pair, constant(0xffffU));
      }
      if (converts) io_.widen(v, io_.pack_words(v), config_.from);
    }
    return v;
  }

  const TransposeConfig config_;
  VecIo io_;
  const int src_size_, dst_size_, tile_columns_;
  const std::array<Reg64, 4> quad_{r8, r9, r10, r11};  // each points at four rows
  const Reg64 src_stride_ = rsi, src_stride3_ = rdx, dst_stride_ = rcx, dst_stride3_ = rbx;
  const Reg64 dst_ = r14, row_ = r15, columns_left_ = rbp;
};

}  // namespace

Function<TransposeArgs> make_transpose(TransposeConfig c) {
  c.rows = std::min(c.rows, TransposeConfig::free_size);
  c.columns = std::min(c.columns, 16 / static_cast<int>(size_of(c.from)));
  return compile<Transpose, TransposeArgs>(
      fmt::format("transpose_{}_{}_to_{}_rows{}of{}_columns{}_ahead{}", name(c.isa), name(c.from),
                  name(c.to), c.rows, c.stored_rows, c.columns, c.prefetches ? 1 : 0),
      c);
}

}  // namespace roikit::jit
