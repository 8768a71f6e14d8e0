#include "perf/regressions.hpp"

#include <fmt/format.h>

#include "base/fail.hpp"
#include "perf/report.hpp"
#include "src/files/json.hpp"

namespace roikit::perf {
namespace {

using namespace files;  // NOLINT(google-build-using-namespace)

SavedRun::Entries entries_of(const Json& rows) {
  SavedRun::Entries all;
  for (const Json& row : as_list(rows, "the file")) {
    if (!row.is_object()) refuse(row, "a row", "an object");
    const auto text = [&](const char* key) { return as_string(member(row, key), key); };
    const auto number = [&](const char* key) { return as_number(member(row, key), key); };
    std::string precisions = text("precision");
    if (row.contains("out_precision") && text("out_precision") != precisions)
      precisions = fmt::format("{}>{}", precisions, text("out_precision"));
    const std::string key =
        fmt::format("{}{}: {} {} {}>{}, threads {}{}", text("workload"),
                    row.contains("step") ? ", " + text("step") : "", text("implementation"),
                    precisions, text("layout"), text("out_layout"), number("threads"),
                    row.value("cold", Json(false)) == true ? ", cold" : "");
    if (!(number("ms") >= 0)) refuse(row["ms"], "ms", "0 or more");
    SavedRun::Entry entry{.timing = {number("ms"), number("median_ms"),
                                     row.contains("spread") ? number("spread") : 0}};
    if (row.contains("attributes")) {
      entry.settings = fmt::format("{} {} on {}", text("dialect"), row["attributes"].dump(),
                                   member(row, "input_shapes").dump());
    }
    all.emplace(key, entry);
  }
  return all;
}

// Even the best run must be slower than the other's median, by the two spreads and a margin for
// what differs from process to process.
bool is_slower(const Timing& a, const Timing& b) {
  constexpr double margin = 0.1, clock_step_ms = 2e-4;
  return a.best_ms > b.median_ms * (1 + std::max(margin, a.spread + b.spread)) + clock_step_ms;
}

}  // namespace

SavedRun::SavedRun(const std::filesystem::path& path)
    : name_(path.string()), rows_(within(name_, [&] { return entries_of(read_json(path)); })) {}

bool SavedRun::has_regressions(const std::vector<Table>& tables, std::FILE* out) const {
  int slower = 0, faster = 0, same = 0, unmatched = 0;
  Entries unused = rows_;
  for (const auto& [key, now] : entries_of(Json(as_json(tables)))) {
    const auto [first, end] = unused.equal_range(key);
    const auto match = std::find_if(first, end, [&settings = now.settings](const auto& saved) {
      return !saved.second.settings || saved.second.settings == settings;
    });
    if (match == end) {
      ++unmatched;
      if (first != end) {
        fmt::print(out, "{:<12}{}: it has {}, and had {}\n", "unlike", key, now.settings.value(),
                   first->second.settings.value());
      }
      continue;
    }
    const Timing before = unused.extract(match).mapped().timing;
    const bool worse = is_slower(now.timing, before), better = is_slower(before, now.timing);
    ++(worse ? slower : better ? faster : same);
    if (worse || better)
      fmt::print(out, "{:<12}{}: {:.4g} ms, was {:.4g}\n", worse ? "REGRESSION" : "faster", key,
                 now.timing.best_ms, before.best_ms);
  }
  if (slower + faster + same == 0)
    fail(
        "--compare: {} has no row that this run has; some must be alike in name, descriptor, "
        "attributes and shapes",
        name_);
  fmt::print(out, "{} slower, {} faster, {} within the noise, {} not in {}\n", slower, faster, same,
             unmatched, name_);
  return slower > 0;
}

}  // namespace roikit::perf
