#include "perf/cases/synthetic.hpp"

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "base/limits.hpp"
#include "base/names.hpp"
#include "perf/cases/inputs.hpp"
#include "src/files/json.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

struct Usual {
  std::string_view op, dialect, attributes;
  Shape shape;  // of rank 0 if it has no feature map
  int boxes;    // 0 if it takes no number of them
};

const std::vector<Usual>& usual_workloads() {
  constexpr std::string_view align =
      R"({"output_size": 7, "sampling_ratio": 2, "spatial_scale": 0.25})";
  constexpr std::string_view pool = R"({"output_size": 7, "spatial_scale": 0.0625})";
  static const std::vector<Usual> all{
      {"RoiAlign", "torchvision", align, {1, 256, 200, 304}, 1000},
      {"RoiAlignRotated", "mmcv", align, {1, 256, 200, 304}, 1000},
      {"MultiLevelRoiAlign",
       "torchvision",
       R"({"output_size": 7, "sampling_ratio": 2, "scales": [0.25, 0.125, 0.0625, 0.03125]})",
       {1, 256, 200, 304},
       1000},
      {"RoiPool", "torchvision", pool, {1, 512, 38, 50}, 300},
      {"PsRoiPool", "torchvision", pool, {1, 1029, 38, 50}, 300},
      {"PsRoiAlign", "torchvision", align, {1, 1029, 38, 50}, 300},
      {"DeformablePsRoiPool",
       "openvino",
       R"({"output_dim": 21, "group_size": 7, "spatial_scale": 0.0625, "spatial_bins_x": 4, "spatial_bins_y": 4})",
       {1, 1029, 38, 50},
       300},
      {"PriorBox",
       "openvino",
       R"({"min_size": 30, "max_size": 60, "aspect_ratio": 2, "flip": true})",
       {1, 1, 38, 38},
       0},
      {"PriorBoxClustered",
       "openvino",
       R"({"width": [10, 20, 40], "height": [20, 20, 30]})",
       {1, 1, 38, 38},
       0},
      {"YoloBoxHead", "paddle", R"({"anchors": [10, 13, 16, 30, 33, 23]})", {1, 255, 76, 76}, 0},
      {"YoloBox",
       "paddle",
       R"({"anchors": [10, 13, 16, 30, 33, 23], "conf_thresh": 0.9, "downsample_ratio": 8})",
       {1, 255, 76, 76},
       0},
      {"RegionYolo",
       "openvino",
       R"({"coords": 4, "num": 9, "mask": [0, 1, 2], "axis": 1, "end_axis": 3})",
       {1, 255, 76, 76},
       0},
      {"GenerateProposals",
       "openvino",
       R"({"min_size": 0, "nms_threshold": 0.7, "pre_nms_count": 6000, "post_nms_count": 1000})",
       {1, 15, 50, 76},
       0},
      {"Nms", "torchvision", R"({"iou_threshold": 0.5})", {}, 5000},
      {"NmsRotated", "openvino", "{}", {}, 5000},
      {"DetectionOutput",
       "openvino",
       R"({"nms_threshold": 0.45, "confidence_threshold": 0.01, "top_k": 400, "keep_top_k": 200, "normalized": true})",
       {},
       8732},
      {"SelectDetections",
       "tensorrt",
       R"({"score_threshold": 0.25, "iou_threshold": 0.45, "max_output_boxes": 300})",
       {},
       8400},
      {"Concat", "onnx", R"({"axis": 1})", {1, 256, 76, 76}, 0},
  };
  return all;
}

class Maker {
 public:
  // An input of more than `largest` elements gets its shape and type, but no data.
  Maker(const Case& workload, const Shape& map, int64_t boxes, int64_t classes, int64_t largest)
      : workload_(workload), map_(map), boxes_(boxes), classes_(classes), largest_(largest) {}

  std::vector<Tensor> inputs() {
    const std::string& op = workload_.op;
    if (op == "MultiLevelRoiAlign") return for_pyramid();
    if (op.find("Roi") != std::string::npos) return for_pooling();
    if (map_.rank() == 0) return for_selection();
    const auto pair = [&](const Shape& shape, int64_t times) {
      return tensor_of<int64_t>(
          shape, [&](int64_t i) { return map_[2 + static_cast<int>(i % 2)] * times; });
    };
    if (op.starts_with("PriorBox")) return {pair({2}, 1), pair({2}, 8)};
    if (op == "GenerateProposals") {
      const auto height = static_cast<float>(16 * map_[2]),
                 width = static_cast<float>(16 * map_[3]);
      return {tensor_of<float>({map_[0], 3},
                               [&](int64_t i) {
                                 return std::array{height, width, 1.F}.at(i % 3);
                               }),
              scattered({map_[2], map_[3], map_[1], 4}, height, width),
              small({map_[0], 4 * map_[1], map_[2], map_[3]}), scores(map_)};
    }
    const Tensor x = normal(map_, 0);
    if (op == "YoloBox") return {x, pair({map_[0], 2}, 8)};
    return std::vector(op == "Concat" ? 2 : 1, x);
  }

