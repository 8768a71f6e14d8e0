// For outputs whose length a host must be told before it gives memory for them.
#pragma once

#include <cstdlib>
#include <utility>

#include "roikit/node.hpp"

namespace roikit::host {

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

  /// Memory for an output, which lasts until the next request for the same port.
  TensorView take(std::size_t port, const TensorDesc& desc) {
    memory_.resize(std::max(memory_.size(), port + 1));
    Tensor& held = memory_[port];
    if (held.data() == nullptr || held.desc().bytes() < desc.bytes()) held = untouched(desc);
    return {held.data(), desc};
  }

  /// The rows past an output's count are not written.
  std::vector<TensorView> execute(const Primitive& primitive, Context& context, Views inputs) {
    const std::size_t count = primitive.desc().outputs.size();
    std::vector<TensorView> outputs;
    outputs.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      outputs.push_back(take(i, primitive.output_desc(i, inputs)));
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

}  // namespace roikit::host
