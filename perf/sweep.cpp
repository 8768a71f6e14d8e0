#include "perf/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/cases/text.hpp"
#include "perf/floor/floor.hpp"
#include "runtime/operator.hpp"
#include "src/graph/staging.hpp"

namespace roikit::perf {
namespace {

std::vector<PrimitiveDesc> worth_timing(const Node& node, Descs inputs, Options options) {
  // OpenCL is often the CPU again, only far slower, and few maps fit into its images.
  const bool images = options.layout == Layout::rgba;
  if (images && !options.device) options.device = Device::opencl;
  std::vector<PrimitiveDesc> descs =
      cases::descriptors_on({Device::cpu, Device::cuda}, node, inputs, options);
  const bool keeps_layout =
      !options.out_layout && node.outputs().front().role == PortRole::features;
  std::erase_if(descs, [&](const PrimitiveDesc& desc) {
    return (keeps_layout && desc.layout != desc.out_layout) ||
           (desc.layout == Layout::rgba && !images);
  });
  if (descs.empty())
    fail("no descriptor has layout {} in and out", name(options.layout.value_or(Layout::ncsp)));
  const auto is_ref = [](const PrimitiveDesc& desc) { return desc.implementation == "ref"; };
  if (options.max_isa == Isa::ref) return descs;
  const auto is_vector_code = [&](const PrimitiveDesc& desc) {
    return desc.device == Device::cpu && !is_ref(desc);
  };
  if (std::any_of(descs.begin(), descs.end(), is_vector_code)) std::erase_if(descs, is_ref);
  return descs;
}

// What the reference gives in each precision. Errors of rounding grow with the largest value.
class Judge {
 public:
  Judge(const Node& node, const cases::Case& workload, int threads)
      : node_(node), workload_(workload), threads_(threads) {}

  void verify(const std::vector<Tensor>& outputs, const PrimitiveDesc& desc) {
    if (precision_ != desc.precision) {
      precision_ = desc.precision;
      want_ = cases::reference_outputs(node_, workload_.inputs, desc.precision, threads_);
      float largest = 1;
      for (const Tensor& output : want_) {
        if (!is_real(output.type())) continue;
        for (int64_t i = 0; i < output.shape().elements(); ++i) {
          const float size = std::abs(output.data<float>()[i]);
          if (size > largest && size < INFINITY) largest = size;
        }
      }
      const cases::Tolerance stated = workload_.tolerance.value_or(cases::Tolerance{});
      tolerance_ = {std::max(stated.absolute, 2e-5 + 1e-6 * largest),
                    std::max(stated.relative, 1e-5), true};
    }
    if (const std::string why = cases::difference(outputs, want_, tolerance_); !why.empty())
      throw WrongAnswer(fmt::format("{}: {}: {}", workload_.name, cases::describe(desc), why));
  }

 private:
  const Node& node_;
  const cases::Case& workload_;
  int threads_;
  std::optional<DataType> precision_;
  std::vector<Tensor> want_;
  cases::Tolerance tolerance_;
};

class Sweep {
 public:
  Sweep(const cases::Case& workload, const Settings& settings)
      : workload_(workload),
        settings_(settings),
        node_(workload.node()),
        judge_(*node_, workload,
               *std::max_element(settings.threads.begin(), settings.threads.end())) {}

  Table run() {
    std::vector<std::pair<PrimitiveDesc, int>> turns;
    for (const PrimitiveDesc& desc :
         worth_timing(*node_, cases::descs_of(workload_.inputs), settings_.options)) {
      for (const int threads : desc.device == Device::cpu ? settings_.threads : std::vector{1})
        turns.emplace_back(desc, threads);
    }
    std::stable_sort(turns.begin(), turns.end(), [](const auto& a, const auto& b) {
      return a.first.precision < b.first.precision;
    });
    Table rows;
    for (const auto& [desc, threads] : turns) {
      settings_.progress(static_cast<double>(rows.size()) / static_cast<double>(turns.size()),
                         cases::describe(desc));
      rows.push_back(time(desc, threads));
    }
    const auto place = [](const Row& row) {
      return std::tuple(row.desc.precision, row.desc.device, row.threads, row.timing.best_ms);
    };
    std::stable_sort(rows.begin(), rows.end(),
                     [&](const Row& a, const Row& b) { return place(a) < place(b); });
    return rows;
  }

