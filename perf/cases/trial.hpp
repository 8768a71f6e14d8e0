// Runs one descriptor on planar host tensors, converting on the way in and out.
#pragma once

#include "roikit/roikit.hpp"
#include "runtime/backend.hpp"

namespace roikit::cases {

std::vector<TensorDesc> descs_of(const std::vector<Tensor>& tensors);

/// The descriptors of the device that `options` name or, if they name none, of all the usable ones
/// among `devices`. The cheapest come first.
std::vector<PrimitiveDesc> descriptors_on(List<Device> devices, const Node& node, Descs inputs,
                                          Options options);

/// For example `jit_avx2 bf16 nspc>ncsp`.
std::string describe(const PrimitiveDesc& desc);

/// Any host tensor as a planar one, with 16-bit reals in f32.
Tensor to_planar(const Tensor& tensor);

/// One of a call's outputs, without the rows past its count. `counted_by` is its port's.
Tensor valid_rows(const std::vector<Tensor>& outputs, std::size_t port, int counted_by);
/// Just the outputs that the engine has, with only their counted rows.
std::vector<Tensor> as_the_engine_gives(const Node& node, const std::vector<Tensor>& outputs);

/// Fills the tensor with NaN, or with -1 if it holds integers.
void poison(const TensorView& tensor);
/// Sets each padding lane of a blocked tensor to NaN.
void poison_padding(const TensorView& tensor);
bool padding_is_zero(const TensorView& tensor);

class Trial {
 public:
  /// Outputs, and the padding of inputs, start as NaN, so that a kernel's omissions show. A
  /// `threads` of 0 means all.
  Trial(const Node& node, const PrimitiveDesc& desc, const std::vector<Tensor>& planar,
        int threads);
  /// The same on the tensors of `other`, which `can_lend_to` the descriptor.
  Trial(const Node& node, const PrimitiveDesc& desc, const Trial& other, int threads);
  bool can_lend_to(const PrimitiveDesc& desc) const;

  /// Returns the seconds that the calls took.
  double run(int calls = 1);

  /// On the host, in the descriptor's format; an image is planar.
  const std::vector<Tensor>& outputs() const;
  std::vector<Tensor> planar_outputs() const;
  Context& context() { return *context_; }
  /// Null on the CPU.
  Backend* backend() { return backend_; }
  std::size_t scratch_bytes() const { return primitive_.scratch_bytes(*context_, input_views_); }

 private:
  Primitive primitive_;
  std::shared_ptr<Context> context_;
  Backend* backend_;
  std::vector<Tensor> inputs_, outputs_, device_outputs_;
  std::vector<TensorView> input_views_, output_views_;
};

/// The inputs in f32, with the values that they have in `precision`.
std::vector<Tensor> rounded_inputs(const Node& node, const std::vector<Tensor>& planar,
                                   DataType precision);
/// What a descriptor in `precision` must give: the f32 reference on the rounded inputs.
std::vector<Tensor> reference_outputs(const Node& node, const std::vector<Tensor>& planar,
                                      DataType precision, int threads);

}  // namespace roikit::cases
