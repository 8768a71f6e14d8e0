// For outputs whose length a host must be told before it gives memory for them.
#pragma once

#include <cstdlib>
#include <utility>

#include "roikit/node.hpp"

namespace roikit::plugins {

/// Borrows this thread's memory for as long as it lives.
class ReusedTensors {
 public:
  ReusedTensors() : memory_(std::exchange(spare(), {})) {}
  ReusedTensors(const ReusedTensors&) = delete;
  ReusedTensors& operator=(const ReusedTensors&) = delete;
  ~ReusedTensors() {
    for (Tensor& tensor : memory_) {
      if (tensor.desc().bytes() > largest_kept) tensor = {};
    }
    spare() = std::move(memory_);
  }

  /// The rows past an output's count are not written.
  std::vector<TensorView> execute(const Primitive& primitive, Context& context, Views inputs) {
    const std::size_t count = primitive.desc().outputs.size();
    memory_.resize(std::max(memory_.size(), count));
    std::vector<TensorView> outputs;
    outputs.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      const TensorDesc desc = primitive.output_desc(i, inputs);
      if (memory_[i].data() == nullptr || memory_[i].desc().bytes() < desc.bytes())
        memory_[i] = untouched(desc);
      outputs.emplace_back(memory_[i].data(), desc);
    }
    primitive.execute(context, inputs, outputs, Filler::skipped);
    context.trim();
    return outputs;
  }

 private:
  // A thread keeps no more for one output. Past this, a new allocation costs little beside the
  // call.
  static constexpr std::size_t largest_kept = std::size_t{4} << 20;

  // Without huge pages, since only the first few rows of a large capacity may be written.
  static Tensor untouched(const TensorDesc& desc) {
    const std::shared_ptr<void> memory(std::malloc(desc.bytes() + 1), std::free);
    if (!memory) throw std::bad_alloc();
    return {desc, memory};
  }

  static std::vector<Tensor>& spare() {
    thread_local std::vector<Tensor> memory;
    return memory;
  }

  std::vector<Tensor> memory_;
};

/// The shape of an output on the host, without the rows past its count.
inline Shape valid_shape(const std::vector<Port>& ports, Views outputs, std::size_t port) {
  const Shape& whole = outputs[port].shape();
  if (ports[port].counted_by < 0) return whole;
  std::array<std::int64_t, Shape::max_rank> sizes{
      *outputs[ports[port].counted_by].data<std::int64_t>()};
  std::copy(whole.begin() + 1, whole.end(), sizes.begin() + 1);
  return Shape(std::span(sizes.data(), whole.rank()));
}

}  // namespace roikit::plugins
