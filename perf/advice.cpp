#include "perf/advice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "perf/cases/trial.hpp"

namespace roikit::perf {
namespace {

using Rows = std::vector<const Row*>;
using RoundsOf = const std::vector<double>& (*)(const Row&);

const std::vector<double>& alone(const Row& row) { return row.timing.rounds_ms; }
const std::vector<double>& with_reorders(const Row& row) { return row.rounds_with_reorders_ms; }

// Whether `a` won nearly every round. A smaller lead than the margin can come from where a process
// happens to get its pages, and so would not show again.
bool is_clearly_faster(const std::vector<double>& a, const std::vector<double>& b) {
  constexpr double margin = 0.05;
  constexpr std::size_t rounds_for_each_excused = 8;
  const std::size_t rounds = std::min(a.size(), b.size());
  std::size_t not_won = 0;
  for (std::size_t i = 0; i < rounds; ++i) not_won += a[i] * (1 + margin) < b[i] ? 0 : 1;
  return not_won <= rounds / rounds_for_each_excused;
}

// The rows that no other clearly beats. They are in an order that does not depend on the times, so
// that a tie gets the same advice on every run: the one that asks least of the user comes first.
Rows unbeaten(const Rows& rows, RoundsOf rounds_of) {
  Rows left = rows;
  std::erase_if(left, [&](const Row* row) {
    return std::ranges::any_of(rows, [&](const Row* other) {
      return is_clearly_faster(rounds_of(*other), rounds_of(*row));
    });
  });
  if (left.empty()) left = rows;  // each beat another, in a circle
  std::ranges::sort(left, {}, [](const Row* row) {
    return std::tuple(row->reorder_ms > 0, row->threads, row->desc.cost,
                      cases::describe(row->desc));
  });
  return left;
}

template <class Passes>
Rows rows_where(const Table& table, Passes passes) {
  Rows rows;
  for (const Row& row : table) {
    if (passes(row)) rows.push_back(&row);
  }
  return rows;
}

std::string on_threads(const Row& row) {
  if (row.desc.device != Device::cpu) return "";
  return fmt::format(" on {} thread{}", row.threads, row.threads == 1 ? "" : "s");
}

std::string name_of(const Row& row) { return cases::describe(row.desc) + on_threads(row); }

std::string ties_of(const Rows& tied) {
  constexpr std::size_t most_named = 2;
  if (tied.size() == 1) return "";
  if (tied.size() > 1 + most_named) return fmt::format(" It ties with {} others.", tied.size() - 1);
  std::vector<std::string> names(tied.size() - 1);
  std::transform(tied.begin() + 1, tied.end(), names.begin(),
                 [](const Row* row) { return name_of(*row); });
  return fmt::format(" It ties with {}.", fmt::join(names, " and "));
}

std::string as_cpp(const Options& options) {
  std::vector<std::string> members;
  const auto add = [&](std::string_view member, std::string_view type, const auto& value) {
    if (value) members.push_back(fmt::format(".{} = {}::{}", member, type, name(*value)));
  };
  add("layout", "Layout", options.layout);
  add("out_layout", "Layout", options.out_layout);
  add("precision", "DataType", options.precision);
  add("device", "Device", options.device);
  if (options.max_isa != Isa::best) add("max_isa", "Isa", std::optional(options.max_isa));
  add("out_precision", "DataType", options.out_precision);
  return fmt::format("Options{{{}}}", fmt::join(members, ", "));
}

std::string layouts_of(const Row& whole) {
  if (!whole.options.layout) return "the graph's own layouts";
  return fmt::format("{} throughout", name(*whole.options.layout));
}

// As for one node, the precision is not for the tool to change.
Advice advise_on_graph(const Table& table) {
  const Rows totals = rows_where(table, [](const Row& row) { return row.step.empty(); });
  Rows alike = totals;
  std::erase_if(
      alike, [&](const Row* row) { return row->desc.precision != table.front().desc.precision; });
  const Row &best = *unbeaten(alike, alone).front(), &of_all = *unbeaten(totals, alone).front();
  std::string line = fmt::format("Use {}{}: {:.3g} ms with any reorders from {}", layouts_of(best),
                                 on_threads(best), best.timing.best_ms, name(best.from));
  const Rows steps = rows_where(table, [&](const Row& row) {
    return !row.step.empty() && row.threads == best.threads &&
           row.options.layout == best.options.layout;
  });
  if (!steps.empty()) {
    const Row* slowest =
        std::ranges::max(steps, {}, [](const Row* row) { return row->timing.best_ms; });
    line += fmt::format(", of which {} takes the most", slowest->step);
  }
  if (of_all.desc.precision != best.desc.precision &&
      is_clearly_faster(alone(of_all), alone(best))) {
    line += fmt::format("; {} with {} takes {:.3g} ms", name(of_all.desc.precision),
                        layouts_of(of_all), of_all.timing.best_ms);
  }
  if (best.options.layout)
    line += fmt::format(". To get it, give all nodes {}", as_cpp(best.options));
  return {&best, line + "."};
}

}  // namespace

Advice advise(const Table& table) {
  if (table.front().is_of_graph()) return advise_on_graph(table);
  // The first row has the widest precision, and the CPU if there is a row for it. Neither is for
  // the tool to change, so others are only mentioned.
  const PrimitiveDesc& own = table.front().desc;
  const Rows alike = rows_where(table, [&](const Row& row) {
    return row.desc.precision == own.precision && row.desc.device == own.device;
  });
  const Rows tied = unbeaten(alike, with_reorders);
  const Row &best = *tied.front(), &bare = *unbeaten(alike, alone).front(),
            &of_all = *unbeaten(rows_where(table, [](const Row&) { return true; }), alone).front();
  std::string line =
      fmt::format("Use {}: {:.3g} ms", name_of(best), best.timing.best_ms + best.reorder_ms);
  if (best.reorder_ms > 0) line += fmt::format(" with the reorders from {}", name(best.from));
  if (bare.reorder_ms > 0 && is_clearly_faster(alone(bare), with_reorders(best))) {
    line += fmt::format(", or {:.3g} ms if your data can be in {}", bare.timing.best_ms,
                        name(bare.desc.layout));
  }
  if (std::ranges::all_of(
          alike, [&](const Row* row) { return is_clearly_faster(alone(of_all), alone(*row)); })) {
    line += fmt::format("; the fastest is {}, at {:.3g} ms", cases::describe(of_all.desc),
                        of_all.timing.best_ms);
  }
  return {&best,
          fmt::format("{}.{} To get it, pass {}.", line, ties_of(tied), as_cpp(best.options))};
}

}  // namespace roikit::perf
