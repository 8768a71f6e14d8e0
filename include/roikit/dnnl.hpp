// Opt-in adapter: oneDNN's memory objects as tensor views and back, with no copy. It works with
// oneDNN 2 and 3, and whether or not roikit was built with oneDNN.
#pragma once

#include <dnnl.hpp>

#include "roikit/error.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

inline dnnl::memory::desc to_dnnl(const TensorDesc& desc) {
  using Type = dnnl::memory::data_type;
  using Tag = dnnl::memory::format_tag;
  Type type = Type::undef;
  switch (desc.type) {
    case DataType::f32: type = Type::f32; break;
    case DataType::bf16: type = Type::bf16; break;
    case DataType::f16: type = Type::f16; break;
    case DataType::i32: type = Type::s32; break;
    case DataType::u8: type = Type::u8; break;
    case DataType::i64:
    case DataType::boolean:
    case DataType::f64: break;
  }
  const dnnl::memory::dims dims(desc.shape.begin(), desc.shape.end());
  if (type != Type::undef) {
    switch (desc.layout) {
      case Layout::ncsp: return {dims, type, dnnl::memory::dims()};  // dense, at any rank
      case Layout::nspc: return {dims, type, Tag::nhwc};
      case Layout::nChw8c: return {dims, type, Tag::nChw8c};
      case Layout::nChw16c: return {dims, type, Tag::nChw16c};
      case Layout::rgba: break;
    }
  }
  throw Error(ErrorKind::unsupported, "oneDNN has no memory like " + to_string(desc));
}

/// Where layouts coincide, as with one channel, the first in Layout's order is given.
inline TensorDesc from_dnnl(const dnnl::memory::desc& memory) {
#if DNNL_VERSION_MAJOR >= 3
  const Shape shape(memory.get_dims());
#else
  const Shape shape(memory.dims());
#endif
  for (const DataType type :
       {DataType::f32, DataType::bf16, DataType::f16, DataType::i32, DataType::u8}) {
    for (const Layout layout : {Layout::ncsp, Layout::nspc, Layout::nChw8c, Layout::nChw16c}) {
      const TensorDesc desc{shape, type, layout};
      if ((layout == Layout::ncsp || shape.rank() == 4) && to_dnnl(desc) == memory) return desc;
    }
  }
  throw Error(ErrorKind::unsupported,
              "oneDNN memory of shape " + to_string(shape) +
                  " must be dense f32, bf16, f16, s32 or u8, in nchw, nhwc, nChw8c or nChw16c");
}

inline dnnl::memory to_dnnl(const TensorView& view, const dnnl::engine& engine) {
  return {to_dnnl(view.desc()), engine, view.data()};
}

inline TensorView from_dnnl(const dnnl::memory& memory) {
  return {memory.get_data_handle(), from_dnnl(memory.get_desc())};
}

}  // namespace roikit
