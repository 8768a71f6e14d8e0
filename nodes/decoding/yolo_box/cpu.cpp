// YoloBox on the CPU: the reference, and a fast path that goes tile by tile.
#include "jit/x86/compiled.hpp"
#include "nodes/decoding/tiles.hpp"
#include "nodes/decoding/yolo_box/geometry.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

template <class Real>
class ReferenceBoxes final : public Kernel {
 public:
  explicit ReferenceBoxes(YoloBoxParams params) : params_(std::move(params)) {}

  void execute(const Call& call) const override {
    const auto grid = grid_of<Real>(params_, call.inputs, call.outputs);
    const double cycles = 30.0 * static_cast<double>(call.inputs[0].shape().elements());
    parallel_ranges(call, grid.images * grid.anchor_count * grid.pixels(), cycles,
                    [&](int64_t first, int64_t last) {
                      for (int64_t cell = first; cell < last; ++cell) decode_cell(grid, cell);
                    });
  }

 private:
  static void decode_cell(const YoloGridOf<Real>& g, int64_t cell) {
    const int64_t image = cell / g.pixels() / g.anchor_count;
    const auto anchor = static_cast<int>(cell / g.pixels() % g.anchor_count),
               pixel = static_cast<int>(cell % g.pixels());
    Real conf = 0;
    const bool passed = g.decode(image, anchor, pixel, conf);
    for (int c = 0; c < g.classes; ++c) {
      const Real logit = g.logit(image, g.first_channel(anchor) + 5 + c, pixel);
      g.scores[cell * g.classes + c] = passed ? conf * same_sigmoid(logit) : 0;
    }
  }

  YoloBoxParams params_;
};

class FastBoxes final : public Kernel {
 public:
  FastBoxes(Isa isa, YoloBoxParams params, const PrimitiveDesc& desc)
      : isa_(isa),
        params_(std::move(params)),
        head_(isa, {desc.precision, desc.layout}, 5),
        classes_(isa, {desc.precision, desc.layout}, {DataType::f32, Layout::nspc}, params_.classes,
                 Mover::many_pixels, true),
        activate_(isa) {}

  std::size_t scratch_bytes(Views /*inputs*/, int threads) const override {
    return threads * logit_floats() * sizeof(float);
  }

  void execute(const Call& call) const override {
    const YoloGrid g = grid_of(params_, call.inputs, call.outputs);
    const Place x(call.inputs[0]);
    constexpr int run = 8 * tile_pixels;
    const int64_t runs = ceil_div(g.pixels(), run);
    const int workers =
        useful_threads(call.threads, static_cast<double>(call.inputs[0].shape().elements()));
    parallel_tasks(
        call.context, workers, g.images * g.anchor_count * runs, [&](int64_t task, int worker) {
          const int64_t start = task % runs * run, end = std::min<int64_t>(start + run, g.pixels());
          for (int64_t pixel = start; pixel < end; pixel += tile_pixels) {
            decode_tile(g, x, task / runs / g.anchor_count,
                        static_cast<int>(task / runs % g.anchor_count), static_cast<int>(pixel),
                        static_cast<int>(std::min<int64_t>(tile_pixels, end - pixel)),
                        reinterpret_cast<float*>(call.scratch) + worker * logit_floats());
          }
        });
  }

 private:
  using Row = std::array<float, tile_pixels>;

  int64_t logit_floats() const { return int64_t{tile_pixels} * params_.classes + 16; }

  void decode_tile(const YoloGrid& g, const Place& x, int64_t image, int anchor, int pixel,
                   int count, float* logits) const {
    std::array<Row, 5> head{};
    head_.load(x.at(image, g.first_channel(anchor), pixel), head[0].data(), count);
    Row& conf = head[4];
    activate_.sigmoid(conf.data(), count);
    std::array<int, tile_pixels> passed{};
    int passing = 0;
    for (int i = 0; i < count; ++i) {
      conf[i] = g.confidence(image, anchor, pixel + i, conf[i]);
      // So near the threshold, the vector sigmoid's last places would decide.
      if (std::abs(conf[i] - g.threshold) <= 1e-6F * g.threshold) {
        conf[i] =
            g.confidence(image, anchor, pixel + i,
                         same_sigmoid(g.logit(image, g.first_channel(anchor) + 4, pixel + i)));
      }
      passed[passing] = i;
      passing += conf[i] < g.threshold ? 0 : 1;
    }
    const int64_t cell = (image * g.anchor_count + anchor) * g.pixels() + pixel,
                  classes = g.classes;
    float *boxes = g.boxes + 4 * cell, *scores = g.scores + classes * cell;
    if (passing < count) {
      std::fill_n(boxes, 4 * count, 0.F);
      std::fill_n(scores, classes * count, 0.F);
    }
    if (passing == 0) return;
    activate_.sigmoid(head[0].data(), int64_t{2} * tile_pixels);
    activate_.exp(head[2].data(), int64_t{2} * tile_pixels);

    // The class logits of the cells that passed, side by side.
    const Place from = x.at(image, g.first_channel(anchor) + 5, pixel),
                to(logits, {DataType::f32, Layout::nspc}, classes, count);
    const bool whole = passing * (x.format.layout == Layout::ncsp ? 8 : 2) > count;
    if (whole) classes_(from, to, count, 256);
    const int to_gather = passing < count ? passing : 0;
    for (int i = 0; i < to_gather; ++i) {
      if (!whole) {
        classes_(from.at(0, 0, passed[i]), to.at(0, 0, i), 1);
      } else if (passed[i] != i) {
        std::copy_n(logits + passed[i] * classes, classes, logits + i * classes);
      }
    }
    activate_.sigmoid(logits, passing * classes);

    run_as(isa_, [&](auto /*width*/) {
      const YoloGrid::Axis across = g.axis(image, anchor, true),
                           down = g.axis(image, anchor, false);
      for (int i = 0; i < passing; ++i) {
        const int at = passed[i], row = (pixel + at) / g.columns;
        float* box = boxes + 4 * at;
        across.ends(static_cast<float>(pixel + at - row * g.columns), head[0][at], head[2][at],
                    box[0], box[2]);
        down.ends(static_cast<float>(row), head[1][at], head[3][at], box[1], box[3]);
        scale(logits + i * classes, conf[at], scores + at * classes, classes);
      }
    });
  }

  static void scale(const float* __restrict from, float factor, float* __restrict to,
                    int64_t count) {
    for (int64_t c = 0; c < count; ++c) to[c] = factor * from[c];
  }

  Isa isa_;
  YoloBoxParams params_;
  PlanarTile head_;
  Mover classes_;
  Activator activate_;
};

}  // namespace

std::unique_ptr<Kernel> make_yolo_box_kernel(Isa isa, const YoloBoxParams& params,
                                             const PrimitiveDesc& desc) {
  if (desc.precision == DataType::f64) return std::make_unique<ReferenceBoxes<double>>(params);
  if (isa == Isa::ref) return std::make_unique<ReferenceBoxes<float>>(params);
  return std::make_unique<FastBoxes>(isa, params, desc);
}

}  // namespace roikit
