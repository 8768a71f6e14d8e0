#include "runtime/backward.hpp"

#include "base/fail.hpp"
#include "roikit/training.hpp"
#include "runtime/operator.hpp"

namespace roikit {
namespace {

NodePtr backward(const Node& forward, const std::string& label) {
  const auto* const own = dynamic_cast<const Operator*>(&forward);
  NodePtr node = own == nullptr ? nullptr : own->backward(label);
  if (!node) fail_as(ErrorKind::unsupported, "{} has no gradient", forward.op());
  return node;
}

}  // namespace

NodePtr make_backward(const Node& forward) {
  const std::string label = forward.op() + "Backward";
  return entry_point(label, [&] { return backward(forward, label); });
}

OperatorSchema backward_of(OperatorSchema forward, std::string_view name) {
  forward.name = name;
  for (DialectSchema& dialect : forward.dialects) {
    dialect.operator_names.clear();
    dialect.make = [make = dialect.make](const auto& read, const std::string& label) {
      return backward(*make(read, label), label);
    };
  }
  return forward;
}

}  // namespace roikit
