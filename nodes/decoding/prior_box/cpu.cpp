// Prior boxes on the CPU: the reference, and a fast path that computes each coordinate once.
#include <numeric>

#include "jit/x86/compiled.hpp"
#include "nodes/decoding/prior_box/prior_box.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

template <class Real>
class ReferencePriors final : public Kernel {
 public:
  explicit ReferencePriors(PriorBoxParams params) : params_(std::move(params)) {}

  void execute(const Call& call) const override {
    const auto grid = grid_of<Real>(params_, call.inputs);
    const TensorView& out = call.outputs[0];
    int64_t at = 0;
    for (int64_t row = 0; row < grid.cells[1]; ++row) {
      for (int64_t column = 0; column < grid.cells[0]; ++column) {
        for (const Prior& prior : params_.priors) {
          for (int k = 0; k < 4; ++k, ++at) {
            store_real<Real>(out.data(), out.type(), at,
                             grid.coordinate(prior, k, k % 2 == 0 ? column : row));
            store_real<Real>(out.data(), out.type(), 4 * grid.boxes() + at, grid.variance[k]);
          }
        }
      }
    }
  }

 private:
  PriorBoxParams params_;
};

// Writes `bytes` of `line | pattern`, where the pattern repeats every `period` bytes, a multiple of
// the vector. With no line it writes the pattern alone.
template <int width>
void merge(std::byte* out, const std::byte* line, const std::byte* pattern, int64_t period,
           int64_t bytes) {
  typedef char Vector
      __attribute__((vector_size(width), aligned(1), may_alias));  // NOLINT(modernize-use-using)
  int64_t at = 0, phase = 0;
  for (; at + width <= bytes; at += width, phase = phase + width == period ? 0 : phase + width) {
    Vector value = *reinterpret_cast<const Vector*>(pattern + phase);
    if (line != nullptr) value |= *reinterpret_cast<const Vector*>(line + at);
    *reinterpret_cast<Vector*>(out + at) = value;
  }
  for (; at < bytes; ++at, ++phase)
    out[at] = line != nullptr ? pattern[phase] | line[at] : pattern[phase];
}

// A box's x values depend on its column alone, and its y values on its row. So one line holds the
// x values of a whole row of cells, with zero bits between them, and each row ORs its y values in.
class FastPriors final : public Kernel {
 public:
  FastPriors(Isa isa, PriorBoxParams params) : isa_(isa), params_(std::move(params)) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const PriorGrid grid = grid_of(params_, inputs);
    return static_cast<std::size_t>(line_bytes(grid) + threads * pattern_bytes(grid));
  }

  void execute(const Call& call) const override {
    const PriorGrid grid = grid_of(params_, call.inputs);
    const TensorView& out = call.outputs[0];
    const int64_t cell = 4 * grid.priors * static_cast<int64_t>(size_of(out.type()));
    const int64_t row_bytes = cell * grid.cells[0], rows = grid.cells[1];
    std::byte* line = call.scratch;
    for (int64_t column = 0; column < grid.cells[0]; ++column)
      fill_cell<0>(grid, out.type(), column, line + column * cell);

    const int workers = useful_threads(call.threads, static_cast<double>(out.desc().bytes()) / 32);
    const int64_t step = ceil_div(rows, workers);
    parallel_tasks(call.context, workers, ceil_div(rows, step), [&](int64_t task, int worker) {
      std::byte* pattern = line + line_bytes(grid) + worker * pattern_bytes(grid);
      const int64_t first = task * step, last = std::min(rows, first + step);
      run_as(isa_, [&](auto width) {
        const int64_t period = std::lcm(cell, width());
        for (int64_t row = first; row < last; ++row) {
          fill_cell<1>(grid, out.type(), row, pattern);
          for (int64_t at = cell; at < period; at += cell) std::memcpy(pattern + at, pattern, cell);
          merge<width>(out.data<std::byte>() + row * row_bytes, line, pattern, period, row_bytes);
        }
        for (int i = 0; i < width / 2; ++i)
          store_real(pattern, out.type(), i, grid.variance[i % 4]);
        merge<width>(out.data<std::byte>() + (rows + first) * row_bytes, nullptr, pattern, width,
                     (last - first) * row_bytes);
      });
    });
  }

 private:
  static constexpr int64_t box_bytes = 4 * sizeof(float);
  static int64_t line_bytes(const PriorGrid& grid) {
    return round_up(grid.cells[0] * grid.priors * box_bytes, cache_line);
  }
  static int64_t pattern_bytes(const PriorGrid& grid) { return (grid.priors + 1) * cache_line; }

  // The x values (axis 0) or the y values (axis 1) of one cell, with zeros for the others.
  template <int axis>
  void fill_cell(const PriorGrid& grid, DataType type, int64_t cell, std::byte* out) const {
    for (const Prior& prior : params_.priors) {
      float box[4] = {};
      box[axis] = grid.coordinate(prior, axis, cell);
      box[axis + 2] = grid.coordinate(prior, axis + 2, cell);
      if (type == DataType::f32) {  // a constant type makes these plain stores
        for (int k = 0; k < 4; ++k) store_real(out, DataType::f32, k, box[k]);
      } else {
        for (int k = 0; k < 4; ++k) store_real(out, type, k, box[k]);
      }
      out += 4 * size_of(type);
    }
  }

  Isa isa_;
  PriorBoxParams params_;
};

}  // namespace

std::unique_ptr<Kernel> make_prior_kernel(Isa isa, DataType precision,
                                          const PriorBoxParams& params) {
  if (precision == DataType::f64) return std::make_unique<ReferencePriors<double>>(params);
  if (isa == Isa::ref) return std::make_unique<ReferencePriors<float>>(params);
  return std::make_unique<FastPriors>(isa, params);
}

}  // namespace roikit
