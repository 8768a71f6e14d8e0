// The drop-in beside OpenCV's own layers, on one thread. A counter is OpenCV's best time over
// roikit's.
#include <benchmark/benchmark.h>

#include "perf/peers/opencv_heads.hpp"
#include "roikit/opencv.hpp"

namespace roikit {
namespace {

void compare(benchmark::State& state, peers::OpenCvHead (*make)()) {
  cv::setNumThreads(1);
  std::array heads{make(), make()};
  heads[0].run();  // which makes its layers
  opencv::register_layers();
  heads[1].run();
  opencv::unregister_layers();
  std::array best{heads[0].times(), heads[1].times()};
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < heads.size(); ++i) {
      heads.at(i).run();
      for (const auto& [layer, ms] : heads.at(i).times())
        best.at(i)[layer] = std::min(best.at(i)[layer], ms);
    }
  }
  for (const auto& [layer, ms] : best[0]) state.counters[layer] = ms / best[1][layer];
}

peers::OpenCvHead ssd() { return peers::ssd_head(1, 38, 21); }
peers::OpenCvHead rfcn() { return peers::rfcn_head(50, 76, 21); }
BENCHMARK_CAPTURE(compare, ssd, ssd)->Iterations(30);
BENCHMARK_CAPTURE(compare, rfcn, rfcn)->Iterations(10);

}  // namespace
}  // namespace roikit
