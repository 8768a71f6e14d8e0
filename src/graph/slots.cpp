#include "src/graph/slots.hpp"

#include <cmath>

namespace roikit::graph {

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

  struct Slot {
    double bytes;
    int busy_until;
  };
  std::vector<Slot> slots;
  for (int step = 0; step < std::ssize(program.instructions); ++step) {
    for (const int written : program.instructions[step].writes) {
      Buffer& buffer = program.buffers[written];
      if (buffer.home != Buffer::Home::slot) continue;
      const auto size = static_cast<double>(bytes[written]);
      for (int i = 0; i < std::ssize(slots); ++i) {
        if (slots[i].busy_until >= step || program.slots[i] != buffer.format.device) continue;
        if (buffer.index < 0 ||
            std::abs(slots[i].bytes - size) < std::abs(slots[buffer.index].bytes - size))
          buffer.index = i;
      }
      if (buffer.index < 0) {
        buffer.index = static_cast<int>(slots.size());
        slots.push_back({0, 0});
        program.slots.push_back(buffer.format.device);
      }
      slots[buffer.index] = {std::max(slots[buffer.index].bytes, size), last_use[written]};
    }
  }
}

}  // namespace roikit::graph
