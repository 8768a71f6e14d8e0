#include "runtime/host/types.hpp"

#include "base/fail.hpp"
#include "base/roles.hpp"
#include "base/types.hpp"

namespace roikit::host {
namespace {

bool holds_reals(const Foreign& tensor) { return tensor.type() && is_real(*tensor.type()); }

bool has_maps(const Node& node) {
  return std::ranges::any_of(node.inputs(), takes_precision, &Port::role);
}

// The first feature map decides the arithmetic. Where there is none, any boxes, scores or parts
// can.
template <class IsF64>
bool decides_for_f64(const Node& node, std::size_t inputs, IsF64 is_f64) {
  for (std::size_t i = 0; i < inputs; ++i) {
    const PortRole role = node.input(i).role;
    if (takes_precision(role)) return is_f64(i);
    const bool is_data = may_decide_precision(role) || role == PortRole::any;
    if (is_data && is_f64(i) && !has_maps(node)) return true;
  }
  return false;
}

}  // namespace

DataType map_type(std::string_view name, const Foreign& map) {
  if (holds_reals(map)) return *map.type();
  fail_as(ErrorKind::invalid_type, "{} has type {}; must be f32, bf16, f16 or f64{}", name,
          map.type_name(), map.holds_integers() ? ", so dequantise it first" : "");
}

std::vector<DataType> types_for(const Node& node, std::span<const Foreign> inputs,
                                const std::vector<bool>& literals) {
  const auto is_literal = [&](std::size_t i) { return i < literals.size() && literals[i]; };
  const bool in_f64 = decides_for_f64(node, inputs.size(), [&](std::size_t i) {
    return inputs[i].type() == DataType::f64 && !is_literal(i);
  });
  const DataType usual = in_f64 ? DataType::f64 : DataType::f32;
  const bool all_alike = std::ranges::all_of(
      inputs, [&](const Foreign& one) { return one.type() == inputs[0].type(); });
  const auto type_of = [&](std::size_t i) {
    const Foreign& input = inputs[i];
    const Port& port = node.input(i);
    if (takes_precision(port.role)) {
      const DataType own = map_type(port.name, input);
      return in_f64 || own == DataType::f64 ? usual : own;
    }
    if (port.role == PortRole::any && all_alike && input.type() && !is_literal(i))
      return *input.type();
    if (port.role == PortRole::pixels && input.type() && is_byte(*input.type()))
      return *input.type();
    if (!holds_reals(input) && !input.holds_integers())
      fail_as(ErrorKind::invalid_type, "{} has type {}; must hold real numbers or integers",
              port.name, input.type_name());
    const bool wants_index = port.role == PortRole::integers || port.role == PortRole::sizes ||
                             (port.role == PortRole::any && input.holds_integers());
    if (wants_index) return input.type() == DataType::i32 ? DataType::i32 : DataType::i64;
    if (input.holds_integers()) return usual;
    if (port.role == PortRole::settings) return *input.type();
    return is_literal(i) || (in_f64 && port.role == PortRole::any) ? usual : *input.type();
  };
  std::vector<DataType> types;
  types.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) types.push_back(type_of(i));
  return types;
}

bool works_in_f64(const Node& node, List<DataType> types) {
  // Concat copies bits, which any device can.
  return decides_for_f64(node, types.size(), [&](std::size_t i) {
    return types[i] == DataType::f64 && node.input(i).role != PortRole::any;
  });
}

}  // namespace roikit::host
