// roikit draw
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/fail.hpp"
#include "cli/commands.hpp"
#include "cli/detections.hpp"
#include "cli/overlays.hpp"
#include "cli/picture.hpp"
#include "cli/write_files.hpp"
#include "perf/cases/text.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> read_labels(const fs::path& path) {
  std::vector<std::string> labels;
  if (path.empty()) return labels;
  std::ifstream in = within(path.string(), [&] { return files::open_file(path); });
  std::string text(std::istreambuf_iterator<char>(in), {});
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    labels.push_back(within(fmt::format("{}, line {}", path.string(), labels.size() + 1),
                            [&] { return cases::xml_text(text.substr(at, end - at)); }));
    at = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return labels;
}

std::string caption(const Detection& one, const std::vector<std::string>& labels) {
  std::vector<std::string> words;
  if (one.of_class) {
    const float number = *one.of_class;
    const bool named = number >= 0 && number < static_cast<float>(labels.size());
    words.push_back(named ? labels[static_cast<std::size_t>(number)] : fmt::format("{}", number));
  }
  if (one.score) words.push_back(fmt::format("{:.2f}", *one.score));
  return fmt::format("{}", fmt::join(words, " "));
}

bool is_in_fractions(const Detection& one) {
  // Fractions that were not clipped hang over the edge. In pixels, such a box would be a speck.
  constexpr float reach = 2;
  return std::ranges::all_of(one.box, [](float value) { return std::abs(value) < reach; });
}

// The width and height, in the boxes' units, of what is stretched over the picture.
std::array<float, 2> frame_of(const std::vector<Detection>& all, const Picture& picture) {
  const auto fractions = std::ranges::count_if(all, is_in_fractions);
  if (fractions == std::ssize(all)) return {1, 1};
  if (picture.width == 0) {
    std::array<float, 2> frame{};
    for (const Detection& one : all) {
      for (int axis = 0; axis < 2; ++axis)
        frame.at(axis) = std::max({frame.at(axis), one.box.at(axis), one.box.at(axis + 2)});
    }
    return frame;
  }
  if (2 * fractions > std::ssize(all)) {
    fail(
        "{} of the {} boxes look like fractions, and the others like pixels; give --frame 1 1 or "
        "--frame {} {}",
        fractions, all.size(), picture.width, picture.height);
  }
  return {static_cast<float>(picture.width), static_cast<float>(picture.height)};
}

// It is turned in the boxes' units, which the canvas may stretch unevenly.
std::string outline(const Detection& one, const Canvas& canvas, const char* colour) {
  const auto [left, right] = std::minmax(one.box[0], one.box[2]);
  const auto [top, bottom] = std::minmax(one.box[1], one.box[3]);
  const std::string style =
      fmt::format(R"(fill="none" stroke="{}" stroke-width="{:.1f}")", colour, canvas.font / 7);
  if (one.angle == 0) {
    return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {}/>)"
                       "\n",
                       left * canvas.across, top * canvas.down, (right - left) * canvas.across,
                       (bottom - top) * canvas.down, style);
  }
  const float x = (left + right) / 2, y = (top + bottom) / 2, cos = std::cos(one.angle),
              sin = std::sin(one.angle);
  std::vector<std::string> points;
  for (const auto& [u, v] : {std::pair(left - x, top - y),
                             {right - x, top - y},
                             {right - x, bottom - y},
                             {left - x, bottom - y}})
    points.push_back(fmt::format("{:.1f},{:.1f}", (x + u * cos - v * sin) * canvas.across,
                                 (y + u * sin + v * cos) * canvas.down));
  return fmt::format(R"(<polygon points="{}" {}/>)"
                     "\n",
                     fmt::join(points, " "), style);
}

}  // namespace

int draw(const Request& request) {
  check_extension("--out", request.out, ".svg");
  const std::vector<Detection> all =
      read_detections(request.paths.front(), request.index, request.columns, request.rotated);
  const Overlay masks("--masks", request.masks, request.index, all);
  const Overlay keypoints("--keypoints", request.keypoints, request.index, all);
  const std::vector<std::string> labels = read_labels(request.labels);
  const Picture picture = request.picture.empty() ? Picture{} : read_picture(request.picture);

  const std::array<float, 2> frame = request.frame.empty()
                                         ? frame_of(all, picture)
                                         : std::array{request.frame[0], request.frame[1]};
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
  const Canvas canvas{width, height, width / std::max(frame[0], 1e-6F),
                      height / std::max(frame[1], 1e-6F), font};
  // The best come last, and so lie on top.
  for (auto one = all.rbegin(); one != all.rend(); ++one) {
    const float left = std::min(one->box[0], one->box[2]), top = std::min(one->box[1], one->box[3]);
    const char* colour = colours.at(
        static_cast<std::size_t>(std::fmod(std::abs(one->of_class.value_or(0)), colours.size())));
    svg += masks.mask(*one, canvas, colour) + outline(*one, canvas, colour) +
           keypoints.keypoints(*one, canvas, colour);
    if (const std::string text = caption(*one, labels); !text.empty()) {
      svg += fmt::format(
          R"(<text x="{:.1f}" y="{:.1f}" fill="{}" stroke="black" stroke-width="{:.1f}" paint-order="stroke">{}</text>)"
          "\n",
          std::max(left * canvas.across, 0.F) + font / 4, std::max(top * canvas.down, 0.F) + font,
          colour, font / 5, text);
    }
  }
  write_files({request.out},
              [&](std::size_t /*index*/, std::ostream& out) { out << svg << "</svg>\n"; });
  return success;
}

}  // namespace roikit::cli
