// Times every route of the pooling kernels on drawn shapes, for perf/fit_costs.py. It prints a line
// of JSON for each: the shape, the route, the amount of each kind of work, and the time.
//
// usage: roikit_route_times SHAPES SEED
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <roikit/roikit.hpp>

#include "layouts/strides.hpp"
#include "runtime/context.hpp"
#include "runtime/probe.hpp"
#include "src/graph/staging.hpp"

namespace roikit {
namespace {

// Makes the kernels take one route, and notes what they think of each.
class RouteForcer final : public Probe {
 public:
  struct Estimate {
    std::vector<double> work;
    double cycles;
  };

  std::int64_t task_at(std::int64_t turn, std::int64_t /*tasks*/) override { return turn; }
  void took(std::string_view route) override {
    in_chunks = in_chunks || route == "planned in chunks";
  }
  double weigh(std::string_view route, std::span<const double> work, double cycles) override {
    estimates[route] = {{work.begin(), work.end()}, cycles};
    constexpr double prohibitive = 1e20;
    return forced.empty() || route == forced ? cycles : prohibitive;
  }

  std::string_view forced;
  std::map<std::string_view, Estimate> estimates;
  bool in_chunks = false;  // the estimates are then of the last chunk alone
};

struct Drawn {
  std::string name;
  NodePtr node;
  Tensor x, rois;
};

// Null if the tensors would be too large to time quickly.
std::optional<Drawn> draw(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<int> values) {
    return values.begin()[random() % values.size()];
  };
  const int kind = one_of({0, 0, 1, 2, 3, 4}), bins = one_of({1, 2, 3, 7, 7, 14, 28});
  const std::int64_t boxes = one_of({1, 10, 30, 100, 300, 1000}),
                     depth = one_of({1, 3, 8, 21, 64, 81, 256, 1024}),
                     height = one_of({7, 25, 38, 64, 100, 200, 400}),
                     width = height * one_of({2, 3, 4}) / 2;
  const std::int64_t channels = depth * (kind >= 3 ? bins * bins : 1);
  constexpr std::int64_t most_elements = 16 << 20;
  if (channels * height * width > most_elements || boxes * depth * bins * bins > most_elements)
    return std::nullopt;

  constexpr std::array operators{"RoiAlign", "RoiAlign", "RoiPool", "PsRoiPool", "PsRoiAlign"};
  Attributes attributes{{"output_size", bins}};
  if (kind == 0 || kind == 4) attributes["sampling_ratio"] = 2;
  Drawn drawn{.name = fmt::format("{} {} {}x{}x{}, {} boxes, {} bins", operators.at(kind), kind,
                                  depth, height, width, boxes, bins),
              .node = make_node(operators.at(kind), Dialect::torchvision, attributes),
              .x = graph::normal_tensor({1, channels, height, width}, 0),
              .rois = Tensor({{boxes, 5}})};
  // Sides are spread evenly in their logarithm, from a thirtieth of the map to two thirds.
  std::uniform_real_distribution<float> unit(0, 1);
  for (float* box = drawn.rois.data<float>(); box != drawn.rois.data<float>() + 5 * boxes;
       box += 5) {
    const float size = std::pow(20.F, unit(random)) / 30;
    box[0] = 0;
    for (int axis = 0; axis < 2; ++axis) {
      const auto pixels = static_cast<float>(axis == 0 ? width : height);
      const float side = pixels * size * (0.6F + 0.8F * unit(random));
      box[1 + axis] = (pixels - side) * unit(random);
      box[3 + axis] = box[1 + axis] + side;
    }
  }
  return drawn;
}

double best_microseconds(const std::function<void()>& work) {
  constexpr int fewest_runs = 3;
  constexpr double enough = 2000;
  double best = INFINITY, total = 0;
  for (int run = 0; run < fewest_runs || total < enough; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
    total += time.count();
  }
  return best;
}

void time_routes(const Drawn& drawn, DataType type, Layout layout, Context& context) {
  const Tensor x = graph::converted(drawn.x, type, layout);
  const Primitive primitive = drawn.node->prepare({x.desc(), drawn.rois.desc()});
  const Tensor y(primitive.output_desc(0, {x, drawn.rois}));
  const auto run = [&] { primitive.execute(context, {x, drawn.rois}, {y}); };
  RouteForcer forcer;
  state_of(context).probe = &forcer;
  run();
  for (const auto& [route, estimate] : decltype(forcer.estimates)(forcer.estimates)) {
    constexpr double too_many_cycles = 6e7;
    if (estimate.cycles > too_many_cycles) continue;
    forcer.forced = route;
    forcer.in_chunks = false;
    const double time = best_microseconds(run);
    if (forcer.in_chunks) continue;
    fmt::print(R"({{"shape": "{}, {}", "layout": "{}", "route": "{}", "us": {}, "work": [{}]}})"
               "\n",
               drawn.name, name(type), name(layout), route, time,
               fmt::join(forcer.estimates[route].work, ", "));
  }
  state_of(context).probe = nullptr;
}

}  // namespace
}  // namespace roikit

int main(int count, char** arguments) try {
  using namespace roikit;  // NOLINT(google-build-using-namespace)
  if (count != 3) throw std::invalid_argument("usage: roikit_route_times SHAPES SEED");
  std::mt19937 random(std::stoi(arguments[2]));
  Context context = Context::with_threads(1);
  for (int left = std::stoi(arguments[1]); left > 0;) {
    const std::optional<Drawn> drawn = draw(random);
    if (!drawn) continue;
    const DataType type = --left % 4 == 0 ? DataType::bf16 : DataType::f32;
    for (const Layout layout : all_layouts) time_routes(*drawn, type, layout, context);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
