// RoiPool with `argmax` on the CPU. A task takes one slab of a run of boxes. It packs the slab of
// their whole image if they cover enough of it, and otherwise the pixels of each box in turn.
#include "nodes/pooling/roi_pool/argmax.hpp"

#include "jit/argmax.hpp"
#include "nodes/pooling/cpu/f32_slabs.hpp"
#include "nodes/pooling/roi_pool/reference.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

// Channels [first, end) of one row, in plain loops. `image` is -1 for a row of zeros.
template <class Real>
void pool_plainly(const RoiPoolGeometryOf<Real>& geometry, const PoolProblem& p, int32_t* places,
                  int64_t row, int64_t image, int64_t first, int64_t end) {
  const int bins = geometry.shape.bin_count(), columns = geometry.shape.bins[axis_x];
  const Strides out = Strides::of(p.out_layout, p.depth, bins);
  const BoxOf<Real> box = p.box<Real>(row);
  for (int64_t d = first; d < end; ++d) {
    for (int bin = 0; bin < bins; ++bin) {
      Maximum<Real> best;
      if (image >= 0 && d < p.depth)
        best = maximum_of(geometry, {p, box, image, d, {{bin / columns, bin % columns}}});
      store_real<Real>(p.y, p.out_type, out.at(row, d, bin), best.value);
      if (d < p.depth) places[(row * p.depth + d) * bins + bin] = best.place;
    }
  }
}

class ArgmaxKernel : public Kernel {
 public:
  explicit ArgmaxKernel(ArgmaxDefinition definition) : d_(std::move(definition)) {}
  void check_values(Views inputs) const final { live_rows(d_.signature.problem(inputs)); }

 protected:
  ArgmaxDefinition d_;
};

class ReferenceArgmax final : public ArgmaxKernel {
 public:
  using ArgmaxKernel::ArgmaxKernel;

  void execute(const Call& call) const override {
    const PoolProblem p = d_.signature.problem(call.inputs, call.outputs);
    if (p.type == DataType::f64) return run(call, p, d_.in_f64);
    run(call, p, d_.in_f32);
  }

 private:
  template <class Real>
  static void run(const Call& call, const PoolProblem& p, const RoiPoolGeometryOf<Real>& geometry) {
    const int64_t live = live_rows(p);
    const double cycles = 100.0 * static_cast<double>(call.outputs[0].shape().elements());
    parallel_ranges(call, p.boxes, cycles, [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        const int64_t image = row < live ? p.image_of(p.box<Real>(row), geometry.scale) : -1;
        pool_plainly(geometry, p, call.outputs[1].data<int32_t>(), row, image, 0,
                     padded_channels(p.out_layout, p.depth));
      }
    });
  }
};

