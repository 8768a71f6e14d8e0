#include "jit/x86/vec_io.hpp"

namespace roikit::jit {
namespace {

using Xbyak::RegExp;
using Xbyak::Ymm;
using Xbyak::Zmm;

constexpr std::uint8_t round_to_nearest = 0;
constexpr std::uint8_t subnormal_class = 0x20;

int bytes_of(DataType type, int lanes) { return lanes * static_cast<int>(size_of(type)); }

Vec sized(const Vec& v, int bytes) {
  return bytes <= 16 ? Generator::xmm(v.getIdx()) : Generator::vec(v.getIdx(), (bytes + 3) / 4);
}

}  // namespace

RegExp LaneCursor::at(int lane) {
  if (block_ == 0) return base_ + bytes_of(type_, lane);
  const int block = lane / block_;
  for (; block - base_block_ >= 2; base_block_ += 2)
    g_.lea(base_, g_.ptr[base_ + block_stride_ * 2]);
  const RegExp start = block == base_block_ ? RegExp(base_) : base_ + block_stride_;
  return start + bytes_of(type_, lane % block_);
}

void VecIo::set_word_mask(int bytes) {
  g_.mov(g_.eax, (1U << (bytes / 2)) - 1);
  g_.kmovd(g_.k1, g_.eax);
}

// AVX2 cannot mask 16-bit lanes, and its masked stores are microcoded on AMD, so a part is moved
// in pieces of 16, 8, 4 and 2 bytes.
void VecIo::load_under_16(const Vec& v, const RegExp& at, int bytes) {
  int done = bytes >= 8 ? 8 : bytes >= 4 ? 4 : 0;
  if (done == 8) g_.vmovq(v, g_.qword[at]);
  if (done == 4) g_.vmovd(v, g_.dword[at]);
  if (done == 0) g_.zero(v);
  if (bytes - done >= 4) {
    g_.vpinsrd(v, v, g_.dword[at + done], done / 4);
    done += 4;
  }
  if (bytes > done) g_.vpinsrw(v, v, g_.word[at + done], done / 2);
}

void VecIo::store_under_16(const RegExp& at, const Vec& v, int bytes) {
  int done = 0;
  if (bytes >= 8) {
    g_.vmovq(g_.qword[at], v);
    done = 8;
  }
  if (bytes - done >= 4) {
    g_.vpextrd(g_.dword[at + done], v, done / 4);
    done += 4;
  }
  if (bytes > done) g_.vpextrw(g_.word[at + done], v, done / 2);
}

void VecIo::load_bytes(const Vec& v, const RegExp& at, int bytes) {
  const Vec part = sized(v, bytes);
  if (bytes * 8 == static_cast<int>(part.getBit())) {
    g_.vmovups(part, g_.ptr[at]);
  } else if (bytes < 16) {
    load_under_16(part, at, bytes);
  } else if (g_.avx512()) {
    set_word_mask(bytes);
    g_.vmovdqu16(part | g_.k1 | g_.T_z, g_.ptr[at]);
  } else {
    g_.vmovups(Generator::xmm(v.getIdx()), g_.ptr[at]);
    load_under_16(Generator::xmm(spare0_), at + 16, bytes - 16);
    g_.insert_quarter(part, Generator::xmm(spare0_), 1);
  }
}

void VecIo::store_bytes(const RegExp& at, const Vec& v, int bytes, bool stream) {
  const Vec part = sized(v, bytes);
  if (bytes * 8 == static_cast<int>(part.getBit())) {
    if (stream) {
      g_.vmovntps(g_.ptr[at], part);
    } else {
      g_.vmovups(g_.ptr[at], part);
    }
  } else if (bytes < 16) {
    store_under_16(at, part, bytes);
  } else if (g_.avx512()) {
    set_word_mask(bytes);
    g_.vmovdqu16(g_.ptr[at] | g_.k1, part);
  } else {
    const Vec low = Generator::xmm(v.getIdx());
    g_.vmovups(g_.ptr[at], low);
    g_.vextractf128(low, Ymm(v.getIdx()), 1);
    store_under_16(at + 16, low, bytes - 16);
  }
}

void VecIo::load_piece(const Vec& v, const RegExp& at, int bytes, int index) {
  if (index == 0) return load_bytes(v, at, bytes);
  if (bytes == 16) return g_.insert_quarter(v, g_.ptr[at], index);
  g_.vinsertf32x8(Zmm(v.getIdx()), Zmm(v.getIdx()), g_.ptr[at], 1);
}

void VecIo::store_piece(const RegExp& at, const Vec& v, int bytes, int index, bool stream) {
  if (index == 0) return store_bytes(at, v, bytes, stream);
  if (bytes == 32) return g_.vextractf32x8(g_.ptr[at], Zmm(v.getIdx()), 1);
  if (index == 1) return g_.vextractf128(g_.ptr[at], Ymm(v.getIdx()), 1);
  g_.vextractf32x4(g_.ptr[at], Zmm(v.getIdx()), static_cast<std::uint8_t>(index));
}

void VecIo::widen(const Vec& v, const Xbyak::Operand& source, DataType type) {
  if (type == DataType::f16 && !keep_bits_) return g_.vcvtph2ps(v, source);
  g_.vpmovzxwd(v, source);
  if (!keep_bits_) g_.vpslld(v, v, 16);
}

void VecIo::load(const Vec& v, const RegExp& at, DataType type, int lanes) {
  if (type == DataType::f32) return load_bytes(v, at, bytes_of(type, lanes));
  if (lanes == Generator::lanes_of(v)) return widen(v, g_.ptr[at], type);
  load_bytes(v, at, bytes_of(type, lanes));
  widen(v, half(v), type);
}

void VecIo::load(const Vec& v, LaneCursor& from, int first, int lanes) {
  const DataType type = from.type();
  if (!from.splits(lanes)) return load(v, from.at(first), type, lanes);
  const Vec upper = Generator::ymm(spare0_);
  load_bytes(v, from.at(first), bytes_of(type, 8));
  load_bytes(upper, from.at(first + 8), bytes_of(type, lanes - 8));
  if (type == DataType::f32) return g_.vinsertf32x8(Zmm(v.getIdx()), Zmm(v.getIdx()), upper, 1);
  g_.insert_quarter(half(v), half(upper), 1);
  widen(v, half(v), type);
}

void VecIo::round_to_bf16(const Vec& v) {
  // Adds just under half a unit, plus the last kept bit, so that ties go to even. A NaN could
  // carry into its exponent or sign: it gets no increment, and its quiet bit is set.
  const Vec increment = Generator::like(v, spare0_), nan = Generator::like(v, spare1_);
  const auto quiet_bit = g_.constant(0x00400000U);
  g_.vpsrld(increment, v, 16);
  g_.vandps(increment, increment, g_.constant(1U));
  g_.vpaddd(increment, increment, g_.constant(0x7fffU));
  if (nans_of_ == DataType::bf16) {
    g_.vpaddd(v, v, increment);  // such a NaN's low half is zero, so nothing carries
  } else if (g_.avx512()) {
    g_.vcmpunordps(g_.k1, v, v);
    g_.vpaddd(increment, increment, v);
    g_.vorps(increment | g_.k1, v, quiet_bit);
    g_.vmovaps(v, increment);
  } else {
    g_.vcmpunordps(nan, v, v);
    g_.vandnps(increment, nan, increment);
    g_.vpaddd(v, v, increment);
    if (nans_of_ == DataType::f16) return;  // widening made it quiet
    g_.vandps(nan, nan, quiet_bit);
    g_.vorps(v, v, nan);
  }
}

void VecIo::interleave(const Vec& even, const Vec& odd) {
  const Ymm low(spare0_), high(spare1_);
  g_.vunpcklps(low, even, odd);
  g_.vunpckhps(high, even, odd);
  g_.vinsertf128(Ymm(even.getIdx()), low, half(high), 1);
  g_.vperm2f128(Ymm(odd.getIdx()), low, high, 0x31);  // both upper halves
}

void VecIo::interleave_as_bf16(const Vec& even, const Vec& odd, bool are_exact) {
  if (!are_exact && even.isYMM()) {
    // With the kept halves in one vector and the dropped ones in another, one pass rounds both.
    constexpr std::uint8_t odd_words = 0xaa;
    const Vec dropped = Generator::like(even, spare0_);
    g_.vpslld(dropped, odd, 16);
    g_.vpblendw(dropped, even, dropped, odd_words);
    g_.vpsrld(even, even, 16);
    g_.vpblendw(even, even, odd, odd_words);
    // It rounds up from a half. Taking one away keeps a tie from that, if the last kept bit is
    // even.
    g_.vandnps(odd, even, g_.constant(0x00010001U));
    g_.vpsubusw(dropped, dropped, odd);
    g_.vpsrlw(dropped, dropped, 15);
    return g_.vpaddw(even, even, dropped);
  }
  if (!are_exact) {
    round_to_bf16(even);
    round_to_bf16(odd);
    g_.vandps(odd, odd, g_.constant(0xffff0000U));
  }
  g_.vpsrld(even, even, 16);
  g_.vorps(even, even, odd);
}

void VecIo::join_as_bf16(const Vec& low, const Vec& high, bool are_exact) {
  interleave_as_bf16(low, high, are_exact);
  // Sorts each lane's words by their vector, and then the four quarters.
  g_.vpshufb(low, low, g_.pattern({0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15}));
  g_.vpermq(Ymm(low.getIdx()), Ymm(low.getIdx()), 0xd8);
}

Vec VecIo::pack_words(const Vec& v) {
  if (g_.avx512()) {
    g_.vpmovdw(half(v), v);
  } else {
    g_.vextracti128(Generator::xmm(spare0_), Ymm(v.getIdx()), 1);
    g_.vpackusdw(half(v), half(v), Generator::xmm(spare0_));
  }
  return half(v);
}

Vec VecIo::narrow_to_bf16(const Vec& v) {
  Xbyak::Label by_integers, done;
  if (g_.avx512() && has_native_bf16()) {
    // The instruction flushes subnormals to zero, so a vector that holds one is rounded by hand.
    g_.vfpclassps(g_.k1, v, subnormal_class);
    g_.kortestw(g_.k1, g_.k1);
    g_.jnz(by_integers);
    g_.vcvtneps2bf16(half(v), v);
    g_.jmp(done);
  }
  g_.L(by_integers);
  round_to_bf16(v);
  g_.vpsrld(v, v, 16);
  pack_words(v);
  g_.L(done);
  return half(v);
}

Vec VecIo::narrow(const Vec& v, DataType type) {
  if (type == DataType::f32) return v;
  if (keep_bits_) return pack_words(v);
  if (type == DataType::bf16) return narrow_to_bf16(v);
  g_.vcvtps2ph(half(v), v, round_to_nearest);
  return half(v);
}

void VecIo::store(const RegExp& at, const Vec& v, DataType type, int lanes, bool stream) {
  store_bytes(at, narrow(v, type), bytes_of(type, lanes), stream);
}

void VecIo::store(LaneCursor& to, int first, const Vec& v, int lanes) {
  const DataType type = to.type();
  if (!to.splits(lanes)) return store(to.at(first), v, type, lanes);
  narrow(v, type);
  store_bytes(to.at(first), v, bytes_of(type, 8));
  if (type == DataType::f32) {
    g_.vextractf32x8(Ymm(v.getIdx()), Zmm(v.getIdx()), 1);
  } else {
    g_.vextractf128(Generator::xmm(v.getIdx()), Ymm(v.getIdx()), 1);
  }
  store_bytes(to.at(first + 8), v, bytes_of(type, lanes - 8));
}

}  // namespace roikit::jit
