#include "perf/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace roikit::perf {

void print_table(const std::vector<Row>& rows) {
  fmt::print("{}\n  {:<9}{:<9}{:<11}{:<16}{:>7}{:>11}{:>11}{:>11}{:>9}\n", rows.front().workload,
             "layout", "out", "precision", "implementation", "threads", "best ms", "median ms",
             "floor ms", "x floor");
  for (const Row& row : rows) {
    const PrimitiveDesc& desc = row.desc;
    fmt::print("  {:<9}{:<9}{:<11}{:<16}{:>7}{:>11.4f}{:>11.4f}{}\n", name(desc.layout),
               name(desc.out_layout), name(desc.precision), desc.implementation, row.threads,
               row.timing.best_ms, row.timing.median_ms,
               row.floor_ms > 0 ? fmt::format("{:>11.4f}{:>9.2f}", row.floor_ms,
                                              row.timing.best_ms / row.floor_ms)
                                : "  " + row.step);
  }
  std::fflush(stdout);
}

void print_json(const std::vector<Row>& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const Row& row : rows) {
    list.push_back({{"workload", row.workload},
                    {"layout", name(row.desc.layout)},
                    {"out_layout", name(row.desc.out_layout)},
                    {"precision", name(row.desc.precision)},
                    {"device", name(row.desc.device)},
                    {"implementation", row.desc.implementation},
                    {"threads", row.threads},
                    {"ms", row.timing.best_ms},
                    {"median_ms", row.timing.median_ms},
                    {"floor_ms", row.floor_ms},
                    {"estimated_ms", row.desc.cost / 1e3},
                    {"create_ms", row.create_ms},
                    {"scratch_bytes", row.scratch_bytes}});
    if (!row.step.empty()) list.back()["step"] = row.step;
  }
  // A workload's name comes from a file name, which need not be UTF-8.
  fmt::print("{}\n", list.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace roikit::perf
