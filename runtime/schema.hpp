// An operator's schema: all that is known of it before it has a node.
//
// An operator has one struct of typed parameters, which is all that its kernels see. A *field* is a
// member of that struct with the rule for its value. A *dialect* is a table that gives each of an
// engine's attributes a field to go to, and a default:
//
//   const Field<P> out_h{"out_h", &P::out_h, rule::whole(1, max_bins)};
//   DialectOf<P>{.dialect = Dialect::onnx,
//                .operator_names = {"RoiAlign"},
//                .attributes = {{"output_height", out_h, {.fallback = 1}}},
//                .make = make};
//
// So a rule is written once, and serves typed parameters and every engine, each under its own name.
// The node that `make` returns has the ports, which may depend on the parameters. Each port says
// which of its sizes bind a primitive, and which counts it takes.
#pragma once

#include <functional>
#include <optional>

#include "jit/float_mode.hpp"
#include "roikit/node.hpp"
#include "runtime/example.hpp"
#include "runtime/rule.hpp"

// GCC 12 takes a vector in `DialectOf::fixed` for unset, on the path that an exception would take
// out of a dialect's table. The tables are in the files that include this one.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ == 12
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace roikit {

/// How an attribute follows from the torchvision argument that Python's functions take for it.
struct CommonName {
  std::string_view name{};
  std::function<Attribute(const Attribute&)> translate{};  ///< Empty if the value is the same.
  /// The argument's default, which yields to the attribute if both are given.
  std::optional<double> unsaid{};
  /// The attribute's value where neither is given.
  std::optional<Attribute> fallback{};
};

namespace common {
CommonName height(), width(), both_sides(), square(), scale(), sampling_ratio();
CommonName aligned(const Attribute& if_not, const Attribute& if_so);
}  // namespace common

/// An attribute is required, unless it has a `fallback` or is `optional`.
struct AttributeDetails {
  std::optional<Attribute> fallback{};
  bool optional = false;               ///< Without it, its field keeps its `fixed` value.
  std::optional<Attribute> example{};  ///< Its value in the example workload.
  CommonName common{};
  std::vector<std::string_view> spellings{};  ///< The engine's other names for it.
};

/// A Field without the type of its struct, so that the code which reads attributes exists once.
struct AnyField {
  std::string_view name{};
  Rule rule;
  std::function<void(void* params, Numbers)> store;
  std::function<std::vector<double>(const void* params)> load{};
};

struct AttributeSchema {
  std::string_view name;
  AnyField field;
  AttributeDetails details;
};

struct DialectSchema {
  Dialect dialect;
  std::vector<std::string_view> operator_names;
  std::vector<AttributeSchema> attributes;
  std::vector<std::string_view> ignored;
  /// Makes parameters, has `read` fill them, and makes their node.
  std::function<NodePtr(const std::function<void(void* params)>& read, const std::string& label)>
      make;

  NodePtr node_from(const Attributes& given, const std::string& label) const;
  /// See `roikit::in_dialect`.
  Attributes from_common_names(Attributes given) const;
  /// What `given` means: each attribute under its own name and in one spelling, with the defaults.
  Attributes in_force(const Attributes& given) const;
  Attributes known_among(const Attributes& given) const;
  /// `given`, with the example's value for each attribute that it lacks.
  Attributes with_examples(Attributes given) const;
};

/// A function that makes one runs once. It is marked `gnu::cold`, and so built for size.
struct OperatorSchema {
  std::string_view name;
  std::vector<DialectSchema> dialects;
  Example example;

  /// By roikit, or by an engine.
  bool is_called(std::string_view given) const;
  /// Refuses a dialect that the operator lacks.
  const DialectSchema& in(Dialect dialect) const;
};

template <class Params>
struct Field : AnyField {
  /// A number, a flag, an enumeration, or a vector of numbers.
  template <class T>
  Field(std::string_view typed_name, T Params::*member, const Rule& its_rule)
      : Field(its_rule, [member](Params& p, Numbers values) { assign(p.*member, values); }) {
    name = typed_name;
    load = [member](const void* p) { return numbers_of(static_cast<const Params*>(p)->*member); };
  }
  /// For a member that only attributes need a rule for.
  template <class T>
  Field(T Params::*member, const Rule& its_rule) : Field({}, member, its_rule) {}
  Field(bool Params::*member) : Field(member, rule::flag()) {}
  /// For an attribute that is not simply a member's value.
  Field(const Rule& its_rule, std::function<void(Params&, Numbers)> set)
      : AnyField{.rule = its_rule, .store = [set = std::move(set)](void* p, Numbers values) {
                   set(*static_cast<Params*>(p), values);
                 }} {}

 private:
  template <class T>
  static void assign(T& member, Numbers values) {
    if constexpr (std::is_scalar_v<T>) {
      member = static_cast<T>(values[0]);
    } else {
      member.assign(values.begin(), values.end());
    }
  }

  template <class T>
  static std::vector<double> numbers_of(const T& member) {
    if constexpr (std::is_scalar_v<T>) {
      return {static_cast<double>(member)};
    } else {
      return {member.begin(), member.end()};
    }
  }
};

/// An attribute that is one of some words, each of which stands for a value of the member.
template <class Params, class T>
Field<Params> choice(
    T Params::*member,
    const std::vector<std::pair<std::string_view, std::type_identity_t<T>>>& options) {
  std::vector<std::string_view> words;
  words.reserve(options.size());
  for (const auto& option : options) words.push_back(option.first);
  return {rule::word(words), [=](Params& p, Numbers place) {
            p.*member = options[static_cast<std::size_t>(place[0])].second;
          }};
}

/// An attribute that is checked, and then changes nothing.
template <class Params>
Field<Params> only_checked(const Rule& rule) {
  return {rule, [](Params&, Numbers) {}};
}

/// Refuses typed parameters that break a field's rule.
template <class Params, class... Fields>
void check_fields(const Params& params, const Fields&... fields) {
  (fields.rule.check(fields.name, fields.load(&params)), ...);
}

template <class Params>
struct AttributeOf {
  std::string_view name;
  Field<Params> field;
  AttributeDetails details{};
};

template <class Params>
struct DialectOf {
  Dialect dialect;
  std::vector<std::string_view> operator_names{};  ///< The engine's own.
  Params fixed{};                                  ///< What no attribute sets.
  std::vector<AttributeOf<Params>> attributes{};   ///< They are stored in this order.
  std::vector<std::string_view> ignored{};         ///< The engine takes and ignores them too.
  NodePtr (*make)(const Params&, const std::string& label);

  operator DialectSchema() const {
    DialectSchema schema{.dialect = dialect, .operator_names = operator_names, .ignored = ignored};
    for (const AttributeOf<Params>& one : attributes)
      schema.attributes.push_back({one.name, one.field, one.details});
    schema.make = [start = fixed, finish = make](const auto& read, const std::string& label) {
      Params params = start;
      read(&params);
      return finish(params, label);
    };
    return schema;
  }
};

}  // namespace roikit
