// Lets the perf tool see the calls that an engine makes of a plugin, to time the same ones.
#pragma once

#include <atomic>
#include <sstream>

#include "roikit/attributes.hpp"
#include "roikit/node.hpp"

namespace roikit::host {

/// python/roikit/_model_calls.py mirrors these two.
struct WatchedTensor {
  const void* data;
  const char* type;
  const std::int64_t* shape;
  std::int64_t rank;
};
/// `attributes` has a line `name=value` for each.
using Watcher = void (*)(const char* node, const char* op, const char* attributes,
                         const WatchedTensor* inputs, std::size_t count);

/// One node of an engine's model.
class WatchedNode {
 public:
  WatchedNode(std::string name, const Attributes& attributes) : name_(std::move(name)) {
    std::ostringstream lines;
    lines.imbue(std::locale::classic());
    lines.precision(std::numeric_limits<double>::max_digits10);
    for (const auto& [key, value] : attributes) {
      lines << key << '=';
      if (value.text() != nullptr) lines << *value.text();
      for (std::size_t i = 0; value.numbers() != nullptr && i < value.numbers()->size(); ++i)
        lines << (i > 0 ? "," : "") << (*value.numbers())[i];
      lines << '\n';
    }
    attributes_ = lines.str();
  }

  void report(const Node& node, Views inputs) const {
    const Watcher tell = watcher;
    if (tell == nullptr) return;
    std::vector<WatchedTensor> tensors;
    for (const TensorView& input : inputs) {
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a type's name is a literal
      const char* const type = name(input.type()).data();
      tensors.push_back({input.data(), type, input.shape().begin(), input.shape().rank()});
    }
    tell(name_.c_str(), node.op().c_str(), attributes_.c_str(), tensors.data(), tensors.size());
  }

  static inline std::atomic<Watcher> watcher{nullptr};

 private:
  std::string name_, attributes_;
};

}  // namespace roikit::host
