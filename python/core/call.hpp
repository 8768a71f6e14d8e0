// Python's side of runtime/host/call.hpp. The arrays' own library converts and allocates.
#pragma once

#include "python/core/array.hpp"
#include "runtime/host/call.hpp"
#include "runtime/host/primitive_cache.hpp"

namespace roikit::python {

/// A Library of python/roikit/_arrays.py, with the methods that every call needs looked up once.
struct Library {
  nb::object self, export_array, empty;
  nb::object library_of;  ///< Gives the Library of any other array.
  bool is_literal;        ///< Its arrays are Python's own numbers and lists.
};

struct Request {
  nb::handle like;         ///< The outputs are of its kind, and on its GPU.
  const Library& library;  ///< Of `like`.
  int threads;
  std::optional<std::uintptr_t> stream;  ///< Empty unless `like` is on a GPU.
  nb::handle out = nb::none();           ///< Or a list of arrays to write to.
  bool only_results = false;             ///< As `host::Call::make_outputs` takes it.
};

// Each returns the outputs.

/// It picks the primitive for the inputs as they lie.
nb::list call(const host::PrimitiveCache& node, Options options, const nb::tuple& inputs,
              const Request& request);
nb::list call(const host::Target& target, const nb::tuple& inputs, const Request& request);
/// Of `request.like`. `channels` are those of a blocked one.
nb::list reorder(Layout layout, std::optional<DataType> precision,
                 std::optional<std::int64_t> channels, const Request& request);

}  // namespace roikit::python
