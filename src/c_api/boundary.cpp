#include "src/c_api/boundary.hpp"

#include <array>
#include <cstdio>

namespace roikit::c_api {
namespace {

// Plain memory, so that reporting cannot fail and no destructor runs at a thread's end.
thread_local std::array<char, 2048> message{};

roikit_status reported(roikit_status status, const char* text) {
  std::snprintf(message.data(), message.size(), "%s", text);
  return status;
}

}  // namespace

roikit_status report() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return reported(static_cast<roikit_status>(to_c(error.kind())), error.what());
  } catch (const std::bad_alloc&) {
    return reported(ROIKIT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return reported(ROIKIT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return reported(ROIKIT_INTERNAL_ERROR, "an exception of an unknown type");
  }
}

Options options_from(const roikit_options* options) {
  if (options == nullptr) return {};
  const roikit_options& o = checked(options, "options");
  return {.layout = from_c<Layout>(o.layout, "options.layout"),
          .out_layout = from_c<Layout>(o.out_layout, "options.out_layout"),
          .precision = from_c<DataType>(o.precision, "options.precision"),
          .device = from_c<Device>(o.device, "options.device"),
          .max_isa = from_c<Isa>(o.max_isa, "options.max_isa").value_or(Isa::best),
          .optional_outputs = o.optional_outputs != 0,
          .out_precision = from_c<DataType>(o.out_precision, "options.out_precision")};
}

TensorDesc desc_from(const roikit_tensor_desc* desc, const char* what) {
  const roikit_tensor_desc& d = checked(desc, what);
  if (d.rank < 0 || d.rank > Shape::max_rank)
    fail("{} has rank {}; must be in [0, {}]", what, d.rank, Shape::max_rank);
  return within(what, [&] {
    return TensorDesc{Shape(std::span(d.dims, d.rank)),
                      from_c<DataType>(d.type, "type").value_or(DataType::f32),
                      from_c<Layout>(d.layout, "layout").value_or(Layout::ncsp)};
  });
}

void give_desc(roikit_tensor_desc* to, const Shape& shape, const PortDesc& format) {
  roikit_tensor_desc desc{.type = to_c(format.type),
                          .layout = to_c(format.layout),
                          .device = to_c(format.device),
                          .rank = shape.rank()};
  std::copy(shape.begin(), shape.end(), desc.dims);
  desc.bytes = TensorDesc{shape, format.type, format.layout}.bytes();
  give(to, desc, "desc");
}

}  // namespace roikit::c_api

const char* roikit_last_error() { return roikit::c_api::message.data(); }
const char* roikit_version() { return ROIKIT_VERSION; }