 private:
  Row time(const PrimitiveDesc& desc, int threads) {
    const double creation = host_seconds_of([&] { node_->create(desc); });
    cases::Trial trial(*node_, desc, workload_.inputs, threads);
    trial.run();
    judge_.verify(trial.outputs(), desc);

    Context& context = trial.context();
    const std::function<void()> evict = settings_.cold ? evictor(context) : nullptr;
    const TimedCalls work = [&](int calls) { return trial.run(calls); };
    Row row{.workload = cases::as_utf8(workload_.name),
            .desc = desc,
            .threads = context.threads(),
            .timing = evict ? measure_cold(work, evict) : measure(work),
            .cold = settings_.cold};
    row.create_ms = 1e3 * creation;
    row.scratch_bytes = trial.scratch_bytes();

    const auto [floor, is_new] = floors_.try_emplace({desc.device, desc.precision, threads});
    if (is_new) {
      const std::vector<TensorView> planar(workload_.inputs.begin(), workload_.inputs.end());
      const int64_t read =
          dynamic_cast<const Operator&>(*node_).needed_bytes(planar, desc.precision);
      int64_t written = 0;
      for (const Tensor& output : trial.outputs())
        written += output.shape().elements() * static_cast<int64_t>(size_of(output.type()));
      floor->second = {read + written, memory_floor_ms(context, read, written, evict)};
    }
    std::tie(row.bytes, row.floor_ms) = floor->second;

    row.from = settings_.from;
    for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
      if (node_->input(i).role == PortRole::features)
        row.reorder_ms += reorder_ms({desc.input_shapes[i], desc.precision, row.from}, desc.layout,
                                     context, evict);
    }
    // An output of another layout than the input's was asked for as it is.
    if (node_->outputs()[0].role == PortRole::features && !settings_.options.out_layout)
      row.reorder_ms += reorder_ms(trial.outputs()[0].desc(), row.from, context, evict);
    return row;
  }

  double reorder_ms(const TensorDesc& from, Layout to, Context& context,
                    const std::function<void()>& evict) const {
    const Device device = context.device();
    if (from.layout == to || device == Device::opencl) return 0;
    const Primitive primitive =
        make_reorder(from, from.type, to, {.device = device, .max_isa = settings_.options.max_isa});
    const Tensor x = graph::allocated(from.shape, {from.type, from.layout, device}, context),
                 y = graph::allocated(from.shape, {from.type, to, device}, context);
    if (device == Device::cpu) std::fill_n(x.data<char>(), from.bytes(), 1);
    const TimedCalls work = [&](int calls) {
      return graph::seconds_of(context, device, [&] {
        for (int call = 0; call < calls; ++call) primitive.execute(context, {x}, {y});
      });
    };
    return (evict ? measure_cold(work, evict) : measure(work, 0.03)).best_ms;
  }

  const cases::Case& workload_;
  const Settings& settings_;
  NodePtr node_;
  Judge judge_;
  std::map<std::tuple<Device, DataType, int>, std::pair<int64_t, double>> floors_;
};

// A graph in a low precision rounds between its nodes, which may rightly change what it selects. So
// it is held against the reference kernels in the same precision, and with the room that needs.
void verify_graph(const Graph& graph, cases::GraphTrial& trial, const Options& options,
                  const std::string& name) {
  cases::GraphTrial reference(graph, {.precision = options.precision, .max_isa = Isa::ref},
                              trial.threads(), false);
  reference.run();
  trial.run();
  const double room = options.precision.value_or(DataType::f32) == DataType::f32 ? 1e-3 : 5e-2;
  if (const std::string why =
          cases::difference(trial.planar_outputs(), reference.planar_outputs(), {room, room, true});
      !why.empty())
    throw WrongAnswer(name + ": " + why);
}

}  // namespace

Table sweep(const cases::Case& workload, const Settings& settings) {
  return Sweep(workload, settings).run();
}

Table sweep_graph(const Graph& file, const std::string& name, const Settings& settings) {
  Table rows;
  for (const int threads : settings.threads) {
    settings.progress(0, "the graph");
    cases::GraphTrial trial(file, settings.options, threads, settings.timed_graphs);
    verify_graph(file, trial, settings.options, name);
    const CompiledGraph& graph = trial.graph();
    PrimitiveDesc whole{"graph", graph.device(),
                        graph.inputs().empty() ? Layout::ncsp : graph.inputs()[0].format.layout,
                        graph.outputs()[0].format.layout};
    whole.cost = graph.cost();
    const TimedCalls work = [&](int calls) { return trial.run(calls); };
    const std::function<void()> evict = settings.cold ? evictor(trial.context()) : nullptr;
    rows.push_back({.workload = name,
                    .desc = whole,
                    .threads = trial.threads(),
                    .timing = evict ? measure_cold(work, evict) : measure(work),
                    .cold = settings.cold});
    constexpr std::size_t runs = 9;
    std::vector<std::vector<double>> times(graph.steps().size());
    for (std::size_t run = 0; run < runs; ++run) {
      if (evict) evict();
      const std::vector<double> profile = trial.profile();
      for (std::size_t i = 0; i < times.size(); ++i) times[i].push_back(profile[i]);
    }
    for (std::size_t i = 0; i < times.size(); ++i) {
      const GraphStep& step = graph.steps()[i];
      rows.push_back({.workload = name,
                      .desc = step.desc,
                      .threads = trial.threads(),
                      .timing = timing_of(times[i]),
                      .cold = settings.cold});
      rows.back().step = step.name + " (" + step.op + ")";
    }
  }
  return rows;
}

}  // namespace roikit::perf
