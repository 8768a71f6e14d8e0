// Generates the strided copy.
#include <fmt/core.h>

#include <algorithm>

#include "jit/move.hpp"
#include "jit/x86/vec_io.hpp"

namespace roikit::jit {
namespace {

class Copy final : public Generator {
 public:
  Copy(const CopyConfig& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity), config_(config), io_(*this, 14, 15) {
    io_.keep_bits(config.from == config.to);
    io_.expect_nans_of(config.from);
  }

 private:
  void body() override {
    mov(src_row_, field(offsetof(CopyArgs, src)));
    mov(dst_row_, field(offsetof(CopyArgs, dst)));
    mov(rows_, field(offsetof(CopyArgs, rows)));
    mov(src_block_stride_, field(offsetof(CopyArgs, src_block_stride)));
    mov(dst_block_stride_, field(offsetof(CopyArgs, dst_block_stride)));
    Xbyak::Label next;
    L(next);
    copy_row();
    add(src_row_, field(offsetof(CopyArgs, src_stride)));
    add(dst_row_, field(offsetof(CopyArgs, dst_stride)));
    dec(rows_);
    jnz(next);
  }

  void copy_row() {
    mov(src_, src_row_);
    mov(dst_, dst_row_);
    LaneCursor from(*this, src_, config_.from, config_.from_block, src_block_stride_);
    LaneCursor to(*this, dst_, config_.to, config_.to_block, dst_block_stride_);
    for (int first = 0; first < config_.stored_lanes; first += lanes()) {
      const int stored = std::min(lanes(), config_.stored_lanes - first);
      const int loaded = std::clamp(config_.lanes - first, 0, stored);
      const Vec value = vec(0, stored);
      if (config_.from == config_.to && loaded > 0 && !from.splits(stored) && !to.splits(stored)) {
        const int element = static_cast<int>(size_of(config_.from));
        io_.load_bytes(value, from.at(first), loaded * element);
        io_.store_bytes(to.at(first), value, stored * element);
      } else {
        if (loaded > 0) {
          io_.load(value, from, first, loaded);
        } else {
          zero(value);
        }
        io_.store(to, first, value, stored);
      }
    }
  }

  const CopyConfig config_;
  VecIo io_;
  const Xbyak::Reg64 src_row_ = rsi, dst_row_ = rdx, rows_ = rcx, src_ = r8, dst_ = r9;
  const Xbyak::Reg64 src_block_stride_ = r10, dst_block_stride_ = r11;
};

}  // namespace

Function<CopyArgs> make_copy(const CopyConfig& c) {
  return compile<Copy, CopyArgs>(
      fmt::format("copy_{}_{}_block{}_to_{}_block{}_lanes{}of{}", name(c.isa), name(c.from),
                  c.from_block, name(c.to), c.to_block, c.lanes, c.stored_lanes),
      c);
}

}  // namespace roikit::jit
