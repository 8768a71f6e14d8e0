#include "roikit/system.hpp"

#include "jit/isa.hpp"
#include "layouts/reorder.hpp"
#include "runtime/backend.hpp"

namespace roikit {

const DeviceInfo* Devices::begin() const {
  static const std::array<DeviceInfo, size()> all{probe(Device::cpu), probe(Device::cuda),
                                                  probe(Device::opencl)};
  return all.data();
}

SystemInfo system_info() {
  SystemInfo info{ROIKIT_VERSION, jit::cpu_features(), Isa::ref, {}, onednn_version(), {}};
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    info.why_isa = jit::why_not(isa);
    if (!info.why_isa.empty()) break;
    info.isa = isa;
  }
  return info;
}

}  // namespace roikit
