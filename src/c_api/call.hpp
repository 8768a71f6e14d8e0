// A roikit_call on its way through the bindings' call path.
#pragma once

#include "runtime/host/call.hpp"
#include "src/c_api/boundary.hpp"

namespace roikit::c_api {

/// The tensors of a call. It allocates only for very many.
class Tensors {
 public:
  explicit Tensors(const roikit_call* call);

  std::span<const host::Foreign> inputs() const { return inputs_; }
  std::span<const host::Foreign> read_outputs();

 private:
  const roikit_call& call_;
  std::array<std::byte, 8 << 10> stack_;
  std::pmr::monotonic_buffer_resource pool_{stack_.data(), stack_.size(),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<host::Foreign> inputs_{&pool_}, outputs_{&pool_};
};

// These two look at the call's inputs alone.
TensorDesc output_desc(const host::Target& target, const roikit_call* call, std::size_t port);
CompiledGraph::Scratch scratch(const host::Target& target, const roikit_call* call,
                               roikit_context* context);

void execute(const host::Target& target, const roikit_call* call, roikit_context* context);

}  // namespace roikit::c_api
