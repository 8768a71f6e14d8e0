// Opt-in adapter: oneDNN's memory objects as tensor views and back, with no copy. It works with
// oneDNN 2 and 3, and whether or not roikit was built with oneDNN.
#pragma once

#include <array>
#include <dnnl.hpp>

#include "roikit/error.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

inline dnnl::memory::desc to_dnnl(const TensorDesc& desc) {
  using Type = dnnl::memory::data_type;
  using Tag = dnnl::memory::format_tag;
  if (desc.type == DataType::i64 || desc.layout == Layout::rgba) {
    throw Error(ErrorKind::unsupported, "oneDNN has no memory like " + to_string(desc));
  }
  constexpr std::array types{Type::f32, Type::bf16, Type::f16, Type::s32};
  constexpr std::array tags{Tag::nchw, Tag::nhwc, Tag::nChw8c, Tag::nChw16c};
  const dnnl::memory::dims dims(desc.shape.begin(), desc.shape.end());
  const Type type = types.at(static_cast<std::size_t>(desc.type));
  if (desc.layout == Layout::ncsp) return {dims, type, dnnl::memory::dims()};  // dense, at any rank
  return {dims, type, tags.at(static_cast<std::size_t>(desc.layout))};
}

/// Where layouts coincide, as with one channel, the first in Layout's order is given.
inline TensorDesc from_dnnl(const dnnl::memory::desc& memory) {
#if DNNL_VERSION_MAJOR >= 3
  const Shape shape(memory.get_dims());
#else
  const Shape shape(memory.dims());
#endif
  for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16, DataType::i32}) {
    for (const Layout layout : {Layout::ncsp, Layout::nspc, Layout::nChw8c, Layout::nChw16c}) {
      const TensorDesc desc{shape, type, layout};
      if ((layout == Layout::ncsp || shape.rank() == 4) && to_dnnl(desc) == memory) return desc;
    }
  }
  throw Error(ErrorKind::unsupported,
              "oneDNN memory of shape " + to_string(shape) +
                  " must be dense f32, bf16, f16 or s32, in nchw, nhwc, nChw8c or nChw16c");
}

inline dnnl::memory to_dnnl(const TensorView& view, const dnnl::engine& engine) {
  return {to_dnnl(view.desc()), engine, view.data()};
}

inline TensorView from_dnnl(const dnnl::memory& memory) {
  return {memory.get_data_handle(), from_dnnl(memory.get_desc())};
}

}  // namespace roikit
