// Says which row of a table to use, as far as the times can tell.
#pragma once

#include "perf/row.hpp"

namespace roikit::perf {

struct Advice {
  const Row* row;  ///< In the table.
  std::string line;
};

Advice advise(const Table& table);

}  // namespace roikit::perf