 private:
  template <class T>
  Tensor tensor_of(const Shape& shape, const std::function<T(int64_t)>& value) const {
    const TensorDesc desc = TensorView(static_cast<T*>(nullptr), shape).desc();
    if (shape.elements() > largest_) return {desc, nullptr};
    Tensor tensor(desc);
    for (int64_t i = 0; i < shape.elements(); ++i) tensor.data<T>()[i] = value(i);
    return tensor;
  }
  Tensor normal(const Shape& shape, std::uint64_t seed) const {
    return shape.elements() > largest_ ? Tensor({shape}, nullptr)
                                       : graph::normal_tensor(shape, seed);
  }

  float unit() { return static_cast<float>(random_() >> 8) * 0x1p-24F; }
  Tensor small(const Shape& shape) {
    return tensor_of<float>(shape, [&](int64_t) { return (unit() - 0.5F) / 4; });
  }
  // One in a few hundred is high.
  Tensor scores(const Shape& shape) {
    return tensor_of<float>(shape, [&](int64_t) { return 0.001F / (unit() + 0.001F); });
  }

  float number(std::initializer_list<const char*> names, float fallback) const {
    for (const char* name : names) {
      const auto found = workload_.attributes.find(name);
      if (found != workload_.attributes.end() && found->second.numbers() != nullptr &&
          !found->second.numbers()->empty())
        return static_cast<float>(found->second.numbers()->front());
    }
    return fallback;
  }

  // The last axis holds an image's index if `indexed`, and then corners, or a centre, size and
  // angle.
  Tensor scattered(const Shape& shape, float height, float width, bool indexed = false) {
    const int64_t columns = shape[shape.rank() - 1];
    std::array<float, 6> row{};
    return tensor_of<float>(shape, [&](int64_t i) {
      if (i % columns == 0) {
        const auto object = static_cast<float>(random_() % 12);
        const float x = width *
                        (0.7F * std::fmod(object * 0.618F, 1.F) + 0.15F * (unit() + unit())),
                    y = height * (0.7F * object / 11 + 0.15F * (unit() + unit()));
        const float side = std::min(height, width) * 0.03F * std::pow(20.F, unit()),
                    stretch = std::exp2(unit() - 0.5F);
        const float across = side * stretch / 2, down = side / stretch / 2;
        const auto image = static_cast<float>(indexed ? i / columns * map_[0] / shape[0] : 0);
        row = columns - (indexed ? 1 : 0) == 5
                  ? std::array{image, x, y, 2 * across, 2 * down, 3 * unit()}
                  : std::array{image,
                               std::max(x - across, 0.F),
                               std::max(y - down, 0.F),
                               std::min(x + across, width),
                               std::min(y + down, height),
                               0.F};
      }
      return row.at(i % columns + (indexed ? 0 : 1));
    });
  }

  std::vector<Tensor> for_pooling() {
    const NodePtr node = workload_.node();
    const bool apart = node->inputs().size() > 2 && node->inputs()[2].name == "batch_indices";
    const bool fractions =
        std::any_of(workload_.attributes.begin(), workload_.attributes.end(), [](const auto& one) {
          return one.second.text() != nullptr && *one.second.text() == "bilinear";
        });
    const float scale = number({"spatial_scale", "spatialScale"}, 1);
    const auto extent = [&](int axis) {
      return fractions ? 1 : static_cast<float>(map_[axis]) / scale;
    };
    const int columns = (workload_.op == "RoiAlignRotated" ? 5 : 4) + (apart ? 0 : 1);
    std::vector<Tensor> all{normal(map_, 0),
                            scattered({boxes_, columns}, extent(2), extent(3), !apart)};
    if (apart)
      all.push_back(tensor_of<int64_t>({boxes_}, [&](int64_t i) { return i * map_[0] / boxes_; }));
    return all;
  }

