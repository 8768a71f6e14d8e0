// The versions of case, workload and graph files, and the steps from each to the next.
//
//   1  The first. A file with no "version" has this one.
//   2  SelectDetections refuses a YOLO tensor whose format is in doubt, where it used to guess.
#pragma once

#include "src/files/json.hpp"

namespace roikit::files {

constexpr int newest_version = 2;

/// A case, workload or graph file as the newest version has it. A later version is refused.
Json migrated(Json file);

}  // namespace roikit::files
