#include "perf/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "perf/advice.hpp"
#include "perf/cases/text.hpp"

namespace roikit::perf {
namespace {

// JSON has no infinity, so that is text, which attributes may be too.
nlohmann::ordered_json json_of(double number) {
  if (!std::isfinite(number)) return fmt::format("{}", number);
  constexpr double exact_integers = 0x1p53;
  if (number == std::floor(number) && std::abs(number) < exact_integers)
    return static_cast<std::int64_t>(number);
  return number;
}

nlohmann::ordered_json json_of(const Attribute& attribute) {
  if (attribute.text() != nullptr) return *attribute.text();
  auto list = nlohmann::ordered_json::array();
  for (const double number : *attribute.numbers()) list.push_back(json_of(number));
  return list.size() == 1 ? list.front() : list;
}

nlohmann::ordered_json json_of(const Row& row) {
  auto attributes = nlohmann::ordered_json::object(), shapes = nlohmann::ordered_json::array();
  for (const auto& [key, value] : row.subject.attributes) attributes[key] = json_of(value);
  for (const Shape& shape : row.subject.shapes)
    shapes.push_back(std::vector(shape.begin(), shape.end()));
  nlohmann::ordered_json object{
      {"workload", row.subject.workload},
      {"layout", name(row.desc.layout)},
      {"out_layout", name(row.desc.out_layout)},
      {"precision", name(row.desc.precision)},
      {"out_precision", name(row.options.out_precision.value_or(row.desc.precision))},
      {"device", name(row.desc.device)},
      {"implementation", row.desc.implementation},
      {"threads", row.threads},
      {"cold", row.cold},
      {"ms", row.timing.best_ms},
      {"median_ms", row.timing.median_ms},
      {"spread", row.timing.spread},
      {"gb_per_s", row.bytes == 0 ? 0 : row.gigabytes_a_second()},
      {"floor_ms", row.floor_ms},
      {"from_layout", name(row.from)},
      {"reorder_ms", row.reorder_ms},
      {"estimated_ms", row.desc.cost / 1e3},
      {"create_ms", row.create_ms},
      {"scratch_bytes", row.scratch_bytes}};
  if (!row.step.empty()) object["step"] = row.step;
  object["op"] = row.subject.op;
  object["dialect"] = row.subject.dialect;
  object["attributes"] = attributes;
  object["input_shapes"] = shapes;
  return object;
}

}  // namespace

std::vector<std::string> headings(const Table& table) {
  std::vector<std::string> all{"layout",  "out",     "precision", "implementation",
                               "threads", "best ms", "median ms", "spread"};
  if (table.front().is_of_graph()) {
    all.emplace_back("step");
  } else {
    all.insert(all.end(), {"GB/s", "floor ms", "x floor",
                           fmt::format("+ms from {}", name(table.front().from))});
  }
  return all;
}

std::string precisions_of(const Row& row) {
  const std::string own(name(row.desc.precision));
  return row.options.out_precision ? fmt::format("{}>{}", own, name(*row.options.out_precision))
                                   : own;
}

std::vector<std::string> cells(const Row& row) {
  const auto ms = [](double time) {
    return fmt::format("{:.{}f}", time, time < 0.1 ? 4 : time < 10 ? 3 : 2);
  };
  const PrimitiveDesc& desc = row.desc;
  std::vector<std::string> all{std::string(name(desc.layout)),
                               std::string(name(desc.out_layout)),
                               precisions_of(row),
                               desc.implementation,
                               desc.device == Device::cpu ? std::to_string(row.threads) : "-",
                               ms(row.timing.best_ms),
                               ms(row.timing.median_ms),
                               fmt::format("{:.0f}%", 100 * row.timing.spread)};
  if (row.is_of_graph()) {
    all.push_back(row.step.empty() ? "all" : row.step);
  } else {
    all.insert(all.end(), {fmt::format("{:.1f}", row.gigabytes_a_second()), ms(row.floor_ms),
                           fmt::format("{:.2f}", row.timing.best_ms / row.floor_ms),
                           row.reorder_ms > 0 ? ms(row.reorder_ms) : "-"});
  }
  return all;
}

std::string title(const Table& table) {
  return table.front().subject.workload + (table.front().cold ? ", from cold caches" : "");
}

std::string subtitle(const Table& table) {
  const Subject& subject = table.front().subject;
  if (table.front().is_of_graph()) return "";
  std::string line = fmt::format("{} ({})", subject.op, subject.dialect);
  for (const auto& [key, value] : subject.attributes) {
    const nlohmann::ordered_json json = json_of(value);
    line += fmt::format(" {}={}", key, json.is_string() ? json.get<std::string>() : json.dump());
  }
  return line;
}

void print_table(const Table& table) {
  std::vector<std::vector<std::string>> lines{headings(table)};
  for (const Row& row : table) lines.push_back(cells(row));
  std::vector<std::size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  fmt::print("{}\n", title(table));
  if (!table.front().is_of_graph()) fmt::print("{}\n", subtitle(table));
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (lines[0][i] == "step") {
        fmt::print("  {}", line[i]);
      } else {
        fmt::print(fmt::runtime(i < text_columns ? "  {:<{}}" : "  {:>{}}"), line[i], widths[i]);
      }
    }
    fmt::print("\n");
  }
  fmt::print("{}\n", advise(table).line);
  std::fflush(stdout);
}

nlohmann::ordered_json as_json(const std::vector<Table>& tables) {
  auto list = nlohmann::ordered_json::array();
  for (const Table& table : tables) {
    const Row* advised = advise(table).row;
    for (const Row& row : table) {
      list.push_back(json_of(row));
      list.back()["advised"] = &row == advised;
    }
  }
  return list;
}

void print_csv(const std::vector<Table>& tables) {
  bool first = true;
  for (nlohmann::ordered_json row : as_json(tables)) {
    // Every line has the same columns.
    const std::string step = row.value("step", "");
    row.erase("step");
    row["step"] = step;
    std::vector<std::string> keys, values;
    for (const auto& [key, value] : row.items()) {
      keys.push_back(key);
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      values.push_back(value.is_number() || value.is_boolean() ? text : cases::csv_text(text));
    }
    if (std::exchange(first, false)) fmt::print("{}\n", fmt::join(keys, ","));
    fmt::print("{}\n", fmt::join(values, ","));
  }
}

}  // namespace roikit::perf
