// MaskIou on the CPU: the reference, which counts pixels, and a kernel that counts bits.
#include "jit/x86/compiled.hpp"
#include "nodes/masks/mask_iou/bits.hpp"
#include "runtime/parallel.hpp"

namespace roikit::masks {
namespace {

class Reference final : public Kernel {
 public:
  explicit Reference(double eps) : eps_(eps) {}

  void execute(const Call& call) const override {
    Carver none;
    const MaskBits first(call.inputs, 0, none), second(call.inputs, 1, none);
    for (const MaskBits& list : {first, second}) {
      for (int64_t i = 0; i < list.rows.all * list.length; ++i) {
        const auto value = list.pixels.at<double>(i);
        if (value != 0 && value != 1 && list.rows.is_valid(i / list.length))
          refuse(list.bad_pixel(i / list.length, static_cast<float>(value)));
      }
    }
    with_arithmetic(call.outputs[0].type(), [&](auto zero) {
      auto* out = call.outputs[0].data<decltype(zero)>();
      for (int64_t i = 0; i < first.rows.all; ++i) {
        for (int64_t j = 0; j < second.rows.all; ++j)
          *out++ = first.rows.is_valid(i) && second.rows.is_valid(j)
                       ? iou<decltype(zero)>(first, i, second, j)
                       : 0;
      }
    });
  }

 private:
  template <class Real>
  Real iou(const MaskBits& first, int64_t i, const MaskBits& second, int64_t j) const {
    int64_t both = 0, areas = 0;
    for (int64_t pixel = 0; pixel < first.length; ++pixel) {
      const auto a = static_cast<int>(first.pixels.at<float>(i * first.length + pixel));
      const auto b = static_cast<int>(second.pixels.at<float>(j * first.length + pixel));
      both += a * b;
      areas += a + b;
    }
    return iou_of<Real>(both, areas, eps_);
  }

  double eps_;
};

// Bytes of 0 and 1 as bits, or nothing if one is neither.
std::optional<Word> bits_of(const std::uint8_t* bytes) {
  // The product moves the lowest bit of byte k to bit 56 + k.
  constexpr Word lowest_bits = 0x0101010101010101, gatherer = 0x0102040810204080;
  std::array<Word, pixels_a_word / sizeof(Word)>
      eights;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::memcpy(eights.data(), bytes, pixels_a_word);
  Word any = 0, bits = 0;
  for (const Word eight : eights) any |= eight;
  if (any == 0) return 0;
  if ((any & ~lowest_bits) != 0) return std::nullopt;
  for (std::size_t i = 0; i < eights.size(); ++i) bits |= (eights[i] * gatherer >> 56) << 8 * i;
  return bits;
}

std::optional<Word> bits_of(const float* values) {
  std::array<std::uint8_t, pixels_a_word> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (int i = 0; i < pixels_a_word; ++i) bytes[i] = values[i] == 0 ? 0 : values[i] == 1 ? 1 : 2;
  return bits_of(bytes.data());
}

void pack(const MaskBits& list, int64_t mask) {
  for (int64_t word = 0; word < list.words_a_mask; ++word) {
    const int64_t first = mask * list.length + word * pixels_a_word;
    std::optional<Word> bits;
    if ((word + 1) * pixels_a_word <= list.length) {
      if (is_byte(list.pixels.type))
        bits = bits_of(static_cast<const std::uint8_t*>(list.pixels.data) + first);
      if (list.pixels.type == DataType::f32)
        bits = bits_of(static_cast<const float*>(list.pixels.data) + first);
    }
    list.words[mask * list.words_a_mask + word] = bits ? *bits : list.packed(mask, word, refuse);
  }
  list.summarise(mask);
}

class Vectors final : public Kernel {
 public:
  Vectors(double eps, Isa isa) : eps_(eps), isa_(isa) {}

  std::size_t scratch_bytes(Views inputs, int /*threads*/) const override {
    return scratch_for_bits(inputs);
  }

  void execute(const Call& call) const override {
    constexpr double cycles_to_pack_a_word = 16;
    Carver carver(call.scratch);
    const MaskBits first(call.inputs, 0, carver), second(call.inputs, 1, carver);
    const auto words = static_cast<double>(first.words_a_mask);
    for (const MaskBits& list : {first, second}) {
      for_each(call, list.rows.all, cycles_to_pack_a_word * words, [&](int64_t mask) {
        if (list.rows.is_valid(mask)) pack(list, mask);
      });
    }
    for_each(call, first.rows.all * second.rows.all, words / 4, [&](int64_t pair) {
      call.outputs[0].data<float>()[pair] = iou_of(first, second, pair, eps_);
    });
  }

 private:
  template <class Body>
  void for_each(const Call& call, int64_t count, double cycles_each, const Body& body) const {
    parallel_ranges(call, count, cycles_each * static_cast<double>(count),
                    [&](int64_t begin, int64_t end) {
                      run_as(isa_, [&](auto /*width*/) {
                        for (int64_t i = begin; i < end; ++i) body(i);
                      });
                    });
  }

  double eps_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_mask_iou(double eps, Isa isa) {
  if (isa == Isa::ref) return std::make_unique<Reference>(eps);
  return std::make_unique<Vectors>(eps, isa);
}

}  // namespace roikit::masks
