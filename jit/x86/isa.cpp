#include "jit/isa.hpp"

#include <cpuid.h>
#include <xbyak/xbyak_util.h>

#include <array>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "jit/code.hpp"

namespace roikit::jit {
namespace {

using Cpu = Xbyak::util::Cpu;

struct Feature {
  const char* name;
  Isa needed_from;  // `ref` for one that is optional
  bool present;
};

const std::array<Feature, 8>& features() {
  static const auto table = [] {
    const Cpu cpu;  // Also checks that the system saves the wide registers.
    return std::array<Feature, 8>{{
        {"avx2", Isa::avx2, cpu.has(Cpu::tAVX2)},
        {"fma", Isa::avx2, cpu.has(Cpu::tFMA)},
        {"f16c", Isa::avx2, cpu.has(Cpu::tF16C)},
        {"avx512f", Isa::avx512, cpu.has(Cpu::tAVX512F)},
        {"avx512bw", Isa::avx512, cpu.has(Cpu::tAVX512BW)},
        {"avx512vl", Isa::avx512, cpu.has(Cpu::tAVX512VL)},
        {"avx512dq", Isa::avx512, cpu.has(Cpu::tAVX512DQ)},
        {"avx512_bf16", Isa::ref, cpu.has(Cpu::tAVX512_BF16)},
    }};
  }();
  return table;
}

Isa environment_cap() {
  const char* text = std::getenv("ROIKIT_MAX_ISA");
  if (text == nullptr || *text == '\0') return Isa::best;
  return within("ROIKIT_MAX_ISA", [&] { return parse<Isa>(text); });
}

}  // namespace

std::string why_not(Isa isa, Isa cap, VectorCode code) {
  const Isa from_environment = environment_cap();
  if (isa == Isa::ref) return {};
  for (const Feature& feature : features()) {
    if (feature.needed_from != Isa::ref && is_within(feature.needed_from, isa) &&
        !feature.present) {
      return fmt::format("this CPU lacks {}", feature.name);
    }
  }
  if (!is_within(isa, from_environment))
    return fmt::format("ROIKIT_MAX_ISA is {}", name(from_environment));
  if (!is_within(isa, cap)) return fmt::format("the ISA is capped at {}", name(cap));
  if (code == VectorCode::generated && !executable_pages_allowed())
    return "the system refuses executable pages";
  return {};
}

bool has_native_bf16() { return features().back().present; }

std::string cpu_name() {
  constexpr unsigned first_leaf = 0x80000002;
  std::array<unsigned, 13> words{};  // 48 letters and a terminator
  for (std::size_t i = 0; i < 3; ++i) {
    unsigned* out = &words[4 * i];
    if (__get_cpuid(first_leaf + i, out, out + 1, out + 2, out + 3) == 0) return "x86-64";
  }
  const std::string text = reinterpret_cast<const char*>(words.data());
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string::npos) return "x86-64";
  return text.substr(first, text.find_last_not_of(' ') - first + 1);
}

std::vector<std::string> cpu_features() {
  std::vector<std::string> names;
  for (const Feature& feature : features()) {
    if (feature.present) names.emplace_back(feature.name);
  }
  return names;
}

}  // namespace roikit::jit
