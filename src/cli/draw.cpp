// roikit draw
#include <fmt/format.h>

#include <fstream>

#include "jit/base/fail.hpp"
#include "layouts/elements.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/picture.hpp"
#include "src/cli/write_files.hpp"
#include "src/files/npy.hpp"
#include "src/files/text.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

struct Detection {
  std::array<float, 4> box;
  std::optional<float> score{}, of_class{};
};

float number_at(const Tensor& tensor, int64_t i) {
  return is_real(tensor.type()) ? tensor.data<float>()[i]
                                : static_cast<float>(load_integer(tensor.data(), tensor.type(), i));
}

std::array<float, 4> box_at(const Tensor& t, int64_t i) {
  return {number_at(t, i), number_at(t, i + 1), number_at(t, i + 2), number_at(t, i + 3)};
}

// The outputs of SelectDetections: count, boxes, scores and classes.
std::vector<Detection> read_selected(const fs::path& folder, int image) {
  std::array<Tensor, 4> t;
  for (std::size_t i = 0; i < t.size(); ++i)
    t.at(i) = files::read_npy(folder / fmt::format("{}.npy", i));
  const Shape& s = t[2].shape();
  if (s.rank() != 2 || t[0].shape().elements() != s[0] || t[1].shape() != Shape{s[0], s[1], 4} ||
      t[3].shape() != s) {
    fail(
        "{}: must hold the outputs of SelectDetections: count [N, 1], boxes [N, K, 4], scores [N, "
        "K] and classes [N, K]",
        folder.string());
  }
  if (image >= s[0]) fail("--index is {}; must be in [0, {})", image, s[0]);
  std::vector<Detection> all;
  for (int64_t k = 0; k < s[1] && static_cast<float>(k) < number_at(t[0], image); ++k) {
    const int64_t at = image * s[1] + k;
    all.push_back({box_at(t[1], 4 * at), number_at(t[2], at), number_at(t[3], at)});
  }
  return all;
}

std::vector<Detection> read_rows(const fs::path& file, int image) {
  const Tensor rows = files::read_npy(file);
  const int64_t size = rows.shape().rank() < 2 ? 0 : rows.shape()[rows.shape().rank() - 1];
  if (size != 4 && size != 6 && size != 7) {
    fail(
        "{} has shape {}; a row must be a box, or a class, a score and a box, or an image and "
        "those",
        file.string(), to_string(rows.shape()));
  }
  std::vector<Detection> all;
  for (int64_t at = size - 4; at < rows.shape().elements(); at += size) {
    if (size == 7 && number_at(rows, at - 3) == -1) break;
    if (size == 7 && number_at(rows, at - 3) != static_cast<float>(image)) continue;
    all.push_back(
        size == 4 ? Detection{box_at(rows, at)}
                  : Detection{box_at(rows, at), number_at(rows, at - 1), number_at(rows, at - 2)});
  }
  return all;
}

std::vector<std::string> read_labels(const fs::path& path) {
  std::vector<std::string> labels;
  if (path.empty()) return labels;
  std::ifstream in = within(path.string(), [&] { return files::open_file(path); });
  for (std::string line; std::getline(in, line);) {
    if (labels.empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    labels.push_back(within(fmt::format("{}, line {}", path.string(), labels.size() + 1),
                            [&] { return files::xml_text(line); }));
  }
  return labels;
}

std::string caption(const Detection& one, const std::vector<std::string>& labels) {
  if (!one.of_class || !one.score) return {};
  const bool named = *one.of_class >= 0 && *one.of_class < static_cast<float>(labels.size());
  return fmt::format(
      "{} {:.2f}",
      named ? labels[static_cast<std::size_t>(*one.of_class)] : fmt::format("{}", *one.of_class),
      *one.score);
}

}  // namespace

int draw(const Request& request) {
  const fs::path& path = request.paths.front();
  std::vector<Detection> all =
      fs::is_directory(path) ? read_selected(path, request.index) : read_rows(path, request.index);
  std::erase_if(all, [](const Detection& one) {
    return !std::isfinite(one.box[0] + one.box[1] + one.box[2] + one.box[3] +
                          one.of_class.value_or(0));
  });
  const std::vector<std::string> labels = read_labels(request.labels);
  const Picture picture = request.picture.empty() ? Picture{} : read_picture(request.picture);

  // Boxes are in a frame of their own, which is stretched over the picture.
  std::array<float, 2> frame{static_cast<float>(picture.width), static_cast<float>(picture.height)};
  for (const Detection& one : all) {
    for (int axis = 0; axis < 2 && picture.width == 0; ++axis)
      frame.at(axis) = std::max({frame.at(axis), one.box.at(axis), one.box.at(axis + 2)});
  }
  if (!request.frame.empty()) frame = {request.frame[0], request.frame[1]};
  const float longest = std::max({frame[0], frame[1], 1e-6F});
  const auto side = [&](int pixels, float own) {
    return pixels > 0 ? static_cast<float>(pixels) : std::max(800 * own / longest, 1.F);
  };
  const float width = side(picture.width, frame[0]), height = side(picture.height, frame[1]),
              font = std::max(std::max(width, height) / 50, 9.F);

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="{2}">)"
      "\n",
      width, height, font);
  if (picture.width > 0)
    svg += fmt::format(R"(<image width="{}" height="{}" href="{}"/>)"
                       "\n",
                       width, height, picture.uri);
  constexpr std::array colours{"#ff5050", "#30c060", "#40a0ff", "#ffb020",
                               "#e060e0", "#20d0d0", "#c0d030"};
  // The best come last, and so lie on top.
  for (auto one = all.rbegin(); one != all.rend(); ++one) {
    const auto [left, right] = std::minmax(one->box[0], one->box[2]);
    const auto [top, bottom] = std::minmax(one->box[1], one->box[3]);
    const float across = width / std::max(frame[0], 1e-6F),
                down = height / std::max(frame[1], 1e-6F);
    const char* colour = colours.at(
        static_cast<std::size_t>(std::fmod(std::abs(one->of_class.value_or(0)), colours.size())));
    svg += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="none" stroke="{}" stroke-width="{:.1f}"/>)"
        "\n",
        left * across, top * down, (right - left) * across, (bottom - top) * down, colour,
        font / 7);
    if (const std::string text = caption(*one, labels); !text.empty()) {
      svg += fmt::format(
          R"(<text x="{:.1f}" y="{:.1f}" fill="{}" stroke="black" stroke-width="{:.1f}" paint-order="stroke">{}</text>)"
          "\n",
          std::max(left * across, 0.F) + font / 4, std::max(top * down, 0.F) + font, colour,
          font / 5, text);
    }
  }
  write_files({request.out},
              [&](std::size_t /*index*/, std::ostream& out) { out << svg << "</svg>\n"; });
  return success;
}

}  // namespace roikit::cli
