// roikit info
#include <fmt/format.h>

#include "cli/commands.hpp"

namespace roikit::cli {

int info() {
  const SystemInfo system = system_info();
  fmt::print("roikit {}\n", system.version);
  fmt::print("CPU features: {}\n", system.cpu_features.empty()
                                       ? "baseline x86-64"
                                       : fmt::format("{}", fmt::join(system.cpu_features, " ")));
  fmt::print("ISA: {}{}\n", name(system.isa),
             system.why_isa.empty() ? "" : fmt::format(" ({})", system.why_isa));
  fmt::print("Threads: {}\n", Context().threads());
  fmt::print("oneDNN: {}\n", system.onednn.empty() ? "not in this build" : system.onednn);
  fmt::print("Devices:\n");
  for (const DeviceInfo& device : system.devices) {
    fmt::print("  {:<8}{}{}\n", name(device.device),
               device.usable ? "" : "not usable: ", device.about);
  }
  fmt::print("Operators and dialects:\n");
  for (const OperatorInfo& op : operators()) {
    std::vector<std::string_view> dialects;
    dialects.reserve(op.dialects.size());
    for (const Dialect dialect : op.dialects) dialects.push_back(name(dialect));
    fmt::print("  {:<28} {}\n", op.name, fmt::join(dialects, ", "));
  }
  return success;
}

}  // namespace roikit::cli
