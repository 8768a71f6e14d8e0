// roikit check
#include <fmt/core.h>

#include <map>

#include "cli/commands.hpp"
#include "perf/cases/compare.hpp"

namespace roikit::cli {

int check(const Request& request) {
  using Kind = cases::Verdict::Kind;
  const std::map<Kind, std::string_view> words{
      {Kind::passed, "ok"}, {Kind::failed, "FAILED"}, {Kind::skipped, "skipped"}};
  std::map<Kind, int> counts;
  bool unreadable = false;
  for (const auto& path : cases::find_cases(request.paths)) {
    try {
      const cases::Case one = cases::read_case(path);
      const cases::Verdict verdict = cases::check_case(one, request.options, request.threads);
      fmt::print("{:<8}{}: {}\n", words.at(verdict.kind), one.name, verdict.detail);
      ++counts[verdict.kind];
    } catch (const Error& error) {
      fmt::print(stderr, "roikit: {}\n", error.what());
      unreadable = true;
      ++counts[Kind::failed];
    }
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed, {} skipped\n", counts[Kind::passed], counts[Kind::failed],
             counts[Kind::skipped]);
  if (unreadable) return refused;
  return counts[Kind::failed] == 0 && counts[Kind::passed] > 0 ? success : check_failed;
}

}  // namespace roikit::cli
