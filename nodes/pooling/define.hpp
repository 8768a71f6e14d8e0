// What a pooling operator's own source stands on: from its geometry to a definition, and the fields
// that most of these operators have.
#pragma once

#include "base/limits.hpp"
#include "nodes/pooling/backward/node.hpp"
#include "nodes/pooling/cpu/planner.hpp"
#include "nodes/pooling/node.hpp"
#include "runtime/backward.hpp"
#include "runtime/schema.hpp"

namespace roikit {

/// `reference_value(geometry, element)` must be declared beside the geometry, and for a gradient
/// `reference_spread(geometry, box, bin, to)`.
template <class Real, template <class> class Geometry>
PoolReference<Real> reference_of(const Geometry<Real>& geometry) {
  PoolReference<Real> reference{geometry.scale, [geometry](const OutputElement<Real>& element) {
                                  return reference_value(geometry, element);
                                }};
  if constexpr (requires { reference_spread(geometry, BoxOf<Real>{}, Bin{}, Spread{}); }) {
    reference.spread = [geometry](const BoxOf<Real>& box, const Bin& bin, const Spread& to) {
      reference_spread(geometry, box, bin, to);
    };
  }
  return reference;
}

/// The two geometries differ in their arithmetic alone.
template <template <class> class Geometry, class ItsPlanner = GeometryPlanner<Geometry<float>>>
PoolDefinition define_pool(const std::string& op, const std::string& label,
                           const PoolSignature& signature, const Geometry<float>& in_f32,
                           const Geometry<double>& in_f64) {
  return {.op = op,
          .label = label,
          .signature = signature,
          .planner = std::make_shared<ItsPlanner>(in_f32),
          .in_f32 = reference_of(in_f32),
          .in_f64 = reference_of(in_f64),
          .on_devices = {
              cuda_implementation(ROIKIT_IF_CUDA(make_cuda_pool(in_f32, signature, label)))}};
}

namespace pool_field {

inline Rule bins() { return rule::whole(1, max_bins); }

template <class P>
Field<P> out_h() {
  return {"out_h", &P::out_h, bins()};
}
template <class P>
Field<P> out_w() {
  return {"out_w", &P::out_w, bins()};
}
template <class P>
Field<P> scale() {
  return {"scale", &P::scale, rule::positive()};
}
template <class P>
Field<P> sampling_ratio() {
  return {"sampling_ratio", &P::sampling_ratio, rule::whole(0, max_samples)};
}

/// Both sides of the output, from a pair or from one number.
template <class P>
Field<P> out_size(const Rule& rule = bins().pair()) {
  return {rule, [](P& p, Numbers sides) {
            p.out_h = static_cast<int>(sides.front());
            p.out_w = static_cast<int>(sides.back());
          }};
}

/// R-FCN's vote, which is roikit's own attribute.
template <class P>
AttributeOf<P> vote() {
  return {"vote", &P::vote, {.optional = true}};
}

/// In PyTorch's libraries any ratio below 1 is the adaptive one.
template <class P>
Field<P> signed_sampling_ratio() {
  return {rule::whole(INT32_MIN, max_samples),
          [](P& p, Numbers ratio) { p.sampling_ratio = std::max(static_cast<int>(ratio[0]), 0); }};
}

}  // namespace pool_field
}  // namespace roikit
