// Generates the kernels of jit/corners.hpp.
#include "jit/corners.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "jit/x86/vec_io.hpp"

namespace roikit::jit {
namespace {

using Args = CornerArgs;
using Xbyak::Reg64;

constexpr int corner_count = 4, float_bytes = sizeof(float);
constexpr std::size_t stride_at = offsetof(Strided, stride);

// What the two share: the loops, and the way from a corner to its pixel.
class OverCorners : public Generator {
 public:
  OverCorners(const CornerConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        config_(config),
        width_(config.lanes > 8 ? lanes() : 8),
        vectors_(static_cast<int>(ceil_div(config.lanes, width_))),
        io_(*this, 14, 15) {}

 protected:
  virtual void start_row() = 0;
  virtual void take_point() = 0;
  virtual void end_row() {}

  void body() override {
    mov(point_, field(offsetof(Args, corners)));
    mov(row_, field(offsetof(Args, rows)));
    mov(pixels_, field(offsetof(Args, pixels)));
    mov(stride_, field(offsetof(Args, pixels) + stride_at));
    mov(zero_pixel_, field(offsetof(Args, zero_pixel)));
    xor_(rows_done_, rows_done_);
    Xbyak::Label next_row, next_point;
    L(next_row);
    prefetch_items();
    start_row();
    mov(points_left_, field(offsetof(Args, points_a_row)));
    L(next_point);
    take_point();
    add(point_, float_bytes);
    dec(points_left_);
    jnz(next_point);
    end_row();
    add(row_, field(offsetof(Args, rows) + stride_at));
    inc(rows_done_);
    cmp(rows_done_, field(offsetof(Args, row_count)));
    jne(next_row);
  }

  // Points near an edge are too irregular for a branch.
  void find(const Reg64& address, int corner, const Reg64& start, const Reg64& stride,
            const Reg64& if_off) {
    movsxd(address, dword[point_ + offsetof(Corners, pixels) + corner * array_bytes]);
    imul(address, stride);
    test(address, address);
    lea(address, ptr[start + address]);
    cmovs(address, if_off);
  }

  void load_weight(int corner) {
    vbroadcastss(weight(), dword[point_ + offsetof(Corners, weights) + corner * array_bytes]);
  }

  // Calls `use` with vector `i` of the pixel at `pixel_`.
  template <class Use>
  void with_pixel(int i, const Use& use) {
    const Xbyak::RegExp at = pixel_ + offset_of(i, config_.pixel_type);
    if (config_.pixel_type == DataType::f32 && lanes_in(i) == width_) return use(ptr[at]);
    io_.load(loaded(), at, config_.pixel_type, lanes_in(i));
    use(loaded());
  }

  int lanes_in(int i) const { return std::min(width_, config_.lanes - i * width_); }
  std::size_t offset_of(int i, DataType type) const { return size_of(type) * i * width_; }
  Vec loaded() const { return vec(12, width_); }
  Vec weight() const { return vec(13, width_); }

  const CornerConfig config_;
  const int width_, vectors_;
  VecIo io_;
  const Reg64 row_ = rsi, pixel_ = rdx, pixels_ = rcx, stride_ = r8, zero_pixel_ = r9;

 private:
  static constexpr std::size_t array_bytes = sizeof(Corners::ForEachPoint<float>);

  // The CPU's own prefetchers lose a stream that takes two lines of each sixteen. A usual item has
  // 128 bytes, which lie on three lines if the tensor is not aligned.
  void prefetch_items() {
    for (std::size_t at = offsetof(Args, ahead); at < offsetof(Args, sums); at += sizeof(Strided)) {
      mov(rax, field(at + stride_at));
      imul(rax, rows_done_);
      add(rax, field(at));
      for (const int byte : {0, 64, 127}) prefetcht1(ptr[rax + byte]);
    }
  }

  const Reg64 point_ = r10, points_left_ = r11, rows_done_ = rbx;
};

class CornerSum final : public OverCorners {
 public:
  using OverCorners::OverCorners;

 private:
  // Corners take turns at several sets of sums, as eight additions can be under way at once.
  int sets() const { return vectors_ > 2 ? 2 : corner_count; }
  Vec sum(int set, int i) const { return vec(set * vectors_ + i, width_); }

  void start_row() override {
    for (int i = 0; i < sets() * vectors_; ++i) zero(vec(i, width_));
  }

