// Runs one descriptor as strictly as can be.
#pragma once

#include "tests/support/guarded.hpp"
#include "tests/support/inputs.hpp"

namespace roikit::test {

/// Runs a descriptor on planar inputs. On the CPU, every buffer lies beside a guard page.
std::vector<Tensor> run(const Node& node, const PrimitiveDesc& desc, const Inputs& inputs,
                        int threads = 1, Guard guard = Guard::after);

}  // namespace roikit::test
