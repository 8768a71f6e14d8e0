#include "roikit/system.hpp"

#include "jit/isa.hpp"
#include "layouts/reorder.hpp"
#include "nodes/common/backend.hpp"

namespace roikit {

SystemInfo system_info() {
  SystemInfo info{ROIKIT_VERSION, jit::cpu_features(), Isa::ref, {}, onednn_version(), {}};
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    info.why_isa = jit::why_not(isa);
    if (!info.why_isa.empty()) break;
    info.isa = isa;
  }
  for (const Device device : {Device::cpu, Device::cuda, Device::opencl})
    info.devices.push_back(probe(device));
  return info;
}

}  // namespace roikit