  void take_point() override {
    for (int corner = 0; corner < corner_count; ++corner) {
      find(pixel_, corner, pixels_, stride_, zero_pixel_);
      load_weight(corner);
      for (int i = 0; i < vectors_; ++i) {
        with_pixel(i, [&](const Xbyak::Operand& values) {
          vfmadd231ps(sum(corner % sets(), i), weight(), values);
        });
      }
    }
  }

  void end_row() override {
    for (int i = 0; i < vectors_; ++i) {
      for (int set = 1; set < sets(); ++set) vaddps(sum(0, i), sum(0, i), sum(set, i));
      io_.store(row_ + offset_of(i, config_.row_type), sum(0, i), config_.row_type, lanes_in(i));
    }
  }
};

class CornerGradient final : public OverCorners {
 public:
  using OverCorners::OverCorners;

 private:
  Vec gradient(int i) const { return vec(i, width_); }
  Vec products(int corner) const { return vec(4 + corner, width_); }

  void body() override {
    mov(sums_, field(offsetof(Args, sums)));
    mov(sums_stride_, field(offsetof(Args, sums) + stride_at));
    mov(spare_sums_, field(offsetof(Args, spare_sums)));
    mov(dots_, field(offsetof(Args, dots)));
    OverCorners::body();
  }

  void start_row() override {
    for (int i = 0; i < vectors_; ++i)
      io_.load(gradient(i), row_ + offset_of(i, config_.row_type), config_.row_type, lanes_in(i));
  }

  void take_point() override {
    for (int corner = 0; corner < corner_count; ++corner) multiply(corner);
    add_dots();
    for (int corner = 0; corner < corner_count; ++corner) scatter(corner);
  }

  void multiply(int corner) {
    find(pixel_, corner, pixels_, stride_, zero_pixel_);
    zero(products(corner));
    for (int i = 0; i < vectors_; ++i) {
      with_pixel(i, [&](const Xbyak::Operand& values) {
        vfmadd231ps(products(corner), gradient(i), values);
      });
    }
  }

  // Adds up the lanes of each of the four vectors, by a transpose that sums as it goes.
  void add_dots() {
    const Vec first = products(0), second = products(2), spare = loaded();
    for (const int corner : {0, 2}) {
      vunpckhps(spare, products(corner), products(corner + 1));
      vunpcklps(products(corner), products(corner), products(corner + 1));
      vaddps(products(corner), products(corner), spare);
    }
    vunpckhpd(spare, first, second);
    vunpcklpd(first, first, second);
    vaddps(first, first, spare);
    const int total = first.getIdx(), half = spare.getIdx();
    if (first.isZMM()) {
      vextractf32x8(Xbyak::Ymm(half), Xbyak::Zmm(total), 1);
      vaddps(ymm(total), ymm(total), ymm(half));
    }
    vextractf128(xmm(half), Xbyak::Ymm(total), 1);
    vaddps(xmm(total), xmm(total), xmm(half));
    vaddps(xmm(total), xmm(total), ptr[dots_]);
    vmovups(ptr[dots_], xmm(total));
    add(dots_, corner_count * float_bytes);
  }

  void scatter(int corner) {
    find(pixel_, corner, sums_, sums_stride_, spare_sums_);
    load_weight(corner);
    for (int i = 0; i < vectors_; ++i) {
      const Xbyak::RegExp at = pixel_ + offset_of(i, DataType::f32);
      io_.load(loaded(), at, DataType::f32, lanes_in(i));
      vfmadd231ps(loaded(), gradient(i), weight());
      io_.store(at, loaded(), DataType::f32, lanes_in(i));
    }
  }

  const Reg64 sums_ = r12, sums_stride_ = r13, spare_sums_ = r14, dots_ = r15;
};

std::string name_of(std::string_view kernel, const CornerConfig& c) {
  return fmt::format("corner_{}_{}_{}_rows_{}_lanes{}", kernel, name(c.isa), name(c.pixel_type),
                     name(c.row_type), c.lanes);
}

}  // namespace

Function<CornerArgs> make_corner_sum(const CornerConfig& config) {
  return compile<CornerSum, CornerArgs>(name_of("sum", config), config);
}

Function<CornerArgs> make_corner_gradient(const CornerConfig& config) {
  return compile<CornerGradient, CornerArgs>(name_of("gradient", config), config);
}

}  // namespace roikit::jit
