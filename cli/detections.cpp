#include "cli/detections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;
using std::int64_t;
using Names = std::vector<std::string>;
using Row = std::span<const float>;

std::array<float, 4> box_at(const float* at) { return {at[0], at[1], at[2], at[3]}; }

// For a box that was read as a centre and a size.
void turn(Detection& one, float angle) {
  const auto [x, y, width, height] = one.box;
  one.box = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  one.angle = angle;
}

void check_index(int image, int64_t images, const fs::path& path) {
  if (image >= images)
    fail("--index is {}; must be in [0, {}), the images in {}", image, images, path.string());
}

// The outputs of SelectDetections: count, boxes, scores and classes.
std::vector<Detection> read_selected(const fs::path& folder, int image, bool rotated) {
  std::array<Tensor, 4> outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs.at(i) = files::read_npy(folder / fmt::format("{}.npy", i), files::Numbers::reals);
  const auto& [counts, boxes, scores, classes] = outputs;
  const Shape& s = scores.shape();
  if (s.rank() != 2 || counts.shape().elements() != s[0] || boxes.shape() != Shape{s[0], s[1], 4} ||
      classes.shape() != s) {
    fail(
        "{}: must hold the outputs of SelectDetections: count [N, 1], boxes [N, K, 4], scores [N, "
        "K] and classes [N, K]",
        folder.string());
  }
  check_index(image, s[0], folder);
  const Tensor extras =
      rotated ? files::read_npy(folder / "5.npy", files::Numbers::reals) : Tensor();
  const int64_t columns = extras.shape().rank() == 3 ? extras.shape()[2] : 0;
  if (rotated && (columns == 0 || extras.shape() != Shape{s[0], s[1], columns}))
    fail("{}: with --rotated, 5.npy must hold extras [N, K, E], which end with the angle",
         folder.string());
  std::vector<Detection> all;
  for (int64_t k = 0; k < s[1]; ++k) {
    if (static_cast<float>(k) >= counts.data<float>()[image]) break;
    const int64_t at = image * s[1] + k;
    all.push_back({box_at(boxes.data<float>() + 4 * at), scores.data<float>()[at],
                   classes.data<float>()[at], 0, k});
    if (rotated) turn(all.back(), extras.data<float>()[(at + 1) * columns - 1]);
  }
  return all;
}

// Where each thing lies in a row.
struct Columns {
  std::size_t box = 0;
  std::optional<std::size_t> score, of_class, image, angle;
};

Columns place_columns(const Names& names, int64_t width) {
  Columns columns;
  std::size_t at = 0;
  for (const std::string& name : names) {
    find_name("column", name, {"box", "score", "class", "image", "angle", "skip"});
    if (name != "skip" && std::ranges::count(names, name) > 1)
      fail("--columns has {} twice; it may appear once", name);
    if (name == "box") columns.box = at;
    if (name == "score") columns.score = at;
    if (name == "class") columns.of_class = at;
    if (name == "image") columns.image = at;
    if (name == "angle") columns.angle = at;
    at += name == "box" ? 4 : 1;
  }
  if (std::ranges::count(names, "box") == 0)
    fail("--columns is {}; it must have box", fmt::join(names, ","));
  if (static_cast<int64_t>(at) > width)
    fail("--columns is {}, which takes {} numbers; a row has {}", fmt::join(names, ","), at, width);
  return columns;
}

// A tensor of rows. With three axes or more, the first is that of the images.
class Table {
 public:
  explicit Table(const fs::path& file) : values_(files::read_npy(file, files::Numbers::reals)) {
    if (shape().rank() < 2 || width() < 4) {
      fail("{} has shape {}; must be rows of at least a box's 4 numbers", file.string(),
           to_string(shape()));
    }
  }

  const Shape& shape() const { return values_.shape(); }
  int64_t width() const { return shape()[shape().rank() - 1]; }
  int64_t images() const { return shape().rank() > 2 ? shape()[0] : 1; }

  int64_t place_of(Row row) const {
    return (row.data() - values_.data<float>()) % (shape().elements() / images()) / width();
  }

