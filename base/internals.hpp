// Reaches the private parts of the public classes, for the library's own code.
#pragma once

#include <cstddef>

#include "roikit/types.hpp"

namespace roikit {

struct Internals {
  template <class Object>
  static auto& state_of(const Object& object) {
    return *object.state_;
  }

  template <class AnyNode>
  static std::size_t engine_outputs(const AnyNode& node) {
    return node.engine_outputs();
  }
};

/// Of a Context, a Primitive or a CompiledGraph.
template <class Object>
auto& state_of(const Object& object) {
  return Internals::state_of(object);
}

}  // namespace roikit
