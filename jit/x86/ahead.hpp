// Emits the fetch of jit/ahead.hpp.
#pragma once

#include "base/arithmetic.hpp"
#include "jit/ahead.hpp"
#include "jit/x86/generator.hpp"

namespace roikit::jit {

/// `ahead` is where the arguments have one. It uses rax.
inline void fetch_ahead(Generator& g, const Xbyak::RegExp& ahead, int lanes) {
  g.mov(g.rax, g.qword[ahead + offsetof(Ahead, address)]);
  for (std::size_t line = 0; line < lanes * sizeof(float); line += cache_line)
    g.prefetcht1(g.ptr[g.rax + line]);
  g.add(g.rax, g.qword[ahead + offsetof(Ahead, step)]);
  g.mov(g.qword[ahead + offsetof(Ahead, address)], g.rax);
}

}  // namespace roikit::jit
