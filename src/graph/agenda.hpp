// When the search pays for each read of a value.
//
// A read is mostly paid for when its stage makes its choice, and until then the search must tell
// apart all the formats that the value may have. A stage with many inputs would so multiply the
// states by all of theirs. Two kinds of reads are therefore *early*, and paid for as soon as their
// value is written:
//   - one that has the same format in all its stage's choices;
//   - one of a *wide* stage. That stage then makes a *promise*: it settles the formats of its early
//     reads, and later chooses among the choices that have them.
#pragma once

#include "src/graph/choose.hpp"

namespace roikit::graph {

struct Agenda {
  struct EarlyRead {
    int stage, port;
    bool is_promised;
  };

  Agenda(const std::vector<Stage>& stages, int values);

  std::vector<std::vector<EarlyRead>> early_reads;  ///< Of each value.
  std::vector<int> last_late_read;                  ///< Of each value: a stage, or -1.
  std::vector<std::vector<int>> late_ports;         ///< Of each stage. Constants are in neither.
  /// For each choice of a wide stage, the promise that it keeps: the first choice whose early reads
  /// have the same formats.
  std::vector<std::vector<int>> promises;
};

}  // namespace roikit::graph
