// One call from a binding, from its caller's tensors to their results. C and Python both go this
// way:
//
//   1. `formats_for` says how a node could take the tensors as they lie, which picks a primitive.
//   2. A Call is made with the inputs. Each that fits its port is used in place, and the Binding
//      adapts any other.
//   3. It is given the caller's outputs, or has the Binding make them.
//   4. `execute` runs it, and needs nothing of the Binding, so Python lets other threads run.
//   5. `finish` fills outputs that could not be written in place, and cuts outputs to their counts.
//
// A call whose tensors all fit allocates nothing.
#pragma once

#include <memory_resource>

#include "runtime/host/foreign.hpp"
#include "runtime/host/reused_tensors.hpp"
#include "runtime/host/target.hpp"

namespace roikit::host {

/// What a language brings to a call. Whatever it returns lasts until the call is over.
class Binding {
 public:
  virtual ~Binding() = default;

  /// Input `index` in the type, layout and device of its port, or an Error that says why not.
  virtual TensorView adapt(std::size_t index, const Foreign& given, const TargetPort& port) = 0;
};

/// One that also makes the outputs, in its caller's kind of array.
class AllocatingBinding : public Binding {
 public:
  virtual TensorView make_output(std::size_t index, const TensorDesc& desc, Device device) = 0;
  /// One on the host that holds zeros, if the binding has a way to those that does not write them.
  virtual std::optional<TensorView> make_zeros(std::size_t /*index*/, const TensorDesc& /*desc*/) {
    return std::nullopt;
  }
  /// These two are for outputs that it made on a GPU. Reading waits for the GPU.
  virtual std::int64_t read_count(std::size_t index) = 0;
  virtual void keep_rows(std::size_t index, std::int64_t rows) = 0;
};

/// Views with no data, in the layout of the first feature map. If `options` name no device, the
/// first input that could be on a GPU sets it.
std::vector<TensorView> formats_for(const Node& node, std::span<const Foreign> inputs,
                                    List<DataType> types, Options& options);

/// For `Binding::adapt`: a tensor that differs from its port in its strides or its alignment alone.
Tensor dense_copy(const Foreign& given, const TargetPort& port);

class Call {
 public:
  /// With `shapes_only`, just those inputs are adapted whose values may set a shape.
  Call(const Target& target, std::span<const Foreign> inputs, Binding& binding,
       bool shapes_only = false);

  /// `counts` has an entry for each input, which may be null.
  void count_inputs(const std::int64_t* const* counts);
  TensorDesc output_desc(std::size_t port) const { return target_.output_desc(port, input_views_); }
  CompiledGraph::Scratch scratch(Context& context) const {
    return target_.scratch(context, input_views_);
  }
  /// The number of the CUDA device that its tensors are on; -1 if none says.
  int gpu() const { return gpu_; }

  void write_to(std::span<const Foreign> outputs);
  /// With `only_results`, the caller gets no internal output, and no row past a count.
  void make_outputs(AllocatingBinding& binding, bool only_results);

  void execute(Context& context) const;
  void finish();

 private:
  std::optional<TensorView> in_place(const Foreign& tensor, const TargetPort& port,
                                     std::int64_t channels);
  TensorView output_view(const Foreign& tensor, std::size_t index);
  void refuse_hidden_overlaps() const;
  bool is_cut(const TargetPort& port) const;
  void cut_outputs();

  const Target& target_;
  std::span<const Foreign> inputs_, outputs_;
  int gpu_ = -1;
  bool has_copies_ = false, is_over_zeros_ = false;
  AllocatingBinding* cuts_for_ = nullptr;

  std::array<std::byte, 8 << 10> stack_;  // enough for some 60 tensors; more go to the heap
  std::pmr::monotonic_buffer_resource pool_{stack_.data(), stack_.size(),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<TensorView> input_views_{&pool_}, output_views_{&pool_};
  std::vector<std::pair<Tensor, const Foreign*>> to_copy_back_;
  std::optional<ReusedTensors> staged_;  // outputs on the host, until their length is known
};

}  // namespace roikit::host
