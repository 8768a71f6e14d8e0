#include "perf/cases/synthetic.hpp"

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "base/elements.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "nodes/registry.hpp"
#include "perf/cases/inputs.hpp"
#include "runtime/operator.hpp"
#include "src/files/npy.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

using Holds = ExampleInput::Holds;

DataType type_of(const ExampleInput& input) {
  if (input.holds == Holds::places) return DataType::i32;
  if (input.holds == Holds::masks) return DataType::u8;
  const bool holds_integers = input.holds == Holds::image_indices ||
                              input.holds == Holds::class_ids || input.holds == Holds::integers;
  return holds_integers ? DataType::i64 : DataType::f32;
}

bool holds_boxes(const ExampleInput& input) {
  return input.holds == Holds::corners || input.holds == Holds::rotated_boxes;
}

// The user's boxes, one a row. A row may start with the index of its image.
class OwnBoxes {
 public:
  explicit OwnBoxes(const std::filesystem::path& file)
      : rows_(files::read_npy(file, files::Numbers::reals)) {
    if (rows_.shape().rank() < 2 || rows_.shape().elements() == 0)
      fail("it has shape {}; must be rows of boxes", to_string(rows_.shape()));
  }

  int64_t count() const { return rows_.shape().elements() / width(); }

  void fit(const std::vector<ExampleInput>& inputs) {
    const auto boxes = std::ranges::find_if(inputs, holds_boxes);
    if (boxes == inputs.end()) fail("this operator, in this dialect, has no input of boxes alone");
    const int64_t numbers = boxes->holds == Holds::corners ? 4 : 5;
    if (width() != numbers && width() != numbers + 1) {
      fail("it has shape {}; a row must have {} numbers, or an image's index and then those",
           to_string(rows_.shape()), numbers);
    }
    has_images_ = width() > numbers;
    for (int64_t row = 0; row < count(); ++row) {
      const double index = image(row).value_or(0);
      if (!(index >= 0 && index == std::floor(index)))
        fail("row {} starts with {}; that must be an image's index, so drop any column of scores",
             row, index);
    }
  }

  std::optional<double> image(int64_t row) const {
    if (!has_images_) return std::nullopt;
    return rows_.data<float>()[row % count() * width()];
  }
  double number(int64_t row, int64_t column) const {
    return rows_.data<float>()[row % count() * width() + (has_images_ ? 1 : 0) + column];
  }

 private:
  int64_t width() const { return rows_.shape()[rows_.shape().rank() - 1]; }

  Tensor rows_;
  bool has_images_ = false;
};

class Maker {
 public:
  explicit Maker(const std::optional<OwnBoxes>& own) : own_(own) {}

  // An input of more than `largest` elements gets its shape and type, but no data.
  std::vector<Tensor> make(const std::vector<ExampleInput>& inputs, int64_t largest) {
    std::vector<Tensor> all;
    for (const ExampleInput& input : inputs) {
      const TensorDesc desc{input.shape, type_of(input)};
      if (input.shape.elements() > largest) {
        all.emplace_back(desc, nullptr);
      } else if (input.holds == Holds::activations) {
        all.push_back(graph::normal_tensor(input.shape, all.size()));
      } else {
        fill(all.emplace_back(desc), input);
      }
    }
    return all;
  }

 private:
  void fill(const Tensor& tensor, const ExampleInput& input) {
    for (int64_t i = 0; i < input.shape.elements(); ++i) {
      if (is_index(tensor.type())) {
        store_integer(tensor.data(), tensor.type(), i, static_cast<int64_t>(value(input, i)));
      } else if (is_byte(tensor.type())) {
        tensor.data<std::uint8_t>()[i] = static_cast<std::uint8_t>(value(input, i));
      } else {
        tensor.data<float>()[i] = static_cast<float>(value(input, i));
      }
    }
  }

  // It is asked for the elements in order.
  double value(const ExampleInput& input, int64_t i) {
    const Shape& shape = input.shape;
    const int64_t last = shape[shape.rank() - 1];
    switch (input.holds) {
      case Holds::deltas: return (unit() - 0.5) / 4;
      case Holds::scores: return score();
      case Holds::logits: return logit(input, i);
      case Holds::corners:
      case Holds::rotated_boxes: return box_column(input, i / last, i % last);
      case Holds::priors:
        if (i >= last) return 0.1;
        if (i % 4 == 0) draw_box(1, 1, false);
        return box_.at(i % 4);
      case Holds::prediction: return prediction_column(i / last % shape[1]);
      case Holds::prediction_by_rows: return prediction_column(i % last);
      case Holds::image_indices: return image_of(i, input);
      case Holds::class_ids: return static_cast<double>(i % input.classes);
      case Holds::places: return place(input, i);
      case Holds::locations: return location(input, i);
      case Holds::masks: return mask_pixel(shape, i);
      case Holds::reals:
      case Holds::integers: return input.numbers[i % input.numbers.size()];
      case Holds::activations: break;
    }
    return 0;
  }

