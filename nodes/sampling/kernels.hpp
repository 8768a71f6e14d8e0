// The kernels of DeformableAttention and of its gradient.
#pragma once

#include "nodes/sampling/problem.hpp"

namespace roikit::sampling {

enum class Pass { forward, backward };

/// The base of those that run on the CPU.
class HostKernel : public Kernel {
 public:
  HostKernel(Params params, Pass pass) : params_(std::move(params)), pass_(pass) {}

  void check_values(Views inputs) const override { problem_of(inputs).read_levels(); }

 protected:
  Problem problem_of(Views inputs) const {
    return Problem::of(params_, pass_ == Pass::backward ? after_the_gradient(inputs) : inputs);
  }

 private:
  Params params_;
  Pass pass_;
};

std::unique_ptr<Kernel> make_reference(const Params& params, Pass pass);
std::unique_ptr<Kernel> make_jit_forward(const Params& params, Isa isa, const PrimitiveDesc& desc);
std::unique_ptr<Kernel> make_jit_backward(const Params& params, Isa isa, const PrimitiveDesc& desc);

/// How a GPU adds up the gradient of `value`.
enum class Sums {
  floats,       ///< Their order, and so their last bits, may differ from run to run.
  fixed_point,  ///< Sums of integers are the same in any order.
};

std::unique_ptr<Kernel> make_cuda_forward(const Params& params, const std::string& label);
std::unique_ptr<Kernel> make_cuda_backward(const Params& params, Sums sums,
                                           const std::string& label);

}  // namespace roikit::sampling
