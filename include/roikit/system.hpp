// What this build can do on this machine.
#pragma once

#include <string>
#include <vector>

#include "roikit/types.hpp"

namespace roikit {

struct DeviceInfo {
  Device device;
  bool usable;
  std::string about;  ///< Its name, or why it is not usable.
};

struct SystemInfo {
  std::string version;
  std::vector<std::string> cpu_features;
  Isa isa;              ///< The best that will run, after `ROIKIT_MAX_ISA`.
  std::string why_isa;  ///< Why the next better one will not, if there is one.
  std::string onednn;   ///< Its version; empty in a build without it.
  std::vector<DeviceInfo> devices;
};

ROIKIT_API SystemInfo system_info();

}  // namespace roikit
