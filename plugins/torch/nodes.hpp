// Keeps the nodes that calls ask for, so that each is made once.
#pragma once

#include <map>

#include "runtime/host/primitive_cache.hpp"

namespace roikit::torch {

/// This thread's node for a key, which `make` gives the first time. It lasts until the thread next
/// asks for a node of the same kind.
template <class Key, class Make>
const host::PrimitiveCache& node_for(const Key& key, Make make) {
  // A model has a few. This bounds a program whose attributes keep changing.
  constexpr std::size_t most = 256;
  thread_local std::map<Key, host::PrimitiveCache> nodes;
  if (const auto found = nodes.find(key); found != nodes.end()) return found->second;
  NodePtr node = make();
  if (nodes.size() == most) nodes.clear();
  return nodes.try_emplace(key, std::move(node)).first->second;
}

}  // namespace roikit::torch
