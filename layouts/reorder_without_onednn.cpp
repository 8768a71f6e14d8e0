// Stands in for reorder_onednn.cpp in a build with ROIKIT_WITH_DNNL off.
#include "base/fail.hpp"
#include "layouts/reorder.hpp"

namespace roikit {

std::string why_not_onednn(const TensorDesc& /*from*/, Format /*to*/, Isa /*cap*/) {
  return "this build has no oneDNN";
}

std::unique_ptr<Reorderer> make_onednn_reorderer(const TensorDesc& from, Format to) {
  fail_as(ErrorKind::unsupported, "{}", why_not_onednn(from, to, Isa::ref));
}

std::string onednn_version() { return {}; }

}  // namespace roikit