  // They have the logistic distribution.
  double logit(const ExampleInput& input, int64_t i) {
    const int64_t pixels = input.shape.rank() == 4 ? input.shape[2] * input.shape[3] : 1;
    if (input.classes > 0 && i / pixels % input.classes == 0) return 0;
    const auto odds = [](double share) { return share / (1 - share); };
    constexpr double half_a_step = 0x1p-25;  // of `unit`, which may be 0
    return input.numbers[0] + std::log(odds(input.numbers[1]) * odds(unit() + half_a_step));
  }

  // Each box has a quarter of the map to itself.
  double place(const ExampleInput& input, int64_t i) {
    const int64_t row = i / (input.shape.elements() / input.shape[0]);
    const double start = 0.75 * static_cast<double>(row) / static_cast<double>(input.shape[0]);
    return std::floor((start + unit() / 4) * static_cast<double>(input.classes));
  }

  // The ellipse that fills a box.
  double mask_pixel(const Shape& shape, int64_t i) {
    const int64_t pixel = i % (shape[1] * shape[2]), row = pixel / shape[2];
    if (pixel == 0) draw_box(static_cast<double>(shape[1]), static_cast<double>(shape[2]), false);
    const auto from_centre = [&](int64_t place, int axis) {
      return (2 * static_cast<double>(place) - box_.at(axis) - box_.at(axis + 2)) /
             (box_.at(axis + 2) - box_.at(axis));
    };
    const double x = from_centre(pixel % shape[2], 0), y = from_centre(row, 1);
    return x * x + y * y < 1 ? 1 : 0;
  }

  // As in a trained model, a point lies a few of its level's pixels from its query.
  double location(const ExampleInput& input, int64_t i) {
    constexpr double reach = 4;
    const std::vector<double>& levels = input.numbers;
    const int64_t queries = input.shape[1];
    const int64_t a_query = input.shape.elements() / input.shape[0] / queries;
    if (i % a_query == 0) place_query(levels, i / a_query % queries, queries);
    auto point = static_cast<double>(i % (a_query / input.shape[2]) >> 1);
    std::size_t level = 0;
    for (; point >= levels[level + 2]; level += 3) point -= levels[level + 2];
    return box_.at(i % 2) + reach * (2 * unit() - 1) / levels[level + 1 - i % 2];
  }

  void place_query(const std::vector<double>& levels, int64_t query, int64_t queries) {
    box_ = {unit(), unit()};
    double pixels = 0;
    for (std::size_t at = 0; at < levels.size(); at += 3) pixels += levels[at] * levels[at + 1];
    if (pixels != static_cast<double>(queries)) return;
    auto pixel = static_cast<double>(query);
    std::size_t at = 0;
    for (; pixel >= levels[at] * levels[at + 1]; at += 3) pixel -= levels[at] * levels[at + 1];
    const double height = levels[at], width = levels[at + 1];
    box_ = {(std::fmod(pixel, width) + 0.5) / width, (std::floor(pixel / width) + 0.5) / height};
  }

  double image_of(int64_t row, const ExampleInput& input) const {
    if (own_ && own_->image(row)) return *own_->image(row);
    const int64_t image = row * input.images / input.shape[0];
    return static_cast<double>(image);
  }

  double box_column(const ExampleInput& input, int64_t row, int64_t column) {
    if (column == 0) draw_box(input.height, input.width, input.holds == Holds::rotated_boxes);
    if (input.images > 0 && column == 0) return image_of(row, input);
    const int64_t number = input.images > 0 ? column - 1 : column;
    return own_ ? own_->number(row, number) : box_.at(number);
  }

  // Of a picture of 640 by 640: a centre, a size, and scores.
  double prediction_column(int64_t column) {
    if (column >= 4) return score();
    return unit() * (column < 2 ? 640 : 200);
  }

