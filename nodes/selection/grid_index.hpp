// Chains kept boxes by group, area and place, which keeps scattered boxes linear in time.
//
// Boxes of about one area and one shape form a *layer*. A layer is a grid, in which a box belongs
// to the cell that holds its centre. A new box looks at each layer of a near area, in the cells
// within reach of it. That reach grows with the layer's longest box, which is why an odd shape gets
// a layer of its own.
#pragma once

#include "nodes/selection/area_index.hpp"
#include "nodes/selection/nearness.hpp"

namespace roikit {

template <class Box>
class GridIndex {
 public:
  /// It is 0 for a few boxes, which never get a grid.
  static int64_t chains_for(int64_t boxes) {
    return static_cast<int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(boxes / BoxPages<Box>::page_size)));
  }

  /// With no boxes, it takes no memory and is never started.
  GridIndex(Carver& carver, int64_t most_boxes)
      : first_layers_(carver.take<int>(most_boxes > 0 ? most_classes : 0)),
        layers_(carver.take<Layer>(most_boxes > 0 ? most_shaped_layers + most_classes : 0)) {}

  void start(ChainTable& table, const OverlapRule& rule, int64_t most_boxes) {
    rule_ = rule;
    classes_ = SizeClasses(rule.threshold).with_class_bits(finest_class_bits, coarsest_class_bits);
    table.clear(chains_for(most_boxes));
    std::fill_n(first_layers_, most_classes, no_layer);
    layer_count_ = 0;
  }

  /// The box must then be put into that chain.
  Chain& chain_of(const ChainTable& table, const Box& box) {
    const Span x = x_of(box), y = y_of(box);
    const int layer = layer_for(box, x.side, y.side);
    Layer& own = layers_[layer];
    return table.at(cell_key(box.group, layer, own.x.add(x), own.y.add(y)), 0);
  }

  /// Whether `test` holds for any chain that could suppress the box.
  template <class Test>
  bool any_chain(const ChainTable& table, const Box& box, const Test& test) const {
    const Span x = x_of(box), y = y_of(box);
    const double t = least_shared(box, rule_);
    const int64_t last_class = classes_.last_near(box.area);
    for (int64_t size = classes_.first_near(box.area); size <= last_class; ++size) {
      for (int layer = first_layers_[size]; layer != no_layer; layer = layers_[layer].next) {
        const Layer& other = layers_[layer];
        const Cells columns = other.x.near(x, t), rows = other.y.near(y, t);
        if (columns.count() <= 0 || rows.count() <= 0) continue;
        // A box that spans more cells than there are chains meets all chains, once.
        if (columns.count() * rows.count() > static_cast<double>(table.all().size()))
          return std::ranges::any_of(table.all(), test);
        for (int64_t row = rows.first; row <= rows.last; ++row) {
          for (int64_t column = columns.first; column <= columns.last; ++column) {
            if (test(table.at(cell_key(box.group, layer, column, row), 0))) return true;
          }
        }
      }
    }
    return false;
  }

 private:
  // A class spans one to four octaves of area: finer ones would be many to visit, and coarser ones
  // would mix boxes that need unlike cells.
  static constexpr int finest_class_bits = SizeClasses::octave_bits,
                       coarsest_class_bits = finest_class_bits + 2;
  static constexpr int most_classes = 1 << (31 - finest_class_bits);
  // A side's *stretch* is the power of four by which it exceeds that of a square of the same area.
  static constexpr int stretches = 12;
  // Past so many, a new shape joins a layer that its class has. That costs time, but misses
  // nothing.
  static constexpr int most_shaped_layers = 512;
  static constexpr int no_layer = -1;

  Span x_of(const Box& box) const { return Span::of(box.bounds.x1, box.bounds.x2, rule_); }
  Span y_of(const Box& box) const { return Span::of(box.bounds.y1, box.bounds.y2, rule_); }

  // A layer's grid along one axis.
  struct Grid {
    double cells_a_unit;
    double longest = 0;  // of its boxes' sides
    Cells used{INT64_MAX / 2, INT64_MIN / 2};

    // Returns its cell.
    int64_t add(const Span& box) {
      const int64_t cell = Cells::at(box.centre, cells_a_unit);
      longest = std::max(longest, box.side);
      used = {std::min(used.first, cell), std::max(used.last, cell)};
      return cell;
    }
    Cells near(const Span& box, double t) const {
      return Cells::near(box, longest, t, cells_a_unit).within(used);
    }
  };
  struct Layer {
    Grid x, y;
    int shape;  // its two stretches
    int next;   // of the same size class
  };

  int layer_for(const Box& box, double width, double height) {
    const double square = std::sqrt(double{box.area});
    const auto stretch_of = [&](double side) {
      int stretch = 0;
      while (stretch < stretches - 1 && side > std::ldexp(square, 2 * (stretch + 1))) ++stretch;
      return stretch;
    };
    const int across = stretch_of(width), down = stretch_of(height),
              shape = across * stretches + down;
    int& first = first_layers_[classes_.of(box.area)];
    for (int layer = first; layer != no_layer; layer = layers_[layer].next) {
      if (layers_[layer].shape == shape) return layer;
    }
    if (first != no_layer && layer_count_ >= most_shaped_layers) return first;
    // With cells this many sides wide, a box mostly reaches one or two along an axis.
    constexpr double sides_a_cell = 3;
    const auto grid = [&](int stretch) {
      return Grid{.cells_a_unit = 1 / std::ldexp(sides_a_cell * square, 2 * stretch)};
    };
    layers_[layer_count_] = {.x = grid(across), .y = grid(down), .shape = shape, .next = first};
    return first = layer_count_++;
  }

  int* first_layers_;  // of each size class
  Layer* layers_;
  int layer_count_ = 0;
  OverlapRule rule_;
  SizeClasses classes_;
};

}  // namespace roikit
