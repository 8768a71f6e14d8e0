#include "jit/x86/vec_math.hpp"

#include <array>
#include <numbers>
#include <span>

namespace roikit::jit {
namespace {

// (exp(r) - 1) / r for |r| <= ln(2) / 2, fitted for the least relative error in exp(r).
constexpr std::array polynomial{0x1.fffff6p-1F, 0x1.fffdc6p-2F, 0x1.555a6ap-3F, 0x1.573a58p-5F,
                                0x1.0fa83p-7F};
// The same to 10^-4.
constexpr std::array coarse_polynomial{0x1.000cdcp0F, 0x1.021dd2p-1F, 0x1.5248eap-3F};
// exp(r) = (R + r) / (R - r), where R = r coth(r / 2). These are (R - 2) / r^2 in powers of r^2,
// fitted to put exp(r) within 10^-9, and within 10^-6.
constexpr std::array coth_terms{0x1.555514p-3F, -0x1.6a8a8cp-9F};
constexpr float coarse_coth_term = 0x1.54bd66p-3F;
constexpr float ln2_high = std::numbers::ln2_v<float>;
constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
// Adding this rounds to an integer, and leaves it in the low bits with an exponent's bias.
constexpr float rounder = 0x1.8p23F + 127;

using V = const Vec&;

}  // namespace

template <class Step>
void VecMath::each(Step step) {
  for (int k = 0; k < count_; ++k) {
    const Vec x = value(k);
    step(x, Generator::like(x, x.getIdx() + 1), Generator::like(x, x.getIdx() + 2));
  }
}

template <class Step>
void VecMath::each_with(float constant, Step step) {
  const Vec c = Generator::vec(3 * most_vectors, g_.lanes());
  g_.vmovups(c, g_.constant(constant));
  each([&](const Vec& x, const Vec& t, const Vec& p) { step(x, t, p, c); });
}

void VecMath::clamp(float least, float most) {
  // A minimum or maximum passes its last operand on if that is NaN.
  each_with(least, [&](V x, V, V, V c) { g_.vmaxps(x, c, x); });
  each_with(most, [&](V x, V, V, V c) { g_.vminps(x, c, x); });
}

// Splits exp(sign * x) into 2^n * exp(r). Leaves n + `rounder` in t, and sign * r in x.
void VecMath::reduce(float sign) {
  each_with(rounder, [&](V, V t, V, V c) { g_.vmovaps(t, c); });
  each_with(sign * std::numbers::log2e_v<float>,
            [&](V x, V t, V, V c) { g_.vfmadd231ps(t, x, c); });
  each_with(rounder, [&](V, V t, V p, V c) { g_.vsubps(p, t, c); });
  each_with(-sign * ln2_high, [&](V x, V, V p, V c) { g_.vfmadd231ps(x, p, c); });
  if (!is_coarse_) each_with(-sign * ln2_low, [&](V x, V, V p, V c) { g_.vfmadd231ps(x, p, c); });
}

void VecMath::exp() {
  clamp(-104, 89);
  reduce(1);
  const std::span<const float> terms =
      is_coarse_ ? std::span<const float>(coarse_polynomial) : polynomial;
  each_with(terms.back(), [&](V, V, V p, V c) { g_.vmovaps(p, c); });
  for (std::size_t power = terms.size(); power-- > 0;)
    each_with(power == 0 ? 1 : terms[power - 1],
              [&](V x, V, V p, V c) { g_.vfmadd213ps(p, x, c); });
  // n spans more exponents than a float has, so 2^n comes as two factors.
  each([&](const Vec& x, const Vec& t, const Vec& p) {
    g_.vpsubd(t, t, g_.constant(rounder - 2 * 127));
    g_.vpsrld(x, t, 1);
    g_.vpsubd(t, t, x);
    g_.vpslld(x, x, 23);
    g_.vpslld(t, t, 23);
    g_.vmulps(x, x, p);
    g_.vmulps(x, x, t);
  });
}

// With exp(r) as a ratio, 1 / (1 + 2^n exp(r)) = (R - r) / (R - r + 2^n (R + r)). The one division
// serves both, and so this takes three multiplications where a polynomial takes five.
void VecMath::sigmoid() {
  // At -89, 2^n is infinite and the result is 0. From 18 on it rounds to 1.
  clamp(-89, 32);
  reduce(-1);
  // The divisor overflows only where the result is no normal number.
  const Vec spare = Generator::vec(3 * most_vectors + 1, g_.lanes());
  each([&](V x, V t, V p) {
    g_.vpslld(t, t, 23);
    g_.vmulps(p, x, x);
  });
  each_with(is_coarse_ ? coarse_coth_term : coth_terms[1], [&](V, V, V p, V c) {
    g_.vmovaps(spare, c);
    if (!is_coarse_) g_.vfmadd213ps(spare, p, g_.constant(coth_terms[0]));
    g_.vfmadd213ps(p, spare, g_.constant(2.F));
  });
  each([&](V x, V t, V p) {
    g_.vsubps(spare, p, x);
    g_.vaddps(x, p, x);
    g_.vfmadd213ps(t, spare, x);
    g_.vdivps(x, x, t);
  });
}

}  // namespace roikit::jit
