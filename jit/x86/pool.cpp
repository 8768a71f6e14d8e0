// Generates the pooling kernel. The code that it emits is this:
//
//   for each item, which is a box or one bin of a box:                     body
//     for each row of bins:                                                start_row
//       load its first band: up to four y taps, as offsets and weights
//       for each bin of the row:                                           bin
//         for each group of up to eight vectors of lanes:                  group
//           sums = 0
//           for each band of the row's y taps:                             pixels
//             for each x tap:                                              band
//               for each y tap of the band, unrolled:
//                 sums += y weight * x weight * src[y offset + x offset]   add_pixel
//           store the sums                                                 store_group
//           stream a little of the last box's output to memory             drain
//
// A bin mostly has at most four y taps, so its row loads one band for all its bins. `samples` takes
// the place of `pixels` for a maximum of samples, `mean` for a mean, and `sum_in_runs` for a very
// large bin.
//
// Registers are listed at the end of the class. Loop counters that change once a bin or less often
// live in PoolArgs. rax is a temporary, except that `add_columns` takes its row count in it.
#include "jit/pool.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/elements.hpp"
#include "jit/x86/vec_io.hpp"

#define ARG(member) field(offsetof(PoolArgs, member))

namespace roikit::jit {
namespace {

using Xbyak::Label;
using Xbyak::Reg64;

constexpr int accumulators = PoolConfig::accumulators;
constexpr int unrolled_rows = band_rows;
static_assert(unrolled_rows == PoolArgs::tap_slack);
// From this many y taps on, each band is summed by itself first, so that the rounding error of a
// bin grows with its side and not with its area.
constexpr int tall_bin = 12;
constexpr int tap_size = sizeof(Tap), weight_at = offsetof(Tap, weight);

// The lanes that are pooled together, each vector of them in an accumulator.
struct Group {
  int lanes;
  /// One load of bf16 feeds two accumulators, with its even and its odd lanes. That takes one
  /// operation for each, and no shuffle.
  bool is_paired;
};

class Pool final : public Generator {
 public:
  Pool(const PoolConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        config_(config),
        io_(*this, spare_, value_),
        src_size_(static_cast<int>(size_of(config.from))),
        dst_size_(static_cast<int>(size_of(config.to))),
        weighted_(config.reduce != Reduce::max) {
    io_.expect_nans_of(config.to);
  }

 private:
  void body() override {
    Label next_item, next_row, next_bin;
    mov(block_stride_, ARG(block_stride));
    if (config_.from == DataType::bf16) vmovups(wide(high_half_), constant(0xffff0000U));
    load_source();
    L(next_item);
    mov(rax, ARG(items));
    mov(y_, ptr[rax + offsetof(PoolItem, y)]);
    mov(dst_, ptr[rax + offsetof(PoolItem, dst)]);
    copy_field(ARG(rows_left), ARG(rows));

    L(next_row);
    start_row();
    L(next_bin);
    bin();
    add(dst_, ARG(bin_stride));
    dec(ARG(columns_left));
    jnz(next_bin);
    mov(rax, ARG(y_count));
    lea(y_, ptr[y_ + rax * tap_size]);
    dec(ARG(rows_left));
    jnz(next_row);

    add(ARG(items), sizeof(PoolItem));
    dec(ARG(item_count));
    jnz(next_item);
  }

  void load_source() {
    mov(src_, ARG(src));
    add(src_, ARG(bias));
  }

  void copy_field(const Xbyak::Address& to, const Xbyak::Address& from) {
    mov(rax, from);
    mov(to, rax);
  }

  // The byte offset of the pixel that a tap names.
  void offset_of(const Reg64& offset, const Xbyak::RegExp& tap) {
    mov(offset.cvt32(), dword[tap]);
    imul(offset, offset, config_.pixel_stride);
  }

  void start_row() {
    mov(rax, ARG(items));
    mov(x_end_, ptr[rax + offsetof(PoolItem, x)]);
    copy_field(ARG(columns_left), ARG(columns));
    mov(eax, dword[y_]);
    mov(ARG(y_count), rax);
    add(y_, tap_size);
    if (config_.reduce == Reduce::sample_max) return;
    if (config_.prefetches) look_ahead();
    load_band(y_);
  }

  void load_band(const Reg64& taps) {
    for (int k = 0; k < unrolled_rows; ++k) {
      offset_of(row_[k], taps + k * tap_size);
      if (weighted_) vbroadcastss(wide(y_weight_ + k), ptr[taps + k * tap_size + weight_at]);
    }
  }

  // Notes the last rows of pixels that the next row of bins reads, or this one if it is the last.
  // They go from the bottom up, so that a band's last row prefetches `row_ahead(0)`.
  void look_ahead() {
    mov(rax, ARG(y_count));
    lea(col_, ptr[y_ + rax * tap_size]);
    lea(rax, ptr[y_ - tap_size]);
    cmp(ARG(rows_left), 1);
    cmove(col_, rax);
    mov(eax, dword[col_]);
    for (int k = 0; k < unrolled_rows; ++k) {
      offset_of(pixel_, col_ + rax * tap_size);
      mov(row_ahead(k), pixel_);
      cmp(eax, 2);
      adc(eax, -1);  // one less, but not past the first tap
    }
  }
  Xbyak::Address row_ahead(int k) {
    return field(offsetof(PoolArgs, rows_ahead) + k * sizeof(std::int64_t));
  }

  // Into the second cache: a row of bins would push its own pixels out of the first.
  void prefetch_pixel(const Group& g, int row) {
    mov(pixel_, row_ahead(row));
    for (int at = 0; at < g.lanes * src_size_; at += 64) prefetcht1(ptr[col_ + pixel_ + at]);
  }

  void bin() {
    const int group_lanes = accumulators * lanes();
    const int groups = config_.lanes / group_lanes, rest = config_.lanes % group_lanes;
    mov(eax, dword[x_end_]);
    lea(x_, ptr[x_end_ + tap_size]);
    lea(x_end_, ptr[x_ + rax * tap_size]);
    if (config_.lanes > group_lanes) mov(ARG(first_x), x_);
    if (config_.lanes > group_lanes) load_source();
    if (groups > 0) {
      Label next;
      if (groups > 1) mov(ARG(groups_left), groups);
      L(next);
      group(group_of(group_lanes));
      if (config_.lanes > group_lanes) {
        if (config_.block == 0) {
          add(src_, group_lanes * src_size_);
        } else {
          imul(rax, block_stride_, group_lanes / config_.block);
          add(src_, rax);
        }
        add(dst_, dst_offset(group_lanes));
        mov(x_, ARG(first_x));
      }
      if (groups > 1) {
        dec(ARG(groups_left));
        jnz(next);
      }
    }
    if (rest > 0) group(group_of(rest));
    if (config_.lanes > group_lanes) sub(dst_, dst_offset(groups * group_lanes));
  }

  // How many of `count` lanes lie together.
  static int piece_of(int block, int count) { return block == 0 ? count : std::min(block, count); }

  int dst_offset(int lane) const {
    const int block = config_.dst_block;
    return block == 0 ? lane * dst_size_
                      : lane / block * config_.dst_block_stride + lane % block * dst_size_;
  }

  Group group_of(int count) const {
    const bool reads_vectors_of_bf16 =
        config_.from == DataType::bf16 && config_.block != PoolConfig::scattered;
    return {.lanes = count,
            .is_paired = reads_vectors_of_bf16 && count % (2 * lanes()) == 0 &&
                         config_.reduce != Reduce::sample_max && !config_.is_mean &&
                         // Only AVX2 can put even and odd lanes of f32 back in order with no table.
                         (config_.to == DataType::bf16 || !avx512())};
  }

  // One bin's value in a group's lanes.
  void group(const Group& g) {
    Label finish;
    for_vectors(g, [&](int k) { zero(sum(g, k)); });
    cmp(x_, x_end_);
    je(finish);
    cmp(ARG(y_count), 0);
    je(finish);
    if (config_.is_mean) {
      mean(g);
    } else if (config_.reduce == Reduce::sum) {
      Label large;
      jump_if_over(longest_run, large);
      pixels(g);
      jmp(finish);
      L(large);
      sum_in_runs(g);
    } else if (config_.reduce == Reduce::sample_max) {
      samples(g);
    } else {
      pixels(g);
    }
    L(finish);
    store_group(g);
    drain(g);
  }

  // Jumps if the bin has more rows than that, or more columns than one run.
  void jump_if_over(int rows, const Label& label) {
    cmp(ARG(y_count), rows);
    ja(label);
    lea(col_, ptr[x_ + longest_run * tap_size]);
    cmp(col_, x_end_);
    jb(label);
  }

  template <class Body>
  void for_vectors(const Group& g, Body body) {
    for (int k = 0; k * lanes() < g.lanes; ++k) body(k);
  }
  int lanes_in(const Group& g, int k) const { return std::min(lanes(), g.lanes - k * lanes()); }
  Vec sum(const Group& g, int k) const { return vec(k, lanes_in(g, k)); }
  Vec wide(int index) const { return vec(index, std::min(config_.lanes, lanes())); }

  // Runs `body` with `col_` at each x tap's pixel in row 0.
  template <class Body>
  void for_x_taps(int step, Body body) {
    Label next;
    L(next);
    offset_of(col_, x_);
    add(col_, src_);
    body();
    add(x_, step * tap_size);
    cmp(x_, x_end_);
    jb(next);
  }

  template <class Body>
  void for_y_taps(int step, Body body) {
    Label next;
    xor_(y_tap_, y_tap_);
    L(next);
    body(y_ + y_tap_ * tap_size);
    add(y_tap_, step);
    cmp(y_tap_, ARG(y_count));
    jb(next);
  }

  // `y_tap_` counts the y taps that are left.
  void pixels(const Group& g) {
    const bool sums = config_.reduce == Reduce::sum;
    const auto total = [&](int k) { return ptr[args_ + offsetof(PoolArgs, band_sums) + k * 64]; };
    const auto if_tall = [&](auto body) {
      if (!sums) return;
      Label skip;
      cmp(ARG(y_count), tall_bin);
      jb(skip);
      for_vectors(g, body);
      L(skip);
    };
    if (!sums) {
      // As the output has it, so that a maximum needs no rounding.
      const auto lowest = constant(config_.to == DataType::bf16 ? from_bf16(to_bf16(config_.lowest))
                                                                : config_.lowest);
      for_vectors(g, [&](int k) { vmovups(sum(g, k), lowest); });
    }
    Label next_band, loaded, done;
    mov(y_tap_, ARG(y_count));
    cmp(y_tap_, unrolled_rows);
    jbe(loaded);
    mov(ARG(first_x), x_);
    if_tall([&](int k) { vmovups(total(k), sum(g, k)); });

    L(next_band);
    if_tall([&](int k) {
      vaddps(sum(g, k), sum(g, k), total(k));
      vmovups(total(k), sum(g, k));
      zero(sum(g, k));
    });
    mov(rax, ARG(y_count));
    sub(rax, y_tap_);
    lea(col_, ptr[y_ + rax * tap_size]);
    load_band(col_);
    mov(x_, ARG(first_x));

    L(loaded);
    for (int rows = unrolled_rows; rows > 1; --rows) {
      Label fewer;
      cmp(y_tap_, rows);
      jb(fewer);
      band(g, rows);
      if (rows == unrolled_rows) {
        sub(y_tap_, rows);
        jnz(next_band);
      }
      jmp(done);
      L(fewer);
    }
    band(g, 1);
    L(done);
    if_tall([&](int k) { vaddps(sum(g, k), sum(g, k), total(k)); });
  }

  void mean(const Group& g) {
    Label in_runs, scale;
    jump_if_over(unrolled_rows, in_runs);
    mov(rax, ARG(y_count));
    add_columns(g);
    jmp(scale);
    L(in_runs);
    sum_in_runs(g);
    L(scale);
    vbroadcastss(wide(weight_), ptr[x_end_ - tap_size + weight_at]);
    vmulps(wide(weight_), wide(weight_), wide(y_weight_));
    for_vectors(g, [&](int k) { vmulps(sum(g, k), sum(g, k), like(sum(g, k), weight_)); });
  }

  // Adds a band with no weights, each column summed by itself first. rax has the rows that are
  // left.
  void add_columns(const Group& g) {
    Label done;
    for (int rows = 1; rows <= unrolled_rows; ++rows) {
      Label more;
      if (rows < unrolled_rows) {
        cmp(rax, rows);
        ja(more);
      }
      for_x_taps(1, [&] { for_vectors(g, [&](int k) { add_column(g, k, rows); }); });
      jmp(done);
      L(more);
    }
    L(done);
  }

  void add_column(const Group& g, int k, int rows) {
    const Vec column = like(sum(g, k), weight_);
    for (int row = 0; row < rows; ++row) {
      lea(pixel_, ptr[col_ + row_[row]]);
      LaneCursor from = cursor(pixel_);
      read(g, from, pixel_, k, [&](const Xbyak::Operand& pixel) {
        if (row == 0) return vmovups(column, pixel);
        vaddps(column, column, pixel);
      });
    }
    vaddps(sum(g, k), sum(g, k), column);
  }

  // A large bin, a row at a time, or for a mean a band. `y_tap_` counts the rows that are done.
  void sum_in_runs(const Group& g) {
    // Calls `body(half, its f64 total in memory)` for the lower and upper lanes of sum k.
    const auto for_halves = [&](int k, auto body) {
      for (int half = 0; half < 2; ++half)
        body(half, ptr[args_ + offsetof(PoolArgs, band_sums) + (2 * k + half) * 64]);
    };
    zero(wide(value_));
    for_vectors(g, [&](int k) {
      for_halves(k, [&](int, const auto& total) { vmovups(total, like(sum(g, k), value_)); });
    });
    mov(ARG(first_x), x_);
    mov(ARG(run_end), x_end_);
    for_y_taps(config_.is_mean ? unrolled_rows : 1, [&](const Xbyak::RegExp& y_tap) {
      Label next_run;
      lea(col_, ptr[y_tap]);
      load_band(col_);
      mov(x_, ARG(first_x));
      L(next_run);
      lea(x_end_, ptr[x_ + longest_run * tap_size]);
      cmp(x_end_, ARG(run_end));
      cmova(x_end_, ARG(run_end));
      if (config_.is_mean) {
        mov(rax, ARG(y_count));
        sub(rax, y_tap_);
        add_columns(g);
      } else {
        band(g, 1);
      }
      for_vectors(g, [&](int k) {
        const Vec doubles = like(sum(g, k), value_);
        for_halves(k, [&](int half, const auto& total) {
          if (half == 1) move_upper_half_down(sum(g, k));
          vcvtps2pd(doubles, VecIo::half(sum(g, k)));
          vaddpd(doubles, doubles, total);
          vmovups(total, doubles);
        });
        zero(sum(g, k));
      });
      cmp(x_, ARG(run_end));
      jb(next_run);
    });
    for_vectors(g, [&](int k) {
      const Vec doubles = like(sum(g, k), value_);
      for_halves(k, [&](int half, const auto& total) {
        vmovups(doubles, total);
        vcvtpd2ps(VecIo::half(half == 0 ? sum(g, k) : doubles), doubles);
      });
      join_halves(sum(g, k), doubles);
    });
    load_band(y_);  // as the next bin of the row expects it
  }

  void move_upper_half_down(const Vec& v) {
    if (v.isZMM()) return vextractf32x8(Xbyak::Ymm(v.getIdx()), Xbyak::Zmm(v.getIdx()), 1);
    vextractf128(xmm(v.getIdx()), Xbyak::Ymm(v.getIdx()), 1);
  }
  void join_halves(const Vec& low, const Vec& high) {
    const int index = low.getIdx();
    if (low.isZMM())
      return vinsertf32x8(Xbyak::Zmm(index), Xbyak::Zmm(index), VecIo::half(high), 1);
    vinsertf128(Xbyak::Ymm(index), Xbyak::Ymm(index), VecIo::half(high), 1);
  }

  void band(const Group& g, int rows) {
    for_x_taps(1, [&] {
      for (int k = 0; k < rows; ++k) {
        lea(pixel_, ptr[col_ + row_[k]]);
        if (weighted_) {
          vbroadcastss(wide(weight_), ptr[x_ + weight_at]);
          vmulps(wide(weight_), wide(weight_), wide(y_weight_ + k));
        }
        add_pixel(g);
        // A row of bins mostly shares its first row of pixels with the one above.
        if (config_.prefetches && (k > 0 || rows == 1)) prefetch_pixel(g, rows - 1 - k);
      }
    });
  }

  LaneCursor cursor(const Reg64& pixel) {
    return {*this, pixel, config_.from, config_.block, block_stride_};
  }

  // Calls `use` with vector k of a pixel: straight from memory if it can be, else in `value_`.
  template <class Use>
  void read(const Group& g, LaneCursor& from, const Reg64& pixel, int k, Use use) {
    const Vec value = like(sum(g, k), value_);
    const int count = !config_.padded ? lanes_in(g, k) : config_.lanes <= 4 ? 4 : lanes_of(value);
    if (config_.block == PoolConfig::scattered) {
      gather(g, value, pixel);
    } else if (config_.from == DataType::f32 && count == lanes_of(value) && !from.splits(count)) {
      return use(ptr[from.at(k * lanes())]);
    } else {
      io_.load(value, from, k * lanes(), count);
    }
    use(value);
  }

  // Inserts lane by lane. A gather instruction is no faster on AMD, and cannot load 16 bits.
  void gather(const Group& g, const Vec& value, const Reg64& pixel) {
    const int per_part = 16 / src_size_;
    const Vec raw = src_size_ == 4 ? value : VecIo::half(value);
    for (int first = 0; first < g.lanes; first += per_part) {
      const Vec part = xmm(first == 0 ? value_ : spare_);
      zero(part);
      for (int lane = first; lane < std::min(g.lanes, first + per_part); ++lane) {
        mov(rax, ptr[block_stride_ + lane * sizeof(std::int64_t)]);
        if (src_size_ == 4) {
          vinsertps(part, part, dword[pixel + rax], (lane - first) << 4);
        } else {
          vpinsrw(part, part, word[pixel + rax], lane - first);
        }
      }
      if (first > 0) insert_quarter(raw, part, first / per_part);
    }
    if (src_size_ == 2) io_.widen(value, raw, config_.from);
  }

  void combine(const Vec& total, const Xbyak::Operand& pixel, const Vec& product) {
    const Vec weight = like(total, weight_);
    if (config_.reduce == Reduce::sum) return vfmadd231ps(total, weight, pixel);
    // vmaxps gives its last operand if either is NaN, so in this order a NaN pixel is passed over.
    if (config_.reduce == Reduce::weighted_max) {
      vmulps(product, weight, pixel);
    } else if (pixel.isMEM()) {
      vmovups(product, pixel);
    }
    vmaxps(total, product, total);
  }

  void add_pixel(const Group& g) {
    LaneCursor from = cursor(pixel_);
    for_vectors(g, [&](int k) {
      const Vec value = like(sum(g, k), value_), even = like(sum(g, k), spare_);
      if (!g.is_paired) {
        read(g, from, pixel_, k,
             [&](const Xbyak::Operand& pixel) { combine(sum(g, k), pixel, value); });
      } else if (k % 2 == 0) {
        const int piece = piece_of(config_.block, 2 * lanes());
        for (int i = 0; i * piece < 2 * lanes(); ++i) {
          io_.load_piece(value, from.at(k * lanes() + i * piece), piece * src_size_, i);
        }
        vpslld(even, value, 16);
        vandps(value, value, like(value, high_half_));
        combine(sum(g, k), even, even);
        combine(sum(g, k + 1), value, value);
      }
    });
  }

  // The four corners of a sample take the registers that otherwise hold four rows.
  void samples(const Group& g) {
    for_x_taps(2, [&] {
      for_y_taps(2, [&](const Xbyak::RegExp& y_tap) {
        for (int corner = 0; corner < 4; ++corner) {
          const Xbyak::RegExp y = y_tap + corner / 2 * tap_size, x = x_ + corner % 2 * tap_size;
          mov(eax, dword[y]);
          add(eax, dword[x]);
          imul(row_[corner], rax, config_.pixel_stride);
          add(row_[corner], src_);
          vbroadcastss(wide(value_), ptr[y + weight_at]);
          weigh_corner(wide(y_weight_ + corner), x);
        }
        std::array corners{cursor(row_[0]), cursor(row_[1]), cursor(row_[2]), cursor(row_[3])};
        for_vectors(g, [&](int k) {
          const Vec sample = like(sum(g, k), weight_);
          for (int corner = 0; corner < 4; ++corner) {
            const Vec weight = like(sample, y_weight_ + corner);
            read(g, corners[corner], row_[corner], k, [&](const Xbyak::Operand& pixel) {
              if (corner == 0) {
                vmulps(sample, weight, pixel);
              } else {
                vfmadd231ps(sample, weight, pixel);
              }
            });
          }
          vmaxps(sum(g, k), sample, sum(g, k));
        });
      });
    });
  }

  void weigh_corner(const Vec& weight, const Xbyak::RegExp& x_tap) {
    vbroadcastss(weight, ptr[x_tap + weight_at]);
    vmulps(weight, weight, wide(value_));
  }

  void store_group(const Group& g) {
    // Two vectors are rounded to bf16 for little more than one. AVX-512 has an instruction for one.
    const bool joins = config_.to == DataType::bf16 && !avx512() && g.lanes % (2 * lanes()) == 0;
    const bool in_pairs = config_.to == DataType::bf16 && (g.is_paired || joins);
    const int step = in_pairs ? 2 : 1;
    const bool are_exact = config_.reduce == Reduce::max;  // each is one of the pixels
    for (int k = 0; k * lanes() < g.lanes; k += step) {
      if (g.is_paired && !in_pairs) {
        if (k % 2 == 0) io_.interleave(sum(g, k), sum(g, k + 1));
      } else if (g.is_paired) {
        io_.interleave_as_bf16(sum(g, k), sum(g, k + 1), are_exact);
      } else if (joins) {
        io_.join_as_bf16(sum(g, k), sum(g, k + 1), are_exact);
      } else {
        io_.narrow(sum(g, k), config_.to);
      }
    }
    const auto store = [&](bool stream) {
      for (int k = 0; k * lanes() < g.lanes; k += step) {
        const int count = step * lanes_in(g, k), piece = piece_of(config_.dst_block, count);
        for (int i = 0; i * piece < count; ++i) {
          const Xbyak::RegExp at = dst_ + dst_offset(k * lanes() + i * piece);
          io_.store_piece(at, sum(g, k), piece * dst_size_, i, stream);
        }
      }
    };
    Label plain, done;
    // Or else to a stage, which is read again at once. Only blocks may go either way, and drain.
    const bool to_output = config_.drain_per_lane == 0 || config_.dst_block != 0;
    if (to_output && piece_of(config_.dst_block, g.lanes) * dst_size_ % 64 == 0) {
      cmp(ARG(stream), 0);
      je(plain);
      store(true);
      jmp(done);
    }
    L(plain);
    store(false);
    L(done);
  }

  void drain(const Group& g) {
    const int bytes = g.lanes * config_.drain_per_lane / 64 * 64;
    if (bytes == 0) return;
    Label done;
    mov(pixel_, ARG(drain.from));
    lea(rax, ptr[pixel_ + bytes]);
    cmp(rax, ARG(drain.end));
    ja(done);
    mov(ARG(drain.from), rax);
    mov(rax, ARG(drain.distance));
    for (int at = 0; at < bytes; at += 4 * lanes()) {
      vmovaps(vec(value_, lanes()), ptr[pixel_ + at]);
      vmovntps(ptr[pixel_ + rax + at], vec(value_, lanes()));
    }
    L(done);
  }

  const PoolConfig config_;
  VecIo io_;
  const int src_size_, dst_size_;
  const bool weighted_;

  // Vector registers. 0 to 7 accumulate.
  static constexpr int y_weight_ = 8;  // and the next three, for the band
  static constexpr int weight_ = 12;   // of one pixel
  static constexpr int value_ = 13, spare_ = 14;
  static constexpr int high_half_ = 15;  // the mask that takes the odd lanes of bf16

  const std::array<Reg64, unrolled_rows> row_{r8, r9, r10, r11};  // the band's offsets, in bytes
  const Reg64 y_ = rsi;                                           // the row's first y tap
  const Reg64 y_tap_ = r12;                                       // counts its taps
  const Reg64 x_ = rdx, x_end_ = rbp;    // the current x tap, and the next bin's header
  const Reg64 src_ = r14;                // the group's lanes of pixel 0
  const Reg64 col_ = rbx, pixel_ = rcx;  // that plus the x tap's offset, and plus the y tap's too
  const Reg64 block_stride_ = r15;       // or, for scattered lanes, the table of their offsets
  const Reg64 dst_ = r13;
};

}  // namespace

Function<PoolArgs> make_pool(const PoolConfig& c) {
  constexpr std::array reductions{"sum", "weighted_max", "max", "sample_max"};
  return compile<Pool, PoolArgs>(
      fmt::format(
          "pool_{}_{}_{}_block{}_stride{}_padded{}_to_{}_block{}_stride{}_lanes{}_drain{}_ahead{}"
          "_from{}",
          name(c.isa), c.is_mean ? "mean" : reductions.at(static_cast<std::size_t>(c.reduce)),
          name(c.from), c.block, c.pixel_stride, c.padded ? 1 : 0, name(c.to), c.dst_block,
          c.dst_block_stride, c.lanes, c.drain_per_lane, c.prefetches ? 1 : 0, c.lowest),
      c);
}

}  // namespace roikit::jit
