#include "cli/overlays.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/fail.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

using std::int64_t;

bool is_set(float value) { return value >= 0.5F; }

}  // namespace

Overlay::Overlay(std::string_view flag, const std::filesystem::path& path, int image,
                 const std::vector<Detection>& all) {
  if (path.empty()) return;
  values_ = within(flag, [&] { return files::read_npy(path, files::Numbers::reals); });
  const Shape& s = values_.shape();
  if (s.rank() != 3 && s.rank() != 4)
    fail("{} has shape {}; must have two axes for each row of boxes", flag, to_string(s));
  // torchvision's masks are [K, 1, H, W].
  const int64_t needed = all.empty() ? 0 : all.back().row + 1;
  const bool is_batch = s.rank() == 4 && (s[1] != 1 || (needed == 1 && image > 0 && image < s[0]));
  const int64_t entries = s[is_batch ? 1 : 0];
  if (needed > entries || (is_batch && image >= s[0]))
    fail("{} has shape {}; must have an entry for each of image {}'s {} rows of boxes", flag,
         to_string(s), image, needed);
  rows_ = s[s.rank() - 2];
  columns_ = s[s.rank() - 1];
  first_ = values_.data<float>() + (is_batch ? image : 0) * entries * rows_ * columns_;
}

std::string Overlay::mask(const Detection& one, const Canvas& canvas, const char* colour) const {
  std::string runs;
  for (int64_t y = 0; y < rows_; ++y) {
    const float *const row = first_ + (one.row * rows_ + y) * columns_, *const last =
                                                                            row + columns_;
    for (const float* start = std::find_if(row, last, is_set); start != last;) {
      const float* const end = std::find_if_not(start, last, is_set);
      runs += fmt::format("M{0} {1}h{2}v1h-{2}z", start - row, y, end - start);
      start = std::find_if(end, last, is_set);
    }
  }
  if (runs.empty()) return runs;
  return fmt::format(
      R"svg(<path d="{}" transform="scale({} {})" fill="{}" fill-opacity="0.45"/>)svg"
      "\n",
      runs, canvas.width / static_cast<float>(columns_), canvas.height / static_cast<float>(rows_),
      colour);
}

std::string Overlay::keypoints(const Detection& one, const Canvas& canvas,
                               const char* colour) const {
  if (rows_ > 0 && columns_ != 2 && columns_ != 3)
    fail("--keypoints has shape {}; a point must be x and y, and maybe a score",
         to_string(values_.shape()));
  std::string circles;
  for (int64_t i = 0; i < rows_; ++i) {
    const float* const point = first_ + (one.row * rows_ + i) * columns_;
    if (!std::isfinite(point[0] + point[1]) || (columns_ == 3 && !is_set(point[2]))) continue;
    circles +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="{}" stroke="black"/>)"
                    "\n",
                    point[0] * canvas.across, point[1] * canvas.down, canvas.font / 4, colour);
  }
  return circles;
}

}  // namespace roikit::cli
