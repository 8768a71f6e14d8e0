// Runs one descriptor as strictly as can be.
#pragma once

#include "tests/support/guarded.hpp"
#include "tests/support/inputs.hpp"

namespace roikit::test {

/// The routes that kernels have taken in `run`, since this was last cleared.
std::vector<std::string_view>& routes_taken();

/// While this names a route, kernels in `run` take it wherever they have it.
std::string_view& forced_route();

/// Runs a descriptor on planar inputs. On the CPU, every buffer lies beside a guard page, and
/// scratch starts as junk. Several threads are real ones, which take the tasks in a shuffled order.
std::vector<Tensor> run(const Node& node, const PrimitiveDesc& desc, const Inputs& inputs,
                        int threads = 1, Guard guard = Guard::after);

}  // namespace roikit::test
