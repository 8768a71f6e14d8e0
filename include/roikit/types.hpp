// The enumerations of the public API, and their names.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>

#include "roikit/export.h"

namespace roikit {

enum class DataType { f32, bf16, f16, i32, i64, u8, boolean, f64 };

/// How a tensor of logical shape [N, C, H, W] lies in memory. Other ranks are always `ncsp`.
enum class Layout {
  ncsp,     ///< Planar: N, C, H, W.
  nspc,     ///< Channels last: N, H, W, C.
  nChw8c,   ///< N, C/8, H, W, 8. C is padded to a whole block.
  nChw16c,  ///< N, C/16, H, W, 16. C is padded to a whole block.
  /// An OpenCL RGBA image, as MNN has it: (n, c, h, w) is lane c % 4 of the pixel at
  /// x = c / 4 * W + w, y = n * H + h.
  rgba,
};

enum class Device { cpu, cuda, opencl };

/// Instruction sets, in rising order. `ref` is the x86-64 baseline, and `best` as a cap is no cap.
enum class Isa { ref, avx2, avx512, best };

/// One engine's attribute names, defaults, input order and edge behaviour.
enum class Dialect {
  onnx,
  openvino,
  torchvision,
  tensorrt,
  mnn,
  opencv,
  paddle,
  mmcv,
  detectron2,
  ultralytics,
  rtdetr,
  transformers
};

ROIKIT_API std::string_view name(DataType value);
ROIKIT_API std::string_view name(Layout value);
ROIKIT_API std::string_view name(Device value);
ROIKIT_API std::string_view name(Isa value);
ROIKIT_API std::string_view name(Dialect value);
/// The inverse. For an unknown name, the Error has the nearest one and all the others.
ROIKIT_API Dialect dialect_named(std::string_view text);

/// The library's own key to the private parts of its classes.
struct Internals;

/// A function parameter that takes a braced list, a vector or an array. It owns nothing.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

}  // namespace roikit
