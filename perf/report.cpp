#include "perf/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "perf/cases/text.hpp"
#include "perf/cases/trial.hpp"

namespace roikit::perf {
namespace {

bool is_of_graph(const Row& row) { return row.desc.implementation == "graph" || !row.step.empty(); }

// The row of least time among those that pass.
template <class Time, class Passes>
const Row* least(const Table& table, Time time, Passes passes) {
  const Row* best = nullptr;
  for (const Row& row : table) {
    if (passes(row) && (best == nullptr || time(row) < time(*best))) best = &row;
  }
  return best;
}

double alone(const Row& row) { return row.timing.best_ms; }
double with_reorders(const Row& row) { return row.timing.best_ms + row.reorder_ms; }

std::string on_threads(const Row& row) {
  if (row.desc.device != Device::cpu) return "";
  return fmt::format(" on {} thread{}", row.threads, row.threads == 1 ? "" : "s");
}

std::string advice_on_graph(const Table& table) {
  const Row& whole = *least(table, alone, [](const Row& row) { return row.step.empty(); });
  const Row* slowest = least(
      table, [](const Row& row) { return -alone(row); },
      [&](const Row& row) { return !row.step.empty() && row.threads == whole.threads; });
  return fmt::format("Use these descriptors{}: {:.3g} ms{}.", on_threads(whole), alone(whole),
                     slowest == nullptr ? "" : ", of which " + slowest->step + " takes the most");
}

nlohmann::ordered_json json_of(const Row& row) {
  nlohmann::ordered_json object{{"workload", row.workload},
                                {"layout", name(row.desc.layout)},
                                {"out_layout", name(row.desc.out_layout)},
                                {"precision", name(row.desc.precision)},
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
  return object;
}

}  // namespace

std::vector<std::string> headings(const Table& table) {
  std::vector<std::string> all{"layout",  "out",     "precision", "implementation",
                               "threads", "best ms", "median ms", "spread"};
  if (is_of_graph(table.front())) {
    all.emplace_back("step");
  } else {
    all.insert(all.end(), {"GB/s", "floor ms", "x floor",
                           fmt::format("+ms from {}", name(table.front().from))});
  }
  return all;
}

std::vector<std::string> cells(const Row& row) {
  const auto ms = [](double time) {
    return fmt::format("{:.{}f}", time, time < 0.1 ? 4 : time < 10 ? 3 : 2);
  };
  const PrimitiveDesc& desc = row.desc;
  std::vector<std::string> all{std::string(name(desc.layout)),
                               std::string(name(desc.out_layout)),
                               std::string(name(desc.precision)),
                               desc.implementation,
                               desc.device == Device::cpu ? std::to_string(row.threads) : "-",
                               ms(row.timing.best_ms),
                               ms(row.timing.median_ms),
                               fmt::format("{:.0f}%", 100 * row.timing.spread)};
  if (is_of_graph(row)) {
    all.push_back(row.step.empty() ? "all" : row.step);
  } else {
    all.insert(all.end(), {fmt::format("{:.1f}", row.gigabytes_a_second()), ms(row.floor_ms),
                           fmt::format("{:.2f}", row.timing.best_ms / row.floor_ms),
                           row.reorder_ms > 0 ? ms(row.reorder_ms) : "-"});
  }
  return all;
}

std::string advice(const Table& table) {
  if (is_of_graph(table.front())) return advice_on_graph(table);
  // The first row has the widest precision, and the CPU if there is a row for it. Neither is for
  // the tool to change, so others are only mentioned.
  const PrimitiveDesc& own = table.front().desc;
  const auto as_it_is = [&](const Row& row) {
    return row.desc.precision == own.precision && row.desc.device == own.device;
  };
  const Row &best = *least(table, with_reorders, as_it_is), &bare = *least(table, alone, as_it_is),
            &of_all = *least(table, alone, [](const Row&) { return true; });
  std::string line = fmt::format("Use {}{}: {:.3g} ms", cases::describe(best.desc),
                                 on_threads(best), with_reorders(best));
  if (best.reorder_ms > 0) line += fmt::format(" with the reorders from {}", name(best.from));
  constexpr double worth_a_mention = 0.9;
  if (alone(bare) < worth_a_mention * with_reorders(best))
    line += fmt::format(", or {:.3g} ms if your data can be in {}", alone(bare),
                        name(bare.desc.layout));
  if (alone(of_all) < worth_a_mention * alone(bare))
    line += fmt::format("; the fastest is {}, at {:.3g} ms", cases::describe(of_all.desc),
                        alone(of_all));
  return line + ".";
}

void print_table(const Table& table) {
  std::vector<std::vector<std::string>> lines{headings(table)};
  for (const Row& row : table) lines.push_back(cells(row));
  std::vector<std::size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  fmt::print("{}{}\n", table.front().workload, table.front().cold ? ", from cold caches" : "");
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
  fmt::print("{}\n", advice(table));
  std::fflush(stdout);
}

nlohmann::ordered_json as_json(const std::vector<Table>& tables) {
  auto list = nlohmann::ordered_json::array();
  for (const Table& table : tables) {
    for (const Row& row : table) list.push_back(json_of(row));
  }
  return list;
}

void print_csv(const std::vector<Table>& tables) {
  bool first = true;
  for (nlohmann::ordered_json row : as_json(tables)) {
    row.emplace("step", "");
    std::vector<std::string> keys, values;
    for (const auto& [key, value] : row.items()) {
      keys.push_back(key);
      values.push_back(value.is_string() ? cases::csv_text(value.get<std::string>())
                                         : value.dump());
    }
    if (std::exchange(first, false)) fmt::print("{}\n", fmt::join(keys, ","));
    fmt::print("{}\n", fmt::join(values, ","));
  }
}

}  // namespace roikit::perf
