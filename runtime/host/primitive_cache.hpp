// For hosts that learn their tensors' formats only when they are called: one node, and a primitive
// for each format that it has met.
#pragma once

#include <algorithm>
#include <deque>
#include <mutex>

#include "roikit/node.hpp"

namespace roikit::host {

class PrimitiveCache {
 public:
  explicit PrimitiveCache(NodePtr node) : node_(std::move(node)) {}

  const Node& node() const { return *node_; }

  /// The primitive that takes `inputs` as they are. Of the options, `layout` and `max_isa` are not
  /// looked at.
  Primitive get(Views inputs, const Options& options = {}) const {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.fits(*node_, inputs, options)) return entry.primitive;
    }
    std::vector<TensorDesc> descs;
    for (const TensorView& input : inputs) descs.push_back(input.desc());
    Primitive primitive = node_->prepare(descs, options);
    if (entries_.size() == capacity) entries_.pop_front();
    entries_.push_back({std::move(descs), options, primitive});
    return primitive;
  }

 private:
  // A model calls one node in a few formats. This only bounds what an odd caller can pile up.
  static constexpr std::size_t capacity = 32;

  struct Entry {
    std::vector<TensorDesc> inputs;
    Options options;
    Primitive primitive;

    bool fits(const Node& node, Views given, const Options& wanted) const {
      if (options.device != wanted.device || options.out_layout != wanted.out_layout ||
          options.precision != wanted.precision || options.out_precision != wanted.out_precision ||
          options.optional_outputs != wanted.optional_outputs || given.size() != inputs.size())
        return false;
      for (std::size_t i = 0; i < given.size(); ++i) {
        const TensorDesc &now = given[i].desc(), &then = inputs[i];
        if (now.type != then.type || now.layout != then.layout ||
            now.shape.rank() != then.shape.rank())
          return false;
        for (int axis = 0; axis < now.shape.rank(); ++axis) {
          if (now.shape[axis] != then.shape[axis] && node.input(i).binds(axis)) return false;
        }
      }
      return true;
    }
  };

  NodePtr node_;
  mutable std::mutex mutex_;
  mutable std::deque<Entry> entries_;
};

}  // namespace roikit::host
