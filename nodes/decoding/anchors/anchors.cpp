// The node of Anchors and DefaultBoxes, and its kernels on the CPU.
#include "base/limits.hpp"
#include "jit/x86/compiled.hpp"
#include "nodes/decoding/anchors/geometry.hpp"
#include "runtime/operator.hpp"
#include "runtime/parallel.hpp"
#include "runtime/schema.hpp"

namespace roikit {
namespace {

using P = AnchorsParams;

// The picture's width, or with `axis` 1 its height.
int64_t side_of(const TensorView& image_size, int axis) {
  const auto side = load_real<double>(image_size.data(), image_size.type(), 1 - axis);
  if (!(side >= 1 && side <= INT32_MAX && side == std::floor(side)))
    fail("image_size[{}] is {}; must be a whole number in [1, {}]", 1 - axis, side, INT32_MAX);
  return static_cast<int64_t>(side);
}

template <class Real>
void write_plainly(const AnchorGrid<Real>& grid, Real* out) {
  for (int64_t row = 0; row < grid.cells[1]; ++row) {
    for (int64_t column = 0; column < grid.cells[0]; ++column) {
      for (int anchor = 0; anchor < grid.anchors; ++anchor) {
        for (int k = 0; k < 4; ++k) *out++ = grid.coordinate(anchor, k, k % 2 == 0 ? column : row);
      }
    }
  }
}

// Every row of cells has the first one's x, and every cell of a row the same y.
void write_in_vectors(Isa isa, const AnchorGrid<float>& grid, const Call& call, float* out) {
  using Box [[gnu::vector_size(4 * sizeof(float)), gnu::aligned(alignof(float)), gnu::may_alias]] =
      float;
  AnchorGrid<float> first_row = grid;
  first_row.cells[1] = 1;
  write_plainly(first_row, out);
  const int64_t row_boxes = first_row.boxes();
  const auto write_row = [&](int64_t row) {
    float ys[max_cell_anchors][4];
    for (int anchor = 0; anchor < grid.anchors; ++anchor) {
      for (int k = 0; k < 4; ++k) ys[anchor][k] = grid.coordinate(anchor, k | 1, row);
    }
    const Box* xs = reinterpret_cast<const Box*>(out);
    Box* to = reinterpret_cast<Box*>(out) + row * row_boxes;
    for (const Box* const end = xs + row_boxes; xs != end;) {
      for (int anchor = 0; anchor < grid.anchors; ++anchor)
        *to++ =
            __builtin_shufflevector(*xs++, *reinterpret_cast<const Box*>(ys[anchor]), 0, 5, 2, 7);
    }
  };
  constexpr double cycles_a_box = 2;
  parallel_ranges(call, grid.cells[1] - 1, cycles_a_box * static_cast<double>(grid.boxes()),
                  [&](int64_t first, int64_t last) {
                    run_as(isa, [&](auto /*width*/) {
                      for (int64_t row = first; row < last; ++row) write_row(row + 1);
                    });
                  });
}

class CpuAnchors final : public Kernel {
 public:
  CpuAnchors(Isa isa, const P& params) : isa_(isa), params_(params) {}

  void check_values(Views inputs) const override { anchor_grid_of<float>(params_, inputs, 0); }

  void execute(const Call& call) const override {
    with_arithmetic(call.outputs[0].type(), [&]<class Real>(Real /*zero*/) {
      Real* out = call.outputs[0].data<Real>();
      for (std::size_t level = 0; level < params_.levels.size(); ++level) {
        const AnchorGrid<Real> grid = anchor_grid_of<Real>(params_, call.inputs, level);
        write(grid, call, out);
        out += 4 * grid.boxes();
      }
    });
  }

 private:
  template <class Real>
  void write(const AnchorGrid<Real>& grid, const Call& call, Real* out) const {
    if constexpr (std::is_same_v<Real, float>) {
      if (isa_ != Isa::ref) return write_in_vectors(isa_, grid, call, out);
    }
    write_plainly(grid, out);
  }

  Isa isa_;
  const P& params_;  // the node's, which a primitive keeps alive
};

class Anchors final : public Operator {
 public:
  Anchors(const std::string& op, P params, const std::string& label)
      : Operator(op, {{"image_size", PortRole::settings}, {.name = "maps", .repeats = true}},
                 {{"anchors", PortRole::reals}}, label),
        params_(std::move(params)) {}

  int64_t needed_bytes(Views /*given*/, DataType /*precision*/) const override { return 0; }

