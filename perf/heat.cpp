#include "perf/heat.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "perf/floor/floor.hpp"
#include "runtime/operator.hpp"
#include "src/graph/staging.hpp"

namespace roikit::perf {
namespace {

// All twelve formats of a detector's largest map and its pooled boxes fit in this.
constexpr std::size_t most_trial_bytes = std::size_t{1} << 30;
// Floors and reorders are steadier than calls, and need less time.
constexpr double call_seconds = 0.4, floor_seconds = 0.1, reorder_seconds = 0.05;

}  // namespace

bool Heat::has_room_for(const PrimitiveDesc& desc) const {
  return trial_bytes_ < most_trial_bytes || trials_.back().can_lend_to(desc);
}

cases::Trial& Heat::add_trial(const PrimitiveDesc& desc, int threads) {
  // Rows that share their tensors also share the luck of where those lie.
  if (!trials_.empty() && trials_.back().can_lend_to(desc))
    return trials_.emplace_back(node_, desc, trials_.back(), threads);
  cases::Trial& trial = trials_.emplace_back(node_, desc, inputs_, threads);
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    trial_bytes_ += TensorDesc{inputs_[i].shape(), desc.inputs[i].type}.bytes();
  for (const Tensor& output : trial.outputs()) trial_bytes_ += output.desc().bytes();
  return trial;
}

std::size_t Heat::add_contestant(TimedCalls work, double seconds, Context& context) {
  std::function<void()>& evict = evictors_[where(context)];
  if (settings_.cold && !evict) evict = evictor(context);
  contestants_.push_back({std::move(work), seconds, evict});
  return contestants_.size() - 1;
}

const std::vector<Tensor>& Heat::enter(Row row) {
  const PrimitiveDesc desc = row.desc;
  row.create_ms = 1e3 * host_seconds_of([&] { node_.create(desc); });
  cases::Trial& trial = add_trial(desc, row.threads);
  Context& context = trial.context();
  trial.run();
  row.threads = context.threads();
  row.cold = settings_.cold;
  row.from = settings_.from;
  row.scratch_bytes = trial.scratch_bytes();

  const auto work = [&trial](int calls) { return trial.run(calls); };
  Entry& entry =
      entries_.emplace_back(Entry{std::move(row), add_contestant(work, call_seconds, context)});
  add_floors(entry, trial);
  for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
    if (node_.input(i).role == PortRole::features)
      add_reorder(entry, {desc.input_shapes[i], desc.precision, settings_.from}, desc.layout,
                  context);
  }
  // An output of another layout than the input's was asked for as it is.
  if (node_.outputs()[0].role == PortRole::features && !settings_.options.out_layout)
    add_reorder(entry, trial.outputs()[0].desc(), settings_.from, context);
  return trial.outputs();
}

void Heat::add_floors(Entry& entry, cases::Trial& trial) {
  const DataType precision = entry.row.desc.precision;
  if (!needed_bytes_.contains(precision)) {
    const std::vector<TensorView> planar(inputs_.begin(), inputs_.end());
    needed_bytes_[precision] = dynamic_cast<const Operator&>(node_).needed_bytes(planar, precision);
  }
  const std::int64_t read = needed_bytes_[precision];
  std::int64_t written = 0;
  for (const Tensor& output : trial.outputs())
    written += output.shape().elements() * static_cast<std::int64_t>(size_of(output.type()));
  Places& floors = floors_[{where(trial.context()), read, written}];
  if (floors.empty()) {
    for (const TimedCalls& traffic : plain_traffic(trial.context(), read, written))
      floors.push_back(add_contestant(traffic, floor_seconds, trial.context()));
  }
  entry.floors = floors;
  entry.row.bytes = read + written;
}

// A reorder's values do not matter, so those of one size share their memory.
Tensor Heat::memory_for(const TensorDesc& desc, bool is_source, Context& context) {
  const auto [place, is_new] = memory_.try_emplace({context.device(), is_source, desc.bytes()});
  Tensor& memory = place->second;
  if (is_new) {
    memory = graph::allocated(desc.shape, {desc.type, desc.layout, context.device()}, context);
    if (context.device() == Device::cpu) std::memset(memory.data(), 1, desc.bytes());
  }
  return memory;
}

void Heat::add_reorder(Entry& entry, const TensorDesc& from, Layout to, Context& context) {
  const Device device = context.device();
  if (from.layout == to || device == Device::opencl) return;
  const auto [place, is_new] = reorders_.try_emplace({where(context), to_string(from), to});
  if (is_new) {
    const TensorDesc result{from.shape, from.type, to};
    const TensorView x(memory_for(from, true, context).data(), from),
        y(memory_for(result, false, context).data(), result);
    const Primitive primitive =
        make_reorder(from, from.type, to, {.device = device, .max_isa = settings_.options.max_isa});
    const auto work = [=, &context](int calls) {
      return graph::seconds_of(context, device, [&] {
        for (int call = 0; call < calls; ++call) primitive.execute(context, {x}, {y});
      });
    };
    place->second = add_contestant(work, reorder_seconds, context);
  }
  entry.reorders.push_back(place->second);
}

Table Heat::run(const std::function<void(double)>& progress) {
  const std::vector<Timing> timings = measure(contestants_, progress);
  Table rows;
  for (const Entry& entry : entries_) {
    Row& row = rows.emplace_back(entry.row);
    row.timing = timings[entry.call];
    row.floor_ms = INFINITY;
    for (const std::size_t floor : entry.floors)
      row.floor_ms = std::min(row.floor_ms, timings[floor].best_ms);
    std::vector<double>& total = row.rounds_with_reorders_ms = row.timing.rounds_ms;
    for (const std::size_t reorder : entry.reorders) {
      row.reorder_ms += timings[reorder].best_ms;
      std::ranges::transform(total, timings[reorder].rounds_ms, total.begin(), std::plus());
    }
  }
  return rows;
}

}  // namespace roikit::perf
