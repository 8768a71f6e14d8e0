#include "nodes/registry.hpp"

#include "base/fail.hpp"
#include "base/names.hpp"
#include "nodes/built.hpp"
#include "roikit/operators.hpp"

namespace roikit {

#define ROIKIT_OPERATOR(name, schema, built) OperatorSchema schema();
#include "operators.inc"
#undef ROIKIT_OPERATOR

const std::vector<OperatorSchema>& registry() {
  static const std::vector<OperatorSchema> all = [] {
    std::vector<OperatorSchema> schemas;
#define ROIKIT_OPERATOR(name, schema, built) \
  if constexpr (built) schemas.push_back(schema());
#include "operators.inc"
#undef ROIKIT_OPERATOR
    return schemas;
  }();
  return all;
}

void refuse_left_out(std::string_view op) {
  fail_as(ErrorKind::unsupported, "this build lacks {}; add it to ROIKIT_OPERATORS", op);
}

const OperatorSchema& find_operator(std::string_view name) {
#define ROIKIT_OPERATOR(op, schema, built) \
  if (!(built) && name == #op) refuse_left_out(name);
#include "operators.inc"
#undef ROIKIT_OPERATOR
  std::vector<std::string_view> names;
  for (const OperatorSchema& schema : registry()) {
    if (schema.is_called(name)) return schema;
    names.push_back(schema.name);
  }
  return registry()[find_name("operator", name, names)];
}

namespace {

// Calls `body(the dialect's schema, the label of its nodes)`.
template <class Body>
auto with_dialect(std::string_view op, Dialect dialect, Body body) {
  const DefaultFloatMode mode;
  const OperatorSchema& schema = find_operator(op);
  const DialectSchema& own = schema.in(dialect);
  const std::string label = fmt::format("{} ({})", schema.name, name(dialect));
  return within(label, [&] { return body(own, label); });
}

}  // namespace

NodePtr make_node(std::string_view op, Dialect dialect, const Attributes& attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& label) {
    return schema.node_from(attributes, label);
  });
}

Attributes in_dialect(std::string_view op, Dialect dialect, Attributes attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& /*label*/) {
    return schema.from_common_names(std::move(attributes));
  });
}

Attributes known_attributes(std::string_view op, Dialect dialect, const Attributes& attributes) {
  return with_dialect(op, dialect, [&](const DialectSchema& schema, const std::string& /*label*/) {
    return schema.known_among(attributes);
  });
}

std::optional<std::string> why_unsupported(std::string_view op, Dialect dialect,
                                           const Attributes& attributes, Descs inputs,
                                           const Options& options) noexcept {
  try {
    const NodePtr node = make_node(op, dialect, attributes);
    if (!inputs.empty()) node->descriptors(inputs, options);
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return "out of memory";  // short enough to need none
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::vector<OperatorInfo> operators() {
  std::vector<OperatorInfo> all;
  for (const OperatorSchema& schema : registry()) {
    OperatorInfo& info = all.emplace_back(OperatorInfo{.name = std::string(schema.name)});
    for (const DialectSchema& dialect : schema.dialects) info.dialects.push_back(dialect.dialect);
  }
  return all;
}

}  // namespace roikit
