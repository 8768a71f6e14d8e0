// Generates the window kernel. The code that it emits is this:
//
//   for each set of windows:                                          body
//     prefetch a little of the planes that come next
//     for each band of up to four rows:                               bands
//       for each step of four columns:                                steps
//         for each row of the band:                                   add_row
//           columns[lane] += four pixels of that lane's window
//         turn the columns, so that a vector has one of every lane    turn
//         for each of the four: total += it, in the lanes that have it
//     scale the total, and store it                                   finish
//
// For a maximum, read "the larger of" for "+=". A mean of several bands or runs adds those in f64.
#include "jit/windows.hpp"

#include <fmt/core.h>

#include "jit/x86/vec_io.hpp"

#define ARG(member) field(offsetof(WindowArgs, member))

namespace roikit::jit {
namespace {

using Xbyak::Label;
using Xbyak::Reg64;

constexpr int step = WindowSet::step, steps_a_run = longest_run / step;
constexpr int line_bytes = 64;

class Windows final : public Generator {
 public:
  Windows(const WindowConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        config_(config),
        io_(*this, spare_.getIdx(), value_.getIdx()),
        lanes_(config.channels * config.columns),
        src_size_(static_cast<int>(size_of(config.from))),
        dst_size_(static_cast<int>(size_of(config.to))),
        is_mean_(config.reduce == Reduce::sum) {
    io_.expect_nans_of(config.to);
  }

 private:
  void body() override {
    Label next_set, in_bands, pooled, done;
    mov(set_, ARG(sets));
    mov(row_bytes_, ARG(row_bytes));
    vmovups(neutral_, constant(is_mean_ ? 0 : config_.lowest));
    zero(zeros_);
    L(next_set);
    prefetch();
    start_set();
    cmp(rows_of_set(), band_rows);
    ja(in_bands);
    cmp(steps_of_set(), steps_a_run);
    ja(in_bands);
    // Most sets are one band and one run, and need none of the outer loops.
    xor_(patch_, patch_);
    start_columns();
    steps([&] { movzx(rows_, rows_of_set()); }, [&] { movzx(eax, steps_of_set()); });
    L(pooled);
    finish();
    add(set_, sizeof(WindowSet));
    cmp(set_, ARG(end));
    jb(next_set);
    jmp(done);
    L(in_bands);
    bands();
    jmp(pooled);
    L(done);
  }

  Xbyak::Address rows_of_set() { return word[set_ + offsetof(WindowSet, rows)]; }
  Xbyak::Address steps_of_set() { return word[set_ + offsetof(WindowSet, steps)]; }

  void prefetch() {
    Label next, done;
    mov(at_, ARG(ahead_step));
    test(at_, at_);
    jz(done);
    mov(rax, ARG(ahead));
    add(ARG(ahead), at_);
    add(rax, ARG(src));
    L(next);
    prefetcht1(ptr[rax]);
    add(rax, line_bytes);
    sub(at_, line_bytes);
    jg(next);
    L(done);
  }

  void start_set() {
    mov(at_, ARG(src));
    for (int lane = 0; lane < lanes_; ++lane) {
      mov(starts_[lane].cvt32(),
          dword[set_ + offsetof(WindowSet, starts) + lane * sizeof(uint32_t)]);
      lea(starts_[lane], ptr[at_ + starts_[lane] * src_size_]);
    }
    vpmovzxwd(lengths_, ptr[set_ + offsetof(WindowSet, lengths)]);
    vmovaps(total_, neutral_);
  }

  void start_columns() {
    zero(past_end_);
    vpsubd(past_end_, past_end_, lengths_);
  }

  void bands() {
    Label next_band, next_run;
    const auto at_most = [&](int most, const Xbyak::Address& left) {  // into rax
      mov(eax, most);
      cmp(rax, left);
      cmova(rax, left);
      sub(left, rax);
    };
    for (const Vec& half : wide_totals_) zero(half);
    movzx(eax, rows_of_set());
    mov(ARG(rows_left), rax);
    mov(ARG(band), 0);
    L(next_band);
    at_most(band_rows, ARG(rows_left));
    mov(ARG(rows_of_band), rax);
    movzx(eax, steps_of_set());
    mov(ARG(steps_left), rax);
    mov(patch_, ARG(band));
    start_columns();
    L(next_run);
    steps([&] { mov(rows_, ARG(rows_of_band)); }, [&] { at_most(steps_a_run, ARG(steps_left)); });
    if (is_mean_) move_total_to_f64();
    cmp(ARG(steps_left), 0);
    jne(next_run);
    lea(rax, ptr[row_bytes_ * band_rows]);
    add(ARG(band), rax);
    cmp(ARG(rows_left), 0);
    jne(next_band);
    if (!is_mean_) return;
    vcvtpd2ps(VecIo::half(total_), wide_totals_[0]);
    vcvtpd2ps(VecIo::half(value_), wide_totals_[1]);
    insert_quarter(total_, VecIo::half(value_), 1);
  }

  void move_total_to_f64() {
    for (int half = 0; half < (lanes_ > 4 ? 2 : 1); ++half) {
      if (half == 1) vextractf128(VecIo::half(total_), Xbyak::Ymm(total_.getIdx()), 1);
      vcvtps2pd(value_, VecIo::half(total_));
      vaddpd(wide_totals_[half], wide_totals_[half], value_);
    }
    zero(total_);
  }

  // Steps along a band from `patch_` on. `count_rows` sets `rows_`, and `count_steps` sets rax,
  // which nothing in the loop changes.
  template <class CountRows, class CountSteps>
  void steps(CountRows count_rows, CountSteps count_steps) {
    Label next_step, next_row;
    count_steps();
    L(next_step);
    for (const Vec& column : columns_) vmovaps(column, neutral_);
    mov(at_, patch_);
    count_rows();
    L(next_row);
    add_row();
    add(at_, row_bytes_);
    dec(rows_);
    jnz(next_row);
    turn();
    for (int k = 0; k < step; ++k) add_column(k);
    vpaddd(past_end_, past_end_, constant(static_cast<std::uint32_t>(step)));
    add(patch_, step * src_size_);
    dec(rax);
    jnz(next_step);
  }

  // vmaxps gives its last operand if either is NaN, so in this order a NaN pixel is passed over.
  void combine(const Vec& total, const Vec& more) {
    if (is_mean_) return vaddps(total, total, more);
    vmaxps(total, more, total);
  }

  // `columns_[k]` has lane k in its lower half, and lane k + 4 in its upper one.
  void add_row() {
    for (int k = 0; k < std::min(lanes_, step); ++k) {
      const Vec low = VecIo::half(value_);
      const bool has_upper = k + step < lanes_;
      if (config_.from == DataType::f32) {
        vmovups(low, ptr[starts_[k] + at_]);
        if (has_upper) insert_quarter(value_, ptr[starts_[k + step] + at_], 1);
      } else {
        // A broadcast load and a blend need no shuffle unit.
        constexpr std::uint8_t upper_half = 0xf0, second_quarter = 0x0c;
        const bool is_bf16 = config_.from == DataType::bf16;
        vmovq(low, qword[starts_[k] + at_]);
        if (has_upper) {
          vpbroadcastq(spare_, qword[starts_[k + step] + at_]);
          vpblendd(value_, value_, spare_, is_bf16 ? upper_half : second_quarter);
        }
        if (is_bf16) {
          vpunpcklwd(value_, zeros_, value_);
        } else {
          io_.widen(value_, low, config_.from);
        }
      }
      combine(columns_[k], value_);
    }
  }

  // Transposes each half of the four.
  void turn() {
    constexpr std::uint8_t low_pairs = 0x44, high_pairs = 0xee;
    const auto& [a, b, c, d] = columns_;
    vunpcklps(value_, a, b);
    vunpckhps(spare_, a, b);
    vunpcklps(b, c, d);
    vunpckhps(d, c, d);
    vshufps(a, value_, b, low_pairs);
    vshufps(b, value_, b, high_pairs);
    vshufps(c, spare_, d, low_pairs);
    vshufps(d, spare_, d, high_pairs);
  }

  // A column past a window's end becomes 0 for a mean, and NaN for a maximum.
  void add_column(int k) {
    vpcmpgtd(value_, past_end_, constant(static_cast<std::uint32_t>(-k - 1)));
    if (is_mean_) {
      vandnps(value_, value_, columns_[k]);
    } else {
      vorps(value_, value_, columns_[k]);
    }
    combine(total_, value_);
  }

  void finish() {
    if (is_mean_) {
      vpmaxsd(value_, lengths_, constant(1U));
      vcvtdq2ps(value_, value_);
      vmovups(spare_, constant(1.F));
      vdivps(value_, spare_, value_);
      vbroadcastss(spare_, ptr[set_ + offsetof(WindowSet, y_weight)]);
      vmulps(value_, value_, spare_);
      vmulps(total_, total_, value_);
    } else {
      vpcmpgtd(value_, lengths_, constant(0U));
      vandps(total_, total_, value_);
    }
    mov(at_, ARG(dst));
    add(at_, ptr[set_ + offsetof(WindowSet, dst)]);
    // The box's next results follow these, but only after all other boxes have had their turn.
    prefetcht1(ptr[at_ + 3 * line_bytes / 2]);
    if (config_.channels == 1 || config_.channel_stride == config_.columns)
      return io_.store(at_, total_, config_.to, lanes_);
    const Xbyak::RegExp results = args_ + offsetof(WindowArgs, results);
    vmovups(ptr[results], io_.narrow(total_, config_.to));
    const int piece = config_.columns * dst_size_;
    for (int channel = 0; channel < config_.channels; ++channel) {
      io_.load_bytes(total_, results + channel * piece, piece);
      io_.store_bytes(at_ + channel * config_.channel_stride * dst_size_, total_, piece);
    }
  }

  // Eight lanes are enough for the bins of a row, so both ISAs use ymm registers.
  const std::array<Vec, step> columns_{ymm(0), ymm(1), ymm(2), ymm(3)};
  const Vec total_ = ymm(4), neutral_ = ymm(5);  // what a total starts from
  const Vec lengths_ = ymm(6);
  const Vec past_end_ = ymm(7);  // the step's first column, counted from the end of each window
  const std::array<Vec, 2> wide_totals_{ymm(8), ymm(9)};  // in f64
  const Vec value_ = ymm(10), spare_ = ymm(11), zeros_ = ymm(12);

  const std::array<Reg64, WindowSet::most_lanes> starts_{r8, r9, r10, r11, r12, r13, r14, r15};
  const Reg64 set_ = rsi, row_bytes_ = rbp;
  const Reg64 patch_ = rbx, at_ = rdx;  // bytes from the starts to the step, and to its row
  const Reg64 rows_ = rcx;              // that are left of the step

  const WindowConfig config_;
  VecIo io_;
  const int lanes_, src_size_, dst_size_;
  const bool is_mean_;
};

}  // namespace

Function<WindowArgs> make_windows(const WindowConfig& c) {
  return compile<Windows, WindowArgs>(
      fmt::format("windows_{}_{}_{}_to_{}_channels{}_columns{}_stride{}_from{}", name(c.isa),
                  c.reduce == Reduce::sum ? "mean" : "max", name(c.from), name(c.to), c.channels,
                  c.columns, c.channel_stride, c.lowest),
      c);
}

}  // namespace roikit::jit
