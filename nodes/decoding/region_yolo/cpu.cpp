// RegionYolo on the CPU: the reference, and a fast path that goes tile by tile.
#include "jit/x86/compiled.hpp"
#include "nodes/decoding/region_yolo/regions.hpp"
#include "nodes/decoding/tiles.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

class ReferenceRegions final : public Kernel {
 public:
  explicit ReferenceRegions(const RegionYoloParams& params) : params_(params) {}

  void execute(const Call& call) const override {
    const Regions regions(params_, call);
    parallel_ranges(call, regions.cells(),
                    30.0 * static_cast<double>(call.inputs[0].shape().elements()),
                    [&](int64_t first, int64_t last) {
                      with_arithmetic(regions.x.type, [&](auto zero) {
                        for (int64_t cell = first; cell < last; ++cell)
                          regions.activate<decltype(zero)>(cell);
                      });
                    });
  }

 private:
  RegionYoloParams params_;
};

class FastRegions final : public Kernel {
 public:
  FastRegions(Isa isa, const RegionYoloParams& params, const PrimitiveDesc& desc)
      : isa_(isa),
        params_(params),
        fields_(params.coords + 1 + params.classes),
        in_(isa, {desc.precision, desc.layout}, fields_),
        out_(isa, {desc.precision, desc.out_layout}, fields_),
        activate_(isa) {}

  std::size_t scratch_bytes(Views /*inputs*/, int threads) const override {
    return std::size_t{1} * threads * fields_ * sizeof(Row);
  }

  void execute(const Call& call) const override {
    const Regions r(params_, call);
    const Place x(call.inputs[0]),
        y(r.y, {r.x.type, call.outputs[0].layout()}, call.inputs[0].shape()[1], r.pixels);
    const int64_t tiles = ceil_div(r.pixels, tile_pixels);
    const int workers =
        useful_threads(call.threads, static_cast<double>(call.inputs[0].shape().elements()));
    parallel_tasks(
        call.context, workers, r.images * params_.regions * tiles, [&](int64_t task, int worker) {
          Row* rows = reinterpret_cast<Row*>(call.scratch) + worker * fields_;
          const int64_t image = task / tiles / params_.regions,
                        first = task / tiles % params_.regions * fields_,
                        pixel = task % tiles * tile_pixels;
          const int64_t count = std::min<int64_t>(tile_pixels, r.pixels - pixel);
          if (count < tile_pixels) std::fill_n(rows, fields_, Row{});
          in_.load(x.at(image, first, pixel), rows->data(), count);
          activate_.sigmoid(rows->data(), int64_t{2} * tile_pixels);
          activate_.sigmoid(rows[params_.coords].data(),
                            int64_t{params_.softmax ? 1 : 1 + params_.classes} * tile_pixels);
          if (params_.softmax && params_.classes > 0)
            softmax({rows + params_.coords + 1, rows + fields_});
          out_.store(rows->data(), y.at(image, first, pixel), count);
        });
  }

 private:
  using Row = std::array<float, tile_pixels>;

  void softmax(std::span<Row> classes) const {
    run_as(isa_, [&](auto /*width*/) {
      const auto for_all = [&](auto body) {
        for (Row& row : classes) {
          for (int i = 0; i < tile_pixels; ++i) body(row[i], i);
        }
      };
      Row largest = classes[0], sum{};
      for_all([&](float v, int i) { largest[i] = greater(v, largest[i]); });
      for_all([&](float& v, int i) { v -= largest[i]; });
      activate_.exp(classes[0].data(), std::ssize(classes) * tile_pixels);
      for_all([&](float v, int i) { sum[i] += v; });
      for_all([&](float& v, int i) { v /= sum[i]; });
    });
  }

  Isa isa_;
  RegionYoloParams params_;
  int fields_;
  PlanarTile in_, out_;
  Activator activate_;
};

}  // namespace

std::unique_ptr<Kernel> make_region_kernel(Isa isa, const RegionYoloParams& params,
                                           const PrimitiveDesc& desc) {
  if (isa == Isa::ref) return std::make_unique<ReferenceRegions>(params);
  return std::make_unique<FastRegions>(isa, params, desc);
}

}  // namespace roikit
