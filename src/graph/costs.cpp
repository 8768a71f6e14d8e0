#include "src/graph/costs.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "runtime/operator.hpp"
#include "src/graph/staging.hpp"

namespace roikit::graph {
namespace {

// The best of a few runs, after one that pays for page faults.
double microseconds_of(Context& context, Device device, const std::function<void()>& work) {
  work();
  double best = INFINITY, total = 0;
  for (int run = 0; run < 3 || (total < 0.01 && run < 50); ++run) {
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
  if (context_ == nullptr) return;
  if (context_->device() != model.accelerator && model.accelerator != Device::cpu) {
    fail("time_with is a context for {}; the graph may use {}", name(context_->device()),
         name(model.accelerator));
  }
  for (Use& use : model.uses) within(fmt::format("node \"{}\"", use.name), [&] { time_use(use); });
}

void Costs::time_use(Use& use) {
  for (std::size_t i = 0; i < use.reads.size(); ++i) {
    Value& value = model_.values[use.reads[i]];
    if (value.data) continue;
    if (i >= use.counts.size() || !takes_precision(use.node->input(i).role)) {
      fail("port {}: timing needs a sample of input \"{}\"",
           i < use.counts.size() ? use.node->input(i).name : "count", value.name);
    }
    value.data = normal_tensor(value.shape, use.reads[i]);
  }
  for (PrimitiveDesc& desc : use.descs) {
    Rehearsal rehearsal(model_, use, desc, *context_);
    desc.cost = microseconds_of(*context_, desc.device, [&] { rehearsal.run(); });
    for (std::size_t i = 0; i < use.writes.size(); ++i) {
      Value& value = model_.values[use.writes[i]];
      if (!value.data)
        value.data = converted(on_host(rehearsal.outputs[i], desc.outputs[i].device, *context_),
                               value.type, Layout::ncsp);
    }
  }
}

const Costs::Priced& Costs::move(int value, const PortDesc& from, const PortDesc& to) {
  const auto number = [](auto choice) { return static_cast<int>(choice); };
  const std::array key{value,           number(from.type), number(from.layout), number(from.device),
                       number(to.type), number(to.layout), number(to.device)};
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
