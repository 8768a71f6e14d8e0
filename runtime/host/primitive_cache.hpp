// For hosts that learn their tensors' formats only when they are called: one node, and a primitive
// for each format that it has met.
#pragma once

#include <algorithm>
#include <deque>
#include <mutex>

#include "roikit/node.hpp"

namespace roikit::plugins {

class PrimitiveCache {
 public:
  explicit PrimitiveCache(NodePtr node) : node_(std::move(node)) {}

  const Node& node() const { return *node_; }

  /// The primitive that takes `inputs` as they are. Of the options, `layout` and `max_isa` are not
  /// looked at.
  Primitive get(Views inputs, const Options& options = {}) const {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.fits(inputs, options)) return entry.primitive;
    }
    std::vector<TensorDesc> descs;
    for (const TensorView& input : inputs) descs.push_back(input.desc());
    Primitive primitive = node_->prepare(descs, options);
    if (entries_.size() == capacity) entries_.pop_front();
    entries_.push_back({std::move(descs), options, primitive});
    return primitive;
  }

 private:
  static constexpr std::size_t capacity = 32;

  struct Entry {
    std::vector<TensorDesc> inputs;
    Options options;
    Primitive primitive;

    bool fits(Views given, const Options& wanted) const {
      const auto same = [](const TensorView& a, const TensorDesc& b) {
        return a.type() == b.type && a.layout() == b.layout && a.shape().rank() == b.shape.rank() &&
               (b.shape.rank() != 4 || a.shape()[1] == b.shape[1]);
      };
      return options.device == wanted.device && options.out_layout == wanted.out_layout &&
             options.precision == wanted.precision &&
             std::equal(given.begin(), given.end(), inputs.begin(), inputs.end(), same);
    }
  };

  NodePtr node_;
  mutable std::mutex mutex_;
  mutable std::deque<Entry> entries_;
};

}  // namespace roikit::plugins
