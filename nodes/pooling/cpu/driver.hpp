// The generated path of every pooling operator: order the boxes, plan each once, and run the plans
// over slabs of channels.
#pragma once

#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/ports.hpp"

namespace roikit {

std::unique_ptr<Kernel> make_jit_pool(Isa isa, const PoolSignature& signature,
                                      std::shared_ptr<const Planner> planner,
                                      const PrimitiveDesc& desc);

/// Microseconds on one thread, for boxes of a typical size.
double estimate_pool(Isa isa, const Planner& planner, const PoolProblem& problem);

}  // namespace roikit