class JitArgmax final : public ArgmaxKernel {
 public:
  JitArgmax(const ArgmaxDefinition& definition, Isa isa, const PrimitiveDesc& desc)
      : ArgmaxKernel(definition),
        rows_(definition.signature.shape.bins[axis_y]),
        columns_(definition.signature.shape.bins[axis_x]),
        rows_at_once_(std::clamp(usual_bins_at_once / columns_, 1, rows_)),
        slabs_(desc.input_shapes[0][1]),
        pack_(isa, slabs_, {desc.precision, desc.layout}, F32Slabs::format),
        unpack_values_(isa, slabs_, F32Slabs::format, {desc.outputs[0].type, desc.out_layout},
                       int64_t{rows_} * columns_),
        unpack_places_(isa, slabs_, F32Slabs::format, places_format, int64_t{rows_} * columns_),
        search_(jit::make_argmax({isa, slabs_.width, definition.signature.shape.lowest})) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const PoolProblem p = d_.signature.problem(inputs);
    Carver shared, own;
    shared.take<Listed>(p.boxes);
    lay_out(own, p);
    return shared.used() + threads * own.used();
  }

  void execute(const Call& call) const override {
    const PoolProblem p = d_.signature.problem(call.inputs, call.outputs);
    Carver shared(call.scratch), own;
    const std::span boxes(shared.take<Listed>(p.boxes), p.boxes);
    lay_out(own, p);
    const int64_t live = live_rows(p);
    for (int64_t row = 0; row < p.boxes; ++row)
      boxes[row] = {row < live ? p.image_of(p.box(row), d_.in_f32.scale) : -1, row};
    std::ranges::sort(boxes);

    constexpr double cycles_a_bin = 3;
    const auto bins = static_cast<double>(call.outputs[0].shape().elements());
    const int workers = useful_threads(call.threads, cycles_a_bin * bins);
    const int64_t runs = workers == 1 ? 1 : ceil_div(int64_t{2} * workers, slabs_.count());
    parallel_tasks(call.context, workers, runs * slabs_.count(), [&](int64_t task, int worker) {
      Carver memory(call.scratch + shared.used() + worker * own.used());
      const Task work{p, call.outputs[1].data<int32_t>(), task / runs, lay_out(memory, p)};
      const int64_t first = task % runs * p.boxes / runs, end = (task % runs + 1) * p.boxes / runs;
      for (auto left = boxes.subspan(first, end - first); !left.empty();) {
        const std::span<Listed> alike(
            left.begin(), std::ranges::upper_bound(left, left[0].image, {}, &Listed::image));
        pool_image(work, alike);
        left = left.subspan(alike.size());
      }
    });
  }

 private:
  // A move within one type keeps the bits, so it serves i32 too.
  static constexpr Format places_format{DataType::f32, Layout::ncsp};
  static constexpr int usual_bins_at_once = 256;
  // A box with more pixels than this holds is pooled in plain loops.
  static constexpr int64_t most_packed_bytes = 12 << 20;

  struct Listed {
    int64_t image, row;
    auto operator<=>(const Listed&) const = default;
  };
  struct Memory {
    int64_t most_pixels;
    float *pixels, *values;
    int32_t* places;
    Window* columns;
  };
  struct Task {
    const PoolProblem& p;
    int32_t* places;
    int64_t slab;
    Memory memory;
  };
  struct Region {
    Window rows, columns;
    int64_t area() const { return int64_t{length_of(rows)} * length_of(columns); }
  };

  Memory lay_out(Carver& carver, const PoolProblem& p) const {
    const int64_t width = slabs_.width, bins = int64_t{rows_at_once_} * columns_;
    const int64_t pixels =
        std::min(p.map_pixels(), most_packed_bytes / (width * int64_t{sizeof(float)}));
    return {pixels, carver.take<float>(pixels * width), carver.take<float>(bins * width),
            carver.take<int32_t>(bins * width), carver.take<Window>(columns_)};
  }

  // Its bins' windows, and more columns where a mover would be slow with so few.
  Region region_of(const Box& box) const {
    const Bin first{{0, 0}}, last{{rows_ - 1, columns_ - 1}};
    const auto on = [&](int axis) {
      return Window{d_.in_f32.window(box, first, axis).low, d_.in_f32.window(box, last, axis).high};
    };
    constexpr int fewest = Mover::many_pixels;
    Window columns = on(axis_x);
    columns.high = std::min(std::max(columns.high, columns.low + fewest), box.pixels[axis_x]);
    columns.low = std::max(std::min(columns.low, columns.high - fewest), 0);
    return {on(axis_y), columns};
  }

  void pool_image(const Task& task, std::span<const Listed> boxes) const {
    const PoolProblem& p = task.p;
    const int64_t image = boxes[0].image, first_channel = task.slab * slabs_.width;
    const Region whole{{0, p.pixels[axis_y]}, {0, p.pixels[axis_x]}};
    int64_t covered = 0;
    for (std::size_t i = 0; image >= 0 && i < boxes.size() && covered < whole.area(); ++i)
      covered += region_of(p.box(boxes[i].row)).area();
    const bool packs_once = covered >= whole.area() && whole.area() <= task.memory.most_pixels;
    if (packs_once) pack(task, image, whole);
    for (const Listed& box : boxes) {
      const Region region = packs_once || image < 0 ? whole : region_of(p.box(box.row));
      if (image < 0 || region.area() > task.memory.most_pixels) {
        pool_plainly(d_.in_f32, p, task.places, box.row, image, first_channel,
                     task.slab + 1 < slabs_.count() ? first_channel + slabs_.width
                                                    : padded_channels(p.out_layout, p.depth));
        continue;
      }
      if (!packs_once) pack(task, image, region);
      pool_packed(task, box.row, region);
    }
  }

  void pack(const Task& task, int64_t image, const Region& region) const {
    const PoolProblem& p = task.p;
    const Place x(p.x, {p.type, p.layout}, p.channels, p.map_pixels());
    // Whole rows follow one another.
    const int64_t run =
        length_of(region.columns) == p.pixels[axis_x] ? region.area() : length_of(region.columns);
    int64_t pixel = int64_t{region.rows.low} * p.pixels[axis_x] + region.columns.low;
    for (int64_t done = 0; done < region.area(); done += run, pixel += p.pixels[axis_x]) {
      pack_(task.slab, x.at(image, task.slab * slabs_.width, pixel),
            slabs_.at(task.memory.pixels + done * slabs_.width), run);
    }
  }

  void pool_packed(const Task& task, int64_t row, const Region& region) const {
    const PoolProblem& p = task.p;
    const Memory& memory = task.memory;
    const Box box = p.box(row);
    for (int x = 0; x < columns_; ++x) memory.columns[x] = d_.in_f32.window(box, {{0, x}}, axis_x);
    const int64_t pixel_bytes = slabs_.width * int64_t{sizeof(float)};
    const int64_t pitch = length_of(region.columns) * pixel_bytes;
    jit::ArgmaxArgs args{.origin = reinterpret_cast<std::intptr_t>(memory.pixels) -
                                   region.rows.low * pitch - region.columns.low * pixel_bytes,
                         .pitch = pitch,
                         .width = p.pixels[axis_x],
                         .columns = memory.columns,
                         .bin_count = columns_};
    const int64_t bins = int64_t{rows_} * columns_, channel = task.slab * slabs_.width;
    const Place values(p.y, {p.out_type, p.out_layout}, p.depth, bins);
    const Place places(task.places, places_format, p.depth, bins);
    args.values_ahead = slabs_.ahead(values, row, task.slab);
    args.places_ahead = slabs_.ahead(places, row, task.slab);
    for (int first = 0; first < rows_; first += rows_at_once_) {
      const int64_t count = std::min(rows_at_once_, rows_ - first);
      for (int y = 0; y < count; ++y) {
        const Window rows = d_.in_f32.window(box, {{first + y, 0}}, axis_y);
        args.top = rows.low;
        args.bottom = rows.high;
        args.values = memory.values + int64_t{y} * columns_ * slabs_.width;
        args.places = memory.places + int64_t{y} * columns_ * slabs_.width;
        search_(args);
      }
      const int64_t bin = int64_t{first} * columns_;
      unpack_values_(task.slab, slabs_.at(memory.values), values.at(row, channel, bin),
                     count * columns_);
      unpack_places_(task.slab, slabs_.at(memory.places), places.at(row, channel, bin),
                     count * columns_);
    }
  }

  int rows_, columns_, rows_at_once_;  // of bins
  F32Slabs slabs_;
  SlabMover pack_, unpack_values_, unpack_places_;
  jit::Function<jit::ArgmaxArgs> search_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_argmax(const ArgmaxDefinition& definition, Isa isa,
                                        const PrimitiveDesc& desc) {
  if (isa == Isa::ref) return std::make_unique<ReferenceArgmax>(definition);
  return std::make_unique<JitArgmax>(definition, isa, desc);
}

}  // namespace roikit
