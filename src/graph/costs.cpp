#include "src/graph/costs.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "runtime/operator.hpp"
#include "src/graph/staged_call.hpp"
#include "src/graph/staging.hpp"

namespace roikit::graph {
namespace {

// The best of a few runs, after one that pays for page faults.
double microseconds_of(Context& context, Device device, const std::function<void()>& work) {
  work();
  double best = INFINITY, total = 0;
  constexpr int fewest_runs = 3, most_runs = 50;
  constexpr double enough_seconds = 0.01;
  for (int run = 0; run < most_runs; ++run) {
    if (run >= fewest_runs && total >= enough_seconds) break;
    const double seconds = seconds_of(context, device, work);
    best = std::min(best, seconds);
    total += seconds;
  }
  context.synchronize();
  return 1e6 * best;
}

}  // namespace

Costs::Costs(Model& model, const GraphOptions& options)
    : model_(model), context_(options.time_with), max_isa_(options.nodes.max_isa) {
  std::map<std::vector<int64_t>, int> first_of_shape;
  for (const Value& value : model.values) {
    const std::vector shape(value.shape.begin(), value.shape.end());
    first_alike_.push_back(first_of_shape.emplace(shape, first_alike_.size()).first->second);
  }
  if (context_ == nullptr) return;
  if (context_->device() != model.accelerator && model.accelerator != Device::cpu) {
    fail("time_with is a context for {}; the graph may use {}", name(context_->device()),
         name(model.accelerator));
  }
  for (ModelNode& node : model.nodes)
    within(fmt::format("node \"{}\"", node.name), [&] { time_node(node); });
}

void Costs::time_node(ModelNode& node) {
  for (std::size_t i = 0; i < node.reads.size(); ++i) {
    const Port& port = node.node->input(i);
    const Read& read = node.reads[i];
    Value& value = model_.values[read.value];
    if (!value.data && takes_precision(port.role))
      value.data = normal_tensor(value.shape, read.value);
    for (const int needed : {read.value, read.count}) {
      if (needed != no_value && !model_.values[needed].data)
        fail("port {}: timing needs a sample of input \"{}\"", port.name,
             model_.values[needed].name);
    }
  }
  for (PrimitiveDesc& desc : node.descs) {
    StagedCall call(model_, node, desc, *context_);
    desc.cost = microseconds_of(*context_, desc.device, [&] { call.run(); });
    for (std::size_t i = 0; i < node.writes.size(); ++i) {
      Value& value = model_.values[node.writes[i]];
      if (!value.data)
        value.data = converted(on_host(call.output(i), desc.outputs[i].device, *context_),
                               value.type, Layout::ncsp);
    }
  }
}

const Costs::Priced& Costs::move(int value, const PortDesc& from, const PortDesc& to) {
  const auto number = [](auto choice) { return static_cast<int>(choice); };
  const std::array key{first_alike_[value], number(from.type), number(from.layout),
                       number(from.device), number(to.type),   number(to.layout),
                       number(to.device)};
  if (const auto found = moves_.find(key); found != moves_.end()) return found->second;
  const Value& moved = model_.values[value];
  const Move move = within(fmt::format("tensor \"{}\"", moved.name),
                           [&] { return Move(moved.shape, from, to, max_isa_); });
  double cost = move.desc().cost;
  if (context_ != nullptr && moved.data) {
    const Tensor source = staged(*moved.data, from, *context_),
                 target = allocated(moved.shape, to, *context_);
    cost = microseconds_of(*context_, move.desc().device,
                           [&] { move.execute(*context_, source, target); });
  }
  return moves_.emplace(key, Priced{move, cost}).first->second;
}

}  // namespace roikit::graph
