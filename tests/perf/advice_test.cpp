// The perf tool's advice, on made-up times.
#include "perf/advice.hpp"

#include <gtest/gtest.h>

namespace roikit::perf {
namespace {

// The user's own layout is planar, and the others pay a little for their reorders.
Row row_of(Layout layout, const std::vector<double>& rounds_ms) {
  Row row{.subject = {.workload = "made up", .op = "RoiAlign"},
          .desc = {.implementation = "jit_avx2", .layout = layout, .out_layout = layout},
          .threads = 1,
          .timing = timing_of(rounds_ms),
          .reorder_ms = layout == Layout::ncsp ? 0 : 1e-3,
          .rounds_with_reorders_ms = rounds_ms,
          .options = {.layout = layout}};
  row.timing.rounds_ms = rounds_ms;
  return row;
}

const std::vector<double> with_a_slow_spell{10, 10, 10, 30, 30, 30, 10, 10, 10};

TEST(Advice, FollowsALeadThatHoldsRoundAfterRound) {
  const Table table{row_of(Layout::ncsp, with_a_slow_spell),
                    row_of(Layout::nspc, {8, 8, 8, 24, 24, 24, 24, 8, 8})};
  EXPECT_EQ(advise(table).line,
            "Use jit_avx2 f32 nspc>nspc on 1 thread: 8 ms with the reorders from ncsp. To get it, "
            "pass Options{.layout = Layout::nspc}.");
}

TEST(Advice, CallsALuckyRoundOrASmallLeadATieAndKeepsTheUsersLayout) {
  for (const std::vector<double>& rounds : {std::vector<double>{5, 9, 11, 25, 33, 35, 9, 11, 10},
                                            {9.8, 9.8, 9.8, 29, 29, 29, 9.8, 9.8, 9.8}}) {
    const Table table{row_of(Layout::nspc, rounds), row_of(Layout::ncsp, with_a_slow_spell)};
    const Advice advice = advise(table);
    EXPECT_EQ(advice.row, &table[1]);
    EXPECT_NE(advice.line.find("It ties with jit_avx2 f32 nspc>nspc"), std::string::npos)
        << advice.line;
  }
}

TEST(Measure, TakesTurns) {
  std::vector<int> turns;
  const auto contestant = [&](int id) -> Contestant {
    return {[&turns, id](int calls) {
      if (turns.empty() || turns.back() != id) turns.push_back(id);
      return 0.01 * (id + 1) * calls;
    }};
  };
  const std::vector<Timing> timings =
      measure(std::array{contestant(0), contestant(1)}, [](double) {});
  EXPECT_GE(turns.size(), 9);
  EXPECT_EQ(timings[0].rounds_ms, std::vector(9, 10.0));
  EXPECT_EQ(timings[1].best_ms, 20);
}

}  // namespace
}  // namespace roikit::perf
