#include "perf/cases/graph_trial.hpp"

#include "base/elements.hpp"
#include "base/fail.hpp"
#include "base/memory.hpp"
#include "base/names.hpp"
#include "perf/cases/trial.hpp"
#include "src/files/json.hpp"
#include "src/files/npy.hpp"
#include "src/graph/program.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

using files::Json;

// Turns each large random input or constant into an input that has only a shape, and says whether
// there was one. What is malformed stays, for the graph's reader to refuse.
bool drop_large_samples(Json& file) {
  constexpr int64_t large = 1 << 22;  // takes longer to make than a graph takes to compile
  const auto drop = [](Json& entry) {
    if (!entry.contains("normal") || entry.contains("file") || entry.contains("values"))
      return false;
    const Shape shape = files::as_shape(entry["normal"], "normal");
    check_stored_size("a random tensor", shape);
    if (shape.elements() < large) return false;
    entry["shape"] = entry["normal"];
    entry.erase("normal");
    return true;
  };
  if (!file.is_object()) return false;
  Json inputs = file.value("inputs", Json::array()),
       constants = file.value("constants", Json::array());
  if (!inputs.is_array() || !constants.is_array()) return false;
  bool dropped = false;
  for (Json& input : inputs) dropped |= drop(input);
  file["constants"] = Json::array();
  for (Json& constant : constants) {
    if (drop(constant)) {
      inputs.push_back(constant);
      dropped = true;
    } else {
      file["constants"].push_back(constant);
    }
  }
  file["inputs"] = inputs;
  return dropped;
}

}  // namespace

Graph load_graph(const std::filesystem::path& path) {
  within(path.string(), [&] {
    Json file = files::read_json(path);
    if (drop_large_samples(file)) Graph::parse(file.dump(), path.parent_path()).compile();
  });
  return Graph::load(path);
}

bool is_graph_file(const std::filesystem::path& path) {
  const files::Json file = within(path.string(), [&] { return files::read_json(path); });
  return file.contains("nodes") || (!file.contains("op") && file.contains("constants"));
}

GraphTrial::GraphTrial(const Graph& graph, const Options& options, int threads, bool timed)
    : graph_(compile(graph, options, threads, timed)) {}

CompiledGraph GraphTrial::compile(const Graph& graph, const Options& options, int threads,
                                  bool timed) {
  const CompiledGraph estimated = graph.compile({.nodes = options, .adds_counts = true});
  context_ = graph::context_for(estimated.device());
  if (threads > 0) context_.host() = Context::with_threads(threads);
  return timed ? graph.compile({.nodes = options, .time_with = &context_, .adds_counts = true})
               : estimated;
}

std::size_t GraphTrial::own_outputs() const {
  return std::ranges::count(graph_.outputs(), false, &GraphPort::is_added);
}

void GraphTrial::feed(const std::string& input, const std::filesystem::path& file) {
  std::vector<std::string_view> names;
  for (const GraphPort& port : graph_.inputs()) names.push_back(port.name);
  if (names.empty()) fail("input \"{}\" is given; the graph has no inputs", input);
  const DataType type = graph_.inputs()[find_name("input", input, names)].format.type;
  fed_[input] = within(fmt::format("input \"{}\"", input), [&] {
    if (!is_real(type))
      return graph::retyped(files::read_npy(file, files::Numbers::integers), type, "it");
    // A map of integers is quantised, and its scale is not in the file. Boxes on a grid have rank 4
    // too, and are known by their last axis and by integers wider than a byte.
    const files::NpyContents contents = files::peek_npy(file);
    const Shape& shape = contents.shape;
    const bool is_map = shape.rank() == 4 && (shape[3] != 4 || contents.size == 1);
    if (contents.kind != 'f' && is_map) {
      fail_as(ErrorKind::invalid_type, "{} has type {}; a feature map must hold floats",
              file.string(), contents.dtype());
    }
    return files::read_npy(
        file, type == DataType::f64 ? files::Numbers::wide_reals : files::Numbers::reals);
  });
}

void GraphTrial::stage() {
  if (!outputs_.empty()) return;
  for (const GraphPort& port : graph_.inputs()) {
    const Tensor& data =
        fed_.contains(port.name) ? fed_.at(port.name) : state_of(graph_).samples[inputs_.size()];
    if (data.data() == nullptr)
      fail(R"(input "{}" has no data; give it "file", "values" or "normal", or use --input)",
           port.name);
    input_views_.push_back(inputs_.emplace_back(within(fmt::format("input \"{}\"", port.name), [&] {
      return graph::staged(data, port.format, context_);
    })));
  }
  for (const TensorDesc& desc : graph_.output_descs(input_views_)) {
    const PortDesc& format = graph_.outputs()[outputs_.size()].format;
    output_views_.push_back(outputs_.emplace_back(graph::allocated(desc.shape, format, context_)));
  }
}

double GraphTrial::run(int calls) {
  stage();
  const double seconds = graph::seconds_of(context_, graph_.device(), [&] {
    for (int call = 0; call < calls; ++call) graph_.execute(context_, input_views_, output_views_);
  });
  context_.synchronize();
  return seconds;
}

std::vector<double> GraphTrial::profile() {
  stage();
  return graph_.profile(context_, input_views_, output_views_);
}

std::vector<Tensor> GraphTrial::planar_outputs() {
  std::vector<Tensor> planar;
  const std::vector<GraphPort>& ports = graph_.outputs();
  planar.reserve(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i)
    planar.push_back(to_planar(graph::on_host(outputs_[i], ports[i].format.device, context_)));
  std::vector<Tensor> own(own_outputs());
  for (std::size_t i = 0; i < own.size(); ++i) {
    const int count = ports[i].counted_by;
    own[i] = count < 0 ? planar[i] : valid_rows({planar[i], planar[count]}, 0, 1);
  }
  return own;
}

}  // namespace roikit::cases
