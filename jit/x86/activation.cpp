// Generates the element-wise kernel. Runs of plain sigmoids, by far the commonest, go four vectors
// at a time.
#include "jit/activation.hpp"

#include <fmt/core.h>

#include "jit/x86/vec_io.hpp"
#include "jit/x86/vec_math.hpp"

namespace roikit::jit {
namespace {

using Xbyak::Label;

struct Config {
  Isa isa;
  DataType type;
};

class Activate final : public Generator {
 public:
  Activate(const Config& config, void* buffer, std::size_t capacity)
      : Generator(config.isa, buffer, capacity),
        type_(config.type),
        vector_bytes_(lanes() * static_cast<int>(size_of(config.type))),
        io_(*this, 14, 15) {}

 private:
  void body() override {
    mov(src_, field(offsetof(ActivationArgs, src)));
    mov(dst_, field(offsetof(ActivationArgs, dst)));
    mov(count_, field(offsetof(ActivationArgs, count)));
    mov(pattern_, field(offsetof(ActivationArgs, pattern)));
    mov(period_, field(offsetof(ActivationArgs, period)));
    mov(phase_, field(offsetof(ActivationArgs, phase)));
    Label plain, done;
    cmp(field(offsetof(ActivationArgs, stream)), 0);
    je(plain);
    loop(true, done);
    L(plain);
    loop(false, done);
    L(done);
  }

  void loop(bool stream, Label& done) {
    Label next;
    L(next);
    for (const int vectors : {VecMath::most_vectors, 1}) {
      Label other;
      cmp(count_, vectors * lanes());
      jl(vectors == 1 ? done : other);
      mov(rax, ptr[pattern_ + phase_]);
      for (int at = 8; at < vectors * lanes(); at += 8) or_(rax, ptr[pattern_ + phase_ + at]);
      test(rax, rax);
      jnz(other);
      VecMath math(*this, vectors);
      for (int k = 0; k < vectors; ++k)
        io_.load(math.value(k), src_ + k * vector_bytes_, type_, lanes());
      // The hardware stops prefetching at each page.
      const int prefetched_bytes = vectors > 1 ? vectors * vector_bytes_ : 0;
      for (int at = 0; at < prefetched_bytes; at += 64) {
        prefetcht0(ptr[src_ + at + 1024]);
        if (!stream) prefetcht0(ptr[dst_ + at + 1024]);
      }
      math.sigmoid();
      finish(math, vectors, stream, next);
      L(other);
    }
    VecMath math(*this, 1);
    mixed(math);
    finish(math, 1, stream, next);
  }

  void mixed(VecMath& math) {
    const Vec x = math.value(0), saved = like(x, 3), sigmoids = like(x, 4), kinds = like(x, 5);
    io_.load(x, src_, type_, lanes());
    vmovaps(saved, x);
    math.sigmoid();
    vmovaps(sigmoids, x);
    vmovaps(x, saved);
    math.exp();
    vpmovsxbd(kinds, ptr[pattern_ + phase_]);
    const auto zero_kind = constant(static_cast<std::uint32_t>(Activation::zero));
    if (avx512()) {
      vpmovd2m(k1, kinds);
      vblendmps(x | k1, sigmoids, x);
      vpcmpeqd(k1, kinds, zero_kind);
      vxorps(x | k1, x, x);
    } else {
      vblendvps(x, sigmoids, x, kinds);
      vpcmpeqd(kinds, kinds, zero_kind);
      vandnps(x, kinds, x);
    }
  }

  void finish(const VecMath& math, int vectors, bool stream, Label& next) {
    for (int k = 0; k < vectors; ++k)
      io_.store(dst_ + k * vector_bytes_, math.value(k), type_, lanes(), stream);
    add(src_, vectors * vector_bytes_);
    add(dst_, vectors * vector_bytes_);
    sub(count_, vectors * lanes());
    add(phase_, vectors * lanes());
    mov(rax, phase_);
    sub(rax, period_);
    cmovge(phase_, rax);
    jmp(next);
  }

  const DataType type_;
  const int vector_bytes_;
  VecIo io_;
  const Xbyak::Reg64 src_ = rsi, dst_ = rdx, count_ = rcx, pattern_ = r8, period_ = r9,
                     phase_ = r10;
};

}  // namespace

Function<ActivationArgs> make_activation(Isa isa, DataType type) {
  return compile<Activate, ActivationArgs>(fmt::format("activation_{}_{}", name(isa), name(type)),
                                           Config{isa, type});
}

}  // namespace roikit::jit
