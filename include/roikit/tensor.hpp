// Shapes, memory descriptors, views of the caller's memory, and an owning host tensor.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "roikit/types.hpp"

namespace roikit {

template <class T>
concept ShapeEntry = std::is_integral_v<T> && sizeof(T) > 1;

/// Logical dimensions. A feature map is [N, C, H, W] in every layout.
class ROIKIT_API Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  /// From a host's own sizes: a `std::vector<int>`, an array or a span of any integers.
  template <class Sizes>
  requires(!std::is_same_v<Sizes, Shape> &&
           ShapeEntry<std::remove_cvref_t<decltype(*std::data(std::declval<const Sizes&>()))>>)
      Shape(const Sizes& sizes) {
    std::copy_n(std::data(sizes), std::min<std::size_t>(std::size(sizes), max_rank), dims_.begin());
    settle(std::size(sizes));
  }

  int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return dims_[static_cast<std::size_t>(axis)]; }
  const std::int64_t* begin() const { return dims_.data(); }
  const std::int64_t* end() const { return dims_.data() + rank_; }
  std::int64_t elements() const { return elements_; }
  bool operator==(const Shape&) const = default;

 private:
  /// Checks the first `rank` sizes, and counts their elements.
  void settle(std::size_t rank);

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

/// How many rows of a tensor are valid. The rest are filler: -1 in i32 and i64, and otherwise 0.
struct Count {
  enum class Kind {
    none,       ///< All are valid.
    whole,      ///< One number, for axis 0.
    per_image,  ///< A number for each index on axis 0, which counts along axis 1.
  };
  Kind kind = Kind::none;
  DataType type = DataType::i64;  ///< Or i32.
  const void* data = nullptr;     ///< On the tensor's device. It is read when a primitive runs.
};

/// The C++ types whose pointers say what a view holds.
template <class T>
inline constexpr std::optional<DataType> element_type{};
template <>
inline constexpr std::optional<DataType> element_type<float>{DataType::f32};
template <>
inline constexpr std::optional<DataType> element_type<double>{DataType::f64};
template <>
inline constexpr std::optional<DataType> element_type<std::int32_t>{DataType::i32};
template <>
inline constexpr std::optional<DataType> element_type<std::int64_t>{DataType::i64};
template <class T>
concept Element = element_type<std::remove_const_t<T>>
.has_value();

class Tensor;

/// Dense memory that the caller owns, on the device of the port that it is passed to. It needs
/// only its element's alignment. With OpenCL, the pointer is a `cl_mem`. roikit never writes
/// through the view of an input, and refuses a view of const memory as an output.
class ROIKIT_API TensorView {
 public:
  TensorView() = default;
  TensorView(void* data, const TensorDesc& desc) : data_(data), desc_(desc) {}
  TensorView(const void* data, const TensorDesc& desc)
      : data_(const_cast<void*>(data)), desc_(desc), is_const_(true) {}
  TensorView(std::nullptr_t, const TensorDesc& desc) : desc_(desc) {}
  template <Element T>
  TensorView(T* data, const Shape& shape, Layout layout = Layout::ncsp)
      : TensorView(data, TensorDesc{shape, element_type<std::remove_const_t<T>>.value(), layout}) {}
  /// It would outlive its memory.
  TensorView(const Tensor&& temporary) = delete;
  TensorView& operator=(const Tensor&& temporary) = delete;

  const TensorDesc& desc() const { return desc_; }
  const Shape& shape() const { return desc_.shape; }
  DataType type() const { return desc_.type; }
  Layout layout() const { return desc_.layout; }
  bool is_const() const { return is_const_; }

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

  /// The same tensor, of which only the first `*count` rows are valid. Null takes a count away.
  TensorView counted(const std::int64_t* count) const {
    TensorView view = *this;
    view.count_ = {.kind = count == nullptr ? Count::Kind::none : Count::Kind::whole,
                   .data = count};
    return view;
  }
  /// The same with a tensor of i32 or i64: `[1]` for the whole, or `[N, 1]` for each of N images.
  TensorView counted(const TensorView& count) const;
  const Count& count() const { return count_; }

 private:
  void* data_ = nullptr;
  TensorDesc desc_;
  Count count_;
  bool is_const_ = false;
};

/// An entry of a braced list of outputs. It cannot be made from a pointer to const.
class OutputView {
 public:
  OutputView(const TensorView& view) : view_(view) {}
  OutputView(void* data, const TensorDesc& desc) : view_(data, desc) {}
  template <Element T>
  OutputView(T* data, const Shape& shape, Layout layout = Layout::ncsp)
      : view_(data, shape, layout) {}
  OutputView(const void* data, const TensorDesc& desc) = delete;
  template <Element T>
  OutputView(const T* data, const Shape& shape, Layout layout = Layout::ncsp) = delete;

  const TensorView& view() const { return view_; }

 private:
  TensorView view_;
};

/// A view that owns its memory. Copies share it.
class ROIKIT_API Tensor : public TensorView {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;
  /// Uninitialised host memory, aligned to a cache line.
  explicit Tensor(const TensorDesc& desc);
  Tensor(const TensorDesc& desc, std::shared_ptr<void> memory)
      : TensorView(memory.get(), desc), memory_(std::move(memory)) {}

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace roikit
