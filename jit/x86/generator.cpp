#include "jit/x86/generator.hpp"

#include <array>

namespace roikit::jit {

std::size_t Generator::generate() {
  const std::array saved{rbx, rbp, r12, r13, r14, r15};
  dd(0xfa1e0ff3);  // endbr64: a valid target where indirect branches are tracked
  for (const auto& reg : saved) push(reg);
  body();
  for (auto reg = saved.rbegin(); reg != saved.rend(); ++reg) pop(*reg);
  vzeroupper();
  ret();

  align(64);
  for (auto& [bytes, label] : constants_) {
    L(label);
    for (int lane = 0; lane < lanes(); lane += 4) db(bytes.data(), bytes.size());
  }
  ready();  // Refuses undefined labels. It leaves the protection of our buffer alone.
  return getSize();
}

void Generator::insert_quarter(const Vec& v, const Xbyak::Operand& part, int place) {
  const auto lane = static_cast<std::uint8_t>(place);
  if (v.isZMM()) {
    const Xbyak::Zmm whole(v.getIdx());
    vinsertf32x4(whole, whole, part, lane);
  } else {
    const Xbyak::Ymm whole(v.getIdx());
    vinsertf128(whole, whole, part, lane);
  }
}

}  // namespace roikit::jit
