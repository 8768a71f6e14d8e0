// RegionYolo's call, and one cell of it in plain loops.
#pragma once

#include "layouts/strides.hpp"
#include "nodes/boxes.hpp"
#include "roikit/operators.hpp"

namespace roikit {

struct Regions {
  RegionYoloParams params;
  Reals x;
  void* y;
  Strides in, out;
  int64_t images, pixels;

  Regions(const RegionYoloParams& p, const Call& call)
      : params(p),
        x{call.inputs[0].data(), call.inputs[0].type()},
        y(call.outputs[0].data()),
        in(Strides::of(call.inputs[0].desc())),
        images(call.inputs[0].shape()[0]),
        pixels(call.inputs[0].shape()[2] * call.inputs[0].shape()[3]) {
    out = Strides::of(call.outputs[0].layout(), call.inputs[0].shape()[1], pixels);
  }

  ROIKIT_HOST_DEVICE int fields() const { return params.coords + 1 + params.classes; }
  ROIKIT_HOST_DEVICE int64_t cells() const { return images * params.regions * pixels; }

  template <class Real = float>
  ROIKIT_HOST_DEVICE void activate(int64_t cell) const {
    const int64_t image = cell / pixels / params.regions,
                  first = cell / pixels % params.regions * fields(), pixel = cell % pixels;
    const auto read = [&](int field) { return x.as<Real>(in.at(image, first + field, pixel)); };
    const int first_class = params.coords + 1;
    Real largest = -INFINITY, sum = 0;
    if (params.softmax) {
      for (int f = first_class; f < fields(); ++f) largest = greater(read(f), largest);
      for (int f = first_class; f < fields(); ++f) sum += std::exp(read(f) - largest);
    }
    for (int f = 0; f < fields(); ++f) {
      const bool is_size = f >= 2 && f < params.coords;
      Real value = read(f);
      if (f >= first_class && params.softmax) {
        value = std::exp(value - largest) / sum;
      } else if (!is_size) {
        value = 1 / (1 + std::exp(-value));
      }
      store_real<Real>(y, x.type, out.at(image, first + f, pixel), value);
    }
  }
};

std::unique_ptr<Kernel> make_region_kernel(Isa isa, const RegionYoloParams& params,
                                           const PrimitiveDesc& desc);
std::unique_ptr<Kernel> make_cuda_regions(const RegionYoloParams& params);

}  // namespace roikit
