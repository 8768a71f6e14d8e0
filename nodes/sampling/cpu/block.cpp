#include "nodes/sampling/cpu/block.hpp"

#include "jit/x86/compiled.hpp"
#include "nodes/sampling/cpu/head.hpp"

namespace roikit::sampling {
namespace {

// Gives `body` the type as a constant, so that its loop becomes vector code.
template <class Body>
void with_constant(DataType type, const Body& body) {
  if (type == DataType::f32) return body(std::integral_constant<DataType, DataType::f32>());
  if (type == DataType::bf16) return body(std::integral_constant<DataType, DataType::bf16>());
  if (type == DataType::f16) return body(std::integral_constant<DataType, DataType::f16>());
  body(std::integral_constant<DataType, DataType::f64>());
}

// Calls `move(a row in the tensor, the same in `dense`, the place in it, the type)` for each value.
template <class Move>
void for_values(jit::Strided tensor, DataType type, int64_t rows, int length, float* dense,
                const Move& move) {
  constexpr int whole = 16;  // a constant count needs no test of the rest, nor of overlaps
  with_constant(type, [&](auto constant) {
    for (int64_t row = 0; row < rows; ++row, dense += length) {
      std::byte* const own = tensor.at(row);
      int64_t i = 0;
      for (; i + whole <= length; i += whole) {
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
        for (int64_t j = 0; j < whole; ++j) move(own, dense, i + j, constant);
      }
      for (; i < length; ++i) move(own, dense, i, constant);
    }
  });
}

constexpr auto load = [](const std::byte* own, float* dense, int64_t i, DataType type) {
  dense[i] = load_real(own, type, i);
};
constexpr auto store = [](std::byte* own, const float* dense, int64_t i, DataType type) {
  store_real(own, type, i, dense[i]);
};

}  // namespace

void Block::start(const Problem& p, Isa isa) {
  problem_ = &p;
  isa_ = isa;
  int place = 0;
  for (int64_t query = 0; query < std::min(p.queries, most_queries(p)); ++query) {
    const LevelOfPoints* own = p.levels;
    for (int k = 0; k < p.points; ++k, ++place) {
      while (k >= own->points_end) ++own;
      heights_[place] = own->level.height;
      widths_[place] = own->level.width;
      starts_[place] = own->level.start;
    }
  }
}

template <class Body>
void Block::for_points(const Body& body) const {
  const int64_t count = queries_ * problem_->points;
  const NanFrom nan_from = problem_->nan_from;
  const auto loop = [&](auto discrete) {
    for (int64_t i = 0; i < count; ++i) {
      body(i, locate<discrete>({heights_[i], widths_[i], starts_[i]}, locations_[2 * i],
                               locations_[2 * i + 1], weights_[i], nan_from));
    }
  };
  if (problem_->discrete) return loop(std::true_type());
  loop(std::false_type());
}

void Block::take(int64_t row, int64_t queries) {
  const Problem& p = *problem_;
  row_ = row;
  queries_ = queries;
  run_as(isa_, [&](auto /*width*/) {
    const int pairs = 2 * p.points;
    for_values(head_of(p, p.locations, row, pairs), p.locations.type, queries, pairs,
               locations_.data(), load);
    for_values(head_of(p, p.weights, row, p.points), p.weights.type, queries, p.points,
               weights_.data(), load);
    for_points([this](int64_t i, const Point<float>& point) {
#pragma GCC unroll 4
      for (int corner = 0; corner < corner_count; ++corner) {
        corners_.pixels[corner][i] = point.pixels[corner];
        corners_.weights[corner][i] = point.weight_of(corner);
      }
    });
  });
}

jit::CornerArgs Block::args_for(const void* tensor) const {
  alignas(cache_line) static constexpr std::array<float, jit::CornerConfig::most_lanes> zeros{};
  const Problem& p = *problem_;
  const jit::Strided rows = head_of(p, {tensor, p.type}, row_, p.channels);
  const bool is_last = row_ + queries_ * p.heads >= p.rows();
  const int64_t next = is_last ? 0 : queries_;
  return {.corners = &corners_,
          .row_count = queries_,
          .points_a_row = p.points,
          .pixels = {},
          .rows = rows,
          .zero_pixel = zeros.data(),
          .ahead = {head_of(p, p.locations, row_, int64_t{2} * p.points).from(next),
                    head_of(p, p.weights, row_, p.points).from(next), rows.from(next)},
          .sums = {},
          .spare_sums = nullptr,
          .dots = nullptr};
}

float* Block::fresh_dots() {
  std::fill_n(dots_.begin(), queries_ * problem_->points * corner_count, 0.F);
  return dots_.data();
}

void Block::store_gradients(const GradientTensors& to) {
  const Problem& p = *problem_;
  run_as(isa_, [&](auto /*width*/) {
    for_points([this](int64_t i, const Point<float>& point) {
      const std::array dots{dots_[4 * i], dots_[4 * i + 1], dots_[4 * i + 2], dots_[4 * i + 3]};
      const Gradients<float> by = point.gradients(dots.data());
      by_location_[2 * i] = by.u;
      by_location_[2 * i + 1] = by.v;
      by_weight_[i] = by.weight;
    });
    const Reals locations{to.of_locations, p.locations.type},
        weights{to.of_weights, p.weights.type};
    const int pairs = 2 * p.points;
    for_values(head_of(p, locations, row_, pairs), locations.type, queries_, pairs,
               by_location_.data(), store);
    for_values(head_of(p, weights, row_, p.points), weights.type, queries_, p.points,
               by_weight_.data(), store);
  });
}

}  // namespace roikit::sampling
