// Shapes, memory descriptors, views of the caller's memory, and an owning host tensor.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "roikit/types.hpp"

namespace roikit {

/// Logical dimensions. A feature map is [N, C, H, W] in every layout.
class ROIKIT_API Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const std::int64_t> dims);

  int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return dims_[static_cast<std::size_t>(axis)]; }
  const std::int64_t* begin() const { return dims_.data(); }
  const std::int64_t* end() const { return dims_.data() + rank_; }
  std::int64_t elements() const { return elements_; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, max_rank> dims_{};
  std::int64_t elements_ = 1;
  int rank_ = 0;
};

struct ROIKIT_API TensorDesc {
  Shape shape;
  DataType type = DataType::f32;
  Layout layout = Layout::ncsp;

  /// The size in memory, with the padding of a blocked layout.
  std::size_t bytes() const;
  bool operator==(const TensorDesc&) const = default;
};

ROIKIT_API std::string to_string(const Shape& shape);
ROIKIT_API std::string to_string(const TensorDesc& desc);

/// Dense memory that the caller owns, on the device of the port that it is passed to. It needs
/// only its element's alignment. With OpenCL, the pointer is a `cl_mem`. roikit never writes
/// through the view of an input.
class TensorView {
 public:
  TensorView() = default;
  TensorView(const void* data, const TensorDesc& desc)
      : data_(const_cast<void*>(data)), desc_(desc) {}
  TensorView(const float* data, const Shape& shape, Layout layout = Layout::ncsp)
      : TensorView(data, TensorDesc{shape, DataType::f32, layout}) {}
  TensorView(const std::int32_t* data, const Shape& shape)
      : TensorView(data, TensorDesc{shape, DataType::i32}) {}
  TensorView(const std::int64_t* data, const Shape& shape)
      : TensorView(data, TensorDesc{shape, DataType::i64}) {}

  const TensorDesc& desc() const { return desc_; }
  const Shape& shape() const { return desc_.shape; }
  DataType type() const { return desc_.type; }
  Layout layout() const { return desc_.layout; }

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

  /// The same boxes, of which only the first `*count` rows are valid; the others pool to zeros.
  /// `count` lives on the device of the boxes, and is read when the primitive runs.
  TensorView counted(const std::int64_t* count) const {
    TensorView view = *this;
    view.count_ = count;
    return view;
  }
  const std::int64_t* count() const { return count_; }

 private:
  void* data_ = nullptr;
  TensorDesc desc_;
  const std::int64_t* count_ = nullptr;
};

/// A view that owns its memory. Copies share it.
class ROIKIT_API Tensor : public TensorView {
 public:
  Tensor() = default;
  /// Uninitialised host memory, aligned to a cache line.
  explicit Tensor(const TensorDesc& desc);
  Tensor(const TensorDesc& desc, std::shared_ptr<void> memory)
      : TensorView(memory.get(), desc), memory_(std::move(memory)) {}

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace roikit