  std::vector<Tensor> for_pyramid() {
    const bool indexed = workload_.dialect == "torchvision";
    const float stride = number({"pyramid_scales"}, 1 / number({"scales"}, 1));
    std::vector<Tensor> all{scattered({boxes_, indexed ? 5 : 4},
                                      stride * static_cast<float>(map_[2]),
                                      stride * static_cast<float>(map_[3]), indexed)};
    const std::size_t levels =
        workload_.attributes.at(indexed ? "scales" : "pyramid_scales").numbers()->size();
    for (std::size_t i = 0; i < levels; ++i)
      all.push_back(
          normal({map_[0], map_[1], ceil_div(map_[2], 1 << i), ceil_div(map_[3], 1 << i)}, i));
    return all;
  }

  std::vector<Tensor> for_selection() {
    const std::string &op = workload_.op, &dialect = workload_.dialect;
    const auto setting = [&](float value) {
      return tensor_of<float>({1}, [=](int64_t) { return value; });
    };
    if (op == "DetectionOutput") {
      const Tensor corners = scattered({boxes_, 4}, 1, 1);
      return {small({1, 4 * boxes_}), scores({1, boxes_ * classes_}),
              tensor_of<float>({1, 2, 4 * boxes_}, [&](int64_t i) {
                return i < 4 * boxes_ ? corners.data<float>()[i] : 0.1F;
              })};
    }
    if (dialect == "ultralytics") {
      return {tensor_of<float>({1, 4 + classes_, boxes_}, [&](int64_t i) {
        return i < 4 * boxes_ ? unit() * (i < 2 * boxes_ ? 640.F : 200.F)
                              : 0.001F / (unit() + 0.001F);
      })};
    }
    if (dialect == "torchvision") {
      std::vector<Tensor> all{scattered({boxes_, 4}, 800, 1200), scores({boxes_})};
      if (classes_ > 1)
        all.push_back(tensor_of<int64_t>({boxes_}, [&](int64_t i) { return i % classes_; }));
      return all;
    }
    const Tensor boxes = scattered({1, boxes_, op == "NmsRotated" ? 5 : 4}, 800, 1200);
    if (op == "SelectDetections") return {boxes, scores({1, boxes_, classes_})};
    return {boxes, scores({1, classes_, boxes_}),
            tensor_of<int64_t>({1}, [&](int64_t) { return boxes_; }), setting(0.5F), setting(0)};
  }

  const Case& workload_;
  Shape map_;
  int64_t boxes_, classes_, largest_;
  std::mt19937 random_;
};

}  // namespace

Case make_workload(const Recipe& recipe) {
  std::vector<std::string_view> names;
  for (const Usual& one : usual_workloads()) names.push_back(one.op);
  const Usual& usual = usual_workloads()[find_name("operator", recipe.op, names)];
  const bool has_map = usual.shape.rank() != 0,
             yolo = usual.op.find("Yolo") != std::string_view::npos;
  if (recipe.shape && !has_map)
    fail("--shape is given; {} has no feature map, and takes --rois", usual.op);
  if (recipe.boxes && usual.boxes == 0) fail("--rois is given; {} takes no boxes", usual.op);
  if (recipe.classes && has_map && !yolo) fail("--classes is given; {} has none", usual.op);

  Case workload{.op = recipe.op,
                .dialect = recipe.dialect.empty() ? std::string(usual.dialect) : recipe.dialect,
                .attributes = recipe.attributes};
  Shape map = recipe.shape.value_or(usual.shape);
  if (has_map) check_feature_map("--shape", map);
  if (has_map && map[0] == 0) fail("--shape is {}; N must be at least 1", to_string(map));
  if (workload.dialect == usual.dialect)
    workload.attributes.merge(files::as_attributes(files::parse_json(usual.attributes)));
  if (yolo) {
    if (!recipe.shape && recipe.classes)
      map = {1, 3 * (5 + int64_t{*recipe.classes}), map[2], map[3]};
    workload.attributes.emplace(usual.op == "RegionYolo" ? "classes" : "class_num",
                                recipe.classes.value_or(static_cast<int>(map[1] / 3 - 5)));
  }
  const NodePtr node = workload.node();  // refuses bad attributes before they are relied on
  const int boxes = recipe.boxes.value_or(usual.boxes);
  workload.name =
      fmt::format("{}{}{}{}", usual.op, has_map ? " " : "", fmt::join(map.begin(), map.end(), "x"),
                  usual.boxes > 0 ? fmt::format(", {} boxes", boxes) : "");
  const int classes = recipe.classes.value_or(usual.op.starts_with("Nms") ? 1 : 80);
  check_shapes(*node, Maker(workload, map, boxes, classes, small_input).inputs());
  workload.inputs = Maker(workload, map, boxes, classes, INT64_MAX).inputs();
  return workload;
}

}  // namespace roikit::cases
