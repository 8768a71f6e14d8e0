// Generates the kernels of jit/scatter.hpp.
#include "jit/scatter.hpp"

#include <fmt/core.h>

#include "jit/x86/ahead.hpp"

namespace roikit::jit {
namespace {

constexpr int float_bytes = sizeof(float);

// What the two share: the band, and the loop over the bins.
template <class Args>
class Scatter : public Generator {
 public:
  Scatter(const ScatterConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity), lanes_(config.lanes) {}

 protected:
  template <class AddBin>
  void for_bins(const AddBin& add_bin) {
    mov(sums_, field(offsetof(Args, band.sums)));
    mov(length_, field(offsetof(Args, band.length)));
    mov(bin_, field(offsetof(Args, bins)));
    mov(bins_left_, field(offsetof(Args, bin_count)));
    Xbyak::Label next;
    L(next);
    fetch_ahead(*this, args_ + offsetof(Args, bins_ahead), lanes_);
    add_bin();
    add(bin_, lanes_ * float_bytes);
    dec(bins_left_);
    jnz(next);
  }

  // Turns rax from a pixel of the band into its offset in bytes. A pixel before the band is
  // negative, and so as large as one after it in an unsigned comparison.
  void to_offset(const Xbyak::Label& if_outside) {
    cmp(rax, length_);
    jae(if_outside);
    shl(rax, std::countr_zero(static_cast<unsigned>(lanes_ * float_bytes)));
  }

  const int lanes_;
  const Xbyak::Reg64 sums_ = rsi, length_ = rdx, bin_ = rcx, bins_left_ = r8;
};

//   for each bin: load its lanes
//     for each of its x taps
//       for each y tap
//         if the pixel is in the band: its sums += x.weight * y.weight * lanes
//
// The y taps come innermost, since their number is the same for the whole call, and so that loop's
// end is predicted.
class TapScatter final : public Scatter<TapScatterArgs> {
 public:
  using Scatter::Scatter;

 private:
  using Args = TapScatterArgs;
  static constexpr int tap_bytes = sizeof(Tap), weight_at = offsetof(Tap, weight);

  int width() const { return std::min(lanes_, lanes()); }
  int vectors() const { return lanes_ / width(); }
  Vec gradient(int i) const { return vec(i, width()); }
  Vec sum(int i) const { return vec(vectors() + i, width()); }
  Vec x_weight() const { return vec(14, width()); }
  Vec weight() const { return vec(15, width()); }

  void body() override {
    mov(x_, field(offsetof(Args, x)));
    mov(first_y_, field(offsetof(Args, y)));
    imul(y_end_, field(offsetof(Args, y_count)), tap_bytes);
    add(y_end_, first_y_);
    for_bins([&] { add_bin(); });
  }

  void add_bin() {
    Xbyak::Label next_x, done;
    for (int i = 0; i < vectors(); ++i) vmovups(gradient(i), ptr[bin_ + i * width() * float_bytes]);
    mov(x_left_.cvt32(), dword[x_]);
    add(x_, tap_bytes);
    test(x_left_, x_left_);
    jz(done);
    L(next_x);
    movsxd(column_, dword[x_]);
    sub(column_, field(offsetof(Args, band.first)));
    vbroadcastss(x_weight(), dword[x_ + weight_at]);
    add_column();
    add(x_, tap_bytes);
    dec(x_left_);
    jnz(next_x);
    L(done);
  }

  void add_column() {
    Xbyak::Label next_y, outside;
    mov(y_, first_y_);
    L(next_y);
    movsxd(rax, dword[y_]);
    add(rax, column_);
    to_offset(outside);
    add(rax, sums_);
    vbroadcastss(weight(), dword[y_ + weight_at]);
    vmulps(weight(), weight(), x_weight());
    for (int i = 0; i < vectors(); ++i) {
      const Xbyak::Address at = ptr[rax + i * width() * float_bytes];
      vmovups(sum(i), at);
      vfmadd231ps(sum(i), gradient(i), weight());
      vmovups(at, sum(i));
    }
    L(outside);
    add(y_, tap_bytes);
    cmp(y_, y_end_);
    jne(next_y);
  }

  const Xbyak::Reg64 x_ = r9, x_left_ = r10, column_ = r11, y_ = rbx, first_y_ = r12, y_end_ = r13;
};

//   for each bin
//     for each lane, unrolled
//       if its place is in the band: that pixel's sum of this lane += the bin's
//
// Every lane goes to another pixel, and a vector scatter is no faster than this.
class PlaceScatter final : public Scatter<PlaceScatterArgs> {
 public:
  using Scatter::Scatter;

 private:
  void body() override {
    mov(places_, field(offsetof(PlaceScatterArgs, places)));
    mov(first_, field(offsetof(PlaceScatterArgs, band.first)));
    for_bins([&] {
      fetch_ahead(*this, args_ + offsetof(PlaceScatterArgs, places_ahead), lanes_);
      for (int lane = 0; lane < lanes_; ++lane) add_lane(lane * float_bytes);
      add(places_, lanes_ * float_bytes);
    });
  }

  void add_lane(int offset) {
    Xbyak::Label outside;
    movsxd(rax, dword[places_ + offset]);
    sub(rax, first_);
    to_offset(outside);
    vmovss(xmm(0), dword[sums_ + rax + offset]);
    vaddss(xmm(0), xmm(0), dword[bin_ + offset]);
    vmovss(dword[sums_ + rax + offset], xmm(0));
    L(outside);
  }

  const Xbyak::Reg64 places_ = r9, first_ = r10;
};

}  // namespace

Function<TapScatterArgs> make_tap_scatter(const ScatterConfig& c) {
  return compile<TapScatter, TapScatterArgs>(
      fmt::format("scatter_taps_{}_lanes{}", name(c.isa), c.lanes), c);
}

Function<PlaceScatterArgs> make_place_scatter(const ScatterConfig& c) {
  return compile<PlaceScatter, PlaceScatterArgs>(
      fmt::format("scatter_places_{}_lanes{}", name(c.isa), c.lanes), c);
}

}  // namespace roikit::jit