  std::vector<ExampleInput> example_inputs(const ExampleSizes& sizes) const override {
    constexpr double stride = 4;
    const Shape& map = sizes.map;
    const auto side = [&](int axis) { return stride * static_cast<double>(map[axis]); };
    std::vector<ExampleInput> all{
        {.shape = {2}, .holds = ExampleInput::Holds::reals, .numbers = {side(2), side(3)}}};
    for (Shape level = map; all.size() <= params_.levels.size();) {
      all.push_back({level});
      level = {map[0], map[1], ceil_div(level[2], 2), ceil_div(level[3], 2)};
    }
    return all;
  }

 private:
  void check(Views given) const override {
    if (given[0].shape() != Shape{2})
      fail("image_size has shape {}; must be [2], a height and a width",
           to_string(given[0].shape()));
    if (given.size() - 1 != params_.levels.size()) {
      fail("{} maps were given; the attributes describe {} levels, and each needs one",
           given.size() - 1, params_.levels.size());
    }
    for (std::size_t i = 1; i < given.size(); ++i) {
      if (!is_feature_map(given[i].shape()))
        check_feature_map(fmt::format("maps[{}]", i - 1), given[i].shape());
    }
  }

  int64_t boxes_of(auto shape_of_input) const {
    int64_t boxes = 0;
    for (std::size_t level = 0; level < params_.levels.size(); ++level) {
      const Shape& map = shape_of_input(level + 1);
      boxes += map[2] * map[3] * std::ssize(params_.levels[level].sizes);
    }
    return boxes;
  }

  Shape output_shape(std::size_t /*port*/, Views given) const override {
    return {boxes_of([&](std::size_t i) { return given[i].shape(); }), 4};
  }

  std::vector<Implementation> implementations() const override {
    [[maybe_unused]] const P* params = &params_;
    Implementation on_cuda = cuda_implementation(ROIKIT_IF_CUDA(make_cuda_anchors(*params)));
    on_cuda.layouts.assign(all_layouts.begin(), all_layouts.end());  // it reads only their shapes
    return cpu_implementations(VectorCode::compiled,
                               [this](Isa isa, const PrimitiveDesc&) {
                                 return std::make_unique<CpuAnchors>(isa, params_);
                               },
                               {on_cuda});
  }

  double cost(const PrimitiveDesc& desc, Isa isa) const override {
    const auto boxes =
        static_cast<double>(boxes_of([&](std::size_t i) { return desc.input_shapes[i]; }));
    if (desc.device != Device::cpu) return device_cost(desc.device, 4 * sizeof(float) * boxes);
    const double nanoseconds_a_box = isa == Isa::ref ? 15 : 1;
    return 1 + boxes * nanoseconds_a_box / 1e3;
  }

  P params_;
};

}  // namespace

template <class Real>
AnchorGrid<Real> anchor_grid_of(const AnchorsParams& p, Views inputs, std::size_t level) {
  const Shape& map = inputs[level + 1].shape();
  const P::Level& own = p.levels[level];
  AnchorGrid<Real> grid{.is_centred = p.grid == P::Grid::centres,
                        .cells = {map[3], map[2]},
                        .picture = {side_of(inputs[0], 0), side_of(inputs[0], 1)},
                        .anchors = static_cast<int>(own.sizes.size())};
  for (int axis = 0; axis < 2; ++axis) {
    const double cells = own.step > 0 ? static_cast<double>(grid.picture[axis]) / own.step
                                      : static_cast<double>(grid.cells[axis]);
    grid.cells_a_picture[axis] = static_cast<Real>(cells);
    for (int i = 0; i < grid.anchors; ++i) grid.sizes[i][axis] = own.sizes[i].at(axis);
  }
  return grid;
}

template AnchorGrid<float> anchor_grid_of(const AnchorsParams&, Views, std::size_t);

NodePtr make_anchors(const std::string& op, const AnchorsParams& p, const std::string& label) {
  constexpr int most_levels = 64;  // a picture that is halved so often has long had one pixel
  check_fields(p, Field<P>{"grid", &P::grid, rule::up_to(P::Grid::centres)});
  check_range("the number of levels", std::ssize(p.levels), 1, most_levels);
  for (const P::Level& level : p.levels) {
    check_range("the number of anchors in a cell", std::ssize(level.sizes), 1, max_cell_anchors);
    rule::finite(0).check("a level's step", std::array{level.step});
    for (const auto& [width, height] : level.sizes)
      rule::finite(0).list().check("an anchor's side", std::array<double, 2>{width, height});
  }
  return std::make_shared<Anchors>(op, p, label);
}

NodePtr make_node(const AnchorsParams& params) {
  return entry_point("Anchors", [&] { return make_anchors("Anchors", params, {}); });
}

}  // namespace roikit