  // Twelve objects lie scattered over the picture, and a box near one of them is 3% to 60% of its
  // size.
  void draw_box(double height, double width, bool rotated) {
    const auto object = static_cast<double>(random_() % 12);
    const double x = width * (0.7 * std::fmod(object * 0.618, 1) + 0.15 * (unit() + unit()));
    const double y = height * (0.7 * object / 11 + 0.15 * (unit() + unit()));
    const double side = std::min(height, width) * 0.03 * std::pow(20, unit()),
                 stretch = std::exp2(unit() - 0.5);
    const double across = side * stretch / 2, down = side / stretch / 2;
    if (rotated) {
      box_ = {x, y, 2 * across, 2 * down, 3 * unit()};
    } else {
      box_ = {std::max(x - across, 0.0), std::max(y - down, 0.0), std::min(x + across, width),
              std::min(y + down, height)};
    }
  }

  double unit() { return static_cast<double>(random_() >> 8) * 0x1p-24; }
  double score() { return 0.001 / (unit() + 0.001); }

  const std::optional<OwnBoxes>& own_;
  std::mt19937 random_;
  std::array<double, 5> box_{};
};

// An engine's name for an operator stands for that engine's dialect.
const DialectSchema& dialect_for(const OperatorSchema& schema, const Recipe& recipe) {
  if (!recipe.dialect.empty()) return schema.in(parse<Dialect>(recipe.dialect));
  for (const DialectSchema& dialect : schema.dialects) {
    if (std::ranges::count(dialect.operator_names, recipe.op) > 0) return dialect;
  }
  return schema.in(schema.example.dialect);
}

ExampleSizes sizes_for(const OperatorSchema& schema, const Recipe& recipe) {
  const Example& example = schema.example;
  const bool has_map = example.sizes.map.rank() != 0;
  if (recipe.shape && !has_map)
    fail("--shape is given; {} has no feature map, and takes --rois", schema.name);
  if (recipe.boxes && example.sizes.boxes == 0)
    fail("--rois is given; {} takes no boxes", schema.name);
  if (!recipe.own_boxes.empty() && example.sizes.boxes == 0)
    fail("--boxes is given; {} takes no boxes", schema.name);
  if (recipe.classes && example.sizes.classes == 0)
    fail("--classes is given; {} has none", schema.name);
  ExampleSizes sizes{.map = recipe.shape.value_or(example.sizes.map),
                     .boxes = recipe.boxes ? *recipe.boxes : example.sizes.boxes,
                     .classes = recipe.classes ? *recipe.classes : example.sizes.classes};
  const Shape map = sizes.map;
  if (has_map) check_feature_map("--shape", map);
  if (has_map && map[0] == 0) fail("--shape is {}; N must be at least 1", to_string(map));
  if (example.classes_attribute.empty()) return sizes;
  if (!recipe.shape)
    sizes.map = {map[0], example.fixed_channels + example.channels_a_class * sizes.classes, map[2],
                 map[3]};
  if (!recipe.classes)
    sizes.classes = (sizes.map[1] - example.fixed_channels) / example.channels_a_class;
  return sizes;
}

}  // namespace

Case make_workload(const Recipe& recipe) {
  const OperatorSchema& schema = find_operator(recipe.op);
  const DialectSchema& dialect = dialect_for(schema, recipe);
  ExampleSizes sizes = sizes_for(schema, recipe);
  const std::string boxes_flag = "--boxes " + recipe.own_boxes.string();
  std::optional<OwnBoxes> own;
  if (!recipe.own_boxes.empty()) {
    own = within(boxes_flag, [&] { return OwnBoxes(recipe.own_boxes); });
    sizes.boxes = own->count();
  }
  Attributes attributes = recipe.attributes;
  if (!schema.example.classes_attribute.empty())
    attributes.emplace(schema.example.classes_attribute, sizes.classes);

  Case workload{.name = std::string(schema.name),
                .op = std::string(schema.name),
                .dialect = std::string(name(dialect.dialect)),
                .attributes = dialect.with_examples(attributes)};
  if (sizes.map.rank() > 0)
    workload.name += fmt::format(" {}", fmt::join(sizes.map.begin(), sizes.map.end(), "x"));
  if (schema.example.sizes.boxes > 0) workload.name += fmt::format(", {} boxes", sizes.boxes);
  if (own) workload.name += " of " + recipe.own_boxes.filename().string();
  const NodePtr node = workload.node();
  const std::vector<ExampleInput> inputs =
      dynamic_cast<const Operator&>(*node).example_inputs(sizes);
  if (own) within(boxes_flag, [&] { own->fit(inputs); });
  check_shapes(*node, Maker(own).make(inputs, small_input));
  workload.inputs = Maker(own).make(inputs, INT64_MAX);
  return workload;
}

}  // namespace roikit::cases
