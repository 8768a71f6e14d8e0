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

/// The CPU, CUDA and OpenCL. Only reading it starts the GPUs' drivers.
class ROIKIT_API Devices {
 public:
  const DeviceInfo* begin() const;
  const DeviceInfo* end() const { return begin() + size(); }
  static constexpr std::size_t size() { return 3; }
  const DeviceInfo& operator[](std::size_t index) const { return begin()[index]; }
};

struct SystemInfo {
  std::string version;
  std::vector<std::string> cpu_features;
  Isa isa;              ///< The best that will run, after `ROIKIT_MAX_ISA`.
  std::string why_isa;  ///< Why the next better one will not, if there is one.
  std::string onednn;   ///< Its version; empty in a build without it.
  Devices devices;
};

ROIKIT_API SystemInfo system_info();

}  // namespace roikit
