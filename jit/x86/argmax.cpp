// Generates the kernel of jit/argmax.hpp:
//
//   for each bin
//     for each row, and in it each column
//       for each vector of lanes: where the pixel is larger, take it and its place
//     store both
#include "jit/argmax.hpp"

#include <fmt/core.h>

#include "jit/x86/ahead.hpp"

namespace roikit::jit {
namespace {

class Argmax final : public Generator {
 public:
  Argmax(const ArgmaxConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        config_(config),
        width_(std::min(config.lanes, lanes())),
        vectors_(config.lanes / width_),
        vector_bytes_(width_ * static_cast<int>(sizeof(float))),
        pixel_bytes_(vectors_ * vector_bytes_) {}

 private:
  using Args = ArgmaxArgs;

  Vec best(int i) const { return vec(i, width_); }
  Vec best_place(int i) const { return vec(vectors_ + i, width_); }
  Vec place() const { return vec(11, width_); }
  Vec row_place() const { return vec(12, width_); }
  Vec row_step() const { return vec(13, width_); }
  Vec pixel() const { return vec(14, width_); }
  Vec is_larger() const { return vec(15, width_); }

  void body() override {
    mov(columns_, field(offsetof(Args, columns)));
    mov(bins_left_, field(offsetof(Args, bin_count)));
    mov(values_, field(offsetof(Args, values)));
    mov(places_, field(offsetof(Args, places)));
    vpbroadcastd(row_step(), dword[args_ + offsetof(Args, width)]);
    Xbyak::Label next;
    L(next);
    fetch_ahead(*this, args_ + offsetof(Args, values_ahead), config_.lanes);
    fetch_ahead(*this, args_ + offsetof(Args, places_ahead), config_.lanes);
    search_bin();
    for (int i = 0; i < vectors_; ++i) {
      vmovups(ptr[values_ + i * vector_bytes_], best(i));
      vmovups(ptr[places_ + i * vector_bytes_], best_place(i));
    }
    add(values_, pixel_bytes_);
    add(places_, pixel_bytes_);
    add(columns_, 2 * sizeof(std::int32_t));
    dec(bins_left_);
    jnz(next);
  }

  void search_bin() {
    Xbyak::Label next_row, next_pixel, done;
    for (int i = 0; i < vectors_; ++i) {
      zero(best(i));
      vmovups(best_place(i), constant(UINT32_MAX));
    }
    mov(rows_left_, field(offsetof(Args, bottom)));
    sub(rows_left_, field(offsetof(Args, top)));
    jle(done);
    movsxd(left_, dword[columns_]);
    movsxd(row_bytes_, dword[columns_ + sizeof(std::int32_t)]);
    sub(row_bytes_, left_);
    jle(done);
    start_bin();
    L(next_row);
    vmovaps(place(), row_place());
    mov(rax, row_);
    lea(row_end_, ptr[row_ + row_bytes_]);
    L(next_pixel);
    for (int i = 0; i < vectors_; ++i) take_if_larger(i);
    vpaddd(place(), place(), constant(1U));
    add(rax, pixel_bytes_);
    cmp(rax, row_end_);
    jne(next_pixel);
    vpaddd(row_place(), row_place(), row_step());
    add(row_, field(offsetof(Args, pitch)));
    dec(rows_left_);
    jnz(next_row);
    L(done);
  }

  void start_bin() {
    for (int i = 0; i < vectors_; ++i) vmovups(best(i), constant(config_.lowest));
    mov(rax, field(offsetof(Args, top)));
    imul(rax, field(offsetof(Args, width)));
    add(rax, left_);
    vmovd(xmm(row_place().getIdx()), eax);
    vpbroadcastd(row_place(), xmm(row_place().getIdx()));
    mov(row_, field(offsetof(Args, top)));
    imul(row_, field(offsetof(Args, pitch)));
    add(row_, field(offsetof(Args, origin)));
    imul(rax, left_, pixel_bytes_);
    add(row_, rax);
    imul(row_bytes_, row_bytes_, pixel_bytes_);
  }

  // Given a NaN or an equal value, the comparison is false and the maximum is its last operand.
  void take_if_larger(int i) {
    vmovups(pixel(), ptr[rax + i * vector_bytes_]);
    if (avx512()) {
      vcmpgt_oqps(k1, pixel(), best(i));
      vblendmps(best_place(i) | k1, best_place(i), place());
    } else {
      vcmpgt_oqps(is_larger(), pixel(), best(i));
      vblendvps(best_place(i), best_place(i), place(), is_larger());
    }
    vmaxps(best(i), pixel(), best(i));
  }

  const ArgmaxConfig config_;
  const int width_, vectors_, vector_bytes_, pixel_bytes_;
  const Xbyak::Reg64 columns_ = rsi, bins_left_ = rdx, values_ = rcx, places_ = r8, left_ = r9;
  const Xbyak::Reg64 rows_left_ = r10, row_ = r11, row_end_ = rbx, row_bytes_ = r12;
};

}  // namespace

Function<ArgmaxArgs> make_argmax(const ArgmaxConfig& c) {
  return compile<Argmax, ArgmaxArgs>(
      fmt::format("argmax_{}_lanes{}_from{}", name(c.isa), c.lanes, c.lowest), c);
}

}  // namespace roikit::jit
