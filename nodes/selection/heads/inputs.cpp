#include "nodes/selection/heads/inputs.hpp"

#include "base/limits.hpp"

namespace roikit {
namespace {

void check_level(Views maps, std::size_t first, int64_t images) {
  const auto port = [&](std::size_t i) { return fmt::format("maps[{}]", first + i); };
  for (std::size_t i = 0; i < maps.size(); ++i) {
    if (!is_feature_map(maps[i].shape())) check_feature_map(port(i), maps[i].shape());
  }
  const Shape &scores = maps[0].shape(), &deltas = maps[1].shape();
  if (scores[0] != images)
    fail("{} has shape {}; must have the {} images of maps[0]", port(0), to_string(scores), images);
  const int64_t anchors = deltas[1] / 4;
  if (anchors == 0 || deltas != Shape{images, 4 * anchors, scores[2], scores[3]} ||
      scores[1] % anchors != 0) {
    fail(
        "{} has shape {} and {} {}; a level's scores must be [N, A * C, H, W], and its deltas, "
        "which come next, [N, A * 4, H, W]",
        port(0), to_string(scores), port(1), to_string(deltas));
  }
  const Shape centerness{images, anchors, scores[2], scores[3]};
  if (maps.size() > 2 && maps[2].shape() != centerness) {
    fail("{} has shape {}; the level's centerness must be [N, A, H, W] = {}", port(2),
         to_string(maps[2].shape()), to_string(centerness));
  }
}

int64_t classes_of(Views level) { return level[0].shape()[1] / (level[1].shape()[1] / 4); }

}  // namespace

std::vector<Port> PyramidInputs::ports() {
  return {{"image_sizes", PortRole::reals},
          {"anchors", PortRole::reals},
          {.name = "maps", .repeats = true}};
}

void PyramidInputs::check(Views given) const {
  const std::span<const TensorView> maps = given.subspan(first_map);
  const std::size_t each = maps_a_level;
  if (maps.size() % each != 0) {
    fail("{} maps were given; each level must have its scores, {}", maps.size(),
         each == 2 ? "and then its deltas" : "its deltas and then its centerness");
  }
  check_range("the number of levels", std::ssize(maps) / maps_a_level, 1, HeadMaps::most_levels);
  check_feature_map("maps[0]", maps[0].shape());
  const int64_t images = maps[0].shape()[0];
  int64_t classes = 0, anchors = 0, places = 0;
  for (std::size_t first = 0; first < maps.size(); first += each) {
    const Views level(maps.data() + first, each);
    check_level(level, first, images);
    const Shape& scores = level[0].shape();
    if (first == 0) classes = std::clamp(classes_of(level), fewest_classes, most_classes);
    if (classes_of(level) != classes) {
      fail("maps[{}] has shape {}, so {} scores for each anchor; must have {}{}", first,
           to_string(scores), classes_of(level),
           first == 0 && most_classes > fewest_classes ? "at least " : "", classes);
    }
    anchors += scores[1] / classes * scores[2] * scores[3];
    places += score_places(scores);
  }
  check_score_places(places, images * classes);
  check_image_facts("image_sizes", given[0].shape(), images, 2, 2);
  if (given[1].shape() != Shape{anchors, 4} && given[1].shape() != Shape{images, anchors, 4}) {
    fail("anchors has shape {0}; must be [{1}, 4], one for each box of the maps, or [{2}, {1}, 4]",
         to_string(given[1].shape()), anchors, images);
  }
}

HeadMaps PyramidInputs::maps_of(Views given) const {
  const Views first_level(given.data() + first_map, maps_a_level);
  HeadMaps maps{.layout = first_level[0].layout(),
                .images = first_level[0].shape()[0],
                .classes = static_cast<uint32_t>(classes_of(first_level))};
  for (std::size_t first = first_map; first < given.size(); first += maps_a_level) {
    const Shape& scores = given[first].shape();
    HeadLevel& level = maps.levels[maps.level_count++];
    level = {.scores = head_map_of(given[first]),
             .deltas = head_map_of(given[first + 1]),
             .centerness = maps_a_level > 2 ? head_map_of(given[first + 2]) : HeadMap{},
             .channels = static_cast<uint32_t>(scores[1]),
             .pixels = static_cast<uint32_t>(scores[2] * scores[3]),
             .cell_anchors = static_cast<uint32_t>(scores[1] / maps.classes),
             .first_anchor = maps.anchors};
    maps.anchors += level.pixels * level.cell_anchors;
  }
  return maps;
}

int64_t PyramidInputs::score_bytes(std::span<const Shape> shapes, DataType type,
                                   Layout layout) const {
  std::size_t bytes = 0;
  for (std::size_t first = first_map; first < shapes.size(); first += maps_a_level)
    bytes += TensorDesc{shapes[first], type, layout}.bytes();
  return static_cast<int64_t>(bytes);
}

std::vector<ExampleInput> PyramidInputs::example(const Shape& finest, int64_t classes,
                                                 const ExampleInput& logits) const {
  using Holds = ExampleInput::Holds;
  constexpr int levels = 5;
  std::vector<ExampleInput> all{example_image_sizes(finest[0]), {}};
  int64_t anchors = 0;
  for (int level = 0; level < levels; ++level) {
    const int64_t rows = ceil_div(finest[2], 1 << level), columns = ceil_div(finest[3], 1 << level);
    const auto with = [&](int64_t each) {
      return Shape{finest[0], finest[1] * each, rows, columns};
    };
    all.emplace_back(logits).shape = with(classes);
    all.push_back({with(4), Holds::deltas});
    if (maps_a_level > 2) all.push_back({with(1)});
    anchors += finest[1] * rows * columns;
  }
  all[1] = {.shape = {anchors, 4},
            .holds = Holds::corners,
            .height = example_height,
            .width = example_width};
  return all;
}

HeadMap head_map_of(const TensorView& map) {
  return {{map.data(), map.type()}, Strides::of(map.desc())};
}

int64_t score_places(const Shape& map) {
  constexpr int widest_block = 16;  // of channels, and as many pixels make a tile
  return round_up(map[1], widest_block) * round_up(map[2] * map[3], widest_block);
}

void check_score_places(int64_t places, int64_t lists) {
  if (places > INT32_MAX)
    fail("an image's scores take {} places, with their padding; the limit is 2^31 - 1", places);
  if (lists > 1 << 24) fail("there are {} pairs of an image and a class; the limit is 2^24", lists);
}

void check_image_facts(std::string_view port, const Shape& shape, int64_t images,
                       int fewest_columns, int most_columns) {
  const int rank = shape.rank();
  const bool has_rows = rank == 1 || (rank == 2 && (shape[0] == 1 || shape[0] == images));
  if (has_rows && shape[rank - 1] >= fewest_columns && shape[rank - 1] <= most_columns) return;
  const std::string columns = fewest_columns == most_columns
                                  ? std::to_string(most_columns)
                                  : fmt::format("{} to {}", fewest_columns, most_columns);
  fail("{} has shape {}; must be [{}], or [{}, {}] with a row for each image", port,
       to_string(shape), columns, images, columns);
}

ImageFacts image_facts_of(const TensorView& given, Fault::Kind port) {
  const Shape& shape = given.shape();
  return {.values = {given.data(), given.type()},
          .columns = static_cast<int>(shape[shape.rank() - 1]),
          .rows = shape.rank() == 1 ? 1 : shape[0],
          .port = port};
}

ExampleInput example_image_sizes(int64_t images) {
  return {.shape = {images, 2},
          .holds = ExampleInput::Holds::reals,
          .numbers = {example_height, example_width}};
}

double stage_cost(const PrimitiveDesc& desc, Isa isa, int64_t score_bytes, double passes) {
  constexpr double on_a_gpu = 100, ranking_and_suppressing = 300, bytes_a_microsecond = 12e3;
  const double bytes = passes * static_cast<double>(score_bytes);
  if (desc.device != Device::cpu) return on_a_gpu + device_cost(desc.device, bytes);
  return (ranking_and_suppressing + bytes / bytes_a_microsecond) *
         jit::traits_of(isa).relative_time;
}

}  // namespace roikit
