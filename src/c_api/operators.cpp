// The operators' schemas, in C.
#include <fmt/format.h>

#include <cfloat>
#include <mutex>
#include <set>

#include "base/names.hpp"
#include "nodes/registry.hpp"
#include "src/c_api/boundary.hpp"

using namespace roikit;         // NOLINT(google-build-using-namespace)
using namespace roikit::c_api;  // NOLINT(google-build-using-namespace)

namespace {

// The schemas hold a fixed number of strings, so this stays small.
const char* for_good(std::string_view text) {
  static std::mutex mutex;
  static std::set<std::string> all;
  const std::lock_guard lock(mutex);
  return all.emplace(text).first->c_str();
}

const char* as_json(const std::optional<Attribute>& value, const Rule& rule) {
  if (!value) return nullptr;
  if (value->text() != nullptr) return for_good(fmt::format("\"{}\"", *value->text()));
  const std::string numbers = fmt::format("{}", fmt::join(*value->numbers(), ", "));
  // JSON has no infinity, and an attribute may be text.
  if (numbers.find("inf") != std::string::npos) return for_good('"' + numbers + '"');
  return for_good(rule.most_entries == 1 ? numbers : '[' + numbers + ']');
}

int32_t kind_of(const Rule& rule) {
  switch (rule.kind) {
    case Rule::Kind::flag: return ROIKIT_FLAG;
    case Rule::Kind::whole: return ROIKIT_WHOLE;
    case Rule::Kind::word: return ROIKIT_WORD;
    case Rule::Kind::finite:
    case Rule::Kind::positive:
    case Rule::Kind::at_least: break;
  }
  return ROIKIT_REAL;
}

std::pair<double, double> range_of(const Rule& rule) {
  if (rule.kind == Rule::Kind::flag) return {0, 1};
  if (rule.kind == Rule::Kind::positive) return {FLT_TRUE_MIN, FLT_MAX};
  if (rule.kind != Rule::Kind::finite) return {rule.least, rule.most};
  return {std::max<double>(rule.least, -FLT_MAX), std::min<double>(rule.most, FLT_MAX)};
}

}  // namespace

size_t roikit_operator_count() {
  size_t count = 0;
  guarded([&] { count = registry().size(); });
  return count;
}

roikit_status roikit_operator_get(size_t index, roikit_operator_info* info) {
  return guarded([&] {
    check_index("index", index, registry().size());
    const OperatorSchema& schema = registry()[index];
    give(info, {.name = for_good(schema.name), .dialects = schema.dialects.size()}, "info");
  });
}

roikit_status roikit_operator_dialect(const char* op, size_t index, roikit_dialect_info* info) {
  return guarded([&] {
    const std::vector<DialectSchema>& all = find_operator(&given(op, "op")).dialects;
    check_index("index", index, all.size());
    give(info,
         {.name = for_good(name(all[index].dialect)), .attributes = all[index].attributes.size()},
         "info");
  });
}

roikit_status roikit_operator_attribute(const char* op, const char* dialect, size_t index,
                                        roikit_attribute_info* info) {
  return guarded([&] {
    const std::vector<AttributeSchema>& all =
        find_operator(&given(op, "op")).in(parse<Dialect>(&given(dialect, "dialect"))).attributes;
    check_index("index", index, all.size());
    const auto& [its_name, field, details] = all[index];
    const Rule& rule = field.rule;
    give(info,
         {.name = for_good(its_name),
          .kind = kind_of(rule),
          .is_required = details.fallback || details.optional ? 0 : 1,
          .fewest_entries = rule.fewest_entries,
          .most_entries = rule.most_entries,
          .least = range_of(rule).first,
          .most = range_of(rule).second,
          .words = for_good(fmt::format("{}", fmt::join(rule.words, " "))),
          .fallback = as_json(details.fallback, rule),
          .example = as_json(details.example ? details.example : details.fallback, rule)},
         "info");
  });
}
