// A heat is the rows that are timed together, along with their floors and reorders. It holds all
// their tensors at once, so a very large workload takes several heats.
#pragma once

#include <deque>
#include <map>

#include "perf/cases/trial.hpp"
#include "perf/sweep.hpp"

namespace roikit::perf {

class Heat {
 public:
  Heat(const Node& node, const std::vector<Tensor>& inputs, const Settings& settings)
      : node_(node), inputs_(inputs), settings_(settings) {}

  bool has_room_for(const PrimitiveDesc& desc) const;
  /// Runs the row's descriptor once, and returns its outputs, which last until the next call.
  const std::vector<Tensor>& enter(Row row);
  /// The rows, with their times.
  Table run(const std::function<void(double)>& progress);

 private:
  using Places = std::vector<std::size_t>;  // among the contestants
  struct Entry {
    Row row;
    std::size_t call;
    Places floors, reorders;
  };
  /// A device, and a number of threads.
  using Where = std::pair<Device, int>;
  static Where where(Context& context) { return {context.device(), context.threads()}; }

  cases::Trial& add_trial(const PrimitiveDesc& desc, int threads);
  std::size_t add_contestant(TimedCalls work, double seconds, Context& context);
  void add_floors(Entry& entry, cases::Trial& trial);
  void add_reorder(Entry& entry, const TensorDesc& from, Layout to, Context& context);
  Tensor memory_for(const TensorDesc& desc, bool is_source, Context& context);

  const Node& node_;
  const std::vector<Tensor>& inputs_;
  const Settings& settings_;
  std::deque<cases::Trial> trials_;  // first, since all below use their contexts
  std::size_t trial_bytes_ = 0;
  std::vector<Entry> entries_;
  std::vector<Contestant> contestants_;
  // What rows have in common is made, and timed, once.
  std::map<DataType, std::int64_t> needed_bytes_;
  std::map<std::tuple<Where, std::int64_t, std::int64_t>, Places> floors_;
  std::map<std::tuple<Where, std::string, Layout>, std::size_t> reorders_;
  std::map<Where, std::function<void()>> evictors_;
  std::map<std::tuple<Device, bool, std::size_t>, Tensor> memory_;
};

}  // namespace roikit::perf
