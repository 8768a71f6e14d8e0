// Generates the element-wise kernel. Each turn of its loop takes the first of these that fits:
//
//   four vectors of sigmoids        by far the commonest; a plane of them has a loop of its own
//   four vectors of exp             as in a plane of widths
//   one vector of sigmoids
//   one vector of any activations   computes both, and blends them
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
        io_(*this, 14, 15) {
    io_.expect_nans_of(type_);
  }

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
    constexpr int four = VecMath::most_vectors;
    Label sigmoids, next, exps, single, blended;
    VecMath wide(*this, four, type_), narrow(*this, 1, type_);
    const bool in_pairs = type_ == DataType::bf16;
    const auto four_vectors_of = [&](Activation kind) {
      prefetch(four, stream);
      load(wide, four, in_pairs);
      if (kind == Activation::sigmoid) {
        wide.sigmoid();
      } else {
        wide.exp();
      }
      store(wide, four, in_pairs, stream);
    };
    cmp(field(offsetof(ActivationArgs, only_sigmoids)), 0);
    je(next);
    // Where the pattern is all alike, its phase does not matter.
    L(sigmoids);
    cmp(count_, four * lanes());
    jl(single);
    four_vectors_of(Activation::sigmoid);
    advance(four);
    jmp(sigmoids);

    L(next);
    cmp(count_, four * lanes());
    jl(single);
    jump_unless_all(Activation::sigmoid, four, exps);
    four_vectors_of(Activation::sigmoid);
    advance(four, next);
    L(exps);
    jump_unless_all(Activation::exp, four, single);
    four_vectors_of(Activation::exp);
    advance(four, next);

    L(single);
    cmp(count_, lanes());
    jl(done);
    load(narrow, 1, false);
    jump_unless_all(Activation::sigmoid, 1, blended);
    narrow.sigmoid();
    store(narrow, 1, false, stream);
    advance(1, next);

    L(blended);
    mixed(narrow);
    store(narrow, 1, false, stream);
    advance(1, next);
  }

  // A sigmoid's byte has no bit set, and an exp's has all.
  void jump_unless_all(Activation kind, int vectors, const Label& label) {
    mov(rax, ptr[pattern_ + phase_]);
    for (int at = 8; at < vectors * lanes(); at += 8) {
      if (kind == Activation::sigmoid) or_(rax, ptr[pattern_ + phase_ + at]);
      if (kind == Activation::exp) and_(rax, ptr[pattern_ + phase_ + at]);
    }
    cmp(rax, static_cast<int>(kind));
    jne(label);
  }

  // The hardware stops prefetching at each page.
  void prefetch(int vectors, bool stream) {
    constexpr int ahead = 1024, line = 64;
    for (int at = 0; at < vectors * vector_bytes_; at += line) {
      prefetcht0(ptr[src_ + at + ahead]);
      if (!stream) prefetcht0(ptr[dst_ + at + ahead]);
    }
  }

  // `in_pairs` takes bf16 apart into its even and its odd lanes, which needs no shuffle.
  void load(const VecMath& math, int vectors, bool in_pairs) {
    for (int k = 0; k < vectors; ++k) {
      if (!in_pairs) {
        io_.load(math.value(k), src_ + k * vector_bytes_, type_, lanes());
      } else if (k % 2 == 0) {
        vmovups(math.value(k + 1), ptr[src_ + k * vector_bytes_]);
        vpslld(math.value(k), math.value(k + 1), 16);
        vandps(math.value(k + 1), math.value(k + 1), constant(0xffff0000U));
      }
    }
  }

  void store(const VecMath& math, int vectors, bool in_pairs, bool stream) {
    for (int k = 0; k < vectors; ++k) {
      if (!in_pairs) {
        io_.store(dst_ + k * vector_bytes_, math.value(k), type_, lanes(), stream);
      } else if (k % 2 == 0) {
        io_.interleave_as_bf16(math.value(k), math.value(k + 1), false);
        store_pair(dst_ + k * vector_bytes_, math.value(k), stream);
      }
    }
  }

  // A streaming store must be aligned to its size, and `dst_` moves on by half of a pair's.
  void store_pair(const Xbyak::RegExp& at, const Vec& pair, bool stream) {
    if (!stream) return vmovups(ptr[at], pair);
    vmovntps(ptr[at], VecIo::half(pair));
    if (avx512()) {
      vextractf32x8(VecIo::half(pair), Xbyak::Zmm(pair.getIdx()), 1);
    } else {
      vextractf128(VecIo::half(pair), Xbyak::Ymm(pair.getIdx()), 1);
    }
    vmovntps(ptr[at + vector_bytes_], VecIo::half(pair));
  }

  void mixed(VecMath& math) {
    const Vec x = math.value(0), saved = like(x, 3), sigmoids = like(x, 4), kinds = like(x, 5);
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

  void advance(int vectors) {
    add(src_, vectors * vector_bytes_);
    add(dst_, vectors * vector_bytes_);
    sub(count_, vectors * lanes());
  }

  // Moves on in the pattern too, and starts the next turn.
  void advance(int vectors, const Label& next) {
    advance(vectors);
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
