// DLPack tensors as views in the formats that ports take.
#pragma once

#include <memory_resource>

#include "src/c_api/boundary.hpp"

namespace roikit::c_api {

/// A tensor as it lies: nspc if its strides say so, and otherwise ncsp.
struct Found {
  TensorDesc desc;
  Device device;
};
Found find_format(const DLTensor& tensor, std::string_view what);

/// The tensors of one call. It allocates only for those that it must copy.
class BoundCall {
 public:
  explicit BoundCall(const roikit_call* call);

  const roikit_call& raw() const { return call_; }
  /// `channels` are those of the port, since a blocked tensor's shape holds only their blocks.
  /// `reads` is false where the shape is enough.
  void add_input(std::string_view what, const PortDesc& format, int64_t channels, bool reads);
  void add_output(std::string_view what, const PortDesc& format, int64_t channels);
  /// Refuses a tensor on another GPU than the context's, and an output that shares memory with
  /// another tensor where a copy would hide that. `in_place` lets output 0 be input 0 itself.
  void check(const Context& context, bool in_place) const;
  /// Fills the outputs that were not used in place.
  void finish();

  Views inputs() const { return inputs_; }
  Views outputs() const { return outputs_; }

 private:
  TensorView bind(const DLTensor& tensor, const PortDesc& format, int64_t channels, bool reads,
                  bool writes);

  struct Copy {
    const DLTensor* strided;
    Tensor dense;
    bool is_output;
  };

  const roikit_call& call_;
  std::array<std::byte, 8 << 10> stack_;
  std::pmr::monotonic_buffer_resource pool_{stack_.data(), stack_.size(),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<TensorView> inputs_{&pool_}, outputs_{&pool_};
  std::vector<Copy> copies_;
};

/// The channels of a feature map, or 0.
inline int64_t channels_of(const Shape& shape) { return shape.rank() == 4 ? shape[1] : 0; }

}  // namespace roikit::c_api
