#include "src/graph/slots.hpp"

namespace roikit::graph {
namespace {

using FreeSlots = std::multimap<std::size_t, int>;  // by their size

// There must be one.
int take_nearest(FreeSlots& free, std::size_t bytes) {
  auto nearest = free.lower_bound(bytes);
  if (nearest == free.end() ||
      (nearest != free.begin() && bytes - std::prev(nearest)->first < nearest->first - bytes))
    --nearest;
  return free.extract(nearest).mapped();
}

}  // namespace

void assign_slots(CompiledGraph::State& program, const std::vector<std::size_t>& bytes) {
  std::vector<int> last_use(program.buffers.size());
  for (int step = 0; step < std::ssize(program.instructions); ++step) {
    const Instruction& instruction = program.instructions[step];
    for (const Operand& operand : instruction.reads) {
      last_use[operand.buffer] = step;
      if (operand.count != no_buffer) last_use[operand.count] = step;
    }
    for (const int buffer : instruction.writes) last_use[buffer] = step;
  }

  std::vector<std::size_t> sizes;  // of the slots
  std::map<Device, FreeSlots> free;
  std::map<int, std::vector<int>> freed_after;  // each step
  for (int step = 0; step < std::ssize(program.instructions); ++step) {
    for (const int written : program.instructions[step].writes) {
      Buffer& buffer = program.buffers[written];
      if (buffer.home != Buffer::Home::slot) continue;
      FreeSlots& own = free[buffer.format.device];
      if (own.empty()) {
        own.emplace(0, sizes.size());
        sizes.push_back(0);
        program.slots.push_back(buffer.format.device);
      }
      buffer.index = take_nearest(own, bytes[written]);
      sizes[buffer.index] = std::max(sizes[buffer.index], bytes[written]);
      freed_after[last_use[written]].push_back(buffer.index);
    }
    for (const int slot : freed_after[step]) free[program.slots[slot]].emplace(sizes[slot], slot);
  }
}

}  // namespace roikit::graph