  // Up to the image -1 that ends DetectionOutput's list, and without filler.
  std::vector<Row> rows(int64_t image, const Columns& columns) const {
    const int64_t size = shape().elements() / images();
    std::vector<Row> found;
    for (int64_t at = 0; at < size; at += width()) {
      const Row row(values_.data<float>() + image * size + at, width());
      if (columns.image && row[*columns.image] == -1) break;
      if (!std::ranges::all_of(row, [](float value) { return value == 0 || value == -1; }))
        found.push_back(row);
    }
    return found;
  }

  // Whether classes and images are whole numbers, and scores in [0, 1]. A NaN tells nothing.
  bool fits(const Columns& columns) const {
    const auto is_fraction = [](Row row, std::optional<std::size_t> at) {
      return at && row[*at] > std::floor(row[*at]);
    };
    for (int64_t image = 0; image < images(); ++image) {
      for (const Row row : rows(image, columns)) {
        if (is_fraction(row, columns.of_class) || is_fraction(row, columns.image)) return false;
        if (columns.score && (row[*columns.score] < 0 || row[*columns.score] > 1)) return false;
      }
    }
    return true;
  }

 private:
  Tensor values_;
};

// The orders that are common enough to be taken without a word from the user.
std::vector<Names> usual_orders(int64_t width) {
  if (width == 4) return {{"box"}};
  if (width == 6) return {{"class", "score", "box"}, {"box", "score", "class"}};
  if (width == 7) return {{"image", "class", "score", "box"}};
  return {};
}

Columns work_out_columns(const Table& table, const fs::path& file) {
  std::vector<Columns> fitting;
  std::vector<std::string> flags;
  for (const Names& order : usual_orders(table.width())) {
    const Columns columns = place_columns(order, table.width());
    if (!table.fits(columns)) continue;
    fitting.push_back(columns);
    flags.push_back(fmt::format("--columns {}", fmt::join(order, ",")));
  }
  if (fitting.size() == 1) return fitting.front();
  if (fitting.size() > 1)
    fail("{}: its rows can be read in two ways; give {}", file.string(), fmt::join(flags, " or "));
  fail(
      "{} has shape {}, and its rows fit no usual order with a whole class and a score in [0, 1]; "
      "say what a row holds, as with --columns box,score,class",
      file.string(), to_string(table.shape()));
}

std::vector<Detection> read_rows(const fs::path& file, int image, const Names& names) {
  const Table table(file);
  if (table.shape().elements() == 0) {
    check_index(image, table.images(), file);
    return {};
  }
  // With nothing but filler to draw, the order does not matter.
  if (names.empty() && table.width() == 6 && image < table.images() &&
      table.rows(image, {}).empty())
    return {};
  const Columns columns =
      names.empty() ? work_out_columns(table, file) : place_columns(names, table.width());
  // One list may hold a whole batch. An image with no detections then has no row.
  const bool one_list = columns.image && table.images() == 1;
  if (!one_list) check_index(image, table.images(), file);
  std::vector<Detection> all;
  for (const Row row : table.rows(one_list ? 0 : image, columns)) {
    const auto number = [&](std::optional<std::size_t> at) {
      return at ? std::optional(row[*at]) : std::nullopt;
    };
    if (one_list && number(columns.image) != static_cast<float>(image)) continue;
    all.push_back({box_at(&row[columns.box]), number(columns.score), number(columns.of_class), 0,
                   table.place_of(row)});
    if (columns.angle) turn(all.back(), row[*columns.angle]);
  }
  return all;
}

}  // namespace

std::vector<Detection> read_detections(const fs::path& path, int image, const Names& columns,
                                       bool rotated) {
  const bool is_folder = fs::is_directory(path), selected = is_folder && fs::exists(path / "1.npy");
  if (selected && !columns.empty())
    fail("--columns is for one file of rows; {} is a folder of several outputs", path.string());
  if (!selected && rotated && std::ranges::count(columns, "angle") == 0)
    fail("--rotated is for a folder of several outputs; for rows, give --columns box,angle,...");
  std::vector<Detection> all = selected
                                   ? read_selected(path, image, rotated)
                                   : read_rows(is_folder ? path / "0.npy" : path, image, columns);
  std::erase_if(all, [](const Detection& one) {
    return !std::isfinite(one.box[0] + one.box[1] + one.box[2] + one.box[3] + one.angle +
                          one.of_class.value_or(0));
  });
  return all;
}

}  // namespace roikit::cli
