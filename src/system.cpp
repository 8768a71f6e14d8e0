#include "roikit/system.hpp"

#include "jit/isa.hpp"
#include "layouts/reorder.hpp"

namespace roikit {

SystemInfo system_info() {
  SystemInfo info{ROIKIT_VERSION, jit::cpu_features(), Isa::ref, {}, onednn_version(), {}};
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    info.why_isa = jit::why_not(isa);
    if (!info.why_isa.empty()) break;
    info.isa = isa;
  }
  info.devices = {{Device::cpu, true, jit::cpu_name()},
                  {Device::cuda, false, "this build has no CUDA"},
                  {Device::opencl, false, "this build has no OpenCL"}};
  return info;
}

}  // namespace roikit
