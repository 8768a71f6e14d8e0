#include "runtime/schema.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/names.hpp"

namespace roikit {
namespace {

// The entry under an attribute's name or one of its spellings; null if there is none.
const Attributes::value_type* find(const Attributes& given, const AttributeSchema& attribute) {
  const Attributes::value_type* found = nullptr;
  for (const auto& entry : given) {
    if (entry.first != attribute.name &&
        std::ranges::count(attribute.details.spellings, entry.first) == 0)
      continue;
    if (found != nullptr) fail("{} and {} are both given; give one", found->first, entry.first);
    found = &entry;
  }
  return found;
}

void refuse_unknown(const DialectSchema& dialect, const Attributes& given) {
  std::vector<std::string_view> names, others = dialect.ignored;
  for (const AttributeSchema& attribute : dialect.attributes) {
    names.push_back(attribute.name);
    others.insert(others.end(), attribute.details.spellings.begin(),
                  attribute.details.spellings.end());
  }
  for (const auto& entry : given) {
    if (std::ranges::count(others, entry.first) == 0) find_name("attribute", entry.first, names);
  }
}

std::vector<double> sides_of(const Attribute& size) {
  return rule::whole(1, max_bins).pair().read("output_size", size);
}

}  // namespace

namespace common {

CommonName height() {
  return {"output_size", [](const Attribute& size) { return sides_of(size).front(); }};
}

CommonName width() {
  return {"output_size", [](const Attribute& size) { return sides_of(size).back(); }};
}

CommonName both_sides() { return {"output_size", sides_of}; }

CommonName square() {
  return {"output_size", [](const Attribute& size) {
            const std::vector<double> sides = sides_of(size);
            if (sides.front() != sides.back())
              fail("output_size is [{}]; must be one number", fmt::join(sides, ", "));
            return sides.front();
          }};
}

CommonName scale() { return {.name = "spatial_scale", .unsaid = 1}; }

// torchvision has -1 for what the other engines call 0.
CommonName sampling_ratio() {
  return {"sampling_ratio", [](const Attribute& ratio) {
            return std::max(rule::whole().read("sampling_ratio", ratio)[0], 0.0);
          }};
}

CommonName aligned(const Attribute& if_not, const Attribute& if_so) {
  return {"aligned", [=](const Attribute& flag) {
            return rule::flag().read("aligned", flag)[0] == 0 ? if_not : if_so;
          }};
}

}  // namespace common

NodePtr DialectSchema::node_from(const Attributes& given, const std::string& label) const {
  refuse_unknown(*this, given);
  const auto read = [&](void* params) {
    for (const AttributeSchema& attribute : attributes) {
      const AnyField& field = attribute.field;
      if (const auto* entry = find(given, attribute)) {
        field.store(params, field.rule.read(entry->first, entry->second));
      } else if (attribute.details.fallback) {
        field.store(params, field.rule.read(attribute.name, *attribute.details.fallback));
      } else if (!attribute.details.optional) {
        fail("attribute {} is missing; it is required", attribute.name);
      }
    }
  };
  return make(read, label);
}

Attributes DialectSchema::from_common_names(Attributes given) const {
  // The function's arguments are taken out first, since one may stand for two attributes, as
  // `output_size` does for a height and a width.
  Attributes arguments;
  for (const AttributeSchema& attribute : attributes) {
    if (attribute.details.common.name.empty()) continue;
    const auto found = given.find(attribute.details.common.name);
    if (found != given.end()) arguments.insert(given.extract(found));
  }
  for (const AttributeSchema& attribute : attributes) {
    const CommonName& common = attribute.details.common;
    const auto argument = arguments.find(common.name);
    const auto* own = find(given, attribute);
    if (argument == arguments.end()) {
      if (own == nullptr && common.fallback) given.emplace(attribute.name, *common.fallback);
      continue;
    }
    const Attribute& value = argument->second;
    // An argument that has its default was not chosen, so the engine's own name may override it.
    const bool is_unsaid = common.unsaid && value.numbers() != nullptr &&
                           *value.numbers() == std::vector{*common.unsaid};
    if (own != nullptr && !is_unsaid)
      fail("{} and {} are both given; give one", common.name, own->first);
    if (own == nullptr)
      given.emplace(attribute.name, common.translate ? common.translate(value) : value);
  }
  return given;
}

Attributes DialectSchema::in_force(const Attributes& given) const {
  Attributes all;
  for (const AttributeSchema& attribute : attributes) {
    const auto* entry = find(given, attribute);
    const std::optional<Attribute> value =
        entry != nullptr ? entry->second : attribute.details.fallback;
    if (!value) continue;
    const Rule& rule = attribute.field.rule;
    std::vector<double> numbers = rule.read(attribute.name, *value);
    if (rule.kind == Rule::Kind::word) {
      all.emplace(attribute.name, std::string(rule.words[static_cast<std::size_t>(numbers[0])]));
      continue;
    }
    if (!inner_lists(numbers).empty()) {
      all.emplace(attribute.name, *value);
      continue;
    }
    const bool is_square =
        rule.most_entries == 2 && numbers.size() == 2 && numbers[0] == numbers[1];
    if (is_square) numbers.pop_back();
    all.emplace(attribute.name, numbers);
  }
  return all;
}

Attributes DialectSchema::known_among(const Attributes& given) const {
  Attributes known;
  for (const AttributeSchema& attribute : attributes) {
    if (const auto* entry = find(given, attribute)) known.insert(*entry);
  }
  return known;
}

Attributes DialectSchema::with_examples(Attributes given) const {
  for (const AttributeSchema& attribute : attributes) {
    if (attribute.details.example && find(given, attribute) == nullptr)
      given.emplace(attribute.name, *attribute.details.example);
  }
  return given;
}

bool OperatorSchema::is_called(std::string_view given) const {
  return given == name || std::ranges::any_of(dialects, [&](const DialectSchema& one) {
           return std::ranges::count(one.operator_names, given) > 0;
         });
}

const DialectSchema& OperatorSchema::in(Dialect dialect) const {
  std::vector<std::string_view> known;
  for (const DialectSchema& one : dialects) {
    if (one.dialect == dialect) return one;
    known.push_back(roikit::name(one.dialect));
  }
  fail("{}: dialect is {}; must be one of {}", name, roikit::name(dialect), fmt::join(known, ", "));
}

}  // namespace roikit
