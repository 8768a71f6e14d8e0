// The base of every kernel generator: the frame, constants, and vectors of either ISA.
#pragma once

#include <xbyak/xbyak.h>

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <string>

#include "jit/code.hpp"
#include "jit/isa.hpp"

namespace roikit::jit {

/// An xmm, ymm or zmm register: the width is a run-time property, so one generator serves all.
using Vec = Xbyak::Xmm;

/// A kernel is `void(Args*)` in the System V ABI, and may use every general register. Both ISAs
/// keep to vector registers 0 to 15, since Xbyak silently encodes higher ones as AVX-512.
class Generator : public Xbyak::CodeGenerator {
 public:
  Generator(Isa isa, void* buffer, std::size_t capacity)
      : CodeGenerator(capacity, buffer), isa_(isa) {
    setDefaultJmpNEAR(true);
  }

  /// Emits the whole function, and returns its size.
  std::size_t generate();

  bool avx512() const { return isa_ == Isa::avx512; }
  int lanes() const { return vector_lanes(isa_); }

  /// Register `index`, wide enough for `lanes` f32 values and at least a ymm.
  static Vec vec(int index, int lanes) { return lanes > 8 ? Vec(Xbyak::Zmm(index)) : ymm(index); }
  static Vec like(const Vec& other, int index) { return vec(index, lanes_of(other)); }
  static Vec ymm(int index) { return Xbyak::Ymm(index); }
  static Vec xmm(int index) { return Vec(index); }
  static int lanes_of(const Vec& v) { return static_cast<int>(v.getBit()) / 32; }

  using Bytes = std::array<std::uint8_t, 16>;
  /// A vector in memory with these bytes in every 128-bit lane.
  Xbyak::Address pattern(const Bytes& bytes) { return ptr[rip + constants_[bytes]]; }
  /// A vector in memory with this value in every lane.
  Xbyak::Address constant(std::uint32_t bits) {
    return pattern(std::bit_cast<Bytes>(std::array{bits, bits, bits, bits}));
  }
  Xbyak::Address constant(float value) { return constant(std::bit_cast<std::uint32_t>(value)); }

  void zero(const Vec& v) { vxorps(xmm(v.getIdx()), xmm(v.getIdx()), xmm(v.getIdx())); }

  /// Puts `part` into the 128-bit lane `place` of `v`.
  void insert_quarter(const Vec& v, const Xbyak::Operand& part, int place);

 protected:
  virtual void body() = 0;

  /// A 64-bit field of the arguments.
  Xbyak::Address field(std::size_t offset) { return qword[args_ + offset]; }

  const Xbyak::Reg64 args_ = rdi;

 private:
  Isa isa_;
  std::map<Bytes, Xbyak::Label> constants_;
};

/// The function that `G` generates for `config`, from the cache if it is there.
template <class G, class Args, class Config>
Function<Args> compile(const std::string& name, const Config& config) {
  return Function<Args>(cached_code(name, [&](void* buffer, std::size_t capacity) {
    return G(config, buffer, capacity).generate();
  }));
}

}  // namespace roikit::jit
