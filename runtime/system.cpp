#include "roikit/system.hpp"

#include "jit/isa.hpp"
#include "layouts/reorder.hpp"
#include "runtime/backend.hpp"

namespace roikit {

const DeviceInfo* Devices::begin() const {
  static const std::array<DeviceInfo, size()> all{
      device_info(Device::cpu), device_info(Device::cuda), device_info(Device::opencl)};
  return all.data();
}

SystemInfo system_info() {
  SystemInfo info{.version = ROIKIT_VERSION,
                  .cpu_features = jit::cpu_features(),
                  .isa = Isa::ref,
                  .onednn = onednn_version()};
  for (const Isa isa : jit::vector_isas) {
    const std::string why = jit::why_not(isa);
    if (why.empty()) {
      info.isa = isa;
      break;
    }
    info.why_isa = why;
  }
  return info;
}

}  // namespace roikit
